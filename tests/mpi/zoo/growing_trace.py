"""Markov chains send their newest samples to rank 0. One begins to send its whole trace each time."""

import numpy as np
from planted import creep, rank, ranks, steps, world

NEWEST, LONGEST, PARAMETERS = 100, 2_000_000, 20
generator = np.random.default_rng(rank)
trace = np.ones(NEWEST + LONGEST)

for _ in steps():
    trace[:NEWEST] = np.sin(generator.random(350_000))[:NEWEST]
    for parameter in range(PARAMETERS):
        if rank:
            world.Send(trace[: NEWEST + int(creep() * LONGEST)], dest=0, tag=parameter)  # zoo: where
        else:
            for chain in range(1, ranks):
                world.Recv(trace, source=chain, tag=parameter)
    world.bcast("go on")
