"""Hosts whose clocks differ, drift or step are put on one timeline."""

import os
import statistics
import subprocess

import pytest
from support.hosts import hosts
from support.mpis import OPEN_MPI
from support.paths import LIBRARY
from support.programs import shared_library

pytestmark = pytest.mark.timing


@pytest.mark.parametrize("step_s", [-3600, 3600])
def test_no_message_arrives_before_it_was_sent_whatever_the_clocks_do(tmp_path, step_s):
    stepping = f"export CLOCK_PPM=90 WALL_STEP_S={step_s} WALL_STEP_WHEN={tmp_path}/halfway"
    options = hosts(OPEN_MPI, tmp_path, north="", south=f"# seconds ahead: 7\n{stepping}")
    preload = f"{LIBRARY}:{shared_library('support/stubs/bad_clock.c')}"
    job = OPEN_MPI.run(tmp_path, 2, "relay.c", 3, launcher_options=options, LD_PRELOAD=preload)
    true_s = [[float(line) for line in (tmp_path / f"sends.{rank}").read_text().split()] for rank in (0, 1)]

    messages = job.table("messages")
    assert len(messages) == 2 * len(true_s[0])
    assert all(message["send_start_ns"] <= message["receive_end_ns"] for message in messages)
    assert (job.report["warnings"], job.report["job"]["state"]) == ([], "finished")
    assert job.report["job"]["duration_s"] < 1000
    assert all(0 <= row["end_ns"] - row["start_ns"] < 1000e9 for row in job.table("counters"))

    def offsets_s(rank):
        sends = job.table("calls", process=rank, function="MPI_Send")
        return [call["start_ns"] / 1e9 - at_s for call, at_s in zip(sends, true_s[rank])]

    errors_s = [abs(far - near) for near, far in zip(offsets_s(0), offsets_s(1))]
    # A rank that loses its core between noting the time and sending spoils that one sample.
    assert statistics.quantiles(errors_s, n=4)[-1] < job.report["job"]["clock_error_s"] < 1
    assert "clocks are aligned to within" in job.text


def test_nonblocking_collectives_alone_show_who_is_late_on_drifting_hosts(tmp_path):
    options = hosts(OPEN_MPI, tmp_path, north="", south="# seconds ahead: 7\nexport CLOCK_PPM=-20000")
    preload = f"{LIBRARY}:{shared_library('support/stubs/bad_clock.c')}"
    job = OPEN_MPI.run(tmp_path, 2, "lopsided.c", launcher_options=options, LD_PRELOAD=preload)
    begun = [job.table("calls", process=rank, function="MPI_Iallreduce") for rank in (0, 1)]
    ended = [job.table("calls", process=rank, function="MPI_Wait") for rank in (0, 1)]
    assert all(
        begun[rank][step]["start_ns"] <= ended[1 - rank][step]["end_ns"] for rank in (0, 1) for step in range(150)
    )
    assert job.report["waiting"]["culprits"][0]["rank"] == 1
    assert sum(row["last_process"] == 1 for row in job.table("collectives", function="MPI_Iallreduce")) > 100


def test_hosts_whose_clocks_are_seconds_apart_are_put_on_one(tmp_path):
    shifted = [
        "unshare",
        *([] if os.geteuid() == 0 else ["--map-root-user"]),
        "--time",
        "--monotonic",
        "5000",
        "--fork",
    ]
    if subprocess.run([*shifted, "true"], check=False).returncode != 0:
        pytest.skip("this machine does not allow time namespaces")
    program = [*OPEN_MPI.program("straggler.py"), "buffers", "1"]
    job = OPEN_MPI.run(tmp_path, 1, [*program, ":", "-n", "1", *shifted, *program])
    error_ns = job.report["job"]["clock_error_s"] * 1e9
    assert error_ns > 0
    assert job.report["job"]["duration_s"] < 1000
    assert job.report["waiting"]["culprits"][0]["rank"] == 1
    ends = {call["sequence"]: call["end_ns"] for call in job.table("calls", process=0, function="MPI_Allreduce")}
    assert all(row["last_start_ns"] <= ends[row["sequence"]] + error_ns for row in job.table("collectives"))
