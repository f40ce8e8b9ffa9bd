"""Healthy: a manager, which polls and sleeps, hands tasks of unlike sizes to whichever worker is free."""

import random
import time

import numpy as np
from mpi4py import MPI
from planted import rank, ranks, steps, world


def free_worker():
    status = MPI.Status()
    while not world.iprobe(status=status):
        time.sleep(0.0005)
    world.recv(source=status.source)
    return status.source


if rank == 0:
    sizes = random.Random(3)
    for _ in steps():
        world.send(sizes.randint(4, 40), dest=free_worker())
    for _ in range(1, ranks):
        world.send(None, dest=free_worker())
else:
    grid = np.linspace(0, 1, 100_000)
    world.send(0.0, dest=0)
    while terms := world.recv(source=0):
        world.send(sum(float(np.sin(grid + term).sum()) for term in range(terms)), dest=0)
