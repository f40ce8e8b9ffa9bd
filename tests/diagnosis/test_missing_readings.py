"""Missing is not zero: the zoo's stored cases, as a system would have recorded them that lacks some readings."""

import pyarrow
import pyarrow.parquet
import pytest
from support.commands import report, tool


def set_to_null(merged, table, columns):
    for file in (merged / "dataset" / table).glob("*.parquet"):
        rows = pyarrow.parquet.read_table(file)
        for name in columns:
            field = rows.schema.field(name)
            rows = rows.set_column(rows.schema.get_field_index(name), field, pyarrow.nulls(len(rows), field.type))
        pyarrow.parquet.write_table(rows, file, compression="zstd")


def text_of_finding(merged, cause):
    finding = next(finding for finding in report(merged)["findings"] if finding["cause"] == cause)
    return " ".join([finding["summary"], *finding["evidence"]])


CPU = ["cpu_user_ns", "cpu_system_ns"]

# The case, the table and the columns that are missing, words that rest on them, and words that must still be there.
CASES = [
    (
        "memory_pressure-mapped_index",
        "node_samples",
        ["memory_pressure_ns"],
        "stalled on memory",
        "available, and swaps",
    ),
    ("memory_pressure-mapped_index", "node_samples", ["swapped_in_pages"], "swaps in", "available"),
    ("memory_pressure-mapped_index", "node_samples", ["memory_available_bytes"], "available", "swaps in"),
    ("memory_growth-forgotten_buffers", "node_samples", ["memory_available_bytes"], "left on", "in another day"),
    ("off_cpu-locked_table", "process_samples", ["run_delay_ns"], "sleeps outside", "sleeps or lacks a core"),
    ("gpu_sharing-gpu_default_device", "gpu_samples", ["utilisation"], "is busy for", "share GPU 0"),
]


@pytest.mark.parametrize(("case", "table", "columns", "unfounded", "kept"), CASES)
def test_a_finding_states_only_what_was_read(zoo, tmp_path, case, table, columns, unfounded, kept):
    cause = case.split("-")[0]
    tool("perfmerge", zoo / case / "recording", "-o", tmp_path)
    assert unfounded in text_of_finding(tmp_path, cause)
    set_to_null(tmp_path, table, columns)
    said = text_of_finding(tmp_path, cause)
    assert unfounded not in said and kept in said


def test_time_outside_mpi_is_not_called_work_without_cpu_time(zoo, tmp_path):
    tool("perfmerge", zoo / "compute-ranking_pipeline/recording", "-o", tmp_path)
    assert report(tmp_path)["findings"][0]["cause"] == "compute"
    set_to_null(tmp_path, "process_samples", CPU)
    slowdowns = [finding for finding in report(tmp_path)["findings"] if finding["onset_s"]]
    assert [finding["cause"] for finding in slowdowns] == ["unexplained"]


def test_a_gpus_idle_time_is_not_split_without_its_ranks_cpu_time(zoo, tmp_path):
    tool("perfmerge", zoo / "gpu_idle-gpu_starved/recording", "-o", tmp_path)
    set_to_null(tmp_path, "process_samples", CPU)
    held = [gpu for gpu in report(tmp_path)["saturation"]["gpus"] if gpu["ranks"]]
    assert held and [gpu["idle"] for gpu in held] == [None] * len(held)
