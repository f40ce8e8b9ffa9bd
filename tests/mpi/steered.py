"""Steps round a ring until the file `stop` appears. With `slow` rank 1 lags, and with `hang` the last rank never arrives."""

import os
import time

from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size


def lag():
    time.sleep(0.08)  # the lag


def hang():
    while os.path.exists("hang"):
        time.sleep(0.05)  # the hang


while not world.allreduce(os.path.exists("stop"), MPI.LOR):
    time.sleep(0.02)
    if rank == 1 and os.path.exists("slow"):
        lag()
    world.Sendrecv_replace(bytearray(1000), (rank + 1) % size, source=(rank - 1) % size)
    if rank == size - 1:
        hang()
    world.Barrier()  # the barrier
