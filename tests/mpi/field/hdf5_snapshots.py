"""h5py: each step updates a field, and all ranks write it into one file through MPI-IO."""

import sys

import h5py
import numpy
from mpi4py import MPI

POINTS_PER_RANK = 50_000
SNAPSHOTS_KEPT = 16

world = MPI.COMM_WORLD
field = numpy.random.default_rng(world.rank).random(POINTS_PER_RANK)
with h5py.File("scratch/field.h5", "w", driver="mpio", comm=world) as file:
    snapshots = file.create_dataset("field", (SNAPSHOTS_KEPT, world.size, POINTS_PER_RANK), dtype=float)
    for step in range(int(sys.argv[1])):
        for _ in range(40):
            field = numpy.cos(field + numpy.roll(field, 1))
        with snapshots.collective:
            snapshots[step % SNAPSHOTS_KEPT, world.rank] = field
