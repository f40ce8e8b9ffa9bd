"""Each rank holds a GPU of the NVML stub, and does one thing: gpu_ranks.py SECONDS (DOING:GPU)..."""

import ctypes
import sys
import time

from mpi4py import MPI

doing, gpu = sys.argv[2 + MPI.COMM_WORLD.rank].split(":")
if gpu:
    ctypes.CDLL("libnvidia-ml.so.1").stub_use(int(gpu))
end = time.monotonic() + float(sys.argv[1])
while doing != "wait" and time.monotonic() < end:
    if doing == "sleep":
        time.sleep(0.02)
MPI.COMM_WORLD.Barrier()
