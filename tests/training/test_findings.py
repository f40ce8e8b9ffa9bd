"""Real training with no annotation gets the right onset, rank, cause and line."""

import os

import pytest
from support.commands import report, wait_until
from support.paths import INSTALLED
from support.perfmpi_run import run, start
from support.pytorch import QUIET, assert_finds, program, python, serious, torchrun, train

pytestmark = pytest.mark.timing

HOROVOD = [INSTALLED / "horovod/bin/mpirun", "-n", 2, python("horovod")]


def without_crowding(found):
    """Horovod's thread spins in MPI beside the main one, so two ranks do lack cores where there are fewer than four."""
    is_crowded = len(os.sched_getaffinity(0)) < 4
    assert all(it["ranks"] for it in found["findings"] if it["cause"] == "cpu_contention")
    return found | {
        "findings": [it for it in found["findings"] if not (is_crowded and it["cause"] == "cpu_contention")]
    }


def hang_of(folder, *command):
    """The report on a job, once that says that it hangs."""

    def if_hung():
        found = report(job.recording)
        return any(finding["cause"] == "hang" for finding in found["findings"]) and found

    with start(folder, *command, **QUIET) as job:
        try:
            wait_until((folder / "onset").exists)
            return wait_until(if_hung)
        finally:
            job.process.terminate()
            job.wait()


@pytest.mark.parametrize("fault", ["loader", pytest.param("workers", marks=pytest.mark.long)])
def test_a_slow_loader_under_ddp(tmp_path, fault):
    job = train(tmp_path, *torchrun(2), program("ddp.py"), fault, 260)
    assert_finds(job.report, tmp_path, "ddp.py", "data_loader", "loader")


def test_a_hung_job_names_the_rank_that_never_arrived(tmp_path):
    found = hang_of(tmp_path, *torchrun(2), program("ddp.py"), "hang", 200)
    assert_finds(found, tmp_path, "ddp.py", "hang", "hang")
    once_cancelled = report(tmp_path / "recording")
    assert_finds(once_cancelled, tmp_path, "ddp.py", "hang", "hang")
    summaries = {it["findings"][0]["summary"] for it in (found, once_cancelled)}
    assert summaries == {"Rank 1 never arrived, leaving rank 0 in gloo::allreduce."}


@pytest.mark.parametrize("launcher", ["torchrun", pytest.param("spawn", marks=pytest.mark.long)])
def test_a_rank_that_raises_is_named_and_not_those_that_end_after_it(tmp_path, launcher):
    command = torchrun(2) if launcher == "torchrun" else [python()]
    with start(tmp_path, *command, program("ddp.py"), "raise", 200, **QUIET) as job:
        job.wait()
    assert [(it["cause"], it["ranks"]) for it in serious(job.report)] == [("rank_died", [1])]


@pytest.mark.long
def test_an_exception_on_every_rank_is_not_put_on_the_first_to_exit(tmp_path):
    job = run(tmp_path, *torchrun(2), program("ddp.py"), "all_raise", 200, **QUIET)
    (finding,) = serious(job.report)
    assert (finding["cause"], finding["ranks"]) == ("rank_died", [1])
    assert finding["summary"].endswith("Rank 0 was stopped, and may have had the same error.")


@pytest.mark.long
def test_a_rank_that_exits_on_the_launchers_signal_is_not_said_to_have_had_the_error(tmp_path):
    job = run(tmp_path, *torchrun(2), program("ddp.py"), "obeys", 200, **QUIET)
    (finding,) = serious(job.report)
    assert (finding["cause"], finding["ranks"]) == ("rank_died", [1])
    assert "same error" not in finding["summary"]


@pytest.mark.parametrize("fault", ["runs_out", "runs_out_and_aborts", "runs_out_and_a_future_aborts"])
def test_a_rank_that_runs_out_of_batches_is_named_and_not_the_one_that_fails(tmp_path, fault):
    job = run(tmp_path, *torchrun(2), program("ddp.py"), fault, 200, **QUIET)
    assert [(it["cause"], it["ranks"]) for it in serious(job.report)] == [("rank_died", [1])]
    assert "c10::" not in str(job.report["findings"][0])


@pytest.mark.long
def test_a_timeout_is_the_hang_of_the_rank_that_never_arrived(tmp_path):
    job = run(tmp_path, *torchrun(2), program("ddp.py"), "timeout", 200, **QUIET)
    assert_finds(job.report, tmp_path, "ddp.py", "hang", "hang")
    assert job.report["ranks"][0]["wait_s"] > 3


@pytest.mark.long
def test_a_timeout_is_the_hang_of_the_rank_that_went_into_another_collective(tmp_path):
    job = run(tmp_path, *torchrun(3), program("ddp.py"), "barrier", 200, **QUIET)
    assert_finds(without_crowding(job.report), tmp_path, "ddp.py", "hang", "barrier")


@pytest.mark.long
def test_a_rank_that_waits_on_a_future_is_not_at_fault(tmp_path):
    job = train(tmp_path, *torchrun(2), program("ddp.py"), "future", 300)
    assert_finds(job.report, tmp_path, "ddp.py", "off_cpu", "late")


@pytest.mark.long
def test_a_loader_on_another_thread_that_keeps_ahead_costs_nothing(tmp_path):
    job = train(tmp_path, python(), program("prefetch.py"))
    assert_finds(job.report, tmp_path, "prefetch.py", "compute", "more", rank=0)


@pytest.mark.long
def test_uneven_sequences_are_a_moving_straggler(tmp_path):
    job = train(tmp_path, *torchrun(2), program("ddp.py"), "lengths", 400)
    assert [finding["cause"] for finding in serious(job.report)] == ["moving_straggler"]


def test_evaluation_and_checkpoints_raise_nothing(tmp_path):
    job = train(tmp_path, *torchrun(2), program("ddp.py"), "routine", 550)
    assert serious(job.report) == []
    assert job.report["all_clear"].startswith("No slowdown was found")


@pytest.mark.long
@pytest.mark.parametrize("fault", ["loader", "routine"])
def test_fine_tuning_with_the_hugging_face_trainer(tmp_path, fault):
    cache = os.environ.get("HF_HOME", INSTALLED / "huggingface/cache")
    job = train(tmp_path, *torchrun(2, "huggingface"), program("hugging_face.py"), fault, 32, HF_HOME=cache)
    assert job.report["steps"]["count"] == 32
    if fault == "routine":
        assert serious(job.report) == []
    else:
        assert_finds(job.report, tmp_path, "hugging_face.py", "data_loader", "loader", within_s=2.5)


@pytest.mark.long
@pytest.mark.parametrize("name", ["horovod_torch.py", "horovod_keras.py"])
def test_a_slow_loader_under_horovod(tmp_path, name):
    job = train(tmp_path, *HOROVOD, program(name), "loader", 600)
    assert_finds(without_crowding(job.report), tmp_path, name, "data_loader", "loader")


@pytest.mark.long
def test_healthy_horovod_raises_nothing(tmp_path):
    job = train(tmp_path, *HOROVOD, program("horovod_torch.py"), "none", 1000)
    assert (job.report["steps"]["count"], serious(without_crowding(job.report))) == (1000, [])


@pytest.mark.long
def test_a_hang_under_horovod(tmp_path):
    found = hang_of(tmp_path, *HOROVOD, program("horovod_torch.py"), "hang", 400)
    assert_finds(without_crowding(found), tmp_path, "horovod_torch.py", "hang", "hang")
