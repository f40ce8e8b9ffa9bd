"""The exports, as independent readers and our own importer see them."""

import collections
import csv
import gzip
import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest
from perfetto.protos.perfetto.trace import perfetto_trace_pb2
from pytest import approx
from support.commands import error_message, report, tool
from support.job import merge_inputs
from support.mpis import OPEN_MPI
from support.nsight import training
from support.otf2 import otf2_events

PTD = Path(sysconfig.get_path("scripts")) / "ptd"
HOSTILE = '=HYPERLINK("x")\nEVENT_TYPE\0é'


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return OPEN_MPI.run(tmp_path_factory.mktemp("mixed"), 4, "mixed_traffic.c", PERFMPI_DETAIL="all")


@pytest.fixture(scope="module")
def gpus(tmp_path_factory):
    """With a hostile name, ranges that do not nest, and kernels that overlap on a stream."""
    folder, export = tmp_path_factory.mktemp("gpus"), training(kernel=HOSTILE)
    export.range(100, (1020, 1130), "loose", kind=60)
    export.range(100, (1030, 1140), "loose", kind=60)
    export.range(100, (1040, 1065), "across", domain=2)
    export.kernel(100, (1045, 1055), "early")
    return merge_inputs(folder, export.save(folder / "run.sqlite"))


@pytest.fixture(params=["mixed", "gpus"])
def job(request):
    return request.getfixturevalue(request.param)


def export(run, target, path, *narrowing):
    tool("perfreport", "export", run, "--as", target, "-o", path, *narrowing)
    return path


def slices(job):
    return sum(job.arrow(table).num_rows for table in ("calls", "regions", "kernels", "copies", "runtime_calls"))


def launches(job):
    return sum(row["correlation"] is not None for table in ("kernels", "copies") for row in job.table(table))


def checked_records(path):
    """By kind, once their order, their objects and the tiling of their states have been checked."""
    header, *lines = path.read_text().splitlines()
    end, cpus, tasks, count = re.fullmatch(
        r"#Paraver \(\d\d/\d\d/\d{4} at \d\d:\d\d\):(\d+)_ns:\d+\((.*)\):1:\d+\((.*)\),(\d+)", header
    ).groups()
    assert all(line.startswith("c:1:") for line in lines[: int(count)])
    records = [[int(field) for field in line.split(":")] for line in lines[int(count) :]]
    assert [record[5] for record in records] == sorted(record[5] for record in records)
    reached = {
        (task, thread + 1): 0 for task, it in enumerate(tasks.split(","), 1) for thread in range(int(it.split(":")[0]))
    }
    by_kind = collections.defaultdict(list)
    for kind, cpu, _, task, thread, time, *rest in records:
        assert (task, thread) in reached and 1 <= cpu <= sum(map(int, cpus.split(","))) and 0 <= time <= int(end)
        if kind == 1:
            assert reached[task, thread] == time < rest[0]
            reached[task, thread] = rest[0]
        by_kind[kind].append((task, thread, time, *rest))
    assert set(reached.values()) == {int(end)}
    subprocess.run([PTD, "comprovar", "-e", path], check=True, capture_output=True)
    return by_kind


def assert_same_totals(back, original):
    assert back["job"]["duration_s"] == approx(original["job"]["duration_s"])
    for ours, theirs in zip(back["ranks"], original["ranks"], strict=True):
        assert ours["calls"] == {
            name: call | {"time_s": approx(call["time_s"], rel=0.01, abs=1e-5)}
            for name, call in theirs["calls"].items()
        }
        assert (ours["host"], ours["wall_s"], ours["mpi_s"]) == (
            theirs["host"],
            approx(theirs["wall_s"]),
            approx(theirs["mpi_s"], rel=0.01),
        )
    assert (back["pairs"], back["steps"]["count"]) == (original["pairs"], original["steps"]["count"])
    assert {it["name"]: it["count"] for it in back["regions"]} == {
        it["name"]: it["count"] for it in original["regions"]
    }


