"""`perfmerge` as the tasks of a launcher."""

import contextlib
import os
import shutil
import signal
import subprocess

import pytest
from support.commands import TIMEOUT_S, tool, wait_until
from support.mpis import OPEN_MPI
from support.nsight import training
from support.paths import RELEASE
from support.results import contents
from support.simulator import simulate

PERFMERGE = RELEASE / "perfmerge"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Twelve ranks on three hosts, with the text that one process gives."""
    folder = tmp_path_factory.mktemp("simulated")
    simulate(folder / "recording", 12, 0.0015, "--ranks-per-host", 4)
    return folder, tool("perfmerge", folder / "recording", "-o", folder / "alone").stdout


@contextlib.contextmanager
def slurm_tasks(ranks, size, *arguments):
    """A stub for srun, which only sets variables."""
    with contextlib.ExitStack() as tasks:

        def start(rank):
            variables = os.environ | {"SLURM_PROCID": str(rank), "SLURM_STEP_NUM_TASKS": str(size)}
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            task = tasks.enter_context(subprocess.Popen([PERFMERGE, *arguments], env=variables, **pipes))
            tasks.callback(task.kill)
            return task

        yield [start(rank) for rank in ranks]


def results(tasks):
    return [(*task.communicate(timeout=TIMEOUT_S), task.returncode) for task in tasks]


@pytest.mark.parametrize("tasks", [3, 13])
def test_the_result_is_that_of_one_process_to_the_byte(mpi, job, tmp_path, tasks):
    folder, text = job
    shared = mpi.run(tmp_path, tasks, [PERFMERGE], folder / "recording", "-o", "out", LD_PRELOAD="")
    assert f"{tasks} tasks share the merge" in shared.stderr and shared.stdout == text
    assert contents(tmp_path / "out") == contents(folder / "alone")
    assert sorted(os.listdir(tmp_path / "out")) == ["dataset", "report.html"]


@pytest.mark.parametrize("detail", ["all", "50ms..150ms"])
def test_a_real_job_whole_and_with_gaps(tmp_path, detail):
    job = OPEN_MPI.run(tmp_path, 4, "mixed_traffic.c")
    tool("perfmerge", job.recording, "-o", tmp_path / "alone", "--detail", detail)
    OPEN_MPI.run(tmp_path, 2, [PERFMERGE], "--detail", detail, LD_PRELOAD="")
    assert contents(job.files[0].parent / "merged") == contents(tmp_path / "alone")


def test_a_trace_is_imported_once(tmp_path):
    with slurm_tasks(range(2), 2, training().save(tmp_path / "run.sqlite")) as tasks:
        first, second = results(tasks)
    assert ("GPU efficiency" in first[0], first[2], second) == (True, 0, ("", "", 0))


def test_a_tasks_failure_is_told_once_and_leaves_nothing(job, tmp_path):
    recording = shutil.copytree(job[0] / "recording", tmp_path / "recording")
    with slurm_tasks(range(2), 3, recording, "-o", tmp_path / "out") as early:
        wait_until(lambda: list(tmp_path.glob("out/*/rendezvous*/task-1")))
        sorted(recording.rglob("*.perfmpi"))[1].unlink()
        with slurm_tasks([2], 3, recording, "-o", tmp_path / "out") as late:
            (_, said, status), *others = results(early + late)
    assert (status, others, os.listdir(tmp_path / "out")) == (1, [("", "", 0)] * 2, [])
    assert "task 1: cannot read" in said


def test_whichever_task_is_interrupted_clears_up(job, tmp_path):
    with slurm_tasks(range(2), 3, job[0] / "recording", "-o", tmp_path) as (first, second):
        wait_until(lambda: list(tmp_path.glob("*/rendezvous*/task-1")))
        first.send_signal(signal.SIGSTOP)
        second.send_signal(signal.SIGINT)
        assert (results([second]), os.listdir(tmp_path)) == ([("", "", -signal.SIGINT)], [])


def test_alone_waits_for_nobody(job, tmp_path):
    with slurm_tasks([1], 4, job[0] / "recording", "-o", tmp_path, "--alone") as tasks:
        ((text, said, status),) = results(tasks)
    assert (text, "task" in said, status) == (job[1], False, 0)


@pytest.mark.long
def test_tasks_that_find_too_few_others_still_give_the_result(job, tmp_path):
    (tmp_path / "lone/.perfmerge-draft-killed/rendezvous-of-4").mkdir(parents=True)
    (tmp_path / "lone/.perfmerge-draft-killed/rendezvous-of-4/task-0").write_text("the last heartbeat")
    with (
        slurm_tasks([0, 2], 4, job[0] / "recording", "-o", tmp_path / "some") as some,
        slurm_tasks([3], 4, job[0] / "recording", "-o", tmp_path / "lone") as lone,
    ):
        first, helper, alone = results(some + lone)
    assert "2 of 4 tasks did not come" in first[1] and "merges alone" in alone[1] and helper == ("", "", 0)
    assert (
        contents(tmp_path / "some/dataset") == contents(tmp_path / "lone/dataset") == contents(job[0] / "alone/dataset")
    )


@pytest.mark.long
def test_a_task_that_is_killed_ends_the_merge(job, tmp_path):
    with slurm_tasks(range(2), 3, job[0] / "recording", "-o", tmp_path) as (first, second):
        wait_until(lambda: list(tmp_path.glob("*/rendezvous*/task-1")))
        second.send_signal(signal.SIGKILL)
        with slurm_tasks([2], 3, job[0] / "recording", "-o", tmp_path):
            ((_, said, status),) = results([first])
    assert (status, os.listdir(tmp_path)) == (1, []) and "task 1 has given no sign of life" in said
