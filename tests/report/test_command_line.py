"""`perfreport`'s arguments and exit statuses."""

from pathlib import Path

import pytest
from support.commands import tool
from support.paths import ROOT, SAMPLES
from zoo.stored import unpack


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


@pytest.mark.parametrize("name", ["export", "diff"])
def test_a_run_in_a_folder_named_like_a_command_is_still_reported(tmp_path, name):
    (tmp_path / name).symlink_to(ROOT / "tests/samples/dataset-v1")
    assert tool("perfreport", name, "-o", "report.json", cwd=tmp_path).returncode == 0
    assert "what changed" in tool("perfreport", "diff", name, name, cwd=tmp_path).stdout


def test_fail_on_sets_the_exit_status_and_still_writes_the_report(tmp_path):
    unpack(tmp_path)

    def status(case, severity):
        result = tool("perfreport", Path(tmp_path, case, "recording"), "--fail-on", severity, check=False)
        assert bool(result.stdout) == (result.returncode != 2)
        return result.returncode

    leak = "memory_growth-forgotten_buffers"
    assert [status(leak, severity) for severity in ("note", " Warning\r", "critical", "fatal")] == [3, 3, 0, 2]
    assert status("healthy-warm_up", "warning") == 0
