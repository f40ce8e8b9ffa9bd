"""The table of wrapped MPI functions, as the `perfmpi-mpi` crate reads it."""

import dataclasses
import functools
import subprocess

from support.paths import ROOT


@dataclasses.dataclass
class Symbol:
    is_exported: bool
    parameters: list


@functools.cache
def function_table(view):
    command = ["cargo", "run", "--quiet", "--locked", "-p", "perfmpi-mpi", "--example", "function_table", view]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def wrapped_symbols():
    """By name, without `MPI_`."""
    lines = [line.split() for line in function_table("symbols").splitlines()]
    return {name: Symbol(linkage == "exported", parameters) for name, linkage, *parameters in lines}
