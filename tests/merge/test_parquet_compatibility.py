"""Other Parquet libraries read our datasets, and we read what they write."""

import random
import shutil

import fastparquet
import pyarrow.parquet
import pytest
from support.commands import report, tool
from support.nsight import Export, training
from support.paths import SAMPLES
from support.simulator import simulate


def long_job(folder):
    simulate(folder / "recording", 3, 0.05)
    return [folder / "recording", "--detail", "100..115"]


def jumps_of_every_size(folder):
    """Stretches of kernels, each with gaps and nullable numbers of another width, steady or not."""
    export, chance, at_ns = Export(), random.Random(0), 0
    for width in range(1, 46):
        for spread in (2**width, 2):
            for _ in range(chance.choice([1, 33, 300, 600])):
                at_ns += 2**width + chance.randrange(spread)
                launch = chance.choice([None, chance.randrange(spread)])
                stream = chance.choice([7, min(spread, 2**31 - 1)])
                export.kernel(100, (at_ns / 1e6, (at_ns + 1) / 1e6), "gemm", launch=launch, stream=stream)
    return [export.save(folder / "run.sqlite")]


RUNS = {
    "long job": long_job,
    "jumps": jumps_of_every_size,
    "trace": lambda folder: [training().save(folder / "run.sqlite")],
    **{name: lambda _, name=name: [SAMPLES / name] for name in ["recording-v1", "messages-v3", "notebook-v3"]},
}


@pytest.mark.parametrize("run", RUNS)
def test_every_table_reads_as_with_pyarrow(tmp_path, run):
    tool("perfmerge", *RUNS[run](tmp_path), "-o", tmp_path)
    for table in (path for path in (tmp_path / "dataset").iterdir() if path.is_dir()):
        expected = pyarrow.parquet.read_table(table)
        found = fastparquet.ParquetFile(str(table)).to_pandas()
        assert list(found) == expected.column_names
        for name in found:
            column = pyarrow.array(found[name], expected.field(name).type, from_pandas=True)
            assert expected[name].combine_chunks().equals(column), f"{table.name}.{name}"


def test_a_dataset_that_another_tool_has_rewritten_gives_the_same_report(tmp_path):
    for part in shutil.copytree(SAMPLES / "dataset-v1", tmp_path / "dataset").glob("*/*.parquet"):
        table = pyarrow.parquet.read_table(part)
        pyarrow.parquet.write_table(table, part, use_dictionary=False, compression="zstd", data_page_version="2.0")
    assert report(tmp_path) == report(SAMPLES / "dataset-v1")
