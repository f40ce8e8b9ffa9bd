"""What is recorded of GPUs and made of it, against the NVML stand-in."""

import contextlib
import shutil
import subprocess
import sys

import pytest
from browser import opened
from harness import ROOT, nvml_folder, nvml_stand_in, output_of, report
from mpis import MPICH
from playwright.sync_api import expect
from pytest import approx
from tasks import RUN, run, run_step, unusual

pytestmark = pytest.mark.side_by_side

MIB = 1 << 20
BURN = "import time\nwhile time.process_time() < 1.5: pass"


def holding(gpu, seconds=2.5):
    """A command whose child holds a GPU. Holders are listed every two seconds."""
    program = f"import ctypes, time; ctypes.CDLL('libnvidia-ml.so.1').stand_in_use({gpu}); time.sleep({seconds})"
    return ["sh", "-c", '"$@"; true', "sh", sys.executable, "-c", program]


def gpus(folder, roles, mpi=None, **settings):
    return nvml_stand_in(mpi, roles) | {"STAND_IN_STATE": folder / "gpus", "PERFMPI_INTERVAL": "120ms"} | settings


def means(job):
    return {metric["key"]: metric["mean"] for metric in job.report["saturation"]["metrics"]}


def column(job, name):
    return [gpu[name] for gpu in job.report["gpus"]]


@contextlib.contextmanager
def stranger(program="sleep"):
    with subprocess.Popen([program, "600"]) as process:
        try:
            yield process.pid
        finally:
            process.kill()


def test_every_metric_arrives_in_its_unit(tmp_path):
    job = run(tmp_path, "sleep", 1, **gpus(tmp_path, "steady", CUDA_VISIBLE_DEVICES=0))
    activities = {"sm_activity": 0.9, "sm_occupancy": 0.5, "tensor": 0.4, "fp64": 0.01, "fp32": 0.05, "fp16": 0.02}
    links = {"pcie": (1000, 2000), "nvlink": (100_000, 90_000), "c2c": (300, 400)}
    expected = {key: 0.42 * full for key, full in (activities | {"dram": 0.3, "utilisation": 1}).items()}
    for link, (sent, received) in links.items():
        expected |= {f"{link}_sent": 0.42 * sent * MIB, f"{link}_received": 0.42 * received * MIB}
    expected |= {"memory": 9 << 30, "memory_free": 70.5 * (1 << 30), "power": 300, "clock": 1410}
    (row,) = job.table("gpu_samples")[2:3]
    assert (row["nvlink_sent_bytes_per_s"], row["tensor_activity"]) == (42_000 * MIB, 0.168)
    assert means(job) == approx(expected, rel=1e-3, abs=5e-4)


@pytest.mark.parametrize(
    ("role", "grades", "note"),
    [
        ("busy:90", ["good", "good"], None),
        ("busy:50", ["improve", "acceptable"], None),
        ("busy:25", ["poor", "improve"], None),
        ("memory:75", ["acceptable", "poor"], "bound by memory"),
        ("spinning:100", ["good", "poor"], "NCCL"),
    ],
)
def test_the_grades_are_gssrs_and_a_busy_gpu_with_little_arithmetic_is_explained(tmp_path, role, grades, note):
    job = run(tmp_path, "sleep", 0.7, **gpus(tmp_path, role))
    found = job.report["saturation"]
    assert [found[verdict]["grade"] for verdict in ("utilisation", "arithmetic")] == grades
    assert [note in it for it in found["notes"] if it.startswith("The kernels")] == [True] * bool(note)
    assert (job.report["findings"], unusual(job.report["warnings"])) == ([], [])


def test_start_up_is_left_out_but_for_the_energy(tmp_path):
    job = run(tmp_path, "sleep", 4, **gpus(tmp_path, "busy:100,busy:50", STAND_IN_START_MS=2000))
    found, length_s = job.report["saturation"], job.report["job"]["duration_s"]
    working_s = sum(row["end_ns"] - row["start_ns"] for row in job.table("gpu_samples", gpu=0, utilisation=1)) / 1e9
    assert found["start_up_s"] == approx(length_s - working_s, abs=0.3)
    assert found["utilisation"]["mean"] == approx(0.75, abs=0.06)
    assert found["utilisation_with_start_up"] == approx(0.75 * working_s / length_s, abs=0.03)
    assert found["imbalance"] == approx(0.25)
    assert found["energy_j"] == approx(2 * 60 * length_s + 1.5 * 280 * working_s, rel=0.05)
    histogram = found["metrics"][0]["histogram"]
    assert (histogram[10], histogram[19]) == approx((0.5, 0.5), abs=0.04)
    assert [found["metrics"][0][edge][-2] for edge in ("low", "median", "high")] == approx([0.55, 0.75, 0.95])
    assert any("Start-up takes" in warning for warning in job.report["warnings"])
    assert report(job.merged, "--from", "0.5s")["saturation"]["start_up_s"] == 0


