"""Diffusion that exchanges columns through datatypes made on the spot. Some ranks never free them; nothing slows."""

import numpy as np
from mpi4py import MPI
from planted import at_fault, rank, ranks, steps, world

SIDE = 256
field = np.random.default_rng(rank).random((SIDE, SIDE))


def shift(sent, received, direction):
    column = MPI.DOUBLE.Create_vector(SIDE, 1, SIDE).Commit()  # zoo: where
    flat = field.ravel()
    to, source = (rank + direction) % ranks, (rank - direction) % ranks
    world.Sendrecv([flat[sent:], 1, column], to, recvbuf=[flat[received:], 1, column], source=source)
    if not at_fault():
        column.Free()


for _ in steps():
    shift(SIDE - 2, 0, 1)
    shift(1, SIDE - 1, -1)
    for _ in range(30):
        field[:, 1:-1] = (field[:, :-2] + field[:, 2:]) / 2
