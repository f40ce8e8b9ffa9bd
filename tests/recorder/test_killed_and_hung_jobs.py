"""Jobs that are killed, hang, abort, or are still running."""

import contextlib
import re
import time

import pyarrow.parquet
import pytest
from support.commands import report, tool, wait_until
from support.mpis import OPEN_MPI


def log(folder, rank):
    """The rank's pid, and then the time of each of its steps."""
    path = folder / f"steps.{rank}"
    return [float(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


@contextlib.contextmanager
def endless(mpi, folder, steps):
    with mpi.start(folder, 2, "endless.py") as job:
        wait_until(lambda: all(len(log(folder, rank)) > steps for rank in (0, 1)))
        yield job, [int(log(folder, rank)[0]) for rank in (0, 1)]


@pytest.mark.timing
def test_sigkill_of_every_rank_loses_at_most_two_seconds(mpi, tmp_path):
    with endless(mpi, tmp_path, 170) as (job, pids):
        killed_at = time.time()
        job.kill_ranks(pids)
    assert job.report["job"]["state"] == "killed"
    assert any(warning.startswith("Killed") for warning in job.report["warnings"])
    assert not {"hang", "rank_died"} & {finding["cause"] for finding in job.report["findings"]}
    for rank in (0, 1):
        steps = log(tmp_path, rank)[1:]
        owed = sum(at < killed_at - 2 for at in steps)
        assert 0 < owed <= job.calls(rank)["Sendrecv_replace"][0] <= len(steps) + 1
        assert owed <= len(job.table("calls", process=rank, function="MPI_Sendrecv_replace"))
        assert owed <= job.pairs[rank, 1 - rank][0]


@pytest.mark.timing
@pytest.mark.parametrize(("order", "place"), [("hang", "outside MPI"), ("raise", "in MPI_Finalize")])
def test_a_running_job_is_reported_and_its_hang_is_on_disk(tmp_path, order, place):
    def stuck():
        result = report(job.recording)
        return (result["ranks"][0]["last_call"] or {"for_s": 0})["for_s"] > 2.5 and result

    with endless(OPEN_MPI, tmp_path, 5) as (job, pids):
        (tmp_path / "order").write_text(order)
        running = wait_until(stuck)
        job.kill_ranks(pids)
    assert running["job"]["state"] == "running"
    assert "still running" in running["warnings"][0]
    assert "rank 0 in MPI_Barrier" in job.report["summary"][0]
    assert f"rank 1 {place}" in job.report["summary"][0]
    stuck_rank, late_rank = job.report["ranks"]
    assert (late_rank["wall_s"] < stuck_rank["wall_s"] - 1) == (order == "raise")
    assert job.report["ranks"][0]["wait_s"] > 1.5
    assert job.report["waiting"]["culprits"][0]["rank"] == 1
    for hang in (running["findings"][0], job.report["findings"][0]):
        assert (hang["cause"], hang["ranks"]) == ("hang", [1])
        assert re.search(r"Rank 0 has been in MPI_Barrier at endless.py:\d+ .*waiting for rank 1", hang["evidence"][-1])


def test_an_abort_is_recorded_and_keeps_its_exit_status(mpi, tmp_path):
    with endless(mpi, tmp_path, 5) as (job, _):
        (tmp_path / "order").write_text("abort")
        job.wait()
    assert job.process.returncode == 7
    assert job.report["job"]["state"] == "killed"
    assert "rank 1 called MPI_Abort with code 7" in job.report["warnings"][0]
    assert (job.report["findings"][0]["cause"], job.report["findings"][0]["ranks"]) == ("rank_died", [1])
    assert job.calls(1)["Sendrecv_replace"][0] == len(log(tmp_path, 1)) - 1


@pytest.mark.timing
def test_the_calls_before_a_stall_are_kept_past_the_budget(tmp_path):
    def last_call_is_on_disk():
        tool("perfmerge", job.recording, "-o", tmp_path / "now", check=False)
        calls = tmp_path / "now/dataset/calls"
        return calls.exists() and "MPI_Scan" in pyarrow.parquet.read_table(calls)["function"].to_pylist()

    with OPEN_MPI.start(tmp_path, 1, "stall.py", PERFMPI_BUDGET="100kB") as job:
        wait_until(last_call_is_on_disk)
        job.kill_ranks([int(job.files[0].name.split(".")[-2])])
    (scan,) = job.table("calls", function="MPI_Scan")
    assert 0 < min(gap["start_ns"] for gap in job.table("gaps")) < scan["start_ns"]
    assert job.files[0].stat().st_size > 50_000, "the half of the credit that keeps everything should be spent"
