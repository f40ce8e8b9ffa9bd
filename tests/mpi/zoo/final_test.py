"""Healthy: training, and then a test with longer batches. Both average through one helper."""

import time

import numpy as np
from mpi4py import MPI
from planted import steps, world


def average(values):
    world.Allreduce(MPI.IN_PLACE, values)


def train():
    time.sleep(0.009)
    average(np.ones(100))


def test():
    time.sleep(0.04)
    average(np.ones(100))


for _ in steps():
    train()
for _ in range(80):
    test()
