"""What the tools write never harms an input, opens a private file to others, or is left half written."""

import os
import resource
import shutil
import stat
import struct
import subprocess

import perfmpi
import pytest
from support.commands import error_message, tool
from support.nsight import training
from support.paraver import EXTRAE, write
from support.paths import RELEASE, SAMPLES
from support.programs import shared_library
from support.results import contents
from support.simulator import simulate

RECORDED = "recording/job/vm.17116.perfmpi"
PART = "merged/dataset/calls/part-000000.parquet"
EXPORTS = {"paraver": "x.prv", "perfetto": "x.pftrace", "otf2": "otf2", "csv": "csv"}


@pytest.fixture
def runs(tmp_path):
    shutil.copytree(SAMPLES / "messages-v3", tmp_path / "recording/job")
    shutil.copytree(SAMPLES / "notebook-v3", tmp_path / "notebook")
    (tmp_path / "recording/cell.py").write_text("print('kept beside the recording')")
    tool("perfmerge", "recording", "-o", "merged", cwd=tmp_path)
    write(tmp_path / "paraver", EXTRAE)
    (tmp_path / "nsight").mkdir()
    training(steps=2).save(tmp_path / "nsight/run.sqlite")
    return tmp_path


def modes(*paths):
    return [stat.S_IMODE(path.stat().st_mode) for path in paths]


@pytest.mark.parametrize(
    ("run", "file"),
    [
        (RECORDED, RECORDED),
        ("recording", RECORDED),
        ("recording", "recording/cell.py"),
        ("merged", "merged/dataset/manifest.json"),
        ("merged", PART),
        ("nsight/run.sqlite", "nsight/run.sqlite"),
        ("nsight", "nsight/run.sqlite"),
        ("paraver/run.prv", "paraver/run.pcf"),
        ("paraver", "paraver/run.row"),
    ],
)
def test_no_output_replaces_an_input(runs, run, file):
    (runs / "symlink").symlink_to(file)
    (runs / "hard link").hardlink_to(runs / file)
    (runs / "here").symlink_to(".")
    before = (runs / file).read_bytes()
    commands = [
        [run, "--format", "json"],
        [run, "--format", "pdf"],
        ["diff", "notebook", f"{run}@0..", "--format", "text"],
        ["export", run, "--as", "perfetto"],
        ["notebook", run, "--format", "text"],
    ]
    for command in commands:
        for name in [file, "symlink", "hard link", f"here/{file}"]:
            assert "overwrite the input" in error_message("perfreport", *command, "-o", name, cwd=runs)
    assert (runs / file).read_bytes() == before


def test_nothing_is_added_to_a_dataset_or_lost_with_one(runs):
    shutil.copytree(runs / "recording", runs / "merged/dataset/kept")
    before = contents(runs / "merged")
    for name, *arguments in [
        ["perfreport", "merged", "--format", "text", "-o", "merged/dataset/calls/new.parquet"],
        ["perfreport", "export", "merged", "--as", "csv", "-o", "merged/dataset/calls"],
        ["perfmerge", "merged/dataset/kept", "-o", "merged"],
        ["perfmerge", "merged/dataset/kept/job/vm.17116.perfmpi", "-o", "merged/../merged"],
    ]:
        assert "overwrite the input" in error_message(name, *arguments, cwd=runs)
    assert contents(runs / "merged") == before
    with pytest.raises(perfmpi.Error, match="overwrite the input"):
        perfmpi.open(runs / "notebook").notebook.export("history", runs / "merged/dataset/manifest.json")


def test_a_report_may_go_beside_its_input_or_to_a_descriptor(runs):
    for run, page in 2 * [("merged", "merged/report.html"), ("recording", "recording/job/report.html")]:
        tool("perfreport", run, "-o", page, cwd=runs)
    with open(runs / "log", "w") as log:
        subprocess.run([RELEASE / "perfreport", "merged", "-o", "/dev/stdout"], stdout=log, cwd=runs, check=True)
        assert os.fstat(log.fileno()).st_size == (runs / "log").stat().st_size > 0


@pytest.mark.parametrize("mode", ["a", "w"])
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "link"])
def test_a_descriptor_keeps_what_is_written_before_and_after_the_report(runs, name, mode):
    (runs / "link").symlink_to("/dev/stdout")
    with open(runs / "log", mode + "b", buffering=0) as log:
        log.write(b"before\n")
        command = [RELEASE / "perfreport", "merged", "--format", "text", "-o", name]
        subprocess.run(command, stdout=log, cwd=runs, check=True)
        log.write(b"after\n")
    text = tool("perfreport", "merged", "--format", "text", cwd=runs).stdout
    assert (runs / "log").read_text() == f"before\n{text}after\n"


