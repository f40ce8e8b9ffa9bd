"""The library and its watcher leave the program's environment, descriptors, memory, registers and children alone."""

import re
import subprocess
import xml.etree.ElementTree

import pytest
from support.commands import output_of
from support.mpis import MPICH, OPEN_MPI
from support.nvml import nvml_stub
from support.paths import LIBRARY
from support.perfmpi_run import NAMESPACE, RUN, run
from support.programs import compiled, shared_library


def spied_on(mpi, folder, *arguments, **settings):
    """Calls of getenv on our threads, our calls of setenv, and the bytes that we took from malloc."""
    program = ["env", f"LD_PRELOAD={shared_library('mpi/libc_spy.c')}:{LIBRARY}", *mpi.program("busy.c")]
    job = mpi.run(folder, 1, program, *arguments, before=RUN, LD_PRELOAD="", **settings)
    (line,) = (line for line in job.stdout.splitlines() if line.startswith("spy"))
    return job, [int(word) for word in line.split()[1:]]


@pytest.mark.timing
def test_neither_our_threads_nor_nvml_on_them_read_the_environment(mpi, tmp_path):
    job, (reads, writes, _) = spied_on(mpi, tmp_path, 1, 0.6, **nvml_stub(mpi))
    assert (reads, writes, len(job.report["gpus"])) == (0, 0, 2)


def test_a_late_load_leaves_the_old_environment_intact():
    printed = output_of(compiled("cc", "mpi/loads_late.c"), LIBRARY, env={})
    assert printed == f"1 1 2 {LIBRARY}\n"


def test_the_programs_allocator_holds_none_of_our_memory(tmp_path):
    job, (_, _, taken) = spied_on(OPEN_MPI, tmp_path, 100_000, 1, PERFMPI_DETAIL="all")
    # The C library takes a few hundred bytes for each thread, and about two thousand to look for NVML.
    assert (taken < 8000, job.calls(0)["Allreduce"][0] >= 100_000) == (True, True), taken


@pytest.mark.parametrize("refused", ["", "close_range", "close_range,unshare"])
@pytest.mark.parametrize("failure", ["", "before-call"])
def test_a_program_that_closes_every_descriptor_keeps_its_files_and_its_recording(tmp_path, refused, failure):
    program = [compiled("cc", "support/stubs/old_kernel.c"), refused, *MPICH.program("closes_everything.c")]
    job = MPICH.run(tmp_path, 0, program, PERFMPI_PANIC_IN=failure)
    assert [file.read_bytes() for file in tmp_path.glob("result.*")] == [b"42"] * 60
    assert job.calls(0)["Barrier"][0] >= 5


def test_a_program_that_ends_with_its_last_thread_ends_and_keeps_its_output(tmp_path):
    job = run(tmp_path, compiled("cc", "mpi/main_thread_exits.c"))
    assert (job.stdout, job.report["job"]["state"], job.report["values"][0]["count"]) == ("done", "finished", 1)


@pytest.mark.timing
@pytest.mark.parametrize("role", ["PID 1", "subreaper"])
def test_a_command_that_waits_for_all_its_children_gets_only_its_own(tmp_path, role):
    reaper = compiled("cc", "mpi/reaper.c")
    before = [*NAMESPACE, "--pid", "--fork", "--kill-child", "--mount-proc"] if role == "PID 1" else [reaper]
    if subprocess.run([*before, "true"], check=False).returncode != 0:
        pytest.skip("this machine does not allow the namespaces")
    job = run(tmp_path, reaper, before=before)
    assert (job.stdout, job.report["job"]["state"]) == ("2\n", "finished")
    assert max(row["processes"] for row in job.table("process_samples")) == 3


@pytest.mark.supports("`errno` and floating point")
def test_errno_and_the_floating_point_state_are_as_mpi_left_them(mpi, tmp_path):
    probe = mpi.compiled("mpi/state_probe.c", "-shared", "-fPIC", "-lm")
    program = ["env", f"LD_PRELOAD={LIBRARY}:{probe}", *mpi.program("state.c", "-lm")]
    job = mpi.run(tmp_path, 2, program, PERFMPI_INTERVAL="0.1s", PERFMPI_BUDGET="1.1MB")
    assert (job.calls(1)["Barrier"][0], job.report["values"][0]["count"], job.warnings) == (7, 14, [])


@pytest.mark.long
@pytest.mark.supports("Valgrind", under=OPEN_MPI)
@pytest.mark.parametrize(("program", "ranks"), [("point_to_point.c", 2), ("collectives.c", 3), ("files.c", 2)])
def test_valgrind_finds_nothing_in_the_library(tmp_path, program, ranks):
    def errors(name, **settings):
        (folder := tmp_path / name).mkdir()
        valgrind = ["valgrind", "--xml=yes", "--xml-file=%p.xml", "--leak-check=full", "--show-leak-kinds=definite"]
        job = OPEN_MPI.run(folder, ranks, [*valgrind, *OPEN_MPI.program(program)], **settings)
        found = [error for file in folder.glob("*.xml") for error in xml.etree.ElementTree.parse(file).iter("error")]

        def culprit(error):
            """The innermost frame outside the C library and the allocator."""
            objects = [frame.findtext("obj", "") for frame in error.find("stack")]
            return next((it for it in objects if not re.search(r"/(libc\.so|ld-linux|vgpreload)", it)), "")

        return job, {(error.findtext("kind"), culprit(error)) for error in found}

    (_, bare), (job, recorded) = errors("bare", LD_PRELOAD=""), errors("recorded")
    assert job.report["job"]["state"] == "finished"
    assert {error for error in recorded - bare if not error[0].startswith("Leak") or error[1] == str(LIBRARY)} == set()
