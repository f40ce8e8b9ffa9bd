"""Programs with threads and child processes."""

import pytest
from support import perfmpi_run
from support.mpis import OPEN_MPI
from support.scenarios import check_threads


@pytest.mark.timing
@pytest.mark.supports("Threads")
def test_busy_and_short_lived_threads(mpi, tmp_path):
    check_threads(mpi, tmp_path)


@pytest.mark.timing
@pytest.mark.supports("`fork`, `multiprocessing`, `subprocess`")
def test_a_forked_child_neither_records_nor_ends_the_recording(mpi, tmp_path):
    job = mpi.run(tmp_path, 1, "forks.c", PERFMPI_DETAIL="all", PERFMPI_INTERVAL="10ms")
    assert (len(job.files), job.warnings, job.report["warnings"]) == (1, [], [])
    assert job.calls(0)["Barrier"][0] == 200_000
    assert [(value["name"], value["count"]) for value in job.report["values"]] == [("parent", 100)]


@pytest.mark.supports("`fork`, `multiprocessing`, `subprocess`")
def test_pythons_children(mpi, tmp_path):
    job = mpi.run(tmp_path, 2, "children.py")
    assert (job.stdout.split(), len(job.files), job.warnings) == (["40", "40"], 2, [])
    assert (job.calls(1)["Barrier"][0], job.report["job"]["state"]) == (2, "finished")
    assert job.report["ranks"][0]["children_cpu_s"] > 0


@pytest.mark.parametrize("under_run", [False, True], ids=["preloaded", "perfmpi-run"])
def test_a_thread_that_marks_a_region_first_does_not_pass_for_the_main_one(tmp_path, under_run):
    launch = {"before": perfmpi_run.RUN, "LD_PRELOAD": ""} if under_run else {}
    job = OPEN_MPI.run(tmp_path, None, "eager_thread.c", PERFMPI_DETAIL="all", **launch)
    assert {call["thread"] for call in job.table("calls")} == {0}
    assert {region["thread"] for region in job.table("regions")} == {1}
