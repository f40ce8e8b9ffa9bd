"""Importing the exports of Nsight Systems."""

import contextlib
import itertools
import os
import shutil
import sqlite3

import pytest
from pytest import approx
from support.browser import HOSTILE, open_page
from support.commands import error_message, report, tool
from support.job import merge_inputs
from support.mpis import OPEN_MPI
from support.nsight import EPOCH_NS, KERNELS, RUNTIME, Export, global_id, training
from support.paths import ROOT

MIXED = ROOT / "tests/samples/mixed_traffic.sqlite"


def changed(source, path, script):
    shutil.copy(source, path)
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


def only_rank(rank, path, host="n1", late_ns=0):
    """What `mpirun nsys profile` gives for one rank, on a host whose clock is late."""
    tables = [f"MPI_{kind}_EVENTS" for kind in ("P2P", "COLLECTIVES", "START_WAIT", "OTHER")] + ["MPI_RANKS"]
    own = f"(SELECT globalTid FROM MPI_RANKS WHERE rank = {rank})"
    script = "".join(f"DELETE FROM {table} WHERE globalTid != {own};" for table in tables)
    script += f"""DELETE FROM MPI_COMMUNICATORS WHERE rank != {rank}; UPDATE TARGET_INFO_SYSTEM_ENV SET value = '{host}';
        UPDATE TARGET_INFO_SESSION_START_TIME SET utcEpochNs = utcEpochNs - {late_ns}"""
    return changed(MIXED, path, script)


def test_kernels_come_with_their_geometry_and_their_launches(tmp_path):
    job = merge_inputs(tmp_path, training().save(tmp_path / "run.sqlite"))
    gpus = [
        (gpu["index"], gpu["ranks"], gpu["kernels"], gpu["kernel_s"], gpu["utilisation"]) for gpu in job.report["gpus"]
    ]
    assert gpus == [
        (0, [0], 20, approx(0.6), approx(0.6, abs=0.001)),
        (1, [1], 20, approx(0.5), approx(0.5, abs=0.001)),
    ]
    first = min(job.table("kernels", process=1), key=lambda kernel: kernel["start_ns"])
    expected = {
        "name": "gemm",
        "kind": "compute",
        "signature": "void gemm<float>(float*)",
        "start_ns": 10**7,
        "stream": 7,
    }
    assert first == first | expected | {"grid_x": 64, "grid_y": 2, "block_x": 128, "registers": 40, "local_bytes": None}
    (launch,) = job.table("runtime_calls", process=1, correlation=first["correlation"])
    assert (launch["function"], launch["start_ns"]) == ("cudaLaunchKernel", 10**6)
    assert job.arrow("kernels", kind="nccl").num_rows == 20
    assert {(copy["kind"], copy["bytes"]) for copy in job.table("copies")} == {("host_to_device", 1000)}
    assert {region["name"]: region["count"] for region in job.report["regions"]} == {"step": 20, "forward": 20}
    assert {region["depth"] for region in job.table("regions", name="forward")} == {1}
    assert (job.report["steps"]["count"], job.report["steps"]["median_s"]) == (10, approx(0.1))
    assert (job.report["job"]["start_unix_s"], job.report["job"]["uses_mpi"]) == (EPOCH_NS / 1e9 + 1, False)


