"""Healthy: training, with an evaluation after each epoch that has other calls and longer batches."""

import numpy as np
from mpi4py import MPI
from planted import rank, steps, world

inputs = np.random.default_rng(rank).normal(size=(256, 256))
weights = np.eye(256)


def forward(layers):
    activations = inputs
    for _ in range(layers):
        activations = np.tanh(activations @ weights)
    return activations


for step in steps():
    gradient = inputs.T @ forward(12)
    world.Allreduce(MPI.IN_PLACE, gradient)
    weights -= 1e-8 * gradient
    if step % 120 == 119:
        for _ in range(20):
            world.gather(float(forward(36).mean()))
        world.Barrier()
