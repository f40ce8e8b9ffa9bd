"""An optimiser that collects garbage at each step. That turns dear once one rank loads an index of small objects."""

import gc

import numpy as np
from planted import at_fault, rank, steps, world

candidates = np.random.default_rng(rank).random(500_000)
index = None


def tidy_up():  # zoo: where
    gc.collect()


gc.freeze()
for step in steps():
    if at_fault() and index is None:
        index = [[None] for _ in range(250_000)]
    best = np.sin(candidates + step).min()
    tidy_up()
    world.allgather(float(best))
