"""Damaged, partial and foreign input, made from the stored recording of format version 1."""

import json
import shutil
import signal
import subprocess
import zlib

import pyarrow.parquet
import pytest
from frames import SAMPLES, extents
from harness import RELEASE, causes, report, tool, wait_until
from mpis import OPEN_MPI


@pytest.fixture
def files(tmp_path):
    """The sample's files, by rank."""
    return sorted(shutil.copytree(SAMPLES / "recording-v1", tmp_path / "job").iterdir())


def barriers(result):
    return {rank["rank"]: rank["calls"].get("MPI_Barrier", {"count": 0})["count"] for rank in result["ranks"]}


@pytest.mark.parametrize("sample", ["recording-v1", "dataset-v1"])
def test_version_1_opens_whole(sample):
    result = report(SAMPLES / sample)
    assert (barriers(result), result["job"]["state"]) == ({0: 30, 1: 30, 2: 30}, "finished")
    # They are about the job and its GPUs, and none about the files.
    openings = ["The run is too short", "The driver gave no utilisation"]
    assert [it[: len(opening)] for it, opening in zip(result["warnings"], openings, strict=True)] == openings
    assert (result["steps"]["count"], result["values"][0]["mean"], len(result["gpus"])) == (30, 15.5, 2)
    assert [site["count"] for site in result["sites"] if site["function"] == "MPI_Barrier"] == [60]


@pytest.mark.parametrize("sample", ["messages-v1", "messages-v2", "messages-v3", "messages-v4"])
def test_the_messages_of_each_version_all_match(sample, tmp_path):
    tool("perfmerge", SAMPLES / sample, "-o", tmp_path)
    messages = pyarrow.parquet.read_table(tmp_path / "dataset/messages").drop_null()
    assert (messages.num_rows, sum(messages["bytes"].to_pylist())) == (6020, 24876)
    assert [(pair["messages"], pair["bytes"]) for pair in report(tmp_path)["pairs"]] == [(6018, 24672), (2, 204)]


def test_the_first_recording_of_a_death():
    found = report(SAMPLES / "killed-v4")
    assert (found["job"]["state"], causes(found)[0]) == ("killed", ("rank_died", [1]))
    assert "SIGKILL" in found["findings"][0]["summary"]


def test_the_first_recording_of_a_notebook():
    found = report(SAMPLES / "notebook-v3")
    assert [(it["cell"], it["outcome"]) for it in found["cells"]] == [(2, "finished"), (3, "failed"), (4, "finished")]
    assert found["cells"][0]["levels"]["process"]["bound"] == "waiting"
    assert (found["cells"][1]["code"], found["warnings"]) == ("1 / 0  # é", [])
    assert [(it["name"], it["count"]) for it in found["regions"]] == [("f", 3)]


def test_a_dataset_that_another_tool_has_rewritten_gives_the_same_report(tmp_path):
    for part in shutil.copytree(SAMPLES / "dataset-v1", tmp_path / "dataset").glob("*/*.parquet"):
        table = pyarrow.parquet.read_table(part)
        pyarrow.parquet.write_table(table, part, use_dictionary=False, compression="zstd", data_page_version="2.0")
    assert report(tmp_path) == report(SAMPLES / "dataset-v1")


def test_a_missing_rank_is_named(files):
    files[1].unlink()
    result = report(files[0].parent)
    assert (result["job"]["ranks_missing"], barriers(result)) == ([1], {0: 30, 2: 30})
    assert "no readable file for rank 1" in result["warnings"][0]
    assert any("rank 1" in sentence and "not on record" in sentence for sentence in result["summary"])


def test_a_file_cut_anywhere_gives_a_report_that_says_so(files):
    whole = files[2].read_bytes()
    # Without its very last frame, a second copy of the ending, a file is still whole.
    for length in set(range(0, len(whole), 97)) - {list(extents(files[2].read_bytes()))[-1][1]}:
        files[2].write_bytes(whole[:length])
        result = report(files[0].parent)
        assert barriers(result)[0] == 30
        assert any("rank 2" in warning for warning in result["warnings"]), length


