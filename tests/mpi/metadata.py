"""metadata.py MOUNT: spends a while in each kind of call on a slow mount, whether or not that succeeds."""

import contextlib
import os
import sys
import time

from mpi4py import MPI

FILE, FOLDER, NEW = (os.path.join(sys.argv[1], name) for name in ["file", "folder", "new"])
CALLS = [
    lambda: os.replace(FILE, NEW),
    lambda: os.remove(FILE),
    lambda: os.mkdir(NEW),
    lambda: os.rmdir(FOLDER),
    lambda: os.stat(FILE),
    lambda: os.access(FILE, os.R_OK),
    lambda: os.listdir(FOLDER),
    lambda: os.chmod(FILE, 0o600),
    lambda: os.symlink(FILE, NEW),
    lambda: os.statvfs(FILE),
    lambda: time.sleep(0.1),  # sleeps
]

for call in CALLS:
    until = time.monotonic() + 0.4
    while time.monotonic() < until:
        with contextlib.suppress(OSError):
            call()
    MPI.COMM_WORLD.Barrier()
