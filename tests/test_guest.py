"""The library and its watcher leave the program's environment, descriptors, allocator and children alone."""

import os
import shutil
import subprocess

import pytest
from harness import LIBRARY, RELEASE, compiled, nvml_stand_in, output_of, shared_library
from mpis import MPICH, OPEN_MPI
from tasks import NAMESPACE, RUN, run

pytestmark = pytest.mark.side_by_side


def spied_on(mpi, folder, *arguments, **settings):
    """Calls of getenv on our threads, our calls of setenv, and the bytes that we took from malloc."""
    program = ["env", f"LD_PRELOAD={shared_library('mpi/libc_spy.c')}:{LIBRARY}", *mpi.program("busy.c")]
    job = mpi.run(folder, 1, program, *arguments, before=RUN, LD_PRELOAD="", **settings)
    (line,) = (line for line in job.stdout.splitlines() if line.startswith("spy"))
    return job, [int(word) for word in line.split()[1:]]


def test_neither_our_threads_nor_nvml_on_them_read_the_environment(mpi, tmp_path):
    job, (reads, writes, _) = spied_on(mpi, tmp_path, 1, 0.6, **nvml_stand_in(mpi))
    assert (reads, writes, len(job.report["gpus"])) == (0, 0, 2)


def test_a_late_load_leaves_the_old_environment_intact():
    printed = output_of(compiled("cc", "mpi/loads_late.c"), LIBRARY, env={})
    assert printed == f"1 1 2 {LIBRARY}\n"


def test_a_setting_that_a_script_makes_before_mpi_starts_counts(tmp_path):
    script = "import os; os.environ['PERFMPI_DIR'] = 'elsewhere'; from mpi4py import MPI"
    OPEN_MPI.run(tmp_path, 1, [OPEN_MPI.python, "-c", script])
    assert len(list(tmp_path.glob("elsewhere/*/*.perfmpi"))) == 1


def test_the_programs_allocator_holds_none_of_our_memory(tmp_path):
    job, (_, _, taken) = spied_on(OPEN_MPI, tmp_path, 100_000, 1, PERFMPI_DETAIL="all")
    # The C library takes a few hundred bytes for each thread, and about two thousand to look for NVML.
    assert (taken < 8000, job.calls(0)["Allreduce"][0] >= 100_000) == (True, True), taken


@pytest.mark.parametrize("arguments", [[], ["many requests"]])
def test_a_failed_allocation_ends_the_recording_and_not_the_rank(tmp_path, arguments):
    job = OPEN_MPI.run(tmp_path, 1, "out_of_memory.c", *arguments)
    warning = "perfmpi: the process is out of memory. The job goes on unrecorded."
    assert (job.stdout, job.warnings) == ("done\n", [warning])


@pytest.mark.parametrize("refused", ["", "close_range", "close_range,unshare"])
@pytest.mark.parametrize("failure", ["", "before-call"])
def test_a_program_that_closes_every_descriptor_keeps_its_files_and_its_recording(tmp_path, refused, failure):
    program = [compiled("cc", "stand_ins/old_kernel.c"), refused, *MPICH.program("closes_everything.c")]
    job = MPICH.run(tmp_path, 0, program, PERFMPI_PANIC_IN=failure)
    assert [file.read_bytes() for file in tmp_path.glob("result.*")] == [b"42"] * 60
    assert job.calls(0)["Barrier"][0] >= 5


def test_a_program_that_ends_with_its_last_thread_ends_and_keeps_its_output(tmp_path):
    job = run(tmp_path, compiled("cc", "mpi/main_thread_exits.c"))
    assert (job.stdout, job.report["job"]["state"], job.report["values"][0]["count"]) == ("done", "finished", 1)


@pytest.mark.parametrize("role", ["PID 1", "subreaper"])
def test_a_command_that_waits_for_all_its_children_gets_only_its_own(tmp_path, role):
    reaper = compiled("cc", "mpi/reaper.c")
    before = [*NAMESPACE, "--pid", "--fork", "--kill-child", "--mount-proc"] if role == "PID 1" else [reaper]
    if subprocess.run([*before, "true"], check=False).returncode != 0:
        pytest.skip("this machine does not allow the namespaces")
    job = run(tmp_path, reaper, before=before)
    assert (job.stdout, job.report["job"]["state"]) == ("2\n", "finished")
    assert max(row["processes"] for row in job.table("process_samples")) == 3


@pytest.mark.parametrize("name", ["my tools", "a:b", "it's $HOME"])
def test_it_records_wherever_it_is_installed(mpi, tmp_path, name):
    (folder := tmp_path / name).mkdir()
    for file in ("perfmpi", "libperfmpi.so"):
        shutil.copy(RELEASE / file, folder)
    before = [folder / "perfmpi", "run", "--"]
    job = mpi.run(tmp_path, 2, "busy.c", 10, before=before, LD_PRELOAD="", XDG_CACHE_HOME=tmp_path / "cache")
    assert (job.stdout, job.stderr, job.calls(1)["Allreduce"][0]) == ("10\n", "", 10)


def test_the_job_runs_although_the_library_is_missing(tmp_path):
    shutil.copy(RELEASE / "perfmpi", tmp_path)
    result = subprocess.run(
        [tmp_path / "perfmpi", "run", "--", "echo", "ran"], capture_output=True, text=True, check=True
    )
    assert (result.stdout, "goes on unrecorded" in result.stderr) == ("ran\n", True)
    assert os.listdir(tmp_path) == ["perfmpi"]
