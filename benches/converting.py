"""A million kernels, each with its launch, from an export of Nsight Systems to Paraver."""

from __future__ import annotations

import contextlib
import sqlite3
from pathlib import Path

from . import jobs
from .results import Options, heading, show

KERNELS = 1_000_000

# Four processes with a GPU each, 200 kernels in turn, and a range around every ten launches. No GPU made these times.
EXPORT = f"""
CREATE TEMP TABLE launches AS WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT {KERNELS})
    SELECT n / 4 AS turn, n % 4 AS gpu, (1000 + n % 4) << 24 AS pid, 1000000 + n / 4 * 20000 AS at FROM numbers;
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
INSERT INTO StringIds SELECT turn, 'kernel_' || turn FROM launches WHERE gpu = 0 AND turn < 200;
INSERT INTO StringIds VALUES (200, 'cudaLaunchKernel_v7000');
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS SELECT at + 9000 AS start, at + 12000 + turn * 7919 % 15000 AS "end",
    pid AS globalPid, gpu AS deviceId, 7 + turn % 2 AS streamId, turn + 1 AS correlationId, turn % 200 AS shortName,
    turn % 200 AS demangledName, 1 + turn % 512 AS gridX, 1 AS gridY, 1 AS gridZ, 128 AS blockX, 1 AS blockY, 1 AS blockZ,
    32 AS registersPerThread, 0 AS staticSharedMemory, 0 AS dynamicSharedMemory, 0 AS localMemoryTotal FROM launches;
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS SELECT at + 100 AS start, at + 4000 AS "end", pid + 1000 + gpu AS globalTid,
    turn + 1 AS correlationId, 200 AS nameId FROM launches;
CREATE TABLE NVTX_EVENTS AS SELECT at AS start, at + 199000 AS "end", pid + 1000 + gpu AS globalTid, 59 AS eventType,
    'layer, op_id = ' || turn AS text, 0 AS domainId FROM launches WHERE turn % 10 = 0;
"""


def kernels_in(trace: Path) -> int:
    with trace.open("rb") as lines:
        return sum(b":63000006:0\n" in line for line in lines)


def run(options: Options) -> None:
    heading(f"{KERNELS:,} kernels from Nsight to Paraver")
    with jobs.scratch() as folder:
        export, trace = folder / "run.sqlite", folder / "run.prv"
        with contextlib.closing(sqlite3.connect(export)) as database:
            database.executescript(EXPORT)
        command = [jobs.RELEASE / "perfreport", "export", export, "-o", trace]
        costs = [jobs.cost(*command) for _ in range(min(options.rounds, 5))]
        if kernels_in(trace) != KERNELS:
            raise SystemExit(f"the trace does not have the {KERNELS:,} kernels")
        show("the trace", [trace.stat().st_size / 1e6], "MB")
    show("time", [cost.seconds for cost in costs], "s")
    show("memory", [cost.peak_bytes / 1e6 for cost in costs], "MB", at_most=500)
