"""perfmpi from Python: annotate a program, open a run, or `%load_ext perfmpi` in a notebook."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from ._native import Region, region, step, value

if TYPE_CHECKING:
    from ._commands import Error, include_folder, library_path
    from ._run import Finding, Run, open
    from ._torch import hook_torch

__all__ = [
    "Error",
    "Finding",
    "Region",
    "Run",
    "hook_torch",
    "include_folder",
    "library_path",
    "open",
    "region",
    "step",
    "value",
]

# Every rank imports this package, often from a shared file system, and most only annotate.
_LOADED_ON_USE = {
    "._commands": ["Error", "include_folder", "library_path"],
    "._run": ["Finding", "Run", "open"],
    "._torch": ["hook_torch"],
    ".notebook.extension": ["load_ipython_extension", "unload_ipython_extension"],
}


def _load(name: str) -> object:
    for module, names in _LOADED_ON_USE.items():
        if name in names:
            return getattr(importlib.import_module(module, __name__), name)
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:
    __getattr__ = _load
