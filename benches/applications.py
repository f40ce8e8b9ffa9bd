"""What recording costs real programs, measured directly: whole runs differ by more than that from one to the next."""

from __future__ import annotations

import collections
import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from . import jobs
from .jobs import EVERY_CALL, EZTRACE, LATE_IN_A_RUN, LIBRARY, PERFMPI, Tool
from .results import Options, heading, interleave, show

RANKS = 2

PROGRAMS: dict[str, Callable[[Path], list[object]]] = {
    "LAMMPS melt, 1,000 steps": lambda folder: jobs.melt(folder, 1000),
    "LAMMPS melt, 10,000 steps": lambda folder: jobs.melt(folder, 10_000),
    "examples/train.py, 1,000 steps": lambda _: [sys.executable, jobs.ROOT / "examples/train.py", "--steps", 1000],
}


def between_stopwatches(name: str, *libraries: Path) -> Tool:
    outer = jobs.shim("stopwatch", '-DSIDE="outer"', suffix="-outer.so")
    # Linked to MPI, so that it finds its functions also where Python loads that privately.
    inner = jobs.shim("stopwatch", '-DSIDE="inner"', "-Wl,--no-as-needed", compiler="mpicc.openmpi", suffix="-inner.so")
    return Tool(name, {"LD_PRELOAD": ":".join(map(str, [jobs.shim("thread_times"), outer, *libraries, inner]))})


def cpu_ns(tool: Tool, program: Callable[[Path], list[object]]) -> dict[str, int]:
    """Summed over the ranks."""
    with jobs.scratch() as folder:
        output = jobs.run(tool, folder, RANKS, *program(folder))
    threads = [line[0] for line in jobs.lines(output, "thread")]
    if str(LIBRARY) in str(tool.variables["LD_PRELOAD"]) and threads.count("perfmpi-collect") != RANKS:
        raise SystemExit("The time of perfmpi's threads was not reported, which would make it look cheap.")
    sign = {"outer": 1, "inner": -1}
    return {
        "in calls": sum(sign[side] * int(ns) for side, _, ns in jobs.lines(output, "stopwatch")),
        "in threads": sum(int(line[-1]) for line in jobs.lines(output, "thread") if line[0].startswith("perfmpi-")),
        "process": sum(int(ns) for _, ns in jobs.lines(output, "process")),
    }


def run_program(options: Options, program: Callable[[Path], list[object]]) -> None:
    tools = [between_stopwatches("bare"), between_stopwatches("perfmpi", LIBRARY)]
    rounds = interleave(min(options.rounds, 3), tools, lambda tool: cpu_ns(tool, program))

    def percent(*parts: str) -> list[float]:
        added = [sum(times["perfmpi"][part] - times["bare"][part] for part in parts) for times in rounds]
        return [100 * ns / (times["perfmpi"]["process"] - ns) for ns, times in zip(added, rounds)]

    show("the program's CPU time per rank", [times["bare"]["process"] / RANKS / 1e9 for times in rounds], "s")
    show("perfmpi inside calls, start and end", percent("in calls"), "%")
    show("perfmpi's threads", percent("in threads"), "%")
    show("together", percent("in calls", "in threads"), "%", at_most=0.5)


def run(options: Options) -> None:
    for title, program in PROGRAMS.items():
        heading(f"{title}, {RANKS} ranks: added CPU time")
        run_program(options, program)


def run_long(options: Options) -> None:
    heading(
        f"LAMMPS melt, 150,000 steps, {RANKS} ranks: added CPU time, mostly past the first minute's faster sampling"
    )
    run_program(Options(1, options.peers), lambda folder: jobs.melt(folder, 150_000))


def run_size(options: Options) -> None:
    heading(f"LAMMPS melt, 1,000 steps, {RANKS} ranks, PERFMPI_DETAIL=all: all that is written")

    def measure(tool: Tool) -> tuple[int, int]:
        with jobs.scratch() as folder:
            jobs.run(tool, folder, RANKS, *jobs.melt(folder, 1000))
            size = jobs.bytes_in(folder) - jobs.bytes_in(folder, "in.melt")
            return size, count_calls(folder) if tool is EVERY_CALL else 0

    tools = [EVERY_CALL, EZTRACE, *options.peers]
    rounds = interleave(min(options.rounds, 5), tools, measure)
    for tool in tools:
        per_call = [sizes[tool.name][0] / sizes[EVERY_CALL.name][1] for sizes in rounds]
        if not any(per_call):
            print(f"  {tool.name} wrote nothing into the working folder. Is it recording?")
            continue
        show(tool.name, per_call, "bytes a call", at_most=3 if tool is EVERY_CALL else None)


def count_calls(folder: Path) -> int:
    command = [str(jobs.RELEASE / "perfreport"), "--format", "json"]
    report = json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)
    return sum(call["count"] for call in report["calls"])


def our_threads_ns(folder: Path) -> dict[tuple[str, str], int]:
    """By process and name of the thread."""
    times: dict[tuple[str, str], int] = collections.Counter()
    for pid in (file.name.split(".")[-2] for file in folder.rglob("*.perfmpi")):
        for task in Path(f"/proc/{pid}/task").iterdir():
            if (name := (task / "comm").read_text().strip()).startswith("perfmpi-"):
                times[pid, name] += int((task / "schedstat").read_text().split()[0])
    return times


def run_background(_: Options) -> None:
    # At this rate the default credit keeps every call for some minutes.
    for tool, kept in [(PERFMPI, "every call still kept"), (LATE_IN_A_RUN, "windows only")]:
        heading(f"{RANKS} ranks at 10,000 calls a second, in their second minute, {kept}: CPU time of our threads")
        watch_threads(tool)


def watch_threads(tool: Tool) -> None:
    step_ns, first_minute_s, spell_s, spells = jobs.HALO_CALLS_PER_STEP * 100_000, 62, 15, 3
    steps = (first_minute_s + spells * spell_s + 3) * 10**9 // step_ns
    with jobs.scratch() as folder:
        job = jobs.start(tool, folder, RANKS, jobs.compiled("halo"), steps, step_ns)
        readings = []
        for pause_s in [first_minute_s, *[spell_s] * spells]:
            time.sleep(pause_s)
            readings.append(our_threads_ns(folder))
        jobs.finish(job)
    rises = [
        {key: (after[key] - before[key]) / spell_s / 1e7 for key in after}
        for before, after in zip(readings, readings[1:])
    ]
    pids = {pid for pid, _ in readings[0]}
    own = [rise[pid, "perfmpi-collect"] + rise[pid, "perfmpi-write"] for rise in rises for pid in pids]
    node = [
        sum(share for (_, name), share in rise.items() if name in ("perfmpi-node", "perfmpi-gpu")) for rise in rises
    ]
    show("each rank", own, "% of a core", at_most=0.1)
    show("the node's sampler", node, "% of a core", at_most=0.2)
