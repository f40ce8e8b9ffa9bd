"""A pipeline that ranks documents, one stage to a rank. One stage begins to score every batch again."""

import numpy as np
from planted import at_fault, rank, ranks, steps, world

weights = np.random.default_rng(rank).normal(size=(128, 128)) / 11
batch = np.ones((128, 128))


def transform(batch):
    for _ in range(40):
        batch = np.tanh(batch @ weights)
    return batch


def rescore(batch):  # zoo: where
    for _ in range(200):
        batch = np.tanh(batch @ weights.T)
    return batch


for step in steps():
    if rank:
        world.Recv(batch, source=rank - 1)
    else:
        batch = np.full((128, 128), 1 / (step + 1))
    batch = transform(batch)
    if at_fault():
        batch = rescore(batch)
    if rank + 1 < ranks:
        world.Send(batch, dest=rank + 1)