@pytest.mark.timing
def test_the_counters_have_the_time_of_each_call_once(mixed):
    for rank in mixed.report["ranks"]:
        for function, counted in rank["calls"].items():
            kept_ns = sum(it["time_ns"] for it in mixed.table("calls", process=rank["rank"], function=function))
            assert counted["time_s"] == approx(kept_ns / 1e9, rel=0.01, abs=1e-5), function


@pytest.mark.timing
def test_paraver_has_extraes_numbers_and_reads_back_with_the_same_totals(mixed, tmp_path):
    path = export(mixed.recording, "paraver", tmp_path / "run.prv")
    records = checked_records(path)
    assert len(records[3]) == mixed.arrow("messages").num_rows == 110
    assert sum(record[3:11] == (50000002, 10, 50100001, 400, 50100002, 400, 50100004, 1) for record in records[2]) == 40
    assert {record[-1] for record in records[1]} == {1, 2, 4, 8, 10, 11, 13, 15, 16}
    running_ns = sum(end - start for task, _, start, end, state in records[1] if (task, state) == (2, 1))
    assert running_ns / 1e9 == approx(mixed.report["ranks"][1]["compute_s"], abs=1e-5)
    counted = subprocess.run([PTD, "comptar", path], check=True, capture_output=True, text=True).stdout
    assert re.search(r"Comms\D+110\b", counted), counted
    assert re.search(rf"Group Communication\D+{sum(record[-1] == 13 for record in records[1])}\b", counted), counted

    back = report(path)
    assert_same_totals(back, mixed.report)
    assert (back["message_sizes"], back["warnings"]) == (mixed.report["message_sizes"], [])
    assert [it["wait_s"] for it in back["ranks"]] == approx(
        [it["wait_s"] for it in mixed.report["ranks"]], rel=0.02, abs=2e-4
    )
    assert back["values"] == [approx(it, abs=1e-6) for it in mixed.report["values"]]
    assert {it["where"] for it in back["sites"]} == {it["where"] for it in mixed.report["sites"]}
    packed = export(mixed.merged, "paraver", tmp_path / "packed.prv.gz")
    assert gzip.decompress(packed.read_bytes()) == path.read_bytes()


@pytest.mark.timing
@pytest.mark.parametrize(
    ("program", "ranks", "detail"),
    [("mixed_traffic.c", 4, "off"), ("point_to_point.c", 2, "all"), ("one_sided.c", 2, "all")],
)
def test_the_totals_survive_without_single_calls_and_with_every_kind_of_call(tmp_path, program, ranks, detail):
    job = OPEN_MPI.run(tmp_path, ranks, program, PERFMPI_DETAIL=detail)
    path = export(job.recording, "paraver", tmp_path / "run.prv")
    assert any(record[-1] == 14 for record in checked_records(path)[1]) == (detail == "off")
    assert_same_totals(report(path), job.report)


def test_paraver_has_a_row_for_each_stream_and_a_line_for_each_launch(gpus, tmp_path):
    path = export(gpus.merged, "paraver", tmp_path / "run.prv")
    assert collections.Counter(record[-1] for record in checked_records(path)[3]) == {55001: 40, 55002: 20}
    assert re.findall(r"CUDA-D.*", path.with_suffix(".row").read_text()) == [
        f"CUDA-D{gpu}.S{stream}" for gpu in (0, 1) for stream in (7, 8, 9)
    ]
    back = merge_inputs(tmp_path, path)
    for key in ("host", "device", "overlap", "copies", "runtime_calls", "gpus"):
        assert back.report["gpu_efficiency"][key] == gpus.report["gpu_efficiency"][key]
    names = {kernel["name"] for kernel in back.report["gpu_efficiency"]["kernels"]}
    assert names == {'=HYPERLINK("x") EVENT_TYPE é', "ncclDevKernel_AllReduce", "early"}
    regions = [
        sorted((it["name"], it["start_ns"], it["end_ns"]) for it in run.table("regions")) for run in (back, gpus)
    ]
    assert regions[0] == regions[1]