def test_an_export_does_not_replace_a_link_to_a_descriptor(runs):
    (runs / "link").symlink_to("/dev/stdout")
    with open(runs / "log", "w") as log:
        command = [RELEASE / "perfreport", "export", "merged", "--as", "perfetto", "-o", "link"]
        result = subprocess.run(command, stdout=log, stderr=subprocess.PIPE, text=True, cwd=runs, check=False)
    assert ("no plain file" in result.stderr, (runs / "link").is_symlink()) == (True, True)


@pytest.mark.parametrize(
    "command",
    [
        ["perfmerge", "recording", "-o", "out"],
        ["perfreport", "merged", "-o", "out/page.html"],
        ["perfreport", "merged", "-o", "out/report.pdf"],
        ["perfreport", "diff", "merged", "recording", "-o", "out/diff.json"],
        ["perfreport", "notebook", "notebook/", "-o", "out/cells.csv"],
        *(["perfreport", "export", "merged", "--as", form, "-o", f"out/{name}"] for form, name in EXPORTS.items()),
    ],
    ids=lambda command: command[-1],
)
def test_what_is_replaced_keeps_its_permissions(runs, command):
    (runs / "out").mkdir()
    tool(*command, cwd=runs, umask=0o027)
    written = sorted((runs / "out").rglob("*"))
    assert modes(*written) == [0o750 if path.is_dir() else 0o640 for path in written]
    for path in written:
        path.chmod(0o700 if path.is_dir() else 0o600)
    private = modes(*written)
    tool(*command, cwd=runs, umask=0o022)
    assert (sorted((runs / "out").rglob("*")), modes(*written)) == (written, private)


def test_a_replaced_page_keeps_its_symlink_its_group_and_its_access_list(runs):
    page, link = runs / "page.html", runs / "link.html"
    page.touch(0o600)
    link.symlink_to(page.name)
    group = max([*os.getgroups(), os.getgid()]) if os.getuid() else 4321
    # The owner may write, one other user may read, and the group may not.
    entries = [(0x01, 6, -1), (0x02, 4, os.getuid()), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    access_list = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.chown(page, -1, group)
        os.setxattr(page, "system.posix_acl_access", access_list)
    except OSError:
        pytest.skip("this file system has no groups or access lists")
    for name in (link, page):
        tool("perfreport", runs / "merged", "-o", name)
        assert link.is_symlink() and page.stat().st_size > 0 and page.stat().st_gid == group
        assert os.getxattr(page, "system.posix_acl_access") == access_list


def test_temporary_datasets_are_private(runs):
    (runs / "temporary").mkdir()
    settings = {
        "TMPDIR": str(runs / "temporary"),
        "LD_PRELOAD": str(shared_library("support/stubs/shared_disk.c")),
        "STUB_MEANWHILE": 'stat -c %a "$TMPDIR"/.tmp* >&2',
    }
    assert tool("perfreport", runs / "recording", env=os.environ | settings, umask=0o022).stderr == "700\n"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Each rank's events are more than OTF2 keeps in memory before it writes."""
    folder = tmp_path_factory.mktemp("large")
    simulate(folder / "recording", 2, 0.005)
    tool("perfmerge", folder / "recording", "-o", folder, "--detail", "all")
    return folder


def writers(run, folder):
    return {
        "merge": ["perfmerge", run / "recording", "-o", folder],
        "page": ["perfreport", run, "-o", folder / "page.html"],
        **{form: ["perfreport", "export", run, "--as", form, "-o", folder / name] for form, name in EXPORTS.items()},
    }


@pytest.mark.parametrize("writer", ["merge", "page", *EXPORTS])
def test_a_full_disk_gives_one_line_and_leaves_nothing(large, tmp_path, writer):
    script = 'mount -t tmpfs -o size=64k none "$0" || exit 77; "$@"; status=$?; ls -A "$0"; exit $status'
    name, *arguments = writers(large, tmp_path)[writer]
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path, RELEASE / name, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 77 or result.stderr.startswith("unshare:"):
        pytest.skip("this user cannot mount a small disk")
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    assert ["No space left" in line for line in result.stderr.splitlines()] == [True]


@pytest.mark.parametrize("writer", ["merge", "page", *EXPORTS])
def test_a_write_that_fails_leaves_the_earlier_result(runs, writer):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    (out := runs / "out").mkdir()
    (runs / "merged/recording").symlink_to(runs / "recording")
    command = writers(runs / "merged", out)[writer]
    tool(*command)
    before = contents(out), sorted(out.iterdir())
    assert "too large" in error_message(*command, preexec_fn=limit)
    # OTF2 closes its files inside the C library, where the stub cannot step in.
    if writer != "otf2":
        settings = {"LD_PRELOAD": str(shared_library("support/stubs/shared_disk.c")), "STUB_QUOTA": str(out)}
        assert "quota" in error_message(*command, env=os.environ | settings).lower()
    assert (contents(out), sorted(out.iterdir())) == before
