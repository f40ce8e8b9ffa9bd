"""Marks PyTorch's forward and backward passes, and its optimisers' steps."""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ._native import Region, step

if TYPE_CHECKING:
    import torch

FORWARD, BACKWARD, OPTIMIZER = Region("forward"), Region("backward"), Region("optimizer")

# By model or optimiser. A cell that is run again hooks them again, which must replace the earlier hooks.
_HANDLES: weakref.WeakKeyDictionary[object, list[Any]] = weakref.WeakKeyDictionary()


def _remove(handles: list[Any]) -> None:
    for handle in handles:
        handle.remove()


def _is_compiling() -> bool:
    import torch

    return bool(torch.compiler.is_compiling())


def _begin(region: Region, *_: object) -> None:
    # Inside torch.compile, a native call would break the graph.
    if not _is_compiling():
        region.__enter__()


def _end(region: Region, *_: object) -> None:
    if not _is_compiling():
        region.__exit__(None, None, None)


def _end_step(*_: object) -> None:
    if not _is_compiling():
        step()


class _Backward:
    """Stands in for `torch.autograd.backward` while any hook is set. A module's own hooks would miss the loss."""

    hooks = 0
    is_running = False

    def __init__(self, original: Callable[..., Any]) -> None:
        self.original = original
        functools.update_wrapper(self, original)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        # Checkpointing runs a backward pass inside the first, on a GPU's own thread too.
        if self.is_running or not self.hooks or _is_compiling():
            return self.original(*arguments, **options)
        self.is_running = True
        try:
            with BACKWARD:
                return self.original(*arguments, **options)
        finally:
            self.is_running = False

    def release(self) -> None:
        self.hooks -= 1


def hook_torch(model: torch.nn.Module, *optimizers: torch.optim.Optimizer) -> contextlib.ExitStack:
    """Makes regions of `forward`, `backward` and `optimizer`, and ends a step when the last of the optimisers has run.

    The hooks stay until the result is closed. It is also a context manager.
    """
    import torch

    hooks = contextlib.ExitStack()
    # Partial functions, unlike closures, let the model be copied and pickled.
    handles = {
        model: [
            model.register_forward_pre_hook(functools.partial(_begin, FORWARD), prepend=True),
            model.register_forward_hook(functools.partial(_end, FORWARD), always_call=True),
        ]
    }
    for optimizer in optimizers:
        handles[optimizer] = [
            # A step that raised has left its region open.
            optimizer.register_step_pre_hook(functools.partial(_end, OPTIMIZER)),
            optimizer.register_step_pre_hook(functools.partial(_begin, OPTIMIZER)),
            optimizer.register_step_post_hook(functools.partial(_end, OPTIMIZER)),
            *([optimizer.register_step_post_hook(_end_step)] if optimizer is optimizers[-1] else []),
        ]
    for hooked, own in handles.items():
        _remove(_HANDLES.get(hooked, []))
        _HANDLES[hooked] = own
        hooks.callback(_remove, own)

    if not isinstance(torch.autograd.backward, _Backward):
        torch.autograd.backward = _Backward(torch.autograd.backward)
    torch.autograd.backward.hooks += 1
    hooks.callback(torch.autograd.backward.release)
    return hooks
