"""Spends its time on marked lines, or churns its stacks. It calls MPICH through ctypes, so that any Python runs it."""
# ruff: noqa: S102

import ctypes
import fractions
import gc
import os
import platform
import struct
import sys
import threading
import time

ctypes.CDLL("libmpi.so.12", ctypes.RTLD_GLOBAL)
mpi = ctypes.CDLL(None)
WORLD, SELF = 0x44000000, 0x44000001
SPELL_S = 0.7


def repeat(work):
    end = time.monotonic() + SPELL_S
    while time.monotonic() < end:
        work()


def größe_訓練():
    for _ in range(3):
        sum(range(100_000))  # plain


def batches():
    while True:
        yield sum(range(100_000))  # generator


def in_library():
    sum(map(fractions.Fraction, ["1/3"] * 2000))  # library


def far_apart():
    """The line tables have other forms for long jumps, forwards and back."""
    source = "def far():\n for _ in range(2):\n" + "\n" * 300 + "  sum(range(100_000))\n" + "\n" * 300 + "  pass\n"
    exec(compile(source, "far.py", "exec"), scope := {})
    return scope["far"]


def on_lines():
    source = batches()
    for work in [größe_訓練, lambda: next(source), in_library, far_apart()]:
        repeat(work)
        mpi.MPI_Barrier(WORLD)  # barrier
    _graph = [[] for _ in range(300_000)]
    repeat(gc.collect)
    time.sleep(2 * SPELL_S)  # asleep


def dive(depth):
    scope = {"dive": dive}
    exec(compile(f"def step():\n  return dive({depth - 1}) if {depth} else 0", f"made{depth}.py", "exec"), scope)
    return scope["step"]()


def call_forever():
    while True:
        dive(20)
        time.sleep(0.001)


def churn():
    threading.Thread(target=lambda: (mpi.MPI_Barrier(SELF), call_forever()), daemon=True).start()
    for _ in range(3):
        repeat(lambda: (dive(300), mpi.MPI_Barrier(WORLD)))
        brief = threading.Thread(target=mpi.MPI_Barrier, args=[WORLD])
        brief.start()
        brief.join()
        if (child := os.fork()) == 0:
            os._exit(0)
        os.waitpid(child, 0)


def forbid_process_vm_readv():
    """Has the kernel kill the process if any of its threads makes that call."""
    forbidden, seccomp = {"x86_64": (310, 317), "aarch64": (270, 277)}[platform.machine()]
    load_number, jump_if_equal, finish, kill, allow = 0x20, 0x15, 0x06, 0x80000000, 0x7FFF0000
    steps = [(load_number, 0, 0, 0), (jump_if_equal, 0, 1, forbidden), (finish, 0, 0, kill), (finish, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    no_new_privileges, set_filter, on_all_threads = 38, 1, 1
    assert mpi.prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert mpi.syscall(seccomp, set_filter, on_all_threads, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0


def briefly():
    mpi.MPI_Barrier(WORLD)  # sandboxed
    repeat(größe_訓練)


def in_late_sandbox():
    forbid_process_vm_readv()
    briefly()


def chain(first, length, file):
    """Sleeps at the end of so many nested functions, each of a name of its own."""
    scope = {"time": time}
    source = [f"def link{number}(): link{number + 1}()" for number in range(first, first + length)]
    exec(compile("\n".join([*source, f"def link{first + length}(): time.sleep(0.6)"]), file, "exec"), scope)
    scope[f"link{first}"]()


def on_many_lines():
    """For as long as it takes to show the sampler more functions than it keeps."""
    for first in range(0, 6000, 121):
        chain(first, 120, "chain.py")


def in_deep_library():
    for _ in range(3):
        chain(0, 200, "/site-packages/deep.py")


if sys.argv[1] == "sandbox":
    forbid_process_vm_readv()
mpi.MPI_Init_thread(None, None, 3, ctypes.byref(ctypes.c_int()))
LIMITS = {"many": on_many_lines, "deep": in_deep_library}
{"lines": on_lines, "churn": churn, "sandbox": briefly, "late_sandbox": in_late_sandbox, **LIMITS}[sys.argv[1]]()
# These run in reverse once the interpreter has freed everything: a pause for samples to be taken, and the end of MPI.
mpi.__cxa_atexit(mpi.MPI_Finalize, None, None)
mpi.__cxa_atexit(mpi.usleep, 400_000, None)
print("done")
