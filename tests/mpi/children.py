"""Starts children from a rank in each of Python's ways."""

import multiprocessing
import os
import subprocess
import sys

if __name__ == "__main__":
    from mpi4py import MPI

    MPI.COMM_WORLD.Barrier()
    total = 0
    for method in ("fork", "spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            total += sum(pool.map(abs, range(5)))
    child = "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; print(10)"
    total += int(subprocess.run([sys.executable, "-c", child], stdout=subprocess.PIPE, check=True).stdout)
    total += os.system("exit 0")
    MPI.COMM_WORLD.Barrier()
    sys.stdout.write(f"{total}\n")
