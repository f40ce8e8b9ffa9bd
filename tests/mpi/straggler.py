"""One rank is late for every step: straggler.py PATTERN LATE_RANK [STEPS]."""

import sys
import threading
import time

from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
pattern, late = sys.argv[1], int(sys.argv[2])
if pattern == "listener":
    listener = threading.Thread(target=world.Recv, args=(bytearray(0), rank))
    listener.start()
for _ in range(int(sys.argv[3]) if len(sys.argv) > 3 else 8):
    time.sleep(0.15 if rank == late else 0)
    if pattern in ("buffers", "listener"):
        world.Allreduce(MPI.IN_PLACE, [bytearray(80), MPI.INT])
    elif pattern == "objects":
        world.allreduce(rank)
    elif pattern == "pipeline":
        world.recv(source=rank - 1 if rank else MPI.PROC_NULL)
        world.ssend(0, rank + 1 if rank + 1 < size else MPI.PROC_NULL)
    elif pattern == "polling":
        request = world.Ibarrier()
        while not request.Test():
            pass
if pattern == "listener":
    world.Send(bytearray(0), rank)
    listener.join()
