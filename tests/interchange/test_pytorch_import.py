"""Traces of PyTorch's profiler. Those with kernels are built here, as a stand-in for a GPU."""

import gzip
import json
import random
import socket

import pytest
from pytest import approx
from support.commands import error_message, output_of, report, tool
from support.job import merge_inputs
from support.paths import INSTALLED, PROGRAMS

BASE_NS = 1_790_000_000 * 10**9
START_US = 4_000_000_000_000
PID = 700
GEMM = "void blas::(anonymous namespace)::gemm<float, 4>(float*, int)"
ALLREDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
STEPS = 5


def event(category, name, start_us, length_us, thread=(PID, PID), **arguments):
    pid, tid = thread
    times = {"ts": START_US + start_us, "dur": length_us}
    return {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, **times, "args": arguments}


def on_gpu(category, name, start_us, length_us, stream=7, **arguments):
    return event(category, name, start_us, length_us, (0, stream), device=0, stream=stream, **arguments)


def step(rank, number):
    """1 ms, in which rank 0 computes for 400 µs and rank 1 for 600. Each hides 100 µs of NCCL behind that."""
    at = 1000 * number
    compute = 400 + 200 * rank
    launch = 10 + number
    shape = {"grid": [8, 2, 1], "block": [128, 1, 1], "registers per thread": 40}
    return [
        event("user_annotation", f"ProfilerStep#{number + 3}", at, 1000),
        event("cpu_op", "aten::linear", at, 60.001),
        event("cpu_op", "aten::addmm", at + 0.002, 59.999),
        event("cpu_op", "AddmmBackward0", at + 100, 50, (PID, PID - 1)),
        event("cuda_runtime", "cudaLaunchKernel", at + 20, 10, correlation=launch, stream="0x0"),
        on_gpu("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", at + 50, 30, bytes=4096),
        on_gpu("gpu_memset", "Memset (Device)", at + 80, 1, bytes=8),
        on_gpu("kernel", GEMM, at + 100, compute, correlation=launch, **shape),
        on_gpu("kernel", ALLREDUCE, at + compute, 900 - compute, stream=20),
        # None of these is work.
        on_gpu("gpu_user_annotation", "nccl:all_reduce", at, 1000),
        on_gpu("cuda_sync", "Stream Sync", at, 1000),
        {"ph": "s", "cat": "ac2g", "name": "ac2g", "id": launch, "pid": PID, "tid": PID, "ts": START_US + at},
    ]


def trace(rank, **changes):
    events = [event for number in range(STEPS) for event in step(rank, number)]
    random.Random(rank).shuffle(events)
    whole = {
        "deviceProperties": [{"id": 0, "name": "NVIDIA A100"}],
        "distributedInfo": {"backend": "nccl", "rank": rank, "world_size": 2},
        "traceEvents": [*events, event("Trace", "PyTorch Profiler (0)", -9000, 99000, ("Spans", "PyTorch Profiler"))],
        "baseTimeNanoseconds": BASE_NS,
        **changes,
    }
    return {key: value for key, value in whole.items() if value is not None}


def write(folder, **traces):
    (folder := folder / "traces").mkdir(exist_ok=True)
    for name, content in traces.items():
        (folder / f"{name}.json").write_text(json.dumps(content, indent=1))
    return folder


def warnings(found):
    """Every trace with kernels and no hardware counters gets the last one."""
    *others, last = found["warnings"]
    assert last.startswith("The trace has no GPU metrics")
    return others


def gpu_times_us(found):
    parts = ["compute_s", "nccl_s", "copies_s"]
    return [[round(gpu[part] * 1e6 / STEPS) for part in parts] for gpu in found["gpu_efficiency"]["gpus"]]


# Computing, only in NCCL, and only copying or filling.
GPU_TIMES_US = [[400, 400, 31], [600, 200, 31]]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pytorch")
    # The names are in the other order than the ranks.
    return merge_inputs(folder, write(folder, a=trace(1), b=trace(0), config={"traces": 2}))


