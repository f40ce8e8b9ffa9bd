"""What mpi4py really calls for ordinary Python: mpi4py_habits.py HABIT. Rank 1, or the last, is late for the habit."""

import sys
import time

from mpi4py import MPI

world = MPI.COMM_WORLD
payload = "x" * 1000


def late():
    world.Barrier()
    if world.rank == world.size - 1:
        time.sleep(0.5)


def recv():
    reversed_world = world.Split(0, -world.rank)
    late()
    reversed_world.send(payload, 1) if world.rank else reversed_world.recv()


def allreduce():
    for _ in range(20):
        world.allreduce(1)
    late()
    world.allreduce(1)


def objects():
    late()
    world.bcast(payload, root=1)
    world.gather(payload)
    world.allgather(payload)


def failing():
    try:
        world.Send(bytearray(8), 99)
    except MPI.Exception as error:
        assert error.Get_error_class() == MPI.ERR_RANK
    assert MPI.Query_thread() == MPI.THREAD_MULTIPLE


def dropping():
    for _ in range(5):
        world.Dup()
        world.Irecv(bytearray(1), world.rank, 5).Cancel()


def at_exit():
    def on_delete(*_):
        world.Allreduce(MPI.IN_PLACE, [bytearray(4), MPI.INT])
        sys.stdout.write("called back\n")

    MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=on_delete), 1)
    world.allreduce(1)
    if sys.argv[2:]:
        MPI.Finalize()


globals()[sys.argv[1]]()
