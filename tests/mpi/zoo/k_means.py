"""Lloyd's algorithm on points spread over the ranks. Whatever slows it comes from outside."""

import numpy as np
from mpi4py import MPI
from planted import rank, steps, world

CLUSTERS = 32
points = np.random.default_rng(rank).normal(size=(2, 4000, 16))
centres = world.bcast(points[0, :CLUSTERS].copy())

for _ in steps():
    sums, counts = np.zeros_like(centres), np.zeros(CLUSTERS)
    for chunk in points:
        nearest = ((centres**2).sum(axis=1) - 2 * chunk @ centres.T).argmin(axis=1)
        np.add.at(sums, nearest, chunk)
        counts += np.bincount(nearest, minlength=CLUSTERS)
    world.Allreduce(MPI.IN_PLACE, sums)
    world.Allreduce(MPI.IN_PLACE, counts)
    centres = sums / np.maximum(counts, 1)[:, None]
