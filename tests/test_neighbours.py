"""What else may be in the process or the job: threads, children, other tools, other programs, other MPIs."""

import subprocess
import sys

import pytest
from harness import LIBRARY, RELEASE, assert_detail_agrees_with_counters, compiled, report, shared_library
from mpis import WHEELS


@pytest.mark.supports("Threads")
def test_busy_and_short_lived_threads(mpi, tmp_path):
    job = mpi.run(tmp_path, 2, "threads.c", PERFMPI_DETAIL="all")
    messages, size = 6 * 300 + 200, 6 * 300 * 8 + 200 * 4
    assert [job.calls(0)["Issend"], job.calls(1)["Irecv"]] == [(messages, size, 0), (messages, 0, size)]
    assert job.pairs == {(0, 1): (messages, size), (1, 0): (messages, size)}
    assert all(rank["mpi_s"] <= rank["wall_s"] for rank in job.report["ranks"])
    assert max(job.arrow("calls")["thread"].to_pylist()) <= 10, "a thread that ends leaves its state to the next"
    assert_detail_agrees_with_counters(job)


@pytest.mark.supports("`fork`, `multiprocessing`, `subprocess`")
def test_a_forked_child_neither_records_nor_ends_the_recording(mpi, tmp_path):
    job = mpi.run(tmp_path, 1, "forks.c", PERFMPI_DETAIL="all", PERFMPI_INTERVAL="10ms")
    assert (len(job.files), job.warnings, job.report["warnings"]) == (1, [], [])
    assert job.calls(0)["Barrier"][0] == 200_000
    assert [(value["name"], value["count"]) for value in job.report["values"]] == [("parent", 100)]


@pytest.mark.supports("`fork`, `multiprocessing`, `subprocess`")
def test_pythons_children(mpi, tmp_path):
    job = mpi.run(tmp_path, 2, "children.py")
    assert (job.stdout.split(), len(job.files), job.warnings) == (["40", "40"], 2, [])
    assert (job.calls(1)["Barrier"][0], job.report["job"]["state"]) == (2, "finished")
    assert job.report["ranks"][0]["children_cpu_s"] > 0


@pytest.mark.supports("A second PMPI tool")
@pytest.mark.parametrize("place", ["before", "after", "linked"])
def test_a_second_tool_sees_every_call_and_so_do_we(mpi, tmp_path, place):
    other = mpi.compiled("mpi/second_tool.c", "-shared", "-fPIC")
    preload = {"before": f"{other}:{LIBRARY}", "after": f"{LIBRARY}:{other}", "linked": LIBRARY}[place]
    program = mpi.program("busy.c", *[mpi.compiled("mpi/second_tool.c", "-c")] * (place == "linked"))
    job = mpi.run(tmp_path, 2, ["env", f"LD_PRELOAD={preload}", *program], 10)
    assert job.stdout.count("the other tool saw 10") == 2
    assert [job.calls(1)[name] for name in ("Allreduce", "Finalize")] == [(10, 40, 40), (1, 0, 0)]


@pytest.mark.supports("MPMD; the library on some ranks only")
def test_ranks_without_the_library_run_and_are_named(mpi, tmp_path):
    busy = [*mpi.program("busy.c"), "10"]
    job = mpi.run(tmp_path, 1, [*busy, ":", "-n", "1", RELEASE / "perfmpi", "run", *busy], LD_PRELOAD="")
    assert (job.stdout, job.report["job"]["ranks_missing"]) == ("10\n", [0])
    assert job.report["ranks"][0]["rank"] == 1
    assert job.calls(0)["Allreduce"] == (10, 40, 40)


@pytest.mark.supports("MPMD; the library on some ranks only")
def test_two_programs_in_one_job(mpi, tmp_path):
    script = "from mpi4py import MPI; w = MPI.COMM_WORLD; b = [bytearray(4), MPI.INT]; w.Sendrecv_replace(b, 0); "
    python = [mpi.python, "-c", script + "w.Allreduce(MPI.IN_PLACE, [bytearray(4), MPI.INT], MPI.MAX)"]
    job = mpi.run(tmp_path, 1, [*mpi.program("busy.c"), "1", ":", "-n", "1", *python])
    assert job.pairs == {(0, 1): (1, 4), (1, 0): (1, 4)}
    assert ["python" in row["command"].split()[0] for row in job.table("processes")] == [False, True]
    assert_detail_agrees_with_counters(job)


@pytest.mark.supports("Two jobs at once in one folder")
@pytest.mark.parametrize("preloaded_in", ["launcher", "ranks"])
def test_two_jobs_at_once_stay_apart(mpi, tmp_path, preloaded_in):
    # Whether the default keeps up with four busy ranks, and so has nothing to warn of, depends on the machine.
    program, settings = mpi.program("busy.c"), {"PERFMPI_DETAIL": "all"}
    if preloaded_in == "ranks":
        program, settings = [RELEASE / "perfmpi", "run", "--", *program], settings | {"LD_PRELOAD": ""}
    # Open MPI 4 fails when two launchers race to make its folder, so each gets its own.
    (apart := tmp_path / "t").mkdir()
    with mpi.start(tmp_path, 2, program, 1, 1, **settings) as first:
        second = mpi.run(tmp_path, 2, program, 1, 1, OMPI_MCA_orte_tmpdir_base=apart, **settings)
        first.wait()
    jobs = [report(first.recording, "--job", folder.name) for folder in first.recording.iterdir()]
    counts = sorted([rank["calls"]["MPI_Allreduce"]["count"] for rank in job["ranks"]] for job in jobs)
    assert counts == sorted([int(job.stdout)] * 2 for job in (first, second))
    assert all(job["warnings"] == [] and job["hosts"][0]["cores"] for job in jobs)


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