@pytest.mark.alone
def test_idle_time_is_split_by_what_each_gpus_rank_does(tmp_path):
    settings = gpus(tmp_path, "busy:10,busy:10,busy:10,busy:0", MPICH)
    job = MPICH.run(tmp_path, 3, "gpu_ranks.py", 3, "compute:2", "sleep:0", "wait:1", **settings)
    assert (column(job, "ranks"), column(job, "ranks_known_by")) == ([[1], [2], [0], []], ["driver"] * 3 + [None])
    idle = [gpu["idle"] for gpu in job.report["saturation"]["gpus"]]
    assert [it.pop("total") for it in idle] == approx([0.9, 0.9, 0.9, 1])
    assert [sum(it.values()) for it in idle] == approx([0.9, 0.9, 0.9, 1])
    assert [max(it, key=it.get) for it in idle] == ["off_cpu", "mpi", "computing", "unused"]
    assert "while the ranks wait in MPI" in " ".join(job.text.split())


def test_a_throttled_gpu_is_a_finding_and_one_nan_costs_no_other_reading(tmp_path):
    job = run(tmp_path, *holding(0), **gpus(tmp_path, "throttled,busy"))
    assert ([it["cause"] for it in job.report["findings"]], column(job, "slowed_fraction")) == (
        ["gpu_throttle"],
        [1, 0],
    )
    row = job.table("gpu_samples", gpu=0)[2]
    assert (row["fp64_activity"], row["tensor_activity"]) == (None, 0.36)
    assert [it.split(" GPU ")[0] for it in unusual(job.report["warnings"])] == ["The driver gave no FP64 activity for"]


def test_a_gpu_counts_for_as_long_as_it_was_sampled(tmp_path):
    job = run(tmp_path, "sleep", 4, **gpus(tmp_path, "lost,busy:30,busy:30"))
    found = job.report["saturation"]
    assert found["arithmetic"]["mean"] == approx(0.48 * found["utilisation"]["mean"], abs=0.01)
    assert found["imbalance"] == approx(0, abs=1e-6)


def test_gpus_whose_ranks_end_early_are_named(tmp_path):
    tasks = [(host, nvml_stand_in(gpus="busy")) for host in ("north", "south")]
    job = run_step(tmp_path, tasks, "sh", "-c", "sleep $((1 + 4 * SLURM_PROCID))")
    (warning,) = unusual(job.report["warnings"])
    assert warning.startswith("Only part of the run was sampled on GPU north:0,")


def test_a_start_that_is_too_late_to_leave_out_is_named(tmp_path):
    job = run(tmp_path, "sleep", 4, **gpus(tmp_path, "busy", STAND_IN_START_MS=3550))
    (warning,) = unusual(job.report["warnings"])
    assert (job.report["saturation"]["start_up_s"], "begin work only at" in warning) == (0, True)


def test_a_script_may_choose_the_gpu(tmp_path):
    command = ["sh", "-c", 'CUDA_VISIBLE_DEVICES=1 "$@"; true', "sh", sys.executable, "-c", BURN]
    assert column(run(tmp_path, *command, **gpus(tmp_path, "busy:0,busy,busy:0")), "in_job") == [False, True, False]


def test_another_jobs_process_is_named_and_its_gpu_left_out(tmp_path):
    with stranger() as pid:
        job = run(tmp_path, *holding(0), **gpus(tmp_path, "shared:80,shared:10,busy:0", STAND_IN_STRANGER=pid))
    (warning,) = unusual(job.warnings)
    assert f"another job (process {pid})" in warning
    assert (column(job, "shared"), column(job, "in_job")) == ([True, True, False], [True, False, True])
    assert job.report["saturation"]["utilisation"]["mean"] == approx(0.4)
    assert [it.split(" GPU ")[0] for it in unusual(job.report["warnings"])] == [
        "Another job shared",
        "Another job used",
    ]


def test_another_jobs_throttled_gpu_is_no_finding(tmp_path):
    # The watcher holds the steady GPU, and is no process of the job.
    job = run(tmp_path, "sleep", 0.7, **gpus(tmp_path, "steady"))
    assert (column(job, "slowed_fraction"), column(job, "in_job"), job.report["findings"]) == ([1], [False], [])


def test_an_mps_server_is_no_other_job(tmp_path):
    with stranger(shutil.copy(shutil.which("sleep"), tmp_path / "nvidia-cuda-mps-server")) as pid:
        job = run(tmp_path, *holding(0), **gpus(tmp_path, "mps", STAND_IN_STRANGER=pid))
    assert (column(job, "ranks_known_by"), unusual(job.warnings + job.report["warnings"])) == (["driver"], [])


