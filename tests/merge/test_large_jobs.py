"""Large and long jobs, simulated on the real writer, and the choice of which calls to merge."""

import os
import resource

import duckdb
import pyarrow.compute
import pyarrow.parquet
import pytest
from support.commands import report, tool
from support.frames import frames
from support.results import query
from support.simulator import simulate

DETAIL = 3


def counts(result):
    return [{name: call["count"] for name, call in rank["calls"].items()} for rank in result["ranks"]]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Twelve ranks on three hosts for nine seconds, merged whole."""
    folder = tmp_path_factory.mktemp("simulated")
    steps, slow_rank = simulate(folder / "recording", 12, 0.0025, "--ranks-per-host", 4)
    tool("perfmerge", folder / "recording", "-o", folder / "whole")
    return folder, steps, slow_rank


def test_a_simulated_job_merges_exactly_and_its_slow_rank_is_named(job):
    folder, steps, slow_rank = job
    result = report(folder / "whole")
    assert (result["warnings"], result["waiting"]["culprits"][0]["rank"]) == ([], slow_rank)
    assert [set(rank.values()) for rank in counts(result)] == [{steps}] * 12
    assert query(folder / "whole", "calls", "count(*)") == [(12 * 6 * steps,)]
    assert query(folder / "whole", "messages", "count(*)", "where send_start_ns < receive_end_ns") == [(24 * steps,)]
    assert query(folder / "whole", "collectives", "members_seen, count(*)", "group by all") == [(12, 2 * steps)]
    assert sum(pair["messages"] for pair in result["pairs"]) == 24 * steps


def test_duckdb_and_arrow_read_the_same_rows_and_true_statistics(job):
    for table in (job[0] / "whole/dataset").glob("*/"):
        part = min(table.iterdir())
        assert duckdb.sql(f"from '{part}'").fetchall()[::97] == [
            tuple(row.values()) for row in pyarrow.parquet.read_table(part)[::97].to_pylist()
        ]
        file = pyarrow.parquet.ParquetFile(part)
        for number in range(file.num_row_groups):
            for at, values in enumerate(file.read_row_group(number).columns):
                if pyarrow.types.is_integer(values.type) and values.null_count < len(values):
                    stated = file.metadata.row_group(number).column(at).statistics
                    assert {"min": stated.min, "max": stated.max} == pyarrow.compute.min_max(values).as_py()
                    assert stated.null_count == values.null_count


def test_the_dataset_does_not_depend_on_the_number_of_cores(job, tmp_path):
    tool("perfmerge", job[0] / "recording", "-o", tmp_path, env=os.environ | {"RAYON_NUM_THREADS": "5"})
    for part in (job[0] / "whole").glob("dataset/*/*.parquet"):
        assert part.read_bytes() == (tmp_path / part.relative_to(job[0] / "whole")).read_bytes(), part


def test_a_range_of_calls_is_merged_on_request(job, tmp_path):
    tool("perfmerge", job[0] / "recording", "-o", tmp_path, "--detail", "6s .. 7.5 s")
    result = report(tmp_path)
    assert counts(result) == counts(report(job[0] / "whole"))
    assert ["from 6.00 s to 7.50 s" in warning for warning in result["warnings"]] == [True]
    assert result["job"]["traced_fraction"] == pytest.approx(1.5 / 9, abs=0.01)
    inside = "where start_ns between 6.001e9 and 7.499e9 and call between 60000 and 61000 order by all"
    kept = query(tmp_path, "calls", "process, call, function, peer", inside)
    assert kept == query(job[0] / "whole", "calls", "process, call, function, peer", inside) != []
    assert query(tmp_path, "calls", "count(*)", "where end_ns < 5.999e9 or start_ns > 7.501e9") == [(0,)]


def test_without_calls_the_counters_name_the_same_rank(job, tmp_path):
    tool("perfmerge", job[0] / "recording", "-o", tmp_path, "--detail", "off")
    result = report(tmp_path)
    assert (result["job"]["traced_fraction"], result["waiting"]["culprits"][0]["rank"]) == (0, job[2])
    assert query(tmp_path, "calls", "count(*)") == [(0,)]
    assert str(result["waiting"]["measured_fraction"]) == "0.0"


def test_a_range_after_the_run_is_refused_and_replaces_nothing(job):
    result = tool("perfmerge", job[0] / "recording", "-o", job[0] / "whole", "--detail", "2h..", check=False)
    assert (result.returncode, "lasts 9.0" in result.stderr) == (1, True)
    assert query(job[0] / "whole", "calls", "count(*)") == [(12 * 6 * job[1],)]


@pytest.mark.parametrize(("typed", "cause"), [("some", "auto, all, off"), ("2h..1h", "before"), ("1..x", "a time")])
def test_a_choice_that_cannot_be_read_is_refused(job, typed, cause):
    result = tool("perfmerge", job[0] / "recording", "--detail", typed, check=False)
    assert (result.returncode, cause in result.stderr) == (2, True)


def test_a_day_with_85_peers_stays_in_its_budget_and_has_detail_in_every_hour(tmp_path):
    simulate(tmp_path, 86, 24, "--only", 1)
    (file,) = tmp_path.glob("*/*.perfmpi")
    assert 30e6 < file.stat().st_size <= 16e6 + 32e6
    starts = [frame.start_ns for frame in frames(file.read_bytes()) if frame.kind == DETAIL]
    assert {(start - starts[0]) // 3_600_000_000_000 for start in starts} == set(range(24))


def test_many_ranks_need_few_open_files_and_no_table_of_all_pairs(tmp_path):
    steps, _ = simulate(tmp_path, 1000, 0.0001, "--peers", 4)
    tool(
        "perfmerge", tmp_path, "-o", tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
    )
    result = report(tmp_path)
    assert (len(result["pairs"]), sum(pair["messages"] for pair in result["pairs"])) == (2000, 2000 * steps)
