"""Ten minutes of a real job at a million calls a second on each rank, leaking requests all the while."""

from __future__ import annotations

import time
from pathlib import Path

import duckdb

from . import jobs, memory
from .jobs import BARE, PERFMPI
from .results import Options, heading, show

RANKS = memory.RANKS
SECONDS = 600
STEP_NS = 1000 * jobs.HALO_CALLS_PER_STEP
LEAK_EVERY = 400

# Ranks plan apart, so now and then one keeps twice the other's windows.
LEAST_MATCHED = 90


def query(dataset: Path, sql: str) -> list[tuple[object, ...]]:
    with duckdb.connect() as database:
        for table in ("counters", "collectives"):
            database.read_parquet(str(dataset / table / "*.parquet")).create_view(table)
        return database.sql(sql).fetchall()


def wrong_counters(dataset: Path, steps: int) -> int:
    """How many of the ranks' totals of calls and bytes differ from what the program must have done."""
    leaks = steps // LEAK_EVERY
    halo_bytes = 16 * (steps // 160 * 720 + sum(1 + step // 20 % 8 for step in range(1, steps % 160 + 1)))
    expected = {
        "MPI_Irecv": (2 * steps + leaks, 0, halo_bytes),
        "MPI_Isend": (2 * steps, halo_bytes, 0),
        "MPI_Waitall": (steps, 0, 0),
        "MPI_Sendrecv": (steps, 8 * steps, 8 * steps),
        "MPI_Allreduce": (steps, 8 * steps, 8 * steps),
        "MPI_Issend": (leaks, 8 * leaks, 0),
        "MPI_Recv": (leaks, 0, 8 * leaks),
    }
    sql = "select process, function, sum(calls), sum(bytes_sent), sum(bytes_received) from counters group by all"
    found = {row[:2]: row[2:] for row in query(dataset, sql)}
    return sum(found.get((rank, name)) != totals for rank in range(RANKS) for name, totals in expected.items())


def show_detail(dataset: Path) -> None:
    sql = f"""
        select count(*), avg((members_seen = {RANKS})::int) from collectives
        where first_start_ns between 0 and {SECONDS}e9 - 1 group by first_start_ns // 30000000000
    """
    spells = [(float(str(kept)), float(str(whole))) for kept, whole in query(dataset, sql)]
    show("half minutes without detail", [SECONDS // 30 - len(spells)], "", at_most=0)
    show("collectives kept in each", [kept for kept, _ in spells], "")
    show("of those, kept on every rank", [100 * whole for _, whole in spells], "%", at_least=LEAST_MATCHED)


def run(_: Options) -> None:
    heading(f"{RANKS} ranks for {SECONDS} s at a million calls a second, leaking two requests every {LEAK_EVERY} steps")
    halo, steps = jobs.compiled("halo"), SECONDS * 10**9 // STEP_NS // (10 * LEAK_EVERY) * (10 * LEAK_EVERY)
    # The same leaks, without the steps between them.
    bare = memory.resident_bytes(jobs.run_and_discard(BARE, RANKS, halo, steps // LEAK_EVERY, 0, 1))
    with jobs.scratch() as folder:
        began = time.monotonic()
        recorded = memory.resident_bytes(jobs.run(PERFMPI, folder, RANKS, halo, steps, STEP_NS, LEAK_EVERY))
        show(
            "rate",
            [steps * jobs.HALO_CALLS_PER_STEP / (time.monotonic() - began) / 1e6],
            "million calls/s",
            at_least=0.95,
        )
        added = memory.added_mb(recorded, bare)
        show("memory added, at most", [max(added)], "MB", at_most=memory.MAX_MB)
        show("its rise over the second half", [added[-1] - added[4]], "MB", at_most=0.1)
        print("  minute by minute:", " ".join(f"{size:.2f}" for size in added))
        show("recording of a rank", [jobs.bytes_in(folder) / RANKS / 1e6], "MB")
        jobs.cost(jobs.RELEASE / "perfmerge", folder / "perfmpi-out", "-o", folder / "merged")
        show("totals that are wrong", [wrong_counters(folder / "merged/dataset", steps)], "", at_most=0)
        show_detail(folder / "merged/dataset")
