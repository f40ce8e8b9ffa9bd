"""The rank that samples the node is killed, leaving a forked child behind. The other rank lives on."""

import os
import signal
import time
from pathlib import Path

from mpi4py import MPI

signal.signal(signal.SIGUSR1, signal.SIG_IGN)  # Hydra's word that a rank has died.
MPI.COMM_WORLD.Barrier()
time.sleep(1.5)
if any(name.read_text() == "perfmpi-node\n" for name in Path("/proc/self/task").glob("*/comm")) and os.fork():
    os.kill(os.getpid(), signal.SIGKILL)
time.sleep(5)
os._exit(0)