def test_otf2_nests_and_has_every_event(job, tmp_path):
    events, stacks = otf2_events(export(job.merged, "otf2", tmp_path / "otf2")), collections.defaultdict(list)
    for kind, location, rest in events:
        if kind == "ENTER":
            stacks[location].append(rest)
        elif kind == "LEAVE":
            assert stacks[location].pop() == rest
    assert not any(stacks.values())
    counts = collections.Counter(kind for kind, *_ in events)
    assert (counts["ENTER"], counts["MPI_COLLECTIVE_END"]) == (slices(job), 84 * job.report["job"]["uses_mpi"])
    assert counts["METRIC"] > 0
    for kind in ("MPI_SEND", "MPI_RECV"):
        ends = [
            (int(own), *map(int, re.search(r"<(\d+)>\).*Length: (\d+)", rest).groups()))
            for it, own, rest in events
            if it == kind
        ]
        order = ("src", "dst") if kind == "MPI_SEND" else ("dst", "src")
        assert sorted(ends) == sorted((it[order[0]], it[order[1]], it["bytes"]) for it in job.table("messages"))


def test_a_missing_otf2_library_names_its_package(gpus, tmp_path):
    for library, cause in [("/nowhere/libotf2.so", "cannot load"), ("libm.so.6", "is not OTF2")]:
        said = error_message(
            "perfreport",
            "export",
            gpus.merged,
            "--as",
            "otf2",
            "-o",
            tmp_path / "out",
            env=os.environ | {"PERFMPI_OTF2_LIBRARY": library},
        )
        assert cause in said and "libopen-trace-format2-10" in said
    assert list(tmp_path.iterdir()) == []


def test_perfetto_fits_its_schema_and_has_flows_and_counters(job, tmp_path):
    content = export(job.merged, "perfetto", tmp_path / "run.pftrace").read_bytes()
    trace = perfetto_trace_pb2.Trace.FromString(content)
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == len(content)
    tracks = {packet.track_descriptor.uuid: packet.track_descriptor for packet in trace.packet}
    names = {name.iid: name.name for packet in trace.packet for name in packet.interned_data.event_names}
    stacks, found, begun, ended = collections.defaultdict(list), collections.Counter(), {}, {}
    for packet in sorted((it for it in trace.packet if it.HasField("track_event")), key=lambda it: it.timestamp):
        event = packet.track_event
        assert tracks[event.track_uuid].HasField("counter") == (event.type == event.TYPE_COUNTER)
        if event.type == event.TYPE_SLICE_BEGIN:
            stacks[event.track_uuid].append((names[event.name_iid], packet.timestamp))
        elif event.type == event.TYPE_SLICE_END:
            name, start = stacks[event.track_uuid].pop()
            found[name, packet.timestamp - start] += 1
        begun |= dict.fromkeys(event.flow_ids, packet.timestamp)
        ended |= dict.fromkeys(event.terminating_flow_ids, packet.timestamp)
    columns = {"calls": "function", "runtime_calls": "function", "regions": "name", "kernels": "name", "copies": "kind"}
    rows = [
        (row[name], row.get("time_ns", row["end_ns"] - row["start_ns"]))
        for table, name in columns.items()
        for row in job.table(table)
    ]
    assert found == collections.Counter(rows)
    assert len(begun) == len(ended) == job.arrow("messages").num_rows + launches(job)
    assert all(begun[flow] < time for flow, time in ended.items())
    assert any(track.name.startswith(("CPU", "GPU utilisation")) for track in tracks.values())


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(line.replace("\0", "") for line in file))


def test_csv_has_the_tables_and_no_formula(mixed, gpus, tmp_path):
    folder = export(gpus.merged, "csv", tmp_path / "csv")
    assert read_csv(folder / "kernels.csv")[0]["name"] == "'" + HOSTILE.replace("\0", "")
    (folder / "notes.csv").write_text("mine")
    export(mixed.merged, "csv", folder)
    assert (folder / "notes.csv").exists() and not (folder / "kernels.csv").exists()
    shown = lambda value: "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    for table in ("calls", "messages", "named_values"):
        assert read_csv(folder / f"{table}.csv") == [
            {key: shown(value) for key, value in row.items()} for row in mixed.table(table)
        ]


