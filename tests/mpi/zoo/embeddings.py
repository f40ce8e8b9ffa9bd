"""A recommender whose embeddings are a mapped file. They fit in memory until a rank's limit is lowered."""

import mmap
import os
import tempfile

import numpy as np
from mpi4py import MPI
from planted import rank, steps, world

ROWS, WIDTH = 24_000, 512
generator = np.random.default_rng(rank)
tower = generator.normal(size=(WIDTH, 64))

with tempfile.TemporaryFile(dir=".", buffering=0) as file:
    for _ in range(ROWS):
        file.write(np.ones(WIDTH))
    os.fdatasync(file.fileno())
    mapping = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
mapping.madvise(mmap.MADV_RANDOM)
table = np.frombuffer(mapping).reshape(ROWS, WIDTH)
table.sum()


def look_up(items):  # zoo: where
    return table[items]


for _ in steps():
    rows = look_up(generator.integers(ROWS, size=400))
    for _ in range(12):
        scores = np.tanh(rows @ tower)
    world.Allreduce(MPI.IN_PLACE, scores)
