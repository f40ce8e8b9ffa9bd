"""What the zoo's Python programs share: the steps, when and where the fault is on, and their own account of the run.

The ZOO_ variables and the truth file are described in tests/zoo/truth.py. No work is done here, so that the line to
blame is always in the program.
"""

import ctypes
import os
import time

from mpi4py import MPI

world = MPI.COMM_WORLD
rank, ranks = world.rank, world.size

_steps = int(os.environ.get("ZOO_STEPS", "100"))
_from, _until = (int(os.environ.get(name, _steps)) for name in ("ZOO_FROM", "ZOO_UNTIL"))
_culprit = bool(int(os.environ.get("ZOO_CULPRITS", "0")) >> rank & 1)
_mark = int(os.environ.get("ZOO_MARKS", "0")) and getattr(ctypes.CDLL(None), "perfmpi_record_step", None)
_truth = open(f"truth.{rank}.{os.getpid()}", "wb", buffering=1 << 20)  # noqa: SIM115
_step = -1


def _note(event):
    _truth.write(f"{event} {time.monotonic():.6f}\n".encode())
    # Steps stay in the buffer, so that the account does not look like I/O.
    if event != "step":
        _truth.flush()


def steps():
    global _step
    for _step in range(_steps):
        if _step == _from:
            _note("onset")
        if _step == _until:
            _note("recovery")
        yield _step
        _note("step")
        if _mark:
            _mark()
    _note("end")


def fault_is_on():
    return _from <= _step < _until


def at_fault():
    return _culprit and fault_is_on()


def creep():
    """From 0 at the onset to 1 at the end, on the ranks at fault."""
    return (_step - _from) / (_until - _from) if at_fault() else 0


def gpu_stub():
    """support/stubs/nvml.c"""
    return ctypes.CDLL("libnvidia-ml.so.1")


_note("start")
