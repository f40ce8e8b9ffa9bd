"""MPI's errors and error handlers behave as they do without perfmpi."""

import re

import pytest


@pytest.mark.supports("C")
def test_errors_reach_the_program_although_its_ignored_statuses_are_read(any_mpi, tmp_path):
    # Any other MPI waits for a pending request, which would never end.
    mode = "pending" if any_mpi.family == "openmpi" else "complete"
    bare = any_mpi.run(tmp_path, 2, "truncated.c", mode, LD_PRELOAD="")
    job = any_mpi.run(tmp_path, 2, "truncated.c", mode)
    assert job.stdout.splitlines() == bare.stdout.splitlines()
    assert bare.stdout.count("handled 1") >= 16
    truncated, whole = 8, 24
    # From 4.2 on, MPICH's MPI_Waitall frees what follows a failed request, and a receive that is freed counts no bytes.
    freed = len(re.findall(r" 0: .* and 1,", bare.stdout)) if any_mpi.family == "mpich" else 0
    assert job.calls(1)["Irecv"] == (truncated + whole + 2 * (mode == "pending"), 0, (whole - freed) * 12)


@pytest.mark.supports("C")
def test_the_default_handler_ends_the_job_only_if_it_would_without_perfmpi(any_mpi, tmp_path):
    bare = any_mpi.run(tmp_path, 2, "truncated.c", "fatal", check=False, LD_PRELOAD="")
    job = any_mpi.run(tmp_path, 2, "truncated.c", "fatal", check=False)
    assert (job.process.returncode == 0, "plain 0" in job.stdout) == (
        bare.process.returncode == 0,
        "plain 0" in bare.stdout,
    )


@pytest.mark.supports("C")
def test_handlers_that_jump_or_return_see_nothing_more_and_cost_no_later_call(any_mpi, tmp_path):
    job = any_mpi.run(tmp_path, 1, "handlers.c")
    assert job.stdout == "handled 5\n"
    assert {name: job.calls(0).get(name) for name in ("Send", "Allreduce", "Barrier")} == {
        "Send": (5, 0, 0),
        "Allreduce": (4, 16, 16),
        "Barrier": None,
    }
    assert (len(job.table("calls", failed=True)), job.report["job"]["state"]) == (5, "finished")
