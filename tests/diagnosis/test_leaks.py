"""What piles up in real jobs, and what only seems to."""

import os
import re

import pytest
from support.commands import wait_until
from support.mpis import MPICH, OPEN_MPI
from support.programs import marked_line
from zoo.cgroups import own_cgroup

LEAKS = {"memory_growth", "message_backlog", "request_leak", "handle_leak"}
STEPS = 450
QUIET = {"OMPI_MCA_mpi_yield_when_idle": 1}


def run(folder, kind, ranks=2, mpi=OPEN_MPI, **options):
    return mpi.run(folder, ranks, "leaks.c", kind, STEPS, **QUIET, **options)


def leaks(job):
    return [finding for finding in job.report["findings"] if finding["cause"] in LEAKS]


def is_at(finding, marker):
    return finding["where"].startswith(f"leaks.c:{marked_line('leaks.c', marker)} ")


@pytest.fixture
def task_below_a_limit():
    """As under Slurm, the job's cgroup has the limit, and the ranks are in one below it."""
    job = own_cgroup("memory") / f"perfmpi-test-{os.getpid()}"
    task = job / "task"
    try:
        task.mkdir(parents=True)
    except OSError as error:
        pytest.skip(f"cannot make a cgroup: {error.strerror}")
    try:
        limits = [job / name for name in ["memory.max", "memory.limit_in_bytes"] if (job / name).exists()]
        if not limits:
            pytest.skip("the memory controller is not delegated")
        limits[0].write_text("400000000")
        yield task
    finally:
        wait_until(lambda: not (task / "cgroup.procs").read_text())
        task.rmdir()
        job.rmdir()


def test_memory_is_projected_against_the_limit_that_the_ranks_share(tmp_path, task_below_a_limit):
    # The page cache fills the cgroup, but can be dropped.
    script = 'echo $$ > "$0/cgroup.procs" && truncate -s 300M cached && cksum cached && exec "$@"'
    job = run(tmp_path, "heap", before=["sh", "-c", script, task_below_a_limit])
    (finding,) = leaks(job)
    assert (finding["cause"], finding["ranks"], finding["severity"]) == ("memory_growth", [0, 1], "warning")
    projection = r"the ([\d.]+) MB left of the cgroup's limit of 400 MB on \S+ last ([\d.]+) s"
    left_mb, lasts_s = map(float, re.search(projection, finding["evidence"][0]).groups())
    # Each rank has taken 90 MB.
    assert 150 < left_mb < 250
    rate_of_one = float(re.search(r"rises by ([\d.]+) MB a second", finding["summary"])[1])
    assert lasts_s == pytest.approx(left_mb / (2 * rate_of_one), rel=0.2)


def test_the_pages_of_a_mapped_file_are_no_growth(tmp_path):
    job = run(tmp_path, "mapped-file")
    assert job.report["ranks"][0]["max_rss_bytes"] > 90e6
    assert leaks(job) == []


@pytest.mark.long
def test_shared_memory_that_keeps_growing_is_found(tmp_path):
    (finding,) = leaks(run(tmp_path, "shared-memory"))
    assert (finding["cause"], finding["ranks"]) == ("memory_growth", [1])
    assert finding["summary"].startswith("The shared memory of rank 1 has grown")


@pytest.mark.parametrize(
    ("kind", "ranks", "summary", "marker"),
    [
        ("broadcasts", 2, r"Rank 0 has run \d+ calls of MPI_Bcast ahead of rank 1,", "broadcasts"),
        pytest.param(
            "reductions", 3, r"Rank.* run \d+ calls of MPI_Reduce ahead of rank 1,", "reduces", marks=pytest.mark.long
        ),
    ],
    ids=["broadcasts", "reductions"],
)
def test_rooted_collectives_that_run_ahead_are_a_backlog(tmp_path, kind, ranks, summary, marker):
    (finding,) = leaks(run(tmp_path, kind, ranks))
    assert (finding["cause"], finding["ranks"]) == ("message_backlog", list(range(ranks)))
    assert re.match(summary, finding["summary"])
    assert is_at(finding, marker)
    assert "MPI_Barrier" in finding["advice"]


@pytest.mark.long
@pytest.mark.parametrize("kind", ["held-back", "freed"])
def test_a_barrier_and_a_free_mend_them(tmp_path, kind):
    assert leaks(run(tmp_path, kind)) == []


@pytest.mark.parametrize("mpi_used", [OPEN_MPI, pytest.param(MPICH, marks=pytest.mark.long)], ids=lambda it: it.name)
def test_persistent_requests_that_were_completed_are_counted_as_never_freed(tmp_path, mpi_used):
    (finding,) = leaks(run(tmp_path, "never-freed", mpi=mpi_used))
    assert finding["cause"] == "request_leak"
    assert "Requests have been leaking since the start." in [finding["headline"], *finding["evidence"]]
    assert finding["summary"] == f"Both ranks hold up to {STEPS} persistent requests that were never freed."
    assert is_at(finding, "prepares")
    assert "MPI_Request_free" in finding["advice"]


@pytest.mark.long
def test_persistent_requests_that_are_pending_were_never_completed(tmp_path):
    (finding,) = leaks(run(tmp_path, "never-completed"))
    assert finding["summary"] == f"Both ranks hold up to {STEPS} receives that were begun and never completed."
    assert is_at(finding, "prepares")