def test_every_export_keeps_to_its_time_and_ranks(mixed, tmp_path):
    steps = mixed.table("steps", process=1)
    span = (steps[2]["end_ns"], steps[6]["end_ns"])
    narrowing = ["--ranks", "1,3", "--from", span[0] / 1e9, "--to", span[1] / 1e9]
    calls = [
        it
        for it in mixed.table("calls")
        if it["process"] in (1, 3) and it["end_ns"] > span[0] and it["start_ns"] < span[1]
    ]
    messages = [
        it
        for it in mixed.table("messages")
        if {it["src"], it["dst"]} == {1, 3} and span[0] <= it["send_start_ns"] and it["receive_end_ns"] <= span[1]
    ]
    assert len(read_csv(export(mixed.merged, "csv", tmp_path / "csv", *narrowing) / "calls.csv")) == len(calls)
    path = export(mixed.merged, "paraver", tmp_path / "part", *narrowing).with_suffix(".prv")
    assert len(checked_records(path)[3]) == len(messages) > 0
    assert (report(path)["job"]["ranks"], report(path)["job"]["duration_s"]) == (2, approx((span[1] - span[0]) / 1e9))
    counts = collections.Counter(
        kind for kind, *_ in otf2_events(export(mixed.merged, "otf2", tmp_path / "otf2", *narrowing))
    )
    assert counts["MPI_SEND"] == counts["MPI_RECV"] == len(messages)
    trace = perfetto_trace_pb2.Trace.FromString(
        export(mixed.merged, "perfetto", tmp_path / "part.pftrace", *narrowing).read_bytes()
    )
    assert max(packet.timestamp for packet in trace.packet) <= span[1] - span[0]
    assert {it.track_descriptor.process.pid for it in trace.packet} == {0, 2, 4}


@pytest.mark.timing
def test_a_cut_of_a_whole_recording_lacks_no_call_and_counts_its_own_steps(mixed, tmp_path):
    ends = sorted(it["end_ns"] for it in mixed.table("steps", process=0))
    narrowing = ["--from", (ends[2] + ends[3]) / 2e9, "--to", (ends[6] + ends[7]) / 2e9]
    said = tool("perfreport", "export", mixed.recording, "-o", tmp_path / "cut.prv", *narrowing).stderr
    assert "not kept" not in said and 14 not in {record[-1] for record in checked_records(tmp_path / "cut.prv")[1]}
    assert report(tmp_path / "cut.prv")["steps"]["count"] == report(mixed.merged, *narrowing)["steps"]["count"]


def test_an_export_beside_its_input_can_be_made_again(tmp_path):
    source = training().save(tmp_path / "run.sqlite")
    first, second = (export(source, "paraver", tmp_path / "run.prv").read_bytes() for _ in range(2))
    assert first == second


def test_an_export_overwrites_neither_its_input_nor_what_is_not_its_own(gpus, tmp_path):
    path = export(gpus.merged, "paraver", tmp_path / "run.prv")
    for name in ("traces/mine", "calls.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("my,own\n")
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    for output, target, cause in [
        (path, "paraver", "overwrite the input"),
        (f"{path}.gz", "paraver", "overwrite the input"),
        (tmp_path, "otf2", "left alone"),
        (tmp_path, "csv", "left alone"),
        (tmp_path, "perfetto", "is a folder"),
    ]:
        assert cause in error_message("perfreport", "export", path, "--as", target, "-o", output)
    assert "none of the run" in error_message("perfreport", "export", gpus.merged, "-o", path, "--from", "1h")
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == before
    assert "--as" in error_message("perfreport", "export", path, "-o", tmp_path / "x", status=2)
