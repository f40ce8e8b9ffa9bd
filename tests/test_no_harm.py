"""Whatever goes wrong with recording costs the job one line on stderr."""

import re
import subprocess

import pytest
from harness import LIBRARY, ROOT, report, tool
from mpis import OPEN_MPI

pytestmark = pytest.mark.side_by_side


def test_an_unwritable_folder_costs_one_warning(mpi, tmp_path):
    (tmp_path / "recording").write_text("a file, where a folder would have to be")
    job = mpi.run(tmp_path, 4, "busy.c", 10)
    assert job.stdout == "10\n"
    assert len(job.warnings) == 1
    assert "PERFMPI_DIR" in job.warnings[0]


def test_a_disk_that_fills_costs_one_warning_and_what_fitted_merges(mpi, tmp_path):
    disk = tmp_path / "recording"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", disk], check=False).returncode != 0:
        pytest.skip("only root can mount a small disk")
    try:
        job = mpi.run(tmp_path, 2, "busy.c", 200_000, PERFMPI_DETAIL="all")
        assert job.stdout == "200000\n"
        assert len(job.warnings) == 1
        assert "No space left" in job.warnings[0]
        assert any("cut off from the disk" in warning for warning in job.report["warnings"])
    finally:
        subprocess.run(["umount", disk], check=True)


@pytest.mark.supports("C")
def test_errors_reach_the_program_although_its_ignored_statuses_are_read(any_mpi, tmp_path):
    # Any other MPI waits for a pending request, which would never end.
    mode = "pending" if any_mpi.family == "openmpi" else "complete"
    bare = any_mpi.run(tmp_path, 2, "truncated.c", mode, LD_PRELOAD="")
    job = any_mpi.run(tmp_path, 2, "truncated.c", mode)
    assert job.stdout.splitlines() == bare.stdout.splitlines()
    assert bare.stdout.count("handled 1") >= 16
    truncated, whole = 8, 24
    # From 4.2 on, MPICH's MPI_Waitall frees what follows a failed request, and a receive that is freed counts no bytes.
    freed = len(re.findall(r" 0: .* and 1,", bare.stdout)) if any_mpi.family == "mpich" else 0
    assert job.calls(1)["Irecv"] == (truncated + whole + 2 * (mode == "pending"), 0, (whole - freed) * 12)


@pytest.mark.supports("C")
def test_the_default_handler_ends_the_job_only_if_it_would_without_perfmpi(any_mpi, tmp_path):
    bare = any_mpi.run(tmp_path, 2, "truncated.c", "fatal", check=False, LD_PRELOAD="")
    job = any_mpi.run(tmp_path, 2, "truncated.c", "fatal", check=False)
    assert (job.process.returncode == 0, "plain 0" in job.stdout) == (
        bare.process.returncode == 0,
        "plain 0" in bare.stdout,
    )


@pytest.mark.supports("C")
def test_handlers_that_jump_or_return_see_nothing_more_and_cost_no_later_call(any_mpi, tmp_path):
    job = any_mpi.run(tmp_path, 1, "handlers.c")
    assert job.stdout == "handled 5\n"
    assert {name: job.calls(0).get(name) for name in ("Send", "Allreduce", "Barrier")} == {
        "Send": (5, 0, 0),
        "Allreduce": (4, 16, 16),
        "Barrier": None,
    }
    assert (len(job.table("calls", failed=True)), job.report["job"]["state"]) == (5, "finished")


def test_a_bad_setting_is_named_once_and_the_job_is_recorded(mpi, tmp_path):
    job = mpi.run(tmp_path, 3, "busy.c", 10, PERFMPI_INTERVAL="fast")
    assert [warning.split()[1] for warning in job.warnings] == ['PERFMPI_INTERVAL="fast"']
    assert job.calls(2)["Allreduce"] == (10, 40, 40)


def test_nothing_happens_without_mpi_or_when_disabled(tmp_path):
    listing = subprocess.run(["ls"], env={"LD_PRELOAD": str(LIBRARY)}, cwd=tmp_path, capture_output=True, check=True)
    assert listing.stdout + listing.stderr == b""
    assert OPEN_MPI.run(tmp_path, 2, "busy.c", 10, PERFMPI_DISABLE="1").warnings == []
    assert list(tmp_path.iterdir()) == []


def test_of_two_jobs_in_one_folder_the_newer_is_reported(tmp_path):
    first = OPEN_MPI.run(tmp_path, 2, "busy.c", 3).files[0].parent.name
    recording = OPEN_MPI.run(tmp_path, 2, "busy.c", 5).recording
    assert first in tool("perfmerge", recording).stderr
    for choice, rounds in [([], 5), (["--job", first], 3)]:
        assert [rank["calls"]["MPI_Allreduce"]["count"] for rank in report(recording, *choice)["ranks"]] == [rounds] * 2


def test_an_installed_perfmpi_finds_its_library_and_passes_on_the_exit_status(tmp_path):
    subprocess.run(["make", "-s", "-C", ROOT, "install", f"DESTDIR={tmp_path}", "PREFIX=/p"], check=True)
    command = [tmp_path / "p/bin/perfmpi", "run", "--", "sh", "-c", "echo $LD_PRELOAD; exit 9"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (9, f"{tmp_path}/p/lib/libperfmpi.so\n")
