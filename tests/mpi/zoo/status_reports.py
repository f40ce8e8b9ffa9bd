"""Training with many ranks to a core. Workers report their status to rank 0, which at some point stops reading it."""

import numpy as np
from mpi4py import MPI
from planted import fault_is_on, rank, ranks, steps, world

STATUS, GRADIENT = 1, 2
REPORTS, LAYERS = 8, 8
inputs = np.random.default_rng(rank).normal(size=(128, 128))
weights = np.eye(128)


def report_status(step):
    for part in range(REPORTS):
        world.send((step, part), dest=0, tag=STATUS)  # zoo: where


def sum_gradients():
    total, part = np.zeros(128), np.empty(128)
    for _ in range((ranks - 1) * LAYERS):
        world.Recv(part, source=MPI.ANY_SOURCE, tag=GRADIENT)  # zoo: where
        total += part
    return total


for step in steps():
    update = np.empty(128)
    if rank:
        report_status(step)
        for _ in range(LAYERS):
            world.Send(np.tanh(inputs @ weights @ weights).sum(axis=0), dest=0, tag=GRADIENT)
    else:
        update = sum_gradients()
        if not fault_is_on():
            for _ in range((ranks - 1) * REPORTS):
                world.recv(tag=STATUS)
    world.Bcast(update)
    weights[0] -= 1e-9 * update