def test_the_trees_and_the_overlap_are_those_worked_out_by_hand(tmp_path):
    export = training().save(tmp_path / "run.sqlite")
    for narrowing, steps in [
        ((), 10),
        (("--from", "0.2", "--to", "0.5"), 3),
        (("--range", "step 4"), 1),
        (("--range", "STEP#2"), 1),
    ]:
        found = report(export, *narrowing)["gpu_efficiency"]
        assert found["elapsed_s"] == approx(0.1 * steps)
        assert found["device"] == approx(
            {"parallel": 0.3, "load_balance": 0.75, "communication": 40 / 65, "orchestration": 0.65}
        )
        assert found["device_with_nccl_as_compute"]["communication"] == approx(60 / 65)
        assert (found["host"]["offload"], found["host"]["parallel"], found["host"]["mpi_parallel"]) == (
            approx(0.77),
            approx(0.77),
            None,
        )
        assert found["overlap"]["nccl"] == approx(
            {"time_s": 0.03 * steps, "hidden_s": 0.005 * steps, "hidden_fraction": 1 / 6}
        )
        assert sorted((it["name"], it["count"], it["grid"]) for it in found["kernels"]) == [
            ("gemm", 2 * steps, [64, 2, 1]),
            ("ncclDevKernel_AllReduce", 2 * steps, [64, 2, 1]),
        ]
    forward = report(export, "--range", "forward")["gpu_efficiency"]
    assert (forward["elapsed_s"], forward["device"]["parallel"], forward["host"]["offload"]) == approx((0.5, 0.6, 0.94))
    assert report(export, "--ranks", "1")["gpu_efficiency"]["device"]["parallel"] == approx(0.2)
    assert 'the longest are "step", "forward"' in error_message("perfreport", export, "--range", "backward")
    assert "from 1 to 10" in error_message("perfreport", export, "--range", "step#11")


def test_without_marks_a_kernel_counts_the_steps(tmp_path):
    marked = [training(steps=steps, step_ms=ms).save(tmp_path / f"{ms}.sqlite") for steps, ms in [(12, 100), (10, 120)]]
    a, b = (changed(path, path.with_suffix(".sqlite3"), "DROP TABLE NVTX_EVENTS") for path in marked)
    lengths = {"median_s": approx(0.1), "mean_s": approx(0.1)}
    assert report(a)["steps"] == {"count": 12, **lengths, "source": "kernels", "counted_by": "gemm"}
    assert "A step takes 100 ms in A and 120 ms in B" in tool("perfreport", "diff", a, b).stdout
    assert "A step takes 100 ms in A and 100 ms in B" in tool("perfreport", "diff", f"{a}@..0.6", "@0.6..").stdout


def test_steps_that_come_in_bursts_give_their_mean_too(tmp_path):
    export = Export()
    for burst, step in itertools.product(range(4), range(5)):
        export.range(100, (100 * burst + step, 100 * burst + step + 1), "step")
    run = merge_inputs(tmp_path, export.save(tmp_path / "run.sqlite"))
    assert run.report["steps"]["mean_s"] == approx(0.304 / 19)
    sentence = "20 steps were marked; the median takes 1.00 ms. They are uneven: the mean is 16.0 ms."
    assert sentence in " ".join(run.text.split())
    with open_page(run.merged / "report.html") as page:
        assert page.locator(".steps").inner_text() == sentence


def region_totals(run):
    return {it["name"]: (it["count"], it["time_s"]) for it in report(run)["regions"]}


def test_a_recursions_time_counts_once_here_and_after_paraver(tmp_path):
    export = Export()
    for span, name in [((0, 100), "solve"), ((10, 90), "step 1"), ((20, 80), "solve"), ((30, 70), "step 2")]:
        export.range(100, span, name)
    export.range(100, (100, 110), "solve")
    trace = export.save(tmp_path / "run.sqlite")
    tool("perfreport", "export", trace, "--as", "paraver", "-o", tmp_path / "run.prv")
    for run in (trace, tmp_path / "run.prv"):
        assert region_totals(run) == {"solve": (3, approx(0.11)), "step": (2, approx(0.08))}


def test_a_recursion_counts_once_at_any_depth(tmp_path):
    export = Export()
    for level in range(100):
        export.range(100, (level, 300 - level), "walk" if level < 80 else "leaf")
    trace = export.save(tmp_path / "run.sqlite")
    tool("perfreport", "export", trace, "-o", tmp_path / "run.prv")
    for run in (trace, tmp_path / "run.prv"):
        assert region_totals(run) == {"walk": (80, approx(0.3)), "leaf": (20, approx(0.14))}


