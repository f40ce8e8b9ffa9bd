"""No key or password of a command or a cell is stored or shown. `crates/format` tests which texts count as such."""

import base64
import gzip
import re
import shutil
import subprocess
import sys

import perfmpi
import pyarrow.parquet
from support.commands import report, tool, wait_until
from support.frames import frames
from support.mpis import OPEN_MPI
from support.notebook import execute
from support.nsight import training
from support.paths import SAMPLES
from support.perfmpi_run import run

SECRET = "Zq7hunter"
WORDS = ["--wandb-key={}", "--password", "{}", "postgres://ada:{}@db/runs", "--max-tokens", "512"]
TYPED = [word.format(SECRET) for word in WORDS]
MASKED = " ".join(WORDS).replace("{}", "***")


def readable(file):
    """A file's content, with all that is packed in it."""
    data = file.read_bytes()
    if file.suffix == ".perfmpi":
        return b"".join(frame.payload for frame in frames(data))
    if file.suffix == ".parquet":
        return repr(pyarrow.parquet.read_table(file).to_pylist()).encode()
    if file.suffix == ".pdf":
        return data + subprocess.run(["pdftotext", file, "-"], capture_output=True, check=True).stdout
    packed = re.findall(rb"H4sI[A-Za-z0-9+/]{100,}=*", data) if file.suffix == ".html" else []
    return data + b"".join(gzip.decompress(base64.b64decode(text)) for text in packed)


def leaks(folder):
    return [file for file in folder.rglob("*") if file.is_file() and SECRET.encode() in readable(file)]


def assert_nothing_shows_it(source, out):
    out.mkdir()
    for name in ["a.txt", "a.json", "a.html", "a.pdf"]:
        tool("perfreport", source, "-o", out / name)
    tool("perfreport", "diff", source, source, "-o", out / "diff.json")
    for form in ["paraver", "perfetto", "otf2", "csv"]:
        tool("perfreport", "export", source, "--as", form, "-o", out / form)
    assert leaks(out) == []
    opened = perfmpi.open(source)
    for table in ["processes", "cells"]:
        assert opened.arrow(table).to_pylist() == opened.polars(table).to_dicts()
        assert SECRET not in repr(opened.arrow(table).to_pylist())


def with_column(dataset, table, column, text):
    """Makes a dataset like one of a version that did not mask."""
    (part,) = (dataset / table).iterdir()
    rows = pyarrow.parquet.read_table(part)
    rows = rows.set_column(rows.column_names.index(column), rows.field(column), [[text] * len(rows)])
    pyarrow.parquet.write_table(rows, part, compression="zstd")


def test_a_ranks_command_is_masked_before_it_is_written(tmp_path):
    job = OPEN_MPI.run(tmp_path, 2, "busy.c", 10, *TYPED)
    assert job.report["job"]["command"].endswith(MASKED)
    assert leaks(tmp_path) == []
    assert_nothing_shows_it(job.recording, tmp_path / "shown")


def test_a_script_is_masked_before_it_is_cut(tmp_path):
    # The cut at 256 characters falls between the password and its "@".
    script = f"API_TOKEN={SECRET} true".ljust(250 - len(f" db://ada:{SECRET}")) + f" db://ada:{SECRET}-and-more@db"
    job = run(tmp_path, "sh", "-c", script)
    assert job.report["job"]["command"].split() == ["sh", "-c", "API_TOKEN=***", "true", "db://ada:***@db"]
    assert leaks(tmp_path) == []


def test_an_older_recording_is_masked_as_it_is_read(tmp_path):
    job = run(tmp_path, "true", f"--comments={SECRET}")
    for file in job.files:
        changed = list(frames(file.read_bytes()))
        for frame in changed:
            frame.payload = frame.payload.replace(b"--comments", b"--password")
        file.write_bytes(b"".join(map(bytes, changed)))
    assert job.report["job"]["command"] == "true --password=***"
    assert leaks(job.merged) == []


def test_an_older_dataset_is_masked_as_it_is_read(tmp_path):
    tool("perfmerge", SAMPLES / "notebook-v3", "-o", tmp_path)
    with_column(tmp_path / "dataset", "processes", "command", " ".join(TYPED))
    with_column(tmp_path / "dataset", "cells", "code", f"login(token='{SECRET}')")
    assert report(tmp_path / "dataset")["job"]["command"] == MASKED
    assert set(perfmpi.open(tmp_path).notebook.cells()["code"]) == {"login(token='***')"}
    assert_nothing_shows_it(tmp_path / "dataset", tmp_path / "shown")


def test_an_imported_command_is_masked(tmp_path):
    export = training(steps=2)
    export.add("META_DATA_CAPTURE", name="PROCESS_0:COMMAND", value="train")
    for number, word in enumerate(TYPED):
        export.add("META_DATA_CAPTURE", name=f"PROCESS_0:ARGUMENT_{number}", value=word)
    tool("perfmerge", export.save(tmp_path / "run.sqlite"), "-o", tmp_path / "merged")
    assert report(tmp_path / "merged")["job"]["command"] == f"train {MASKED}"
    assert leaks(tmp_path / "merged") == []


def test_cells_run_as_typed_and_are_stored_masked(tmp_path):
    program = f"password = '''{SECRET}\n{SECRET}'''\nfrom mpi4py import MPI\nprint(len(password))"
    cells = [f"api_key = '{SECRET}'\nprint(len(api_key))", f"%%mpirun -n 1\n{program}"]
    outputs = execute(tmp_path, [*cells, "%perfmpi history -o cells.csv\n%perfmpi history\n%perfmpi save saved"])
    assert outputs[2].text.startswith("9\n") and outputs[3].text.startswith("19\n")
    assert "api_key = '***'" in outputs[4].text and SECRET not in repr(outputs)
    (script,) = tmp_path.glob("perfmpi-out/*/cell.py")
    assert script.read_text() == "\npassword = '''***\n'''\nfrom mpi4py import MPI\nprint(len(password))\n"
    # IPython's own history is not ours to mask.
    shutil.rmtree(tmp_path / "ipython")
    assert leaks(tmp_path) == []


def test_the_script_of_a_cell_is_private_and_is_masked_when_the_kernel_is_killed(tmp_path):
    program = f"""
import os, pathlib
from perfmpi.notebook.script import written
with written(pathlib.Path("cell.py"), "password = '{SECRET}'"):
    print(oct(os.stat("cell.py").st_mode), flush=True)
    os.kill(os.getpid(), 9)
"""
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.stdout == "0o100600\n"
    wait_until(lambda: (tmp_path / "cell.py").read_text() == "\npassword = '***'")
