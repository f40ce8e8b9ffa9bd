"""A running job that has stopped is told from one that is busy, and only the first is critical."""

import sys

import pytest
from support import perfmpi_run
from support.commands import report, tool, wait_until
from support.mpis import MPICH, OPEN_MPI

long = pytest.mark.long


def first_stop(job):
    """Follows the job until a finding says since when it has stood still."""

    def found():
        findings = report(job.recording)["findings"] if job.files else []
        stops = (it for it in findings if any(word in it["headline"] for word in ("has waited", "has hung", "no step")))
        return next(stops, None)

    return wait_until(found)


def stop_of(folder, how, ranks=2, library=OPEN_MPI, **settings):
    with library.start(folder, ranks, "stops.c", how, OMPI_MCA_mpi_yield_when_idle=1, **settings) as job:
        wait_until(lambda: len(job.files) == ranks)
        return first_stop(job)


def verdict(finding):
    return finding["cause"], finding["severity"], finding["ranks"]


def test_a_first_checkpoint_is_no_hang(tmp_path):
    with OPEN_MPI.start(tmp_path, 2, "stops.c", "checkpoint") as job:
        finding = first_stop(job)
        text = tool("perfreport", job.recording, "--fail-on", "critical").stdout
    assert verdict(finding) == ("io", "warning", [0])
    assert finding["summary"].startswith("Rank 0 is writing a file")
    assert "Warning: The job has waited since" in text


@pytest.mark.parametrize(
    ("how", "cause", "severity"),
    [
        ("log", "hang", "critical"),
        ("thread", "hang", "warning"),
        pytest.param("child", "hang", "warning", marks=long),
        pytest.param("listener", "io", "warning", marks=long),
    ],
)
def test_a_rank_that_the_others_wait_for_is_judged_by_what_it_does(tmp_path, how, cause, severity):
    assert verdict(stop_of(tmp_path, how)) == (cause, severity, [0])


@pytest.mark.parametrize(
    ("how", "detail", "summary", "advice"),
    [
        ("sends", "off", "each waits for a send of 1,200,000 bytes", "eager limit"),
        ("isends", "all", "each waits for a send of 1,200,000 bytes", "eager limit"),
        pytest.param("receives", "all", "each waits for a receive", "every receive has a send", marks=long),
        pytest.param("isends", "off", "each waits for a send whose", "eager limit", marks=long),
        pytest.param("first-sends", "all", "each waits for a send of 300,000 elements", "eager limit", marks=long),
        pytest.param("tags", "all", "rank 0 for a send of 1,200,000 bytes, and rank 1 for a rec", "tags", marks=long),
    ],
)
def test_a_deadlock_says_what_its_ranks_wait_for(tmp_path, how, detail, summary, advice):
    finding = stop_of(tmp_path, how, PERFMPI_DETAIL=detail)
    assert verdict(finding) == ("hang", "critical", [0, 1])
    assert summary in finding["summary"]
    assert advice in finding["advice"]


@pytest.mark.parametrize("library", [OPEN_MPI, pytest.param(MPICH, marks=long)], ids=lambda it: it.name)
def test_a_hang_on_a_lock_names_its_holder(tmp_path, library):
    finding = stop_of(tmp_path, "lock", ranks=3, library=library)
    assert verdict(finding) == ("hang", "critical", [0])
    assert any("Rank 0 holds a lock" in line for line in finding["evidence"])


def test_a_job_whose_steps_have_stopped_is_stalled_though_its_calls_complete(tmp_path):
    finding = stop_of(tmp_path, "retries")
    assert verdict(finding) == ("stalled", "warning", [])
    assert finding["summary"] == "Both ranks still make calls of MPI, but no steps."


@long
def test_a_heartbeat_does_not_pass_for_steps_that_are_not_marked(tmp_path):
    assert verdict(stop_of(tmp_path, "heartbeat")) == ("stalled", "warning", [0])


@long
def test_a_long_start_up_does_not_put_off_the_finding_of_a_hang(tmp_path):
    with OPEN_MPI.start(tmp_path, 2, "stops.c", "late-start", OMPI_MCA_mpi_yield_when_idle=1) as job:
        finding = first_stop(job)
        waited_s = report(job.recording)["job"]["duration_s"] - finding["onset_s"]
    assert verdict(finding) == ("hang", "critical", [0])
    # Were start-up a pause between steps, the job would have to stand still for twice as long as that took.
    assert waited_s < finding["onset_s"]


@long
def test_a_pause_as_long_as_the_one_before_a_burst_of_calls_is_not_yet_critical(tmp_path):
    with OPEN_MPI.start(tmp_path, 2, "stops.c", "burst", OMPI_MCA_mpi_yield_when_idle=1) as job:
        assert verdict(first_stop(job)) == ("hang", "warning", [0])
        wait_until(lambda: verdict(first_stop(job)) == ("hang", "critical", [0]))


def test_a_command_whose_marks_have_stopped_is_stalled(tmp_path):
    script = "import perfmpi, time\nfor _ in range(20): time.sleep(0.01); perfmpi.step()\ntime.sleep(600)"
    with perfmpi_run.start(tmp_path, sys.executable, "-c", script) as job:
        assert verdict(first_stop(job)) == ("stalled", "warning", [])
