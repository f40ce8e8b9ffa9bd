"""A wave equation. One rank begins to dump its field at each step, waiting for the disk after every row."""

import os
import tempfile

import numpy as np
from planted import at_fault, rank, ranks, steps, world

field = np.random.default_rng(rank).random((258, 256))
before, pull = field.copy(), np.empty((256, 256))


def dump(file):  # zoo: where
    for row in range(256):
        os.pwrite(file.fileno(), field[row], row * 2048)
        os.fdatasync(file.fileno())


with tempfile.TemporaryFile(dir=".") as file:
    for _ in steps():
        world.Sendrecv(field[-2], (rank + 1) % ranks, recvbuf=field[0], source=(rank - 1) % ranks)
        world.Sendrecv(field[1], (rank - 1) % ranks, recvbuf=field[-1], source=(rank + 1) % ranks)
        for _ in range(330):
            np.add(field[2:], field[:-2], out=pull)
            pull *= 0.9
            np.subtract(pull, before[1:-1], out=before[1:-1])
            field, before = before, field
        if at_fault():
            dump(file)
