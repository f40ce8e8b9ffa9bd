"""A pool of two spawned workers, which also talk to each other."""

from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor


def greet():
    world = MPI.COMM_WORLD
    world.Sendrecv(bytearray(3 + world.rank), 1 - world.rank, recvbuf=bytearray(9))


if __name__ == "__main__":
    with MPIPoolExecutor(2, initializer=greet) as pool:
        print(sum(pool.map(abs, range(10))))
