"""The instructions that recording adds to a call. Unlike its time, they do not depend on the machine's load."""

import platform
import re
from pathlib import Path

import pytest
from support.mpis import OPEN_MPI

CALLS = 3000
# A twentieth above what was counted, since compilers differ. Lower them when the path gets shorter.
MOST_ADDED = {"send": 350, "exchange": 660}
CLOCK_SOURCE = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource")
READS_CYCLE_COUNTER = platform.machine() == "x86_64" and CLOCK_SOURCE.exists() and CLOCK_SOURCE.read_text() == "tsc\n"


def run_counted(folder, kind, **settings):
    callgrind = ["valgrind", "--tool=callgrind", "--toggle-collect=counted", f"--callgrind-out-file={folder}/counts"]
    job = OPEN_MPI.run(folder, 1, [*callgrind, *OPEN_MPI.program("hot_path.c")], kind, CALLS, **settings)
    return job, int(re.search(r"^totals: (\d+)", (folder / "counts").read_text(), re.MULTILINE)[1])


@pytest.mark.skipif(not READS_CYCLE_COUNTER, reason="the counts are those of x86-64 with its cycle counter")
@pytest.mark.parametrize("kind", MOST_ADDED)
def test_the_hot_path_has_not_grown(tmp_path, kind):
    _, bare = run_counted(tmp_path, kind, LD_PRELOAD="")
    # A timer picks calls to sample, at 34,000 instructions each. On a slow machine it fires inside the counted loop.
    job, recorded = run_counted(tmp_path, kind, PERFMPI_STACKS="off")
    assert len(job.table("calls")) > CALLS
    assert 0 < (recorded - bare) / CALLS <= MOST_ADDED[kind]