def test_a_recursion_counts_once_across_the_end_of_another_domains_range(tmp_path):
    export = Export()
    export.range(100, (0, 50), "load")
    for span in [(10, 100), (20, 90), (30, 80)]:
        export.range(100, span, "solve", domain=1)
        export.range(100, span, "request", kind=60)
    trace = export.save(tmp_path / "run.sqlite")
    tool("perfreport", "export", trace, "-o", tmp_path / "run.prv")
    for run in (trace, tmp_path / "run.prv"):
        assert region_totals(run) == {
            "load": (1, approx(0.05)),
            "solve": (3, approx(0.09)),
            "request": (3, approx(0.21)),
        }


def test_a_job_cannot_be_chosen_from_a_trace(tmp_path):
    trace = training().save(tmp_path / "run.sqlite")
    for command in ("perfmerge", "perfreport"):
        refused = tool(command, trace, "--job", "4711", check=False)
        assert (refused.returncode, "only a trace is named" in refused.stderr) == (1, True)


def test_the_page_shows_the_efficiency_and_the_kernels(tmp_path):
    job = merge_inputs(tmp_path, training(kernel=HOSTILE).save(tmp_path / "run.sqlite"))
    with open_page(job.merged / "report.html") as page:
        assert page.get_by_role("row", name="Orchestration").get_by_role("cell").nth(1).inner_text().startswith("65")
        assert page.get_by_role("cell", name="<img src=x onerror=alert(1)>").count() == 1
        assert page.locator("img").count() == 0
        assert page.locator("#timeline .track b").all_text_contents() == [
            "Step time",
            "Single calls",
            "GPU utilisation",
        ]


def test_the_host_tree_splits_the_load_balance_by_node(tmp_path):
    for host, ranks in {"a": {0: 10, 1: 30}, "b": {2: 40, 3: 60}}.items():
        export = Export(host)
        for rank, in_mpi in ranks.items():
            pid = 100 + rank
            export.add("MPI_RANKS", globalTid=global_id(pid, pid), rank=rank)
            export.mpi(pid, (1, 10), "MPI_Init")
            export.kernel(
                pid, (-1, 30), "early", device=rank % 2, launch=export.call(pid, (10, 15), "cudaLaunchKernel")
            )
            export.mpi(pid, (110 - in_mpi, 110), "MPI_Barrier", "COLLECTIVES")
            export.mpi(pid, (110, 120), "MPI_Finalize")
        export.save(tmp_path / f"{host}.sqlite")
    found = report(tmp_path)
    expected = {
        "parallel": 0.6,
        "offload": 60 / 65,
        "mpi_parallel": 0.65,
        "communication": 0.9,
        "load_balance": 65 / 90,
    }
    assert found["gpu_efficiency"]["host"] == approx(expected | {"within_nodes": 80 / 90, "between_nodes": 65 / 80})
    assert found["efficiency"]["parallel"] == approx(0.65)
    # What ran before MPI_Init returned is in the totals, and in no efficiency.
    assert (found["gpus"][0]["kernel_s"], found["gpu_efficiency"]["device"]["parallel"]) == approx((0.031, 0.2))


