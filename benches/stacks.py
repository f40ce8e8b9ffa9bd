"""What sampling stacks costs, beside py-spy: the sampler's CPU time, and how long the program is held."""

from __future__ import annotations

import dataclasses
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from . import jobs
from .jobs import Tool
from .results import Options, heading, interleave, show

SECONDS = 8
RATE = 50

PY_SPY = [str(Path(sys.executable).with_name("py-spy")), "record", "-f", "raw", "-o", "stacks", "-r", str(RATE)]
BARE = Tool("bare")
TOOLS = [
    BARE,
    Tool("perfmpi attach", wrapper=[str(jobs.RELEASE / "perfmpi"), "attach", "--for", f"{SECONDS}s"]),
    Tool("py-spy --native", wrapper=[*PY_SPY, "-d", str(SECONDS), "--native", "--pid"]),
    Tool("py-spy", wrapper=[*PY_SPY, "-d", str(SECONDS), "--pid"]),
    Tool("py-spy --nonblocking", wrapper=[*PY_SPY, "-d", str(SECONDS), "--nonblocking", "--pid"]),
]

# It never sleeps, so the time in which it neither ran nor waited for a core is time for which it was stopped.
PROGRAM = """
import json, signal, time
import numpy
from mpi4py import MPI

def now():
    waiting_ns = int(open("/proc/thread-self/schedstat").read().split()[1])
    return time.monotonic() - time.thread_time() - waiting_ns / 1e9

text, weights, stops = json.dumps(list(range(20_000))), numpy.ones((200, 200)), []
signal.signal(signal.SIGTERM, lambda *_: stops.append(now()))
began = now()
print(flush=True)
while not stops:
    json.loads(text)
    MPI.COMM_WORLD.allreduce(weights @ weights)
print(stops[0] - began)
"""


@dataclasses.dataclass
class Cost:
    cpu_s: float
    stopped_s: float
    samples: int


def count_samples(folder: Path) -> int:
    if (folder / "stacks").exists():
        return sum(map(int, re.findall(r"(?m) (\d+)$", (folder / "stacks").read_text())))
    command = [str(jobs.RELEASE / "perfreport"), "--format", "json"]
    report = json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)
    return int(report["profile"]["samples"])


def measure(tool: Tool) -> Cost:
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PERFMPI_")}
    variables |= {"OPENBLAS_NUM_THREADS": "1", "MPI4PY_MPIABI": "openmpi"}
    command = [sys.executable, "-c", PROGRAM]
    with jobs.scratch() as folder, subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as program:
        assert program.stdout
        program.stdout.readline()
        sampler = ["sleep", str(SECONDS)] if tool is BARE else [*tool.wrapper, str(program.pid)]
        before = os.times()
        try:
            subprocess.run(sampler, cwd=folder, env=variables, capture_output=True, check=True)
        finally:
            after = os.times()
            program.terminate()
        cpu_s = after.children_user + after.children_system - before.children_user - before.children_system
        return Cost(cpu_s, float(program.stdout.readline()), 0 if tool is BARE else count_samples(folder))


def run(options: Options) -> None:
    rounds = interleave(min(options.rounds, 3), TOOLS, measure)
    for tool in TOOLS[1:]:
        heading(f"{tool.name}, on a NumPy and mpi4py program for {SECONDS} s, at {RATE} samples a second")
        costs = [costs[tool.name] for costs in rounds]
        show("CPU time, with its start and output", [1e6 * cost.cpu_s / cost.samples for cost in costs], "µs a sample")
        stopped_s = [costs[tool.name].stopped_s - costs[BARE.name].stopped_s for costs in rounds]
        show("the program is stopped for", [100 * time_s / SECONDS for time_s in stopped_s], "% of the time")
