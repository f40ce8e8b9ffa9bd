"""Builds test programs, runs the tools, and reads what comes of a job."""

import contextlib
import functools
import json
import os
import re
import shutil
import signal
import subprocess
import sysconfig
import time
from pathlib import Path

import pyarrow.parquet

ROOT = Path(__file__).resolve().parent.parent
RELEASE = ROOT / "target/release"
LIBRARY = RELEASE / "libperfmpi.so"
PROGRAMS = ROOT / "tests/mpi"
# Tests that run side by side must not overwrite each other's programs.
BUILT = ROOT / "build/tests" / os.environ.get("PYTEST_XDIST_WORKER", "")
NVIDIA = Path(sysconfig.get_path("purelib")) / "nvidia"
TIMEOUT_S = 180


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def tool(name, *arguments, check=True, **options):
    command = [RELEASE / name, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S, check=False, **options)
    assert not check or result.returncode == 0, result.stderr
    return result


def report(*arguments):
    return json.loads(tool("perfreport", *arguments, "--format", "json").stdout)


def marked_line(program, marker):
    """The number of the line of a test program that ends in a comment of just this."""
    lines = (PROGRAMS / program).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if re.search(rf"[#!*] {marker}( \*/)?$", line))
    return number


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


def pid_of_rank(folder, rank):
    """Of `until_told.c`, once it has made some steps."""
    wait_until((folder / f"pid.{rank}").exists)
    return int((folder / f"pid.{rank}").read_text())


def causes(report):
    return [(finding["cause"], finding["ranks"]) for finding in report["findings"]]


@functools.cache
def compiled(compiler, source, *flags, label="plain", variables=()):
    output = BUILT / label / re.sub(r"[^\w.-]", "_", "".join([Path(source).stem, *map(str, flags)]))[-100:]
    output.parent.mkdir(parents=True, exist_ok=True)
    # MPICH's MPI_STATUSES_IGNORE sets off the warning of overflow.
    strict = [] if source.endswith(".F90") else ["-Wall", "-Werror", "-Wno-stringop-overflow"]
    command = [compiler, "-g", "-O1", *strict, "-pthread", f"-I{ROOT / 'include'}", ROOT / "tests" / source, *flags]
    subprocess.run([*command, "-o", output], check=True, env=os.environ | dict(variables), cwd=output.parent)
    return output


def shared_library(source):
    return compiled("cc", source, "-shared", "-fPIC")


@functools.cache
def nvml_folder(driver="580.65"):
    (folder := BUILT / f"nvml-{driver}").mkdir(parents=True, exist_ok=True)
    major, minor = map(int, driver.split("."))
    (header,) = NVIDIA.glob("*/include/nvml.h")
    flags = [f"-I{header.parent}", f"-DDRIVER={1000 * major + minor}", "-shared", "-fPIC", "-lm"]
    library = compiled("cc", "stand_ins/nvml.c", *flags)
    shutil.copy(library, folder / "libnvidia-ml.so.1")
    return folder


def nvml_stand_in(mpi=None, gpus="steady,limited"):
    """Settings that put the stand-in for NVIDIA's library on the loader's path, with GPUs in these roles."""
    folders = [str(nvml_folder()), *([mpi.variables["LD_LIBRARY_PATH"]] if mpi else [])]
    return {"LD_LIBRARY_PATH": ":".join(folders), "STAND_IN_GPUS": gpus}


class Job:
    def __init__(self, folder, process):
        self.folder, self.process, self.recording = folder, process, folder / "recording"

    def wait(self, timeout_s=TIMEOUT_S):
        self.stdout, self.stderr = self.process.communicate(timeout=timeout_s)

    def kill_ranks(self, pids):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.wait()

    @property
    def files(self):
        return sorted(self.recording.glob("*/*.perfmpi"))

    @property
    def warnings(self):
        return [line for line in self.stderr.splitlines() if line.startswith("perfmpi:")]

    @functools.cached_property
    def merged(self):
        self.text = tool("perfmerge", self.recording, "-o", self.folder / "merged").stdout
        return self.folder / "merged"

    @functools.cached_property
    def report(self):
        return report(self.merged)

    def arrow(self, name, /, **equal):
        filters = [(column, "=", value) for column, value in equal.items()]
        return pyarrow.parquet.read_table(self.merged / "dataset" / name, filters=filters or None)

    def table(self, name, /, **equal):
        return self.arrow(name, **equal).to_pylist()

    def calls(self, rank):
        """Count, bytes sent and bytes received, by function."""
        calls = self.report["ranks"][rank]["calls"].items()
        return {name[4:]: (call["count"], call["bytes_sent"], call["bytes_received"]) for name, call in calls}

    @property
    def longest_wait(self):
        """The function, who waited in it, and for whom."""
        wait = max(self.table("waits"), key=lambda wait: wait["wait_ns"])
        (call,) = self.table("calls", process=wait["process"], thread=wait["thread"], call=wait["call"])
        return call["function"], wait["process"], wait["late_process"]

    @property
    def pairs(self):
        return {(pair["src"], pair["dst"]): (pair["messages"], pair["bytes"]) for pair in self.report["pairs"]}


def assert_detail_agrees_with_counters(job):
    assert job.report["warnings"] == []
    for rank in range(job.report["job"]["ranks"]):
        totals = {}
        for call in job.table("calls", process=rank):
            count, sent, received = totals.get(call["function"][4:], (0, 0, 0))
            totals[call["function"][4:]] = (
                count + call["count"],
                sent + call["bytes_sent"],
                received + call["bytes_received"],
            )
        assert totals == job.calls(rank)
    messages = job.table("messages")
    assert len(messages) == sum(count for count, _ in job.pairs.values())
    assert all(None not in message.values() for message in messages)
    assert all(message["send_start_ns"] <= message["receive_end_ns"] for message in messages)
    assert all(pair["bytes"] == pair["bytes_received"] for pair in job.report["pairs"])
    sizes = {row["communicator"]: row["size"] for row in job.table("communicators")}
    assert all(row["members_seen"] == sizes[row["communicator"]] for row in job.table("collectives"))


def imported(folder, *inputs):
    """What comes of merging these files, like a job's results."""
    job = Job(folder, None)
    job.text = tool("perfmerge", *inputs, "-o", folder / "merged").stdout
    job.merged = folder / "merged"
    return job


def refusal(name, *arguments, status=1, **options):
    """What a tool says when it gives no result."""
    result = tool(name, *arguments, check=False, **options)
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    return result.stderr
