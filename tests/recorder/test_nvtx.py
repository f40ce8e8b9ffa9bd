"""NVTX ranges, from NVIDIA's own headers and Python package. They need no GPU."""

import sys

import pytest
from support.mpis import OPEN_MPI
from support.paths import NVIDIA, PROGRAMS
from support.perfmpi_run import RUN, run
from support.programs import marked_line

REGIONS = {
    "ProfilerStep": 20,
    "aten::addmm": 20,
    "NCCL: ncclAllReduce": 20,
    "Größe 訓練": 1,
    "checkpoint": 1,
    "prefetch": 1,
}
TRAINING = [sys.executable, PROGRAMS / "nvtx_training.py"]


def program(mpi):
    return mpi.program("nvtx_ranges.c", f"-I{NVIDIA}/nvtx/include", "-ldl")


def counts(job, ranks=1):
    return {region["name"]: region["count"] / ranks for region in job.report["regions"] if region["name"]}


@pytest.mark.timing
@pytest.mark.parametrize("how", ["preload", "run"])
def test_ranges_in_an_mpi_job_are_regions_and_steps(mpi, tmp_path, how):
    settings = {"before": RUN, "LD_PRELOAD": ""} if how == "run" else {}
    job = mpi.run(tmp_path, 2, program(mpi), "with MPI", **settings)
    assert {name: count for name, count in counts(job, 2).items() if name != "set-up"} == REGIONS
    assert (job.report["steps"]["count"], job.report["steps"]["source"]) == (20, "marks")
    assert (job.calls(1)["Barrier"][0], job.report["warnings"], len(job.files)) == (20, [], 2)
    lengths = {row["name"]: row["end_ns"] - row["start_ns"] for row in job.table("regions", process=0)}
    assert lengths["aten::addmm"] < 1e7 <= lengths["NCCL: ncclAllReduce"] <= lengths["ProfilerStep"]
    assert lengths["prefetch"] >= 3e7


@pytest.mark.timing
def test_only_the_part_of_a_range_after_mpi_init_counts(tmp_path):
    program = "import nvtx, time\nwith nvtx.annotate('all'):\n with nvtx.annotate('before'): time.sleep(2)\n"
    job = run(
        tmp_path, sys.executable, "-c", program + " from mpi4py import MPI; time.sleep(0.2)", **OPEN_MPI.variables
    )
    times = {region["name"]: region["time_s"] for region in job.report["regions"]}
    assert (list(times), 0.2 <= times["all"] <= job.report["job"]["duration_s"] + 0.5) == (["all"], True)


def test_ranges_need_no_mpi(tmp_path):
    job = run(tmp_path, *program(OPEN_MPI))
    assert (counts(job), job.report["steps"]["count"]) == (REGIONS | {"set-up": 1}, 20)
    assert (job.report["ranks"][0]["exit_status"], job.report["worlds"]) == (0, [])
    assert len(job.table("regions", name="ProfilerStep")) == 20


@pytest.mark.timing
def test_the_python_package_marks_steps_whose_slowdown_is_diagnosed(tmp_path):
    job = run(tmp_path, "sh", "-c", '"$@"; true', "sh", *TRAINING, 300)
    assert counts(job) == {"step": 300, "data: load": 300, "micro batch": 600}
    finding = next(finding for finding in job.report["findings"] if finding["onset_s"])
    assert finding["cause"] == "off_cpu"
    assert finding["where"] == f"nvtx_training.py:{marked_line('nvtx_training.py', 'waits')} (load)"


@pytest.mark.parametrize(("step", "count"), [(" Micro Batch ", 20), ("data: load", 10), ("off", None)])
def test_another_range_can_be_the_step(tmp_path, step, count):
    assert run(tmp_path, *TRAINING, 10, PERFMPI_STEP=step).report["steps"]["count"] == count


@pytest.mark.timing
def test_a_second_process_with_ranges_is_a_world_of_its_own(tmp_path):
    job = run(tmp_path, "sh", "-c", '"$@" 2; "$@" 20', "sh", *TRAINING)
    assert (counts(job)["step"], len(job.report["worlds"])) == (20, 2)
    assert "launcher_mismatch" not in [finding["cause"] for finding in job.report["findings"]]


def test_another_tool_or_the_setting_keeps_nvtx_from_us(tmp_path):
    show = ["sh", "-c", 'echo "$NVTX_INJECTION64_PATH"; exec "$@"', "sh", *TRAINING, 2]
    for settings, path in [({"NVTX_INJECTION64_PATH": "/other.so"}, "/other.so\n"), ({"PERFMPI_NVTX": "off"}, "\n")]:
        (folder := tmp_path / next(iter(settings))).mkdir()
        job = run(folder, *show, **settings)
        assert (job.stdout, counts(job)) == (path, {})


def test_without_perfmpi_run_or_mpi_nothing_is_recorded(tmp_path):
    assert OPEN_MPI.run(tmp_path, None, TRAINING, 2).stderr == ""
    assert list(tmp_path.iterdir()) == []
