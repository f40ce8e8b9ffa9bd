"""How fast a real run with every call is merged and reported."""

from __future__ import annotations

from . import jobs
from .jobs import EVERY_CALL, EZTRACE, Tool
from .results import Options, heading, interleave, show

RANKS = 2
STEPS = {EVERY_CALL.name: 2_000_000, EZTRACE.name: 200_000}


def run(options: Options) -> None:
    calls = {name: RANKS * steps * jobs.HALO_CALLS_PER_STEP for name, steps in STEPS.items()}
    heading(
        f"Reading a run with every call: {calls[EVERY_CALL.name]:,} with perfmerge, {calls['EZTrace']:,} with otf2-print"
    )
    tools = [EVERY_CALL, EZTRACE]
    with jobs.scratch() as folder:
        for tool in tools:
            jobs.run(tool, folder, RANKS, jobs.compiled("halo"), STEPS[tool.name], 0)
        (trace,) = folder.glob("*/*.otf2")

        def measure(tool: Tool) -> jobs.Cost:
            if tool is EZTRACE:
                return jobs.cost("otf2-print", trace)
            return jobs.cost(jobs.RELEASE / "perfmerge", folder / "perfmpi-out", "--detail", "all")

        rounds = interleave(min(options.rounds, 5), tools, measure)
    ours, theirs = ([calls[tool.name] / costs[tool.name].seconds / 1e6 for costs in rounds] for tool in tools)
    show("otf2-print", theirs, "million calls/s")
    show("perfmerge, with its report", ours, "million calls/s")
    show("perfmerge", [own / other for own, other in zip(ours, theirs)], "× otf2-print", at_least=25)
    show("its memory", [costs[EVERY_CALL.name].peak_bytes / 1e6 for costs in rounds], "MB")