def listed_memory(job, gpu):
    """Of each process that was ever listed on that GPU."""
    return {row["pid"]: row["memory_bytes"] for row in job.table("gpu_processes", gpu=gpu)}


@pytest.mark.parametrize("driver", ["440.100", "470.182", "535.54", "535.98", "595.45"])
def test_every_driver_gives_memory_and_processes(tmp_path, driver):
    hold = "import ctypes, os, sys; ctypes.CDLL('libnvidia-ml.so.1').stand_in_use(int(sys.argv[1])); print(os.getpid())"
    with stranger(shutil.copy(shutil.which("sleep"), tmp_path / "nvidia-cuda-mps-server")) as server:
        settings = gpus(tmp_path, "busy,mps", STAND_IN_STRANGER=server, LD_LIBRARY_PATH=nvml_folder(driver))
        variables = {name: str(value) for name, value in settings.items()}
        # The stand-in goes on listing a process that has ended.
        pids = [int(output_of(sys.executable, "-c", hold, gpu, env=variables)) for gpu in "000111"]
        job = run(tmp_path, "sleep", 0.7, **settings)
    assert listed_memory(job, 0) == dict.fromkeys(pids[:3], 8 << 30)
    lists_mps_clients = driver != "440.100"
    assert listed_memory(job, 1) == (dict.fromkeys(pids[3:], 8 << 30) if lists_mps_clients else {})
    sample = job.table("gpu_samples", gpu=0)[-1]
    assert sample["memory_used_bytes"] + (sample["memory_reserved_bytes"] or 0) == 25.5 * (1 << 30)
    assert (sample["memory_reserved_bytes"] is None) == (driver < "510")
    assert {row["tensor_activity"] for row in job.table("gpu_samples", gpu=0)} - {None} == (
        set() if driver < "520" else {0.36}
    )


def test_a_list_of_processes_that_grows_while_it_is_read_is_whole(tmp_path):
    assert len(listed_memory(run(tmp_path, "sleep", 0.5, **gpus(tmp_path, "crowded")), 0)) == 100


def test_mig_parts_count_as_gpus_and_the_board_gives_the_energy(tmp_path):
    job = run(tmp_path, *holding(17), **gpus(tmp_path, "mig:90"))
    assert (column(job, "part_of"), column(job, "is_split")) == ([None, 0, 0], [True, False, False])
    assert (column(job, "utilisation"), column(job, "ranks")[2]) == ([None, approx(0.9), approx(0.3)], [0])
    found = job.report["saturation"]
    assert (len(found["gpus"]), found["energy_j"], means(job)["tensor"]) == (
        2,
        column(job, "energy_j")[0],
        approx(0.24),
    )
    assert [it.split()[0] for it in unusual(job.report["warnings"])] == ["MIG"]


def test_only_the_mig_part_that_was_given_counts(tmp_path):
    job = run(tmp_path, "sleep", 1, **gpus(tmp_path, "busy,mig:90", CUDA_VISIBLE_DEVICES="MIG-17"))
    assert column(job, "in_job") == [False, True, False, True]
    assert job.report["saturation"]["utilisation"]["mean"] == approx(0.3)


def test_a_lost_gpu_is_missing_and_not_idle(tmp_path):
    job = run(tmp_path, "sleep", 2.5, **gpus(tmp_path, "lost,busy"))
    assert (column(job, "lost_at_s")[0] > 0.5, column(job, "lost_at_s")[1]) == (True, None)
    assert job.report["saturation"]["utilisation"]["mean"] == approx(0.9)
    assert ["lost GPU" in it for it in unusual(job.report["warnings"])] == [True]


def test_what_a_gpu_lacks_is_said_and_is_not_zero(tmp_path):
    job = run(tmp_path, "sleep", 1.5, **gpus(tmp_path, "old,limited"))
    found = job.report["saturation"]
    assert (found["utilisation"]["grade"], found["arithmetic"]["grade"], found["arithmetic"]["mean"]) == (
        "good",
        None,
        None,
    )
    assert set(means(job)) == {"utilisation", "memory", "memory_free", "power", "clock", "pcie_sent", "pcie_received"}
    assert means(job)["pcie_received"] == approx(3000 << 10)
    assert found["energy_j"] == approx((312 + 50) * job.report["job"]["duration_s"], rel=0.15)
    lacks = unusual(job.report["warnings"])
    assert ["no utilisation" in lacks[0], "Hopper" in lacks[1], len(lacks)] == [True, True, 2]


