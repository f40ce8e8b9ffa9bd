"""The dynamic loader: rebinding must change no pointer of the program's, and wait for no other thread's dlopen."""

import subprocess

import pytest
from harness import LIBRARY, RELEASE
from mpis import MPICH, OPEN_MPI

pytestmark = pytest.mark.side_by_side


@pytest.mark.parametrize("flags", [("-fPIE", "-pie"), ("-fno-pie", "-no-pie")], ids=["pie", "no-pie"])
def test_pointers_to_mpi_functions_keep_their_meaning(tmp_path, flags):
    assert MPICH.run(tmp_path, 2, MPICH.program("pointers.c", *flags)).calls(1)["Allreduce"] == (2, 8, 8)


@pytest.mark.parametrize("binding", ["-Wl,-z,lazy", "-Wl,-z,now,-z,relro"])
def test_a_plugin_is_rebound_and_its_constructor_may_wait_for_mpi(tmp_path, binding):
    plugin = MPICH.compiled("mpi/plugin.c", "-shared", "-fPIC", binding)
    job = MPICH.run(tmp_path, 1, MPICH.program("plugin.c", "-DMAIN"), plugin)
    assert job.calls(0)["Allreduce"] == (1, 4, 4)
    assert job.calls(0)["Bcast"][0] > 1


@pytest.mark.parametrize("how", ["preload", "run", "own-preload"])
def test_a_program_with_address_sanitizer_runs(tmp_path, how):
    runtime = subprocess.run(["cc", "-print-file-name=libasan.so"], capture_output=True, text=True, check=True).stdout
    options = ["-x", f"LD_PRELOAD={runtime.strip()}"] * (how == "own-preload")
    program = [RELEASE / "perfmpi", "run"] * (how == "run") + OPEN_MPI.program("busy.c", "-fsanitize=address")
    preload = "" if how == "run" else LIBRARY
    job = OPEN_MPI.run(
        tmp_path, 1, program, 3, launcher_options=options, LD_PRELOAD=preload, ASAN_OPTIONS="detect_leaks=0"
    )
    assert job.calls(0)["Allreduce"][0] == 3
