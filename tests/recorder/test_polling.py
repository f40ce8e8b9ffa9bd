"""Runs of polls, such as `MPI_Test` in a loop."""

import pytest
from support.job import assert_detail_agrees_with_counters
from support.mpis import OPEN_MPI

pytestmark = pytest.mark.timing


def test_polls_are_counted_exactly_in_few_records_and_naps_are_not_taken_for_them(mpi, tmp_path):
    job = mpi.run(tmp_path, 2, "polls.c")
    loop_s, bursts_s, naps_s = map(float, job.stdout.split())
    assert (job.calls(0)["Test"][0], job.calls(0)["Iprobe"][0]) == (1_000_003, 100_100)
    runs = job.table("calls", process=0, function="MPI_Test")
    assert sum(run["count"] for run in runs) == 1_000_003
    assert len(runs) <= 2 + loop_s / 0.125, "a run is cut four times a second, so that it reaches the disk"
    times = {name: call["time_s"] for name, call in job.report["ranks"][0]["calls"].items()}
    assert 0 < times["MPI_Test"] <= loop_s
    assert 0 < times["MPI_Iprobe"] < bursts_s + naps_s / 2
    assert_detail_agrees_with_counters(job)


def test_work_inside_a_few_polls_is_time_in_mpi(tmp_path):
    job = OPEN_MPI.run(tmp_path, 2, "long_polls.c")
    worked_s = float(job.stdout)
    assert worked_s > 0.39
    assert job.report["ranks"][0]["compute_s"] < worked_s / 2
