"""Notes each step in a file until told otherwise by the file `order`: hang, raise, abort or finish."""

import os
import time
from pathlib import Path

from mpi4py import MPI

world = MPI.COMM_WORLD
order = Path("order")
with open(f"steps.{world.rank}", "w", buffering=1) as log:
    print(os.getpid(), file=log)
    while not (told := world.bcast(order.read_text() if order.exists() else "")):
        world.Sendrecv_replace(bytearray(8), (world.rank + 1) % world.size)
        print(time.time(), file=log)
        time.sleep(0.02)
if world.rank == 1 and told == "abort":
    world.Abort(7)
if world.rank == 1 and told == "hang":
    time.sleep(600)
if world.rank == 1 and told == "raise":
    raise RuntimeError(told)
world.Barrier()
