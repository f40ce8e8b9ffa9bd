"""Healthy: a farm that works through its tasks from the smallest to the largest."""

import time

from mpi4py import MPI
from planted import rank, ranks, steps, world


def free_worker():
    status = MPI.Status()
    world.recv(status=status)
    return status.source


if rank == 0:
    for task in steps():
        world.send(0.002 * 1.01**task, dest=free_worker())
    for _ in range(1, ranks):
        world.send(None, dest=free_worker())
else:
    world.send(None, dest=0)
    while seconds := world.recv(source=0):
        time.sleep(seconds)
        world.send(None, dest=0)