def test_graphs_openacc_metrics_domains_and_devices(tmp_path):
    export = Export()
    export.add("TARGET_INFO_GPU", id=3, name="H100", uuid="abc")
    export.add("TARGET_INFO_CUDA_DEVICE", pid=9, cudaId=0, gpuId=3)
    export.work(
        "CUPTI_ACTIVITY_KIND_GRAPH_TRACE", 9, (10, 60), launch=export.call(9, (0, 1), "cudaGraphLaunch"), graphId=2
    )
    export.work("CUPTI_ACTIVITY_KIND_MEMSET", 9, (60, 61), bytes=8)
    source = {"srcFile": export.string("jacobi.f90"), "lineNo": 42, "funcName": export.string("sweep"), "bytes": 64}
    export.add("CUPTI_ACTIVITY_KIND_OPENACC_DATA", (2, 4), globalTid=global_id(9, 9), eventKind=5, **source)
    export.add("ENUM_OPENACC_EVENT_KIND", id=5, label="Enter Data")
    for number, (name, value) in enumerate(
        {
            "SMs Active [Throughput %]": 80,
            "Tensor Active [Throughput %]": 30,
            "GPC Clock Frequency [MHz]": 1_410_000_000,
        }.items()
    ):
        export.add("TARGET_INFO_GPU_METRICS", typeId=1 << 48 | 3, metricId=9 - number, metricName=name)
        for at in range(-5, 100):
            export.add("GPU_METRICS", timestamp=at * 10**6, typeId=1 << 48 | 3, metricId=9 - number, value=value)
    export.range(9, (0, None), "NCCL", kind=75, domain=4)
    export.range(9, (5, 20), "ncclAllReduce", domain=4)
    export.range(9, (10, 100), "prefetch", kind=60)
    export.range(9, (50, None), "never closed")
    export.range(77, (30, 40), "load")
    job = merge_inputs(tmp_path, export.save(tmp_path / "run.sqlite"))

    (gpu,) = job.report["gpus"]
    assert (gpu["index"], gpu["uuid"], gpu["name"], gpu["kernel_s"], job.report["job"]["ranks"]) == (
        3,
        "GPU-abc",
        "H100",
        approx(0.05),
        1,
    )
    assert [(it["name"], it["kind"]) for it in job.table("kernels")] == [("CUDA graph 2", "graph")]
    assert [it["kind"] for it in job.table("copies")] == ["set"]
    (construct,), (site,) = job.table("runtime_calls", api="openacc"), job.table("sites")
    assert (construct["function"], construct["bytes"], site["file"], site["line"]) == (
        "Enter Data",
        64,
        "jacobi.f90",
        42,
    )
    means = {it["key"]: it["mean"] for it in job.report["saturation"]["metrics"]}
    assert (means["sm_activity"], means["tensor"], means["clock"], job.arrow("gpu_metrics").num_rows) == approx(
        (0.8, 0.3, 1410, 315)
    )
    regions = {it["name"]: (it["thread"], it["depth"], it["end_ns"] // 10**6) for it in job.table("regions")}
    assert regions == {
        "NCCL: ncclAllReduce": (0, 0, 20),
        "prefetch": (0, 64, 100),
        "never closed": (0, 0, 100),
        "load": (1, 0, 40),
    }


def test_an_old_export_has_mpi_as_ranges(tmp_path):
    export = Export()
    export.range(9, (0, None), "MPI", kind=75, domain=1)
    export.range(9, (11, None), "MPI Rank 2", kind=39)
    for span, name in [
        ((1, 10), "MPI_Init"),
        ((20, 30), "MPI_Send"),
        ((40, 45), "MPI_Send"),
        ((50, 55), "MPI_Finalize"),
    ]:
        export.range(9, span, name, domain=1)
    export.kernel(9, (12, 18), "saxpy", launch=export.call(9, (11, 12), "cudaLaunchKernel"))
    export.tables[RUNTIME].append(export.tables[RUNTIME][0] | {"eventClass": 67})
    found = report(export.save(tmp_path / "old.sqlite"))
    assert (found["job"]["duration_s"], found["job"]["ranks_missing"], found["regions"]) == (approx(0.04), [0, 1], [])
    assert (found["ranks"][0]["rank"], found["ranks"][0]["calls"]["MPI_Send"]["count"], found["ranks"][0]["mpi_s"]) == (
        2,
        2,
        approx(0.015),
    )
    assert found["gpu_efficiency"]["runtime_calls"][0]["count"] == 1


def test_a_real_trace_of_mpi_agrees_with_a_recording_of_the_same_program(tmp_path):
    recorded = OPEN_MPI.run(tmp_path, 4, "mixed_traffic.c")
    traced = merge_inputs(tmp_path / "nsight", MIXED)
    assert traced.pairs == recorded.pairs
    for rank in range(4):
        ours, theirs = recorded.calls(rank), traced.calls(rank)
        for name in {"Send", "Isend", "Irecv", "Sendrecv", "Start", "Wait", "Waitall"} & set(ours):
            assert theirs[name] == ours[name], name
        assert theirs["Allreduce"][0] == theirs["Bcast"][0] == 10
    assert all(None not in message.values() for message in traced.table("messages"))
    assert sorted(it["members"] for it in traced.table("communicators")) == ["0,2", "0,2", "0-3", "1,3", "1,3"]
    assert {it["root"] for it in traced.table("collectives", function="MPI_Bcast")} == {0, 1}
    assert traced.report["waiting"]["culprits"][0]["rank"] == 1
    assert (traced.report["steps"]["count"], traced.report["job"]["traced_fraction"]) == (10, 1)


def test_hosts_whose_clocks_differ_are_aligned(tmp_path):
    files = [
        only_rank(rank, tmp_path / f"{rank}.sqlite", *[("n1", 0), ("n2", 3 * 10**9)][rank // 2]) for rank in range(4)
    ]
    whole, apart = report(MIXED), report(*reversed(files))
    assert 0 < apart["job"]["clock_error_s"] < 0.02
    assert apart["job"]["duration_s"] == approx(whole["job"]["duration_s"], abs=apart["job"]["clock_error_s"])
    assert (apart["pairs"], [it["host"] for it in apart["ranks"]]) == (whole["pairs"], ["n1", "n1", "n2", "n2"])

    alone = report(files[3])
    assert (alone["job"]["ranks"], alone["job"]["ranks_missing"]) == (4, [0, 1, 2])
    assert "both hold rank 3" in error_message("perfreport", files[3], MIXED)


def test_kernels_join_a_recording_of_the_same_run(tmp_path):
    recorded = OPEN_MPI.run(tmp_path, 4, "mixed_traffic.c")
    zero_ns, process = round(recorded.report["job"]["start_unix_s"] * 1e9), recorded.table("processes", process=2)[0]
    exports = [Export(process["host"], zero_ns + offset_ns) for offset_ns in (-500 * 10**6, 3600 * 10**9)]
    for export in exports:
        export.kernel(
            process["pid"], (520, 550), "gemm", launch=export.call(process["pid"], (510, 511), "cudaLaunchKernel")
        )
    joined = merge_inputs(tmp_path / "joined", recorded.recording, exports[0].save(tmp_path / "same.sqlite"))
    (kernel,) = joined.table("kernels")
    assert (kernel["process"], kernel["start_ns"]) == (2, approx(20 * 10**6, abs=10**5))
    assert joined.report["ranks"] == recorded.report["ranks"]
    found = joined.report["gpu_efficiency"]
    assert ([it["rank"] for it in found["ranks"]], found["device"]["parallel"]) == ([2], approx(0.75))
    assert "not of one run" in error_message(
        "perfreport", recorded.recording, exports[1].save(tmp_path / "later.sqlite")
    )


def test_a_report_goes_through_nsys(tmp_path):
    (tmp_path / "my run.nsys-rep").write_bytes(b"only nsys reads this")
    said = error_message("perfreport", "my run.nsys-rep", cwd=tmp_path, env={"PATH": str(tmp_path)})
    assert "`nsys export --type sqlite 'my run.nsys-rep'`" in said
    stub = tmp_path / "nsys"
    stub.write_text(
        f'#!/bin/sh\n[ "$1 $2 $3 $4" = "export --type sqlite --output" ] && test -s "$6" && cp "{MIXED}" "$5"\n'
    )
    stub.chmod(0o755)
    variables = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert "4 ranks" in tool("perfreport", tmp_path / "my run.nsys-rep", env=variables).stdout
    (tmp_path / "empty.nsys-rep").touch()
    assert "nsys could not export" in error_message("perfreport", tmp_path / "empty.nsys-rep", env=variables)


@pytest.mark.parametrize(
    ("script", "kernels", "warning"),
    [
        (f"DROP TABLE {RUNTIME}", 40, "has no runtime calls"),
        (f"DROP TABLE {KERNELS}", 0, "has no kernels"),
        ("DROP TABLE StringIds", 40, "StringIds lacks"),
        (f"ALTER TABLE {KERNELS} DROP COLUMN `end`", 0, "40 rows with no valid time"),
        (f"UPDATE {KERNELS} SET start = 'soon' WHERE rowid = 1", 39, "no valid time"),
        (
            "DROP TABLE TARGET_INFO_SYSTEM_ENV; DROP TABLE TARGET_INFO_SESSION_START_TIME; DROP TABLE NVTX_EVENTS",
            40,
            "",
        ),
        (f"ALTER TABLE {KERNELS} DROP COLUMN globalPid", 40, ""),
    ],
)
def test_what_is_there_is_read_and_the_rest_is_named(tmp_path, script, kernels, warning):
    found = report(changed(training().save(tmp_path / "whole.sqlite"), tmp_path / "part.sqlite", script))
    assert sum(gpu["kernels"] for gpu in found["gpus"]) == kernels
    assert any(warning in sentence for sentence in found["warnings"])


@pytest.mark.parametrize("dropped", [[KERNELS], [KERNELS, "CUPTI_ACTIVITY_KIND_MEMCPY", "CUPTI_ACTIVITY_KIND_MEMSET"]])
def test_without_kernels_the_runtime_calls_show_and_no_gpu_is_called_idle(tmp_path, dropped):
    whole = training().save(tmp_path / "whole.sqlite")
    part = changed(whole, tmp_path / "part.sqlite", "".join(f"DROP TABLE IF EXISTS {table};" for table in dropped))
    found = report(part)
    counts = [
        {call["name"]: call["count"] for call in it["gpu_efficiency"]["runtime_calls"]} for it in (found, report(whole))
    ]
    assert counts[0] == counts[1]
    assert found["gpu_efficiency"]["host"]["offload"] > 0
    assert (found["gpu_efficiency"]["device"]["parallel"], found["findings"]) == (None, [])
    assert "cudaLaunchKernel" in tool("perfreport", part).stdout


def test_a_file_that_is_no_export_is_refused_by_name(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.execute("CREATE TABLE orders (id)")
    (tmp_path / "empty.sqlite").touch()
    (tmp_path / "text.sqlite").write_text("hello\n" * 100)
    Export().save(tmp_path / "bare.sqlite")
    causes = {
        "shop.db": "not an export of Nsight",
        "empty.sqlite": "is empty",
        "text.sqlite": "no SQLite database",
        "bare.sqlite": "holds no CUDA",
    }
    for name, cause in causes.items():
        assert cause in error_message("perfmerge", tmp_path / name)
    assert not (tmp_path / "merged/dataset").exists()


def test_an_export_is_only_read_even_when_it_is_cut(tmp_path):
    (folder := tmp_path / "odd ?#%name").mkdir()
    export = changed(training(300).save(tmp_path / "whole.sqlite"), folder / "run", "PRAGMA journal_mode = WAL")
    content = export.read_bytes()
    assert report(export)["gpus"][0]["kernels"] == 600
    assert (list(folder.iterdir()), export.read_bytes()) == ([export], content)
    export.write_bytes(content[: len(content) * 9 // 10])
    found = report(export)
    assert 0 < sum(gpu["kernels"] for gpu in found["gpus"]) < 1200
    assert any(sentence.startswith("Truncated") for sentence in found["warnings"])


def test_an_exchange_whose_halves_are_alike_has_one_row_for_both(tmp_path):
    export = Export()
    for rank, pid in enumerate((100, 200)):
        export.add("MPI_RANKS", globalTid=global_id(pid, pid), rank=rank)
        export.mpi(pid, (1, 2), "MPI_Sendrecv", "P2P", tag=7, remoteRank=1 - rank, size=80)
    job = merge_inputs(tmp_path, export.save(tmp_path / "run.sqlite"))
    assert (job.pairs, job.calls(0)) == ({(0, 1): (1, 80), (1, 0): (1, 80)}, {"Sendrecv": (1, 80, 80)})


def test_names_without_end_lose_their_numbers(tmp_path):
    export = Export()
    for number in range(100_002):
        export.range(100, (number, number + 1), f"request {number} decode")
    job = merge_inputs(tmp_path, export.save(tmp_path / "run.sqlite"))
    assert len(job.table("regions", name="request # decode")) == 2
