"""What the tests of stacks and hotspots share."""

import ctypes
import os
import platform
import struct
from pathlib import Path

import pytest

from support.programs import compiled, marked_line

PYTHON_VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]

# Root may sample inside the kernel, and other users usually may not.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.getuid() == 0 else []


def _has_perf_events():
    software, task_clock, size, exclude_kernel = 1, 1, 64, 1 << 5
    attributes = struct.pack("IIQQQQQ16x", software, size, task_clock, 0, 0, 0, exclude_kernel)
    if "Seccomp:\t0" not in Path("/proc/self/status").read_text():
        return False
    number = {"x86_64": 298, "aarch64": 241}[platform.machine()]
    descriptor = ctypes.CDLL(None).syscall(number, attributes, 0, -1, -1, 0)
    if descriptor >= 0:
        os.close(descriptor)
    return descriptor >= 0


needs_perf_events = pytest.mark.skipif(not _has_perf_events(), reason="this kernel refuses perf events")


def without_perf_events():
    """To go before a command."""
    return [compiled("cc", "support/stubs/no_perf_events.c")]


def place(program, marker, function):
    """As a finding names it, for a program in `mpi/hotspots`."""
    return f"{program}:{marked_line(f'hotspots/{program}', marker)} ({function})"


def by_function(hotspots):
    return {hotspot["function"]: hotspot for hotspot in hotspots}


def callees(hotspot):
    return [callee["function"] for callee in hotspot["inside"]]
