"""The resident memory that each profiler adds to a rank."""

from __future__ import annotations

from . import jobs
from .jobs import BARE, EVERY_CALL, EZTRACE, PERFMPI, Tool
from .results import Options, heading, interleave, show

RANKS = 2
MAX_MB = 4


def resident_bytes(output: str) -> list[list[int]]:
    """By rank, at each tenth of the run."""
    readings = jobs.lines(output, "memory")
    return [[int(size) for rank, size in readings if int(rank) == wanted] for wanted in range(RANKS)]


def added_mb(recorded: list[list[int]], bare: list[list[int]]) -> list[float]:
    """At each tenth, for the rank that has the most. One rank samples the node as well."""
    return [max(own[tenth] - base[tenth] for own, base in zip(recorded, bare)) / 1e6 for tenth in range(10)]


def compare(options: Options, tools: list[Tool], *arguments: int) -> None:
    def measure(tool: Tool) -> list[list[int]]:
        return resident_bytes(jobs.run_and_discard(tool, RANKS, jobs.compiled("halo"), *arguments))

    rounds = interleave(min(options.rounds, 3), [BARE, *tools], measure)
    for tool in tools:
        most = [max(added_mb(sizes[tool.name], sizes["bare"])) for sizes in rounds]
        show(tool.name, most, "MB", at_most=MAX_MB if tool.name.startswith("perfmpi") else None)


def run(options: Options) -> None:
    heading("3.5 million calls on each of 2 ranks: the most resident memory that is added to one")
    compare(options, [PERFMPI, EVERY_CALL, EZTRACE, *options.peers], 500_000, 0)
    heading("The same, leaking 250,000 receives and as many sends")
    compare(options, [PERFMPI], 500_000, 0, 2)
