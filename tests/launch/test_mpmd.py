"""Jobs whose ranks run different commands."""

import pytest
from support.job import assert_detail_agrees_with_counters
from support.paths import RELEASE


@pytest.mark.supports("MPMD; the library on some ranks only")
def test_ranks_without_the_library_run_and_are_named(mpi, tmp_path):
    busy = [*mpi.program("busy.c"), "10"]
    job = mpi.run(tmp_path, 1, [*busy, ":", "-n", "1", RELEASE / "perfmpi", "run", *busy], LD_PRELOAD="")
    assert (job.stdout, job.report["job"]["ranks_missing"]) == ("10\n", [0])
    assert job.report["ranks"][0]["rank"] == 1
    assert job.calls(0)["Allreduce"] == (10, 40, 40)


@pytest.mark.supports("MPMD; the library on some ranks only")
def test_two_programs_in_one_job(mpi, tmp_path):
    script = "from mpi4py import MPI; w = MPI.COMM_WORLD; b = [bytearray(4), MPI.INT]; w.Sendrecv_replace(b, 0); "
    python = [mpi.python, "-c", script + "w.Allreduce(MPI.IN_PLACE, [bytearray(4), MPI.INT], MPI.MAX)"]
    job = mpi.run(tmp_path, 1, [*mpi.program("busy.c"), "1", ":", "-n", "1", *python])
    assert job.pairs == {(0, 1): (1, 4), (1, 0): (1, 4)}
    assert ["python" in row["command"].split()[0] for row in job.table("processes")] == [False, True]
    assert_detail_agrees_with_counters(job)
