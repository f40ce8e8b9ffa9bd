"""Records a case without and with its fault, and leaves what really happened in `truth.json`."""

import contextlib
import json
import shutil
import time

from support.commands import TIMEOUT_S
from support.mpis import OPEN_MPI
from support.perfmpi_run import RUN
from zoo.environments import Unavailable
from zoo.findings import available_cores
from zoo.runner import ATTEMPTS, LOGGED, Broken

from .ranks import NOTE_PID, Ranks

# A run is made again if other work on the machine took more of a rank's core than this before the fault.
MAX_DISTURBANCE = 0.1
# A fault must make the run this much longer.
MIN_SLOWDOWN = 1.15


def record(case, folder):
    shutil.rmtree(folder, ignore_errors=True)
    try:
        healthy = undisturbed_run(case, folder / "healthy", onset_s=None)
        faulty = undisturbed_run(case, folder / "faulty", onset_s=case.fault.onset * healthy["length_s"])
        outcome = {"cores": available_cores(), "healthy": healthy, "faulty": faulty}
        if faulty["length_s"] < MIN_SLOWDOWN * healthy["length_s"]:
            raise Broken(f"it took {faulty['length_s']:.1f} s with the fault, and {healthy['length_s']:.1f} s without")
    except Unavailable as reason:
        outcome = {"skipped": str(reason)}
    except Broken as reason:
        outcome = {"broken": str(reason)}
    (folder / "truth.json").write_text(json.dumps(outcome))


def undisturbed_run(case, folder, onset_s):
    for _ in range(ATTEMPTS):
        shutil.rmtree(folder, ignore_errors=True)
        outcome = run(case, folder, onset_s)
        if not outcome["disturbed"]:
            break
    return outcome


def settings(case):
    culprits = sum(1 << rank for rank in case.fault.culprits or range(case.ranks))
    chosen = {"LD_PRELOAD": "", "OPENBLAS_NUM_THREADS": 1, "OMP_NUM_THREADS": 1, "ZOO_CULPRITS": culprits}
    return chosen | case.fault.environment.settings


def run(case, folder, onset_s):
    folder.mkdir(parents=True)
    command = case.program(folder)
    with case.fault.environment.prepared(case) as (before_launcher, before_rank):
        launcher = [*before_launcher, *RUN, *OPEN_MPI.launcher(case.ranks)]
        whole = [*LOGGED, *launcher, *before_rank, *NOTE_PID, *command]
        with OPEN_MPI.start(folder, None, whole, **settings(case)) as job:
            outcome = watch(case, job, onset_s)
            status = job.process.wait(TIMEOUT_S)
    if status:
        raise Broken(f"it ended with status {status}: see {folder / 'output.txt'}")
    return outcome


def watch(case, job, onset_s):
    """Puts the fault in on time. Times are seconds since the ranks started."""
    ranks = Ranks(job, case.ranks)
    ranks.wait(onset_s or TIMEOUT_S)
    outcome = {"onset_s": onset_s, "disturbance": ranks.disturbance, "disturbed": ranks.disturbance > MAX_DISTURBANCE}
    with contextlib.ExitStack() as fault:
        if onset_s and ranks.are_all_running():
            culprits = case.fault.culprits or range(case.ranks)
            fault.enter_context(case.fault.environment.fault([ranks.pids[rank] for rank in culprits]))
            ranks.wait(case.fault.duration_s or TIMEOUT_S)
    ranks.wait(TIMEOUT_S)
    if ranks.are_running():
        raise Broken(f"it did not finish: see {job.folder / 'output.txt'}")
    return outcome | {"length_s": time.monotonic() - ranks.started}
