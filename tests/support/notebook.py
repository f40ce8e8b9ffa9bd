"""Executes notebooks with a real kernel."""

import os
import re
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from support.commands import TIMEOUT_S
from support.mpis import OPEN_MPI
from support.paths import ROOT


def execute(folder, notebook, python=sys.executable, options=(), **settings):
    """`notebook` may be a list of cells, which then follow `%load_ext perfmpi` and so count from 2."""
    if isinstance(notebook, list):
        notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, ["%load_ext perfmpi", *notebook])])
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PERFMPI_", "SLURM_"))}
    (folder / "launchers").mkdir(exist_ok=True)
    (folder / "launchers/mpirun").write_text('#!/bin/sh\nexec mpirun.openmpi "$@"\n')
    (folder / "launchers/mpirun").chmod(0o755)
    own = {
        "PATH": f"{Path(python).parent}:{folder / 'launchers'}:{os.environ['PATH']}",
        "IPYTHONDIR": folder / "ipython",
    }
    variables = {name: str(value) for name, value in (inherited | OPEN_MPI.variables | own | settings).items()}
    client = NotebookClient(notebook, allow_errors=True, **{"timeout": TIMEOUT_S, **dict(options)})
    client.create_kernel_manager().kernel_spec.argv[0] = str(python)
    client.execute(cwd=folder, env=variables, cleanup_kc=True)
    return {cell.execution_count: Outputs(cell.outputs) for cell in notebook.cells if cell.cell_type == "code"}


class Outputs(list):
    def of(self, kind):
        return [output.data[kind] for output in self if kind in output.get("data", {})]

    @property
    def text(self):
        texts = (it.get("text") or it.get("evalue") or it.get("data", {}).get("text/plain", "") for it in self)
        return "".join(text.rstrip("\n") + "\n" for text in texts if text)


def check_the_example(folder, python):
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", 4)
    outputs = execute(folder, notebook, python)
    assert not [
        it for cell in outputs.values() for it in cell if it.output_type == "error" or it.get("name") == "stderr"
    ]
    assert re.search(r"Cause +Rank 1 sleeps .*Where +cell.py:9 \(load\)", outputs[max(outputs)].text, re.DOTALL)
    return notebook
