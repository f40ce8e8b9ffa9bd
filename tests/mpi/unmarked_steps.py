"""100 steps that are easily taken for something else. The argument says how."""

import sys
import threading
import time

from mpi4py import MPI

STEPS = 100
world = MPI.COMM_WORLD


def exchange_with_anyone():
    for step in range(STEPS):
        time.sleep(0.01)
        request = world.isend(step, dest=1 - world.rank)
        world.recv()
        request.wait()


def stop_beside_a_heartbeat():
    over = threading.Event()

    def beat():
        while not over.wait(0.005):
            MPI.COMM_SELF.Sendrecv(bytearray(1), 0, recvbuf=bytearray(1))

    heartbeat = threading.Thread(target=beat)
    heartbeat.start()
    for _ in range(STEPS):
        time.sleep(0.005)
        world.Barrier()
    time.sleep(1.5)
    over.set()
    heartbeat.join()


{"anyone": exchange_with_anyone, "heartbeat": stop_beside_a_heartbeat}[sys.argv[1]]()
