"""Finding and binding MPI among plugins, sanitizers, other PMPI tools and other MPI libraries."""

import subprocess
import sys

import pytest
from support.mpis import MPICH, OPEN_MPI, WHEELS
from support.paths import LIBRARY, RELEASE
from support.programs import compiled, shared_library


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


@pytest.mark.supports("A second PMPI tool")
@pytest.mark.parametrize("place", ["before", "after", "linked"])
def test_a_second_tool_sees_every_call_and_so_do_we(mpi, tmp_path, place):
    other = mpi.compiled("mpi/second_tool.c", "-shared", "-fPIC")
    preload = {"before": f"{other}:{LIBRARY}", "after": f"{LIBRARY}:{other}", "linked": LIBRARY}[place]
    program = mpi.program("busy.c", *[mpi.compiled("mpi/second_tool.c", "-c")] * (place == "linked"))
    job = mpi.run(tmp_path, 2, ["env", f"LD_PRELOAD={preload}", *program], 10)
    assert job.stdout.count("the other tool saw 10") == 2
    assert [job.calls(1)[name] for name in ("Allreduce", "Finalize")] == [(10, 40, 40), (1, 0, 0)]


def test_calls_through_a_library_handle_are_not_missed_in_silence(any_mpi, tmp_path):
    unseen = any_mpi.run(tmp_path, 2, "by_handle.c")
    assert (unseen.files, ["dlopen" in warning for warning in unseen.warnings]) == ([], [True])
    job = any_mpi.run(tmp_path, 2, "by_handle.c", "mixed")
    assert job.calls(1) == {"Allreduce": (1, 4, 4), "Finalize": (1, 0, 0)}
    assert ["through a handle" in warning for warning in job.report["warnings"]] == [True]


@pytest.mark.parametrize("bind_now", ["", "1"], ids=["lazy", "now"])
@pytest.mark.parametrize(
    ("loaded", "result", "cause"),
    [
        ("globally", "506\n", "neither Open MPI's"),
        ("privately", "506\n", "does not know"),
        ("", "0\n", "no MPI library"),
    ],
)
def test_an_unknown_mpi_or_none_costs_one_warning(tmp_path, loaded, result, cause, bind_now):
    command = [
        compiled("cc", "mpi/unknown_mpi.c", "-DMAIN"),
        *[shared_library("mpi/unknown_mpi.c"), loaded] * bool(loaded),
    ]
    for preload, warnings in [("", []), (LIBRARY, [True])]:
        variables = {"LD_PRELOAD": preload, "LD_BIND_NOW": bind_now}
        run = subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert (run.stdout, [cause in line for line in run.stderr.splitlines()]) == (result, warnings)
    assert list(tmp_path.iterdir()) == []


def test_a_solvers_imitation_of_mpi_lives_beside_the_real_one(tmp_path):
    start_solver = f"assert ctypes.CDLL('{shared_library('mpi/unknown_mpi.c')}').start() == 1"
    script = f"import ctypes; {start_solver}; from mpi4py import MPI; {start_solver}; MPI.COMM_WORLD.Barrier()"
    job = WHEELS[1].run(tmp_path, 2, [sys.executable, "-c", script])
    assert job.calls(1) == dict.fromkeys(["Init_thread", "Barrier", "Finalize"], (1, 0, 0))


def test_an_mpi_that_is_loaded_first_and_never_used_gets_no_calls(tmp_path):
    script = "import ctypes; ctypes.CDLL('libmpi.so.40'); from mpi4py import MPI; MPI.COMM_WORLD.Barrier()"
    job = WHEELS[1].run(tmp_path, 2, [sys.executable, "-c", script])
    assert ("MPICH" in job.report["job"]["mpi"], job.calls(1)["Barrier"]) == (True, (1, 0, 0))
