"""A merge replaces only its own dataset, and does so whole, even while others read it or merge beside it."""

import gc
import json
import os
import pickle
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import perfmpi
import pytest
from support.commands import report, tool, wait_until
from support.mpis import OPEN_MPI
from support.paths import RELEASE, SAMPLES
from support.programs import shared_library
from support.results import barriers, contents
from support.simulator import simulate

OTHER_HOST = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """Recordings of two and of three ranks."""
    folder = tmp_path_factory.mktemp("jobs")
    for ranks in (2, 3):
        simulate(folder / str(ranks), ranks, 0.0002)
    return folder / "2", folder / "3"


@pytest.fixture
def out(jobs, tmp_path):
    tool("perfmerge", jobs[0], "-o", tmp_path / "out")
    return tmp_path / "out"


def meanwhile(*command):
    """Settings under which a tool runs this command in the middle of its work."""
    command = command[0] if len(command) == 1 else shlex.join(map(str, command))
    return os.environ | {"LD_PRELOAD": str(shared_library("support/stubs/shared_disk.c")), "STUB_MEANWHILE": command}


@pytest.mark.parametrize(
    "arguments",
    [
        ["out", "-o", "result/a.json"],
        ["out/dataset", "-o", "result/a.pdf"],
        ["diff", "out", "out@..0.3", "-o", "result/a.json"],
        ["export", "out", "--as", "csv", "-o", "result"],
    ],
    ids=["report", "pdf", "diff", "export"],
)
def test_a_result_is_all_of_one_dataset(jobs, out, tmp_path, arguments):
    (tmp_path / "result").mkdir()
    tool("perfreport", *arguments, cwd=tmp_path, env=meanwhile(RELEASE / "perfmerge", jobs[1], "-o", out))
    disturbed = contents(tmp_path / "result")
    assert report(out)["job"]["ranks"] == 3
    tool("perfreport", *arguments, cwd=tmp_path)
    assert disturbed == contents(tmp_path / "result")
    assert sorted(os.listdir(out)) == ["dataset", "report.html"]


@pytest.mark.parametrize("temporary", [None, "/dev/shm"], ids=["same disk", "other disk"])
def test_an_opened_run_stays_the_one_that_was_opened(jobs, out, monkeypatch, temporary):
    monkeypatch.setattr(tempfile, "tempdir", temporary)
    expected, run = report(out), perfmpi.open(out)
    pickled = pickle.dumps(run)
    tool("perfmerge", jobs[1], "-o", out)
    assert run.report == expected
    assert run.arrow("processes").num_rows == len(run.polars("processes")) == 2
    assert set(run.pandas("counters", start=0.1)["process"]) == {0, 1}
    assert run.dataset == out / "dataset"
    del run
    gc.collect()
    assert sorted(os.listdir(out)) == ["dataset", "report.html"]
    with pytest.raises(perfmpi.Error, match="has been replaced"):
        pickle.loads(pickled).arrow("processes")


@pytest.mark.parametrize("host", [[], OTHER_HOST], ids=["same host", "other host"])
def test_a_merge_leaves_anothers_draft_alone_where_it_sees_no_locks(jobs, tmp_path, host):
    if subprocess.run([*host, "true"], check=False).returncode != 0:
        pytest.skip("this user cannot make namespaces")
    settings = meanwhile(*host, RELEASE / "perfmerge", jobs[0], "-o", tmp_path)
    tool("perfmerge", jobs[1], "-o", tmp_path, env=settings)
    assert report(tmp_path) == report(jobs[1])
    assert sorted(os.listdir(tmp_path)) == ["dataset", "report.html"]


def test_the_drafts_of_killed_merges_are_removed(jobs, tmp_path):
    tool("perfmerge", jobs[0], "-o", tmp_path, env=meanwhile("kill -KILL $PPID"), check=False)
    (draft,) = tmp_path.iterdir()
    for name, age_s in [("recent", 3600), ("old", 2 * 86400)]:
        of_other_host = Path(shutil.copytree(draft, f"{draft}-{name}"))
        (of_other_host / "owner").write_text("another host\n1\n1\n")
        for path in [of_other_host, *of_other_host.rglob("*")]:
            os.utime(path, (time.time() - age_s,) * 2)
    tool("perfmerge", jobs[0], "-o", tmp_path)
    assert sorted(os.listdir(tmp_path)) == [f"{draft.name}-recent", "dataset", "report.html"]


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


@pytest.mark.timing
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
