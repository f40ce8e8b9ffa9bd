"""Healthy: rank 0 spends seconds fetching and preparing the data, while the others wait, and then all fit a model."""

import time

import numpy as np
from planted import rank, steps, world

features = np.empty((2000, 256))
if rank == 0:
    time.sleep(1.2)
    features[:] = np.random.default_rng(0).random(features.shape)
    for _ in range(350):
        features = np.cos(features)
world.Bcast(features)

for step in steps():
    world.allreduce(float(np.sin(features + step).sum()))
