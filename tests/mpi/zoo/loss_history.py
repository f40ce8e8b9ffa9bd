"""Data-parallel training. One rank keeps every sample's loss, and smooths the whole list at each step."""

import numpy as np
from mpi4py import MPI
from planted import at_fault, rank, steps, world

inputs = np.random.default_rng(rank).normal(size=(256, 256))
weights = np.eye(256)
history = []


def gradient():
    total = np.zeros_like(weights)
    for _ in range(8):
        total += inputs.T @ np.tanh(inputs @ weights)
    return total


def smoothed(losses):  # zoo: where
    level = 0.0
    for loss in losses:
        for _ in range(20):
            level = 0.99 * level + 0.01 * loss
    return level


for _ in steps():
    change = gradient()
    if not at_fault():
        history.clear()
    history.extend(change[0, :64].tolist())
    smoothed(history)
    world.Allreduce(MPI.IN_PLACE, change)
    weights -= 1e-7 * change
