"""Uses each form of the Python package's annotations, and prints what its functions returned."""

import asyncio
import contextlib
import pickle
import threading
import time

import numpy as np
import perfmpi
from mpi4py import MPI


@perfmpi.region("load")
def load(size, *, scale=1):
    """Documented."""
    return size * scale


@perfmpi.region
def batches():
    for batch in range(3):
        time.sleep(0.01)
        yield batch


@perfmpi.region("fetch")
async def fetch():
    await asyncio.sleep(0.3)
    return "fetched"


@perfmpi.region("stream")
async def stream():
    yield await fetch()


async def crossing(name, pause_s, length_s):
    await asyncio.sleep(pause_s)
    with perfmpi.region(name):
        await asyncio.sleep(length_s)


async def everything():
    await asyncio.gather(crossing("first", 0, 0.2), crossing("second", 0.1, 0.4))
    return [item async for item in stream()]


@perfmpi.region("recursion")
def descend(levels):
    time.sleep(0.01)
    return levels and descend(levels - 1)


began = time.monotonic()
descend(19)
perfmpi.value("recursion", time.monotonic() - began)
shared = pickle.loads(pickle.dumps(perfmpi.region("réseau")))
for step in range(5):
    with perfmpi.region("outer"), shared:
        MPI.COMM_WORLD.Barrier()
    with contextlib.suppress(KeyError), perfmpi.region("fails"):
        raise KeyError
    perfmpi.value("loss", [step, float(step), np.float32(step), np.array([step]), np.int64(step)][step])
    perfmpi.step()
perfmpi.value("nothing", None)
perfmpi.value("several", np.zeros(2))
(thread := threading.Thread(target=load, args=(1,))).start()
thread.join()
taken = [batch for batch in batches() if time.sleep(0.1) is None]
results = [load(2, scale=3), load.__name__, load.__doc__, taken, asyncio.run(everything())]
if MPI.COMM_WORLD.rank == 0:
    print(*results)
