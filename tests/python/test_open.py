"""`perfmpi.open`, and the dataset in users' own tools."""

import datetime
import gc
import shutil
import sys
import tempfile

import numpy as np
import perfmpi
import pyarrow.parquet
import pytest
from support.commands import report, tool
from support.paths import ROOT
from support.queries import assert_queries_agree_with_the_report
from support.simulator import simulate
from zoo.stored import unpack


@pytest.fixture(scope="module")
def merged(tmp_path_factory):
    """Twelve ranks on three hosts for 18 s."""
    folder = tmp_path_factory.mktemp("simulated")
    simulate(folder / "recording", 12, 0.005, "--ranks-per-host", 4, "--peers", 4)
    tool("perfmerge", folder / "recording", "-o", folder, "--detail", "all")
    return folder


def test_the_findings_and_the_report_are_perfreports(tmp_path, monkeypatch):
    unpack(tmp_path)
    recording = tmp_path / "compute-ranking_pipeline/recording"
    monkeypatch.setenv("PERFMPI_DIR", str(recording))
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    run = perfmpi.open()
    assert run.report == report(recording)
    first = run.findings[0]
    assert (first.cause, first.ranks, first.where) == ("compute", [2], run.report["findings"][0]["where"])
    assert str(run) == tool("perfreport", recording).stdout and first.headline in str(first)
    part = run.select(start=1, end="2 s", ranks=range(2))
    assert part.report == report(recording, "--from", 1, "--to", 2, "--ranks", "0-1")

    del run
    assert part.arrow("processes").num_rows == 2
    del part
    gc.collect()
    assert not list((tmp_path / "temporary").iterdir())
    assert (perfmpi.open().dataset / "manifest.json").exists()


def test_every_table_comes_alike_as_arrow_pandas_and_polars(merged):
    run = perfmpi.open(merged, start=3, end=datetime.timedelta(seconds=3.5), ranks=np.array([5, 1]))
    assert len(run.tables) == (ROOT / "docs/dataset-tables.md").read_text().count("\n## ")
    for name in run.tables:
        rows = run.arrow(name).to_pylist()
        assert run.polars(name).to_dicts() == rows
        assert run.pandas(name).shape == (len(rows), run.arrow(name).num_columns)


def test_a_table_is_filtered_by_time_and_rank(merged):
    run, span = perfmpi.open(merged), (3e9, 3.5e9)
    narrowing = {"start": "3s", "end": 3.5, "ranks": "1, 5"}
    calls = [
        it
        for it in pyarrow.parquet.read_table(merged / "dataset/calls", filters=[("process", "in", [1, 5])]).to_pylist()
        if it["end_ns"] >= span[0] and it["start_ns"] < span[1]
    ]
    assert run.arrow("calls", **narrowing).to_pylist() == calls != []
    messages = run.pandas("messages", **narrowing, columns=["src", "dst"])
    assert list(messages) == ["src", "dst"] and messages.isin([1, 5]).any(axis=1).all() and len(messages) > 0
    assert run.polars("node_samples", **narrowing)["host"].n_unique() == 2
    assert run.polars("node_samples")["host"].n_unique() == 3


@pytest.mark.parametrize("form", ["arrow", "polars"])
def test_what_the_filter_leaves_out_is_not_read(merged, tmp_path, form):
    folder = shutil.copytree(merged / "dataset", tmp_path / "a [b] *c")
    last = max((folder / "calls").iterdir())
    spoilt = bytearray(last.read_bytes())
    spoilt[4:2000] = bytes(1996)
    last.write_bytes(spoilt)
    read = getattr(perfmpi.open(folder), form)
    assert len(read("calls", ranks=0)) > 0 and len(read("calls", start=17.9)) > 0
    with pytest.raises(Exception, match="(?i)thrift|page|parquet"):
        read("calls")


def test_mistakes_name_their_cause(merged, tmp_path):
    run = perfmpi.open(merged)
    for cause, act in {
        "cannot open": lambda: perfmpi.open(tmp_path / "gone"),
        "dataset of one job: no job matches": lambda: perfmpi.open(merged, job="another"),
        "is empty": lambda: perfmpi.open(tmp_path),
        "no table 'call'; choose one of .*calls": lambda: run.arrow("call"),
        "expected a time": lambda: run.arrow("calls", start="1,5"),
        "ranks 0 to 11": lambda: run.arrow("calls", ranks=12),
        "count from 0": lambda: run.arrow("calls", ranks=[]),
        "none of the run": lambda: run.select(start="1h"),
        "must come before": lambda: run.select(start=2, end=1),
        "not a notebook's": lambda: run.notebook.history(),
    }.items():
        with pytest.raises(perfmpi.Error, match=cause):
            act()
    assert perfmpi.open(merged, job=run.report["job"]["id"][1:]).report == run.report


def test_a_missing_library_is_named_with_its_remedy(merged, monkeypatch):
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install polars"):
        perfmpi.open(merged).polars("calls")


def test_the_first_datasets_open_too():
    run = perfmpi.open(ROOT / "tests/samples/dataset-v1", ranks=1)
    assert set(run.pandas("counters")["process"]) == {1} and run.report["cells"] == []


@pytest.mark.parametrize("engine", ["pandas", "duckdb"])
def test_the_documented_queries_agree_with_the_report(merged, engine):
    assert_queries_agree_with_the_report(engine, sys.executable, merged)
