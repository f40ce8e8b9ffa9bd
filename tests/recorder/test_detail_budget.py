"""Which single calls are kept, within the budget and beyond it."""

import pytest
from support.frames import frames
from support.mpis import OPEN_MPI

pytestmark = pytest.mark.timing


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
