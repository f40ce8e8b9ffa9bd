"""The report names the rank that the others wait for, from single calls and from counters alone."""

import pytest
from support.commands import report
from support.mpis import OPEN_MPI

pytestmark = pytest.mark.timing


@pytest.mark.parametrize("detail", ["all", "off"])
@pytest.mark.parametrize(("pattern", "late"), [("buffers", 2), ("objects", 3), ("pipeline", 0), ("polling", 1)])
def test_the_late_rank_is_named(tmp_path, pattern, late, detail):
    result = OPEN_MPI.run(tmp_path, 4, "straggler.py", pattern, late, PERFMPI_DETAIL=detail).report
    assert result["waiting"]["culprits"][0]["rank"] == late
    assert result["waiting"]["measured_fraction"] == (1 if detail == "all" else 0)
    for rank in result["ranks"]:
        assert rank["compute_s"] + rank["wait_s"] + rank["transfer_s"] == pytest.approx(rank["wall_s"])
        assert rank["rank"] == late or rank["wait_s"] > rank["transfer_s"]


def test_a_listener_thread_is_pointed_out(tmp_path):
    result = OPEN_MPI.run(tmp_path, 2, "straggler.py", "listener", 1).report
    assert any("several threads were in MPI at once" in sentence for sentence in result["summary"])


def test_efficiency_follows_its_formulas_and_a_report_can_be_narrowed(mpi, tmp_path):
    job = mpi.run(tmp_path, 2, "straggler.py", "buffers", 1)
    compute = [rank["wall_s"] - rank["mpi_s"] for rank in job.report["ranks"]]
    duration_s, efficiency = job.report["job"]["duration_s"], job.report["efficiency"]
    assert efficiency["load_balance"] == pytest.approx(sum(compute) / 2 / max(compute))
    assert efficiency["communication"] == pytest.approx(max(compute) / duration_s)
    assert efficiency["parallel"] == pytest.approx(efficiency["load_balance"] * efficiency["communication"])
    assert job.report["ranks"][0]["wait_s"] == pytest.approx(
        sum(row["wait_ns"] for row in job.table("waits", process=0)) / 1e9
    )
    assert "The others wait for rank 1" in job.text
    assert "threads" not in job.text
    assert max(map(len, job.text.splitlines())) <= 80

    halves = [report(job.merged, "--ranks", "0", *limit) for limit in [("--to", "600 ms"), ("--from", "0.6")]]
    assert [[rank["rank"] for rank in half["ranks"]] for half in halves] == [[0], [0]]
    assert sum(half["ranks"][0]["wait_s"] for half in halves) == pytest.approx(job.report["ranks"][0]["wait_s"])
