"""perfmpi from Python: annotate a program, open a run, or `%load_ext perfmpi` in a notebook."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, overload

from ._native import Region, step, value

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

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Every rank imports this package, often from a shared file system, and most only annotate.
_LOADED_ON_USE = {
    "._commands": ["Error", "include_folder", "library_path"],
    "._run": ["Finding", "Run", "open"],
    "._torch": ["hook_torch"],
    ".notebook.extension": ["load_ipython_extension", "unload_ipython_extension"],
}


@overload
def region(name: str) -> Region: ...
@overload
def region(name: _Function) -> _Function: ...
def region(name: str | _Function) -> Region | _Function:
    """Times a `with` block or a decorated function. As a bare `@region`, it takes the function's name."""
    if callable(name):
        return Region(getattr(name, "__qualname__", type(name).__qualname__))(name)
    return Region(name)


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
