"""The time that each profiler adds to one call."""

from __future__ import annotations

import dataclasses

from . import jobs
from .jobs import BARE, EVERY_CALL, EZTRACE, LATE_IN_A_RUN, PERFMPI, Tool
from .results import Options, heading, interleave, show

CALLS = 3_000_000

# Tracers take ten times as long, and 40 to 300 bytes of disk for each call.
PEER_CALLS = 1_500_000

WARM_UP = 300_000

# At tens of millions of calls a second, the default drops the detail that its collector cannot keep up with.
NONE_DROPPED = Tool("perfmpi, every call kept", EVERY_CALL.variables)
OURS = [PERFMPI, NONE_DROPPED, LATE_IN_A_RUN]


@dataclasses.dataclass
class Case:
    title: str
    kind: str
    floors: float
    multiple: bool = False


CASES = [
    Case("MPI_Send to MPI_PROC_NULL", "send", 2),
    Case("The same from a second thread, under MPI_THREAD_MULTIPLE", "send", 2, multiple=True),
    Case("MPI_Irecv, MPI_Isend and MPI_Waitall with itself", "exchange", 3),
    Case("MPI_Test that finds nothing", "test", 1),
    Case("MPI_Iprobe that finds nothing", "iprobe", 1),
]


def added_ns(options: Options, tools: list[Tool], case: Case, whole_process: bool) -> dict[str, list[float]]:
    """By tool and round."""
    floor = Tool("floor", {"LD_PRELOAD": jobs.shim("floor", compiler="mpicc.openmpi")})
    peers = [EZTRACE, *options.peers]

    def measure(tool: Tool) -> float:
        arguments = [case.kind, WARM_UP, PEER_CALLS if tool in peers else CALLS, *["multiple"] * case.multiple]
        ((thread, process),) = jobs.lines(jobs.run_and_discard(tool, 1, jobs.compiled("calls"), *arguments), "result")
        return float(process if whole_process else thread)

    rounds = interleave(options.rounds, [BARE, floor, *tools, *peers], measure)
    show("bare", [times["bare"] for times in rounds], "ns")
    return {tool.name: [times[tool.name] - times["bare"] for times in rounds] for tool in [floor, *tools, *peers]}


def ratios(added: dict[str, list[float]], name: str, base: str) -> list[float]:
    return [own / other for own, other in zip(added[name], added[base])]


def run(options: Options) -> None:
    for case in CASES:
        heading(f"{case.title}: CPU time of the calling thread, per call")
        added = added_ns(options, OURS, case, whole_process=False)
        show("floor adds", added["floor"], "ns")
        for name in list(added)[1:]:
            target = case.floors if name.startswith(PERFMPI.name) else None
            show(f"{name} adds", ratios(added, name, "floor"), "× the floor", at_most=target)

    heading("MPI_Send to MPI_PROC_NULL, PERFMPI_DETAIL=all: CPU time of all threads, per call")
    added = added_ns(options, [EVERY_CALL], CASES[0], whole_process=True)
    for name in added:
        show(f"{name} adds", added[name], "ns")
    show("perfmpi adds", ratios(added, "perfmpi", "EZTrace"), "× EZTrace", at_most=0.2)
