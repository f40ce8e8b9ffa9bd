"""Power iteration. A library that is loaded late binds every rank to the same core."""

import os

import numpy as np
from planted import at_fault, rank, ranks, steps, world

rows = np.random.default_rng(rank).random((128, 128 * ranks))
vectors = np.ones((128 * ranks, 128))
first_core = min(world.allgather(min(os.sched_getaffinity(0))))
bound = False

for _ in steps():
    if at_fault() and not bound:
        os.sched_setaffinity(0, {first_core})
        bound = True
    for _ in range(100):
        part = rows @ vectors
    world.Allgather(part / part.max(), vectors)
