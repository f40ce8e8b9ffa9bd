"""Attention whose keys travel round a ring of ranks. Whatever slows it is in the network."""

import numpy as np
from planted import rank, ranks, steps, world

queries, keys, arriving = np.random.default_rng(rank).normal(size=(3, 256, 128))

for _ in steps():
    for _ in range(ranks):
        for _ in range(4):
            attended = np.tanh(queries @ keys.T) @ keys
        world.Sendrecv(keys, (rank + 1) % ranks, recvbuf=arriving, source=(rank - 1) % ranks)  # zoo: where
        keys, arriving = arriving, keys
    world.allreduce(float(attended.sum()))
