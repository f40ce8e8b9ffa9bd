"""A sample sort. One rank is killed without warning, as by the out-of-memory killer."""

import os
import signal

import numpy as np
from planted import at_fault, rank, ranks, steps, world

generator = np.random.default_rng(rank)

for _ in steps():
    keys = np.sort(generator.random(500_000))
    if at_fault():
        os.kill(os.getpid(), signal.SIGKILL)
    world.alltoall(np.array_split(keys[::500], ranks))