def test_each_rank_has_its_own_gpu_and_its_times(job):
    assert warnings(job.report) == []
    assert gpu_times_us(job.report) == GPU_TIMES_US
    efficiency = job.report["gpu_efficiency"]
    assert efficiency["device"]["load_balance"] == approx(500 / 600)
    assert efficiency["overlap"]["nccl"]["hidden_fraction"] == approx(200 / 800)
    assert [(gpu["gpu"], gpu["name"]) for gpu in job.table("gpus")] == [(0, "NVIDIA A100"), (1, "NVIDIA A100")]


def test_a_kernel_has_its_shape_and_its_launch(job):
    (launch,) = job.table("runtime_calls", process=1, start_ns=2_020_000)
    (kernel,) = job.table("kernels", process=1, correlation=launch["correlation"])
    assert (kernel["name"], kernel["signature"], kernel["start_ns"]) == ("gemm", GEMM, 2_100_000)
    assert (kernel["grid_x"], kernel["grid_y"], kernel["block_x"], kernel["registers"]) == (8, 2, 128, 40)
    assert {(copy["kind"], copy["bytes"]) for copy in job.table("copies")} == {("host_to_device", 4096), ("set", 8)}


def test_operators_nest_to_the_nanosecond_and_steps_are_the_profilers(job):
    regions = {(it["name"], it["thread"], it["depth"], it["end_ns"] - it["start_ns"]) for it in job.table("regions")}
    operators = {region for region in regions if not region[0].startswith("ProfilerStep")}
    assert operators == {
        ("aten::linear", 0, 1, 60_001),
        ("aten::addmm", 0, 2, 59_999),
        ("AddmmBackward0", 1, 0, 50_000),
    }
    assert [step["end_ns"] for step in job.table("steps", process=1)] == [n * 10**6 for n in range(1, STEPS + 1)]


def test_the_mean_of_a_few_steps_leaves_out_the_time_before_the_first_mark(job):
    assert job.report["profile"]["step_s"] is None
    assert [phase["step_s"] for phase in job.report["phases"]] == [approx(1e-3)]


def test_a_trace_without_mpi_does_not_claim_that_its_ranks_are_working(job):
    assert "working" not in tool("perfreport", job.merged).stdout


def test_files_with_other_bases_are_on_one_clock(tmp_path):
    job = merge_inputs(tmp_path, write(tmp_path, a=trace(0), b=trace(1, baseTimeNanoseconds=BASE_NS + 77)))
    assert [process["start_ns"] for process in job.table("processes")] == [0, 77]


def test_a_host_is_named_in_the_trace_or_in_its_file_name(tmp_path):
    traces = {"a": trace(0, host_name="gpu1"), f"gpu_2.lab_{PID}.17900001.pt.trace": trace(1)}
    job = merge_inputs(tmp_path, write(tmp_path, **traces))
    assert [(gpu["host"], gpu["gpu"]) for gpu in job.table("gpus")] == [("gpu1", 0), ("gpu_2.lab", 0)]


def test_the_categories_of_pytorch_1(tmp_path):
    old = {"cpu_op": "Operator", "user_annotation": "Operator", "cuda_runtime": "Runtime"}
    old |= {"kernel": "Kernel", "gpu_memcpy": "Memcpy", "gpu_memset": "Memset"}
    traces = {"a": trace(0), "b": trace(1)}
    for entry in (entry for content in traces.values() for entry in content["traceEvents"]):
        entry.update(cat=old.get(entry["cat"], entry["cat"]), tid=str(entry["tid"]))
    assert gpu_times_us(report(write(tmp_path, **traces))) == GPU_TIMES_US


