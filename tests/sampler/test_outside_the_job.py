"""What holds a rank up from outside: a slow file system, and other processes on its cores."""

import contextlib
import os
import shutil
import subprocess

import pytest
from support.commands import wait_until
from support.mpis import MPICH
from support.programs import compiled, marked_line

pytestmark = pytest.mark.timing


@contextlib.contextmanager
def running(*command):
    with subprocess.Popen(command) as process:
        try:
            yield process
        finally:
            process.terminate()


def test_a_thread_in_a_metadata_call_is_blocked_on_a_file(tmp_path):
    if not os.access("/dev/fuse", os.W_OK) or os.geteuid() != 0:
        pytest.skip("only root can mount FUSE without a helper")
    mount = tmp_path / "mount"
    mount.mkdir()
    with running(compiled("cc", "support/stubs/slow_metadata.c", "-lfuse3"), mount):
        wait_until(lambda: os.path.ismount(mount))
        job = MPICH.run(tmp_path, 1, "metadata.py", mount)
    lines = {row["frame"]: row["line"] for row in job.table("python_frames", function="<lambda>")}
    blocked = [row for row in job.table("stack_samples") if row["state"] in ("file", "asleep")]
    states = {(lines[row["frame"]], row["state"]) for row in blocked if row["frame"] in lines}
    sleeping_line = marked_line("metadata.py", "sleeps")
    assert {line for line, state in states if state == "asleep"} == {sleeping_line}
    assert len({line for line, state in states if state == "file"} - {sleeping_line}) == 10


def test_a_neighbour_is_recorded_by_name_if_it_may_use_the_starved_ranks_core(tmp_path):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    own_core, other_core = map(str, sorted(os.sched_getaffinity(0))[:2])
    spin = [shutil.copy("/bin/sh", tmp_path / "greedy"), "-c", "while :; do :; done", "secret-argument"]
    with running("taskset", "-c", own_core, *spin) as near, running("taskset", "-c", other_core, *spin) as far:
        job = MPICH.run(tmp_path, 2, "crowded.c", "spin", before=["taskset", "-c", own_core])
    rows = job.table("neighbours")
    names = {row["pid"]: row["name"] for row in rows}
    assert names[near.pid] == "greedy"
    assert names.keys().isdisjoint([far.pid, *map(int, job.stdout.split())])
    assert all(0 < row["cpu_ns"] < row["end_ns"] - row["start_ns"] for row in rows if row["pid"] == near.pid)


@pytest.mark.long
def test_no_neighbour_is_recorded_while_no_rank_lacks_a_core(tmp_path):
    with running("chrt", "--idle", "0", "sh", "-c", "while :; do :; done"):
        job = MPICH.run(tmp_path, 1, "crowded.c", "sleep")
    waits = [row["run_delay_ns"] / (row["end_ns"] - row["start_ns"]) for row in job.table("process_samples")]
    assert job.table("neighbours") == [] or max(waits) >= 0.1
