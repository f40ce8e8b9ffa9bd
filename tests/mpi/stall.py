"""Makes calls until its budget is spent, then one MPI_Scan, and stalls."""

import time

from mpi4py import MPI

for _ in range(2000):
    time.sleep(0.0005)
    for _ in range(200):
        MPI.COMM_WORLD.Barrier()
MPI.COMM_WORLD.Scan(MPI.IN_PLACE, [bytearray(4), MPI.INT])
time.sleep(600)
