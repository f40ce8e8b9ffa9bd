"""Rank 1 uses known amounts of CPU, memory and I/O, and so does its child. The other ranks use none."""

import os
import subprocess
import sys
import time
from pathlib import Path

from mpi4py import MPI

CHILD = """
import time
held = b"x" * 100_000_000
open("child", "wb").write(held[:7_000_000])
while time.process_time() < 0.6: pass
time.sleep(2)
"""

if MPI.COMM_WORLD.rank == 1:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    held = b"x" * 200_000_000
    Path("parent").write_bytes(held[:5_000_000])
    subprocess.run([sys.executable, "-B", "-c", CHILD], check=True)
    print(min(os.sched_getaffinity(0)), time.process_time())
MPI.COMM_WORLD.Barrier()
