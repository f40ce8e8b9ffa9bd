"""A pool of two spawned workers, which also talk to each other."""

import os
import time
from pathlib import Path

from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor


def greet():
    world = MPI.COMM_WORLD
    Path(f"worker.{os.getpid()}").touch()
    world.Sendrecv(bytearray(3 + world.rank), 1 - world.rank, recvbuf=bytearray(9))


if __name__ == "__main__":
    with MPIPoolExecutor(2, initializer=greet) as pool:
        print(sum(pool.map(abs, range(10))))
    # Without a launcher, Open MPI 4 kills the workers when their manager ends, and Open MPI 5 has them wait for that.
    written_by = time.monotonic() + 3
    while time.monotonic() < written_by and any(
        Path("/proc", it.suffix[1:], "exe").exists() for it in Path().glob("worker.*")
    ):
        time.sleep(0.02)
