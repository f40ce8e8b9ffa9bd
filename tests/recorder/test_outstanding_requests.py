"""Programs that hold or leak very many requests."""

import re

import pytest
from support.mpis import OPEN_MPI


@pytest.mark.timing
@pytest.mark.parametrize("kind", [(), ("send",)], ids=["receives", "sends"])
@pytest.mark.parametrize(("count", "detail"), [(8000, "auto"), (20_000, "all")])
def test_the_wait_for_the_oldest_of_many_requests_is_measured(tmp_path, count, detail, kind):
    job = OPEN_MPI.run(tmp_path, 2, "late_for_many.c", count, *kind, PERFMPI_DETAIL=detail)
    longest = max(job.table("waits", process=0), key=lambda wait: wait["wait_ns"])
    assert (longest["late_process"], longest["wait_ns"] > 0.4e9) == (1, True)
    assert not any("too many" in warning for warning in job.report["warnings"])


@pytest.mark.timing
@pytest.mark.parametrize("kind", [(), ("send",)], ids=["receives", "sends"])
def test_requests_that_lost_their_detail_are_counted_and_reported(tmp_path, kind):
    job = OPEN_MPI.run(tmp_path, 2, "late_for_many.c", 14_000, *kind)
    assert job.calls(0)["Issend" if kind else "Irecv"] == ((14_000, 56_000, 0) if kind else (14_000, 0, 56_000))
    assert sum("the blame may be wrong" in warning for warning in job.report["warnings"]) == 1
    assert {call["bytes_received"] for call in job.table("calls", function="MPI_Wait")} == {0}


def test_outstanding_receives_are_counted_exactly_up_to_the_limit(mpi, tmp_path):
    job = mpi.run(tmp_path, 1, "outstanding.c", 57_000)
    assert job.calls(0)["Irecv"] == (57_000, 0, 8 * 57_000)
    assert not any("forgot" in warning for warning in job.report["warnings"])


@pytest.mark.timing
def test_the_accounting_after_a_call_is_no_part_of_its_time(tmp_path):
    """Here that takes longer than an interval, as the call's requests wait for room in the ring."""
    job = OPEN_MPI.run(tmp_path, 1, "outstanding.c", 500_000, PERFMPI_DETAIL="all", PERFMPI_INTERVAL="10ms")
    (call,) = job.table("calls", function="MPI_Waitall")
    assert job.report["ranks"][0]["calls"]["MPI_Waitall"]["time_s"] == pytest.approx(call["time_ns"] / 1e9, abs=1e-5)


def test_past_that_limit_the_report_says_so(tmp_path):
    job = OPEN_MPI.run(tmp_path, 1, "outstanding.c", 90_000)
    (warning,) = [warning for warning in job.report["warnings"] if "forgot" in warning]
    forgotten = int(re.search(r"\d{5}", warning)[0])
    assert job.calls(0)["Irecv"] == (90_000, 0, 8 * (90_000 - forgotten))
