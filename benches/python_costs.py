"""What the Python package adds: to a loop with annotations, and to a notebook's cell."""

from __future__ import annotations

import sys

from . import jobs
from .results import Options, heading, interleave, show

STATEMENTS = {
    "a region, named each time": "with perfmpi.region('load'): pass",
    "a decorated function": "decorated()",
    "a step": "perfmpi.step()",
    "a value": "perfmpi.value('loss', 0.25)",
}
ANNOTATING = f"""
import timeit, perfmpi
from mpi4py import MPI
decorated = perfmpi.region("load")(lambda: None)
print("ns", *(timeit.timeit(it, number=200_000, globals=globals()) * 5000 for it in {[*STATEMENTS.values()]}))
"""
IN_CELLS = """
import contextlib, io, time
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
def seconds(cell, times):
    began = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        for _ in range(times):
            shell.run_cell(cell, store_history=True).raise_error()
    return (time.perf_counter() - began) / times
loop = "def f(): pass\\nfor _ in range(200_000): f()"
bare = seconds("pass", 100), seconds(loop, 1)
seconds("%load_ext perfmpi", 1)
print("added", (seconds("pass", 100) - bare[0]) * 1e3, (seconds("%%perfmpi_trace\\n" + loop, 1) - bare[1]) * 5)
"""


def printed(tool: jobs.Tool, program: str, word: str) -> list[float]:
    (numbers,) = jobs.lines(jobs.run_and_discard(tool, 1, sys.executable, "-c", program), word)
    return [float(number) for number in numbers]


def run(options: Options) -> None:
    rounds = interleave(options.rounds, [jobs.BARE, jobs.PERFMPI], lambda tool: printed(tool, ANNOTATING, "ns"))
    for tool, title in [(jobs.PERFMPI, "while recording"), (jobs.BARE, "without the library")]:
        heading(f"Python's annotations, {title}")
        for at, name in enumerate(STATEMENTS):
            show(name, [times[tool.name][at] for times in rounds], "ns", at_most=1000)
    heading("Added in a notebook")
    in_scratch = jobs.Tool("notebook", {"IPYTHONDIR": "ipython"})
    added = [printed(in_scratch, IN_CELLS, "added") for _ in range(options.rounds)]
    show("to a cell, with its summary", [it[0] for it in added], "ms")
    show("to a traced call", [it[1] for it in added], "µs")