def test_packed_files_and_those_from_windows_give_the_same(tmp_path):
    folder = write(tmp_path, a=trace(0), b=trace(1))
    (folder / "a.json.gz").write_bytes(gzip.compress((folder / "a.json").read_bytes()))
    text = (folder / "b.json").read_text()
    (folder / "b.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    for inputs in [folder], [folder / "a.json.gz", folder / "b.json"]:
        found = report(*inputs)
        assert (gpu_times_us(found), warnings(found)) == (GPU_TIMES_US, [])


def test_files_without_ranks_are_numbered_by_name(tmp_path):
    folder = write(tmp_path, a=trace(0, distributedInfo=None), b=trace(1, distributedInfo=None))
    assert gpu_times_us(report(folder)) == GPU_TIMES_US


def test_a_rank_without_a_file_is_missing(tmp_path):
    (warning,) = warnings(report(write(tmp_path, b=trace(1))))
    assert warning.startswith("Missing: the trace has nothing of rank 0.")


def test_a_cut_file_keeps_its_events_and_its_place_in_time(tmp_path):
    folder = write(tmp_path, a=trace(0), b=trace(1))
    text = (folder / "b.json").read_text()
    (folder / "b.json").write_text(text[: text.index("Spans")])
    found = report(folder)
    (warning,) = warnings(found)
    assert warning.startswith("b.json is cut or damaged")
    assert (gpu_times_us(found), found["gpu_efficiency"]["elapsed_s"]) == (GPU_TIMES_US, approx(STEPS / 1000))


@pytest.mark.parametrize("times", [{"ts": 0}, {"dur": -1}, {"dur": 1e300}, {"ts": None}])
def test_an_event_without_a_time_is_skipped_and_counted(tmp_path, times):
    content = trace(1)
    content["traceEvents"].append(on_gpu("kernel", GEMM, 0, 5) | times)
    found = report(write(tmp_path, a=trace(0), b=content))
    assert warnings(found) == ["Skipped: 1 event of b.json without a valid time."]
    assert gpu_times_us(found) == GPU_TIMES_US


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (trace(0), "both hold rank 0"),
        (trace(1, distributedInfo={"rank": 1, "world_size": 8}), "b.json of a run of 8"),
        (trace(1, distributedInfo={"rank": 2**40}), "ranks can be merged"),
        (trace(1, baseTimeNanoseconds=0), "over a year"),
        (trace(1, traceEvents=[]), "holds no operator"),
        ([{"name": "aten::add", "ph": "X", "ts": 1, "dur": 1, "pid": "CPU functions"}], "built without Kineto"),
        (trace(1, traceEvents=3), "expected a list of events"),
    ],
)
def test_files_that_make_no_run_are_refused(tmp_path, second, message):
    assert message in error_message("perfreport", write(tmp_path, a=trace(0), b=second))


def test_it_is_not_joined_with_another_input(tmp_path):
    (other := tmp_path / "perfmpi-out").mkdir()
    assert "is read alone" in error_message("perfreport", other, write(tmp_path, a=trace(0)))


def train(folder, version):
    torchrun = [INSTALLED / f"pytorch-{version}/bin/python", "-m", "torch.distributed.run", "--standalone"]
    output_of(*torchrun, "--nproc_per_node=2", PROGRAMS / "profiled_training.py", cwd=folder)


@pytest.mark.long
def test_real_traces_of_a_build_without_kineto_are_refused(tmp_path):
    train(tmp_path, "2.1")
    assert "built without Kineto" in error_message("perfreport", tmp_path / "traces")


@pytest.mark.long
def test_real_traces_have_the_profilers_own_totals(tmp_path):
    train(tmp_path, "2.13")
    job = merge_inputs(tmp_path, tmp_path / "traces")
    assert job.report["warnings"] == []
    assert [process["host"] for process in job.table("processes")] == [socket.gethostname()] * 2
    for rank in 0, 1:
        totals = json.loads((tmp_path / f"totals.{rank}").read_text())
        assert len(job.table("steps", process=rank)) == 6
        for name in "load", "aten::addmm", "gloo:all_reduce":
            times_us = [(it["end_ns"] - it["start_ns"]) / 1000 for it in job.table("regions", process=rank, name=name)]
            assert [len(times_us), sum(times_us)] == approx(totals[name])
