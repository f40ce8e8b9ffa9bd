"""Runs real jobs under the built library, and reads what comes of them."""

import contextlib
import functools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pyarrow.parquet

ROOT = Path(__file__).resolve().parent.parent
RELEASE = ROOT / "target/release"
LIBRARY = RELEASE / "libperfmpi.so"
PROGRAMS = ROOT / "tests/mpi"
BUILT = ROOT / "build/tests"
TIMEOUT_S = 180


def tool(name, *arguments, check=True, **options):
    command = [RELEASE / name, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S, check=False, **options)
    assert not check or result.returncode == 0, result.stderr
    return result


def report(*arguments):
    return json.loads(tool("perfreport", *arguments, "--format", "json").stdout)


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


@functools.cache
def compiled(compiler, source, *flags):
    output = BUILT / "".join([Path(source).stem, ".", compiler, *flags])
    BUILT.mkdir(parents=True, exist_ok=True)
    common = ["-g", "-O1", "-Wall", "-Werror", "-pthread", f"-I{ROOT / 'include'}"]
    subprocess.run([compiler, *common, *flags, ROOT / "tests" / source, "-o", output], check=True)
    return output


@functools.cache
def nvml_stand_in():
    """Settings that put the stand-in for NVIDIA's library on the loader's path."""
    folder = BUILT / "nvml"
    folder.mkdir(parents=True, exist_ok=True)
    compiled("cc", "nvml_stand_in.c", "-shared", "-fPIC").replace(folder / "libnvidia-ml.so.1")
    return {"LD_LIBRARY_PATH": f"{folder}:{ROOT / 'build/mpich'}"}


class Mpi:
    def __init__(self, name):
        self.name = name

    def program(self, name, *flags):
        if name.endswith(".py"):
            return [sys.executable, PROGRAMS / name]
        return [compiled(f"mpicc.{self.name}", f"mpi/{name}", *flags)]

    def launcher(self, ranks):
        return [f"mpirun.{self.name}", "-n", str(ranks), *(["--oversubscribe"] if self.name == "openmpi" else [])]

    def environment(self, folder, **settings):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PERFMPI_")}
        return inherited | {
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "MPI4PY_MPIABI": self.name,
            "LD_LIBRARY_PATH": str(ROOT / "build/mpich"),
            "LD_PRELOAD": str(LIBRARY),
            "PERFMPI_DIR": str(folder / "recording"),
            **settings,
        }

    @contextlib.contextmanager
    def start(self, folder, ranks, program, *arguments, launcher_options=(), **settings):
        command = self.program(program) if isinstance(program, str) else program
        with subprocess.Popen(
            [*self.launcher(ranks), *launcher_options, *command, *map(str, arguments)],
            env=self.environment(folder, **settings),
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                yield Job(folder, process)
            finally:
                process.terminate()

    def run(self, folder, ranks, program, *arguments, check=True, **settings):
        with self.start(folder, ranks, program, *arguments, **settings) as job:
            job.wait()
        assert not check or job.process.returncode == 0, job.stdout + job.stderr
        return job


class Job:
    def __init__(self, folder, process):
        self.folder, self.process, self.recording = folder, process, folder / "recording"

    def wait(self):
        self.stdout, self.stderr = self.process.communicate(timeout=TIMEOUT_S)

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

    def arrow(self, name):
        return pyarrow.parquet.read_table(self.merged / "dataset" / name)

    def table(self, name, **equal):
        rows = self.arrow(name).to_pylist()
        return [row for row in rows if all(row[column] == value for column, value in equal.items())]

    def calls(self, rank):
        """Count, bytes sent and bytes received, by function."""
        calls = self.report["ranks"][rank]["calls"].items()
        return {name[4:]: (call["count"], call["bytes_sent"], call["bytes_received"]) for name, call in calls}

    @property
    def pairs(self):
        return {(pair["src"], pair["dst"]): (pair["messages"], pair["bytes"]) for pair in self.report["pairs"]}


OPEN_MPI, MPICH = Mpi("openmpi"), Mpi("mpich")