@pytest.mark.parametrize(
    ("roles", "settings", "in_job"),
    [
        ("busy,busy,busy", {"CUDA_VISIBLE_DEVICES": "2, 0"}, [True, False, True]),
        ("busy,busy,busy", {"CUDA_VISIBLE_DEVICES": "GPU-1"}, [False, True, False]),
        ("busy,busy,busy", {"CUDA_VISIBLE_DEVICES": "1,-1,2"}, [False, True, False]),
        ("busy,busy", {"CUDA_VISIBLE_DEVICES": ""}, [False, False]),
        ("old,busy", {"CUDA_VISIBLE_DEVICES": "0"}, [True, True]),
        ("old,busy", {"CUDA_VISIBLE_DEVICES": "0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, [True, False]),
    ],
)
def test_cuda_visible_devices_says_which_gpus_count_where_its_order_is_known(tmp_path, roles, settings, in_job):
    job = run(tmp_path, "sleep", 0.3, **gpus(tmp_path, roles, **settings))
    assert (column(job, "in_job"), job.report["saturation"] is not None) == (in_job, any(in_job))


def test_tasks_that_each_see_their_own_gpu_0_are_told_apart_by_uuid(tmp_path):
    tasks = [("north", {"NVIDIA_VISIBLE_DEVICES": shown, "CUDA_VISIBLE_DEVICES": 0}) for shown in ("1", "0,2", "2")]
    job = run_step(tmp_path, tasks, "sleep", 1.5, **gpus(tmp_path, "busy:20,busy:40,busy:60"))
    found = {gpu["uuid"]: (gpu["ranks"], round(gpu["utilisation"], 2)) for gpu in job.report["gpus"]}
    assert found == {"GPU-1": ([0], 0.4), "GPU-0": ([1], 0.2), "GPU-2": ([2], 0.6)}
    twice_seen = next(gpu for gpu in job.report["gpus"] if gpu["uuid"] == "GPU-2")
    assert twice_seen["energy_j"] <= twice_seen["mean_power_w"] * job.report["job"]["duration_s"] * 1.01


def test_in_a_container_unknown_holders_are_said_to_be(tmp_path):
    contained = ["unshare", "--map-current-user", "--pid", "--fork", "--mount-proc", *RUN]
    if subprocess.run([*contained[:5], "true"], check=False).returncode != 0:
        pytest.skip("this machine does not allow the namespaces")
    settings = gpus(tmp_path, "hidden,hidden", MPICH, LD_PRELOAD="")
    job = MPICH.run(tmp_path, 2, "gpu_ranks.py", 2, "sleep:0", "sleep:1", before=contained, **settings)
    assert (column(job, "ranks"), column(job, "shared"), unusual(job.warnings)) == ([[], []], [False, False], [])
    assert ["is unknown" in it for it in unusual(job.report["warnings"])] == [True]
    assert job.report["saturation"]["idle"]["off_cpu"] == approx(0.1, abs=0.03)


def test_the_page_has_what_the_json_has(tmp_path):
    job = run(tmp_path, "sleep", 1.5, **gpus(tmp_path, "busy:80,busy:40"))
    found = job.report["saturation"]
    with opened(job.merged / "report.html") as page:
        expect(page.locator(".grade strong")).to_have_text(["60 % acceptable", "29 % good"])
        assert [(row["Busy"], row["Off CPU"]) for row in page.table("gpu-saturation")] == [
            approx((0.8, 0.2)),
            approx((0.4, 0.6)),
        ]
        titles = page.locator("#gpu-saturation .track b").all_inner_texts()
        assert titles == [metric["title"] for metric in found["metrics"] + found["maps"]]
        assert "Median: 228 W" in page.tooltip("Power, over the whole run", 0.1)
        expect(page.locator("#efficiency, #communication-matrix, .calls")).to_have_count(0)


@pytest.mark.parametrize("wrong_watts", [0, 60])
def test_the_gpu_check_passes_and_can_fail_on_stand_ins(tmp_path, wrong_watts):
    software = ROOT / "tests/stand_ins/gpu_software"
    variables = gpus(tmp_path, "driven", PYTHONPATH=software, PATH=f"{software}:/usr/bin:/bin", WRONG_WATTS=wrong_watts)
    command = [sys.executable, ROOT / "scripts/gpu_check.py", "--seconds", "3"]
    variables = {name: str(value) for name, value in variables.items()}
    result = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    differing = [line.split()[1:3] for line in result.stdout.splitlines() if line.startswith("DIFFERS")]
    assert result.returncode == bool(differing), result.stderr
    assert (["idle", "power:"] in differing) == bool(wrong_watts)
    assert {"ok        idle utilisation: 0; nvidia-smi reads 0", "ok        memory-bound tensor is 0 to 0.02"} <= set(
        result.stdout.splitlines()
    )
