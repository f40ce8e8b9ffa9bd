"""mpi4py's buffer and pickle calls, some from several threads at once. For two ranks."""

import threading

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
other = 1 - world.rank
for _ in range(20):
    world.Allreduce(MPI.IN_PLACE, np.ones(50))

if world.rank == 0:
    world.Send(np.zeros(10), 1)
    world.send("x" * 100, 1)
    world.isend("x" * 100, 1).wait()
else:
    world.Recv(np.zeros(99), 0)
    world.recv()
    world.irecv().wait()
world.bcast("x" * 100)
print(len(MPI.pickle.dumps("x" * 100)))


def exchange(tag):
    for _ in range(25):
        MPI.Request.Waitall([world.Issend(bytearray(tag), other, tag), world.Irecv(bytearray(9), other, tag)])


threads = [threading.Thread(target=exchange, args=(tag,)) for tag in (1, 2, 3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