def test_a_changed_byte_loses_its_frame_and_no_more(files):
    whole = files[1].read_bytes()
    for kind, start, end in list(extents(files[1].read_bytes())):
        for at in (start + 7, end - 1):
            files[1].write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
            result = report(files[0].parent)
            assert any("Corrupt" in warning and "rank 1" in warning for warning in result["warnings"])
            assert kind == 2 or barriers(result) == {0: 30, 1: 30, 2: 30}


def test_errors_name_the_cause_and_the_remedy(files, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.txt").write_text("not a recording\n" * 9)
    header = bytearray(files[0].read_bytes()[:34])
    header[4] = 99
    files[0].write_bytes(header + zlib.crc32(header).to_bytes(4, "little"))
    cases = {
        "empty": ("is empty", "perfmpi run"),
        "absent": ("No such file", "PERFMPI_DIR"),
        "notes.txt": ("not a perfmpi recording", "name the folder"),
        "job": ("version 99", "upgrade perfmpi"),
    }
    for program in ("perfmerge", "perfreport"):
        for name, phrases in cases.items():
            result = tool(program, tmp_path / name, check=False)
            assert (result.returncode, result.stdout) == (1, "")
            assert all(phrase in result.stderr for phrase in phrases), result.stderr
    assert not list(tmp_path.glob("**/merged"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--from", "soon"], "expected a time"),
        (["--ranks", "3-1"], "rising range"),
        (["-o", "x.doc"], "choose text, json, html or pdf"),
        (["--from", "2", "--to", "1"], "must come before"),
    ],
)
def test_wrong_usage_exits_2(options, cause):
    result = tool("perfreport", SAMPLES / "dataset-v1", *options, check=False)
    assert result.returncode == 2
    assert cause in result.stderr


@pytest.mark.parametrize(("name", "start"), [("r.json", "{"), ("r.HTML", "<!doctype"), ("r.txt", "perfmpi:")])
def test_the_format_follows_the_extension(tmp_path, name, start):
    assert tool("perfreport", SAMPLES / "dataset-v1", "-o", name, cwd=tmp_path).stdout == ""
    assert (tmp_path / name).read_text().startswith(start)


def test_merging_changes_neither_the_recording_nor_other_files(files):
    folder = files[0].parent
    before = [(file.read_bytes(), file.stat().st_mtime_ns) for file in files]
    tool("perfmerge", folder)
    (folder / "merged/notes.txt").write_text("mine")
    tool("perfmerge", env={"PERFMPI_DIR": f" {folder} "})
    assert [(file.read_bytes(), file.stat().st_mtime_ns) for file in files] == before
    assert sorted(path.name for path in (folder / "merged").iterdir()) == ["dataset", "notes.txt", "report.html"]

    (folder / "dataset").mkdir()
    (folder / "dataset/manifest.json").write_text('{"images": 3}')
    assert barriers(report(folder)) == {0: 30, 1: 30, 2: 30}
    assert "left alone" in tool("perfmerge", *files, "-o", folder, check=False).stderr

    shutil.rmtree(folder / "merged/dataset")
    tool("perfmerge", *files)
    (folder / "merged/report.html").write_text("<title>Mine</title>")
    assert "is not perfmpi's" in tool("perfmerge", *files, check=False).stderr
    assert (folder / "merged/report.html").read_text() == "<title>Mine</title>"


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_merge_leaves_no_half_dataset(tmp_path, interruption):
    job, out = OPEN_MPI.run(tmp_path, 2, "busy.c", 400_000, PERFMPI_DETAIL="all"), tmp_path / "out"
    tool("perfmerge", SAMPLES / "recording-v1", "-o", out)
    default_interrupt = ["env", "--default-signal=INT"]
    with subprocess.Popen([*default_interrupt, RELEASE / "perfmerge", job.recording, "-o", out]) as merge:
        wait_until(lambda: list(out.glob(".*/new/calls")))
        merge.send_signal(interruption)
    assert merge.returncode == -interruption
    assert json.loads((out / "dataset/manifest.json").read_text())["ranks"] == 3
    assert barriers(report(out)) == {0: 30, 1: 30, 2: 30}
    if interruption == signal.SIGKILL:
        tool("perfmerge", SAMPLES / "recording-v1", "-o", out)
    assert sorted(path.name for path in out.iterdir()) == ["dataset", "report.html"]
