"""Annotations, pausing, call sites and the budget."""

import re

import pytest
from frames import frames
from harness import PROGRAMS, assert_detail_agrees_with_counters
from mpis import OPEN_MPI


@pytest.mark.parametrize("flags", [(), ("-fno-pic", "-no-pie")], ids=["pie", "no-pie"])
def test_annotations_pausing_and_call_sites(mpi, tmp_path, flags):
    program = mpi.program("annotated.c", *flags)
    bare = mpi.run(tmp_path, 2, program, LD_PRELOAD="")
    assert (bare.stdout.count("done"), bare.files) == (2, [])

    job = mpi.run(tmp_path, 2, program)
    assert job.report["steps"]["count"] == 30
    assert {region["name"]: region["count"] for region in job.report["regions"]} == {"step": 60, "exchange": 60}
    assert job.report["values"] == [{"name": "loss", "count": 60, "min": 1, "mean": 15.5, "max": 30, "last": 1}]
    assert {(row["name"], row["depth"]) for row in job.table("regions")} == {("step", 0), ("exchange", 1)}

    assert job.calls(0)["Barrier"] == (30, 0, 0)
    kept = job.table("calls", process=0, function="MPI_Barrier")
    assert [call["sequence"] for call in kept] == [*range(1, 11), *range(21, 31)]
    assert [gap["start_ns"] >= kept[9]["end_ns"] for gap in job.table("gaps", process=0)] == [True]

    line = (PROGRAMS / "annotated.c").read_text().split("/* the barrier */")[0].count("\n") + 1
    assert [site["where"] for site in job.report["sites"] if site["function"] == "MPI_Barrier"] == [
        f"annotated.c:{line} (main)"
    ]


def test_every_call_of_a_long_run_is_kept_and_matched_on_request(mpi, tmp_path):
    job = mpi.run(tmp_path, 2, "busy.c", 200_000, PERFMPI_DETAIL="all")
    matched = job.arrow("messages").drop_null().num_rows
    assert (job.arrow("calls").num_rows, matched, job.arrow("collectives").num_rows) == (800_004, 400_000, 200_000)
    assert sum(len(frame.payload) for frame in frames(job.files[0].read_bytes())) > 2e6, "several batches"
    assert job.report["job"]["traced_fraction"] == 1


def test_past_the_budget_counters_stay_exact_and_windows_match(tmp_path):
    job = OPEN_MPI.run(tmp_path, 2, "busy.c", 400_000, 8, PERFMPI_BUDGET="2 MB")
    rounds = int(job.stdout)
    assert job.calls(1)["Allreduce"] == job.calls(1)["Sendrecv_replace"] == (rounds, 4 * rounds, 4 * rounds)
    assert job.pairs == {(0, 1): (rounds, 4 * rounds), (1, 0): (rounds, 4 * rounds)}
    assert all(file.stat().st_size < 2_000_000 for file in job.files)

    kept = [set(job.arrow("calls", process=rank, function="MPI_Allreduce")["sequence"].to_pylist()) for rank in (0, 1)]
    starts = [{number for number in numbers if number % 1024 == 0 and number - 1 not in numbers} for numbers in kept]
    shared = starts[0] & starts[1]
    assert shared
    assert set(range(max(shared), min(max(shared) + 33, rounds))) <= kept[0] & kept[1]
    assert rounds in kept[0], "the last calls are always kept"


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


@pytest.mark.parametrize("kind", [(), ("send",)], ids=["receives", "sends"])
@pytest.mark.parametrize(("count", "detail"), [(8000, "auto"), (20_000, "all")])
def test_the_wait_for_the_oldest_of_many_requests_is_measured(tmp_path, count, detail, kind):
    job = OPEN_MPI.run(tmp_path, 2, "late_for_many.c", count, *kind, PERFMPI_DETAIL=detail)
    longest = max(job.table("waits", process=0), key=lambda wait: wait["wait_ns"])
    assert (longest["late_process"], longest["wait_ns"] > 0.4e9) == (1, True)
    assert not any("too many" in warning for warning in job.report["warnings"])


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
