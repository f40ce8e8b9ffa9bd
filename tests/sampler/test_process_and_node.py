"""Process and node metrics."""

import ctypes.util
import os

import pytest
from support.mpis import MPICH, OPEN_MPI

pytestmark = pytest.mark.timing


# Of descendants, of a process that is held to a quota, of a command without MPI, and of one that grows under a limit.
ONLY_AT_TIMES = {"processes", "cgroup_quota_cores", "cgroup_throttled", "lead_cpu_ns"}
ONLY_AT_TIMES |= {"cgroup_memory_limit_bytes", "cgroup_memory_available_bytes", "cgroup_memory_id"}


def total(rows, *columns):
    return sum(row[column] or 0 for row in rows for column in columns)


def test_a_process_and_its_children_are_measured_apart(mpi, tmp_path):
    job = mpi.run(tmp_path, 2, "resources.py")
    core, cpu_s = job.stdout.split()
    own, children = (job.table("process_samples", process=1, children=flag) for flag in (False, True))
    assert own[-1]["affinity"] == core
    assert 200e6 < job.report["ranks"][1]["max_rss_bytes"] < 300e6
    assert 0 < job.report["ranks"][1]["cpu_s"] <= float(cpu_s) + 0.5
    assert total(own, "minor_faults") > 0
    assert all(value is not None for name, value in own[-1].items() if name not in ONLY_AT_TIMES)

    assert 0.6e9 <= total(children, "cpu_user_ns", "cpu_system_ns") < 1.2e9
    assert max(row["resident_bytes"] or 0 for row in children) > 100e6
    assert total(children, "written_bytes") == 7_000_000
    # MPI's own start-up writes some, in both ranks.
    idle = job.table("process_samples", process=0, children=False)
    assert total(own, "written_bytes") - total(idle, "written_bytes") == pytest.approx(5_000_000, abs=500_000)


def test_one_sampler_covers_the_node_however_many_ranks(tmp_path):
    job = OPEN_MPI.run(tmp_path, 4, "straggler.py", "buffers", 0)
    samples = sorted(job.table("node_samples"), key=lambda row: row["start_ns"])
    assert all(a["end_ns"] <= b["start_ns"] for a, b in zip(samples, samples[1:]))
    assert total(samples, "cpu_user_ns") > 0
    assert samples[0]["memory_total_bytes"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    assert len({row["core"] for row in job.table("core_samples")}) == os.cpu_count()
    assert job.warnings == job.report["warnings"] == []
    assert job.report["gpus"] == [] or ctypes.util.find_library("nvidia-ml")


def test_another_rank_samples_the_node_when_the_sampler_dies(tmp_path):
    job = MPICH.run(tmp_path, 2, "sampler_dies.py", launcher_options=["-disable-auto-cleanup"], check=False)
    first_end_ns = min(row["end_ns"] for row in job.table("processes"))
    samples = job.table("node_samples")
    assert any(row["end_ns"] <= first_end_ns for row in samples)
    assert any(row["start_ns"] > first_end_ns + 1e9 for row in samples)
