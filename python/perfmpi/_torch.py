"""Marks PyTorch's forward and backward passes, and its optimisers' steps. It works from PyTorch 1.13 on."""

from __future__ import annotations

import collections
import contextlib
import functools
import inspect
import itertools
import sys
import types
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ._native import Region, step

if TYPE_CHECKING:
    import torch

    _Table = collections.OrderedDict[int, Any]

FORWARD, BACKWARD, OPTIMIZER = Region("forward"), Region("backward"), Region("optimizer")

# Where modules and optimisers keep their hooks, and the hooks' options, by id.
_TABLES = [
    "_forward_pre_hooks",
    "_forward_hooks",
    "_forward_hooks_always_called",
    "_optimizer_step_pre_hooks",
    "_optimizer_step_post_hooks",
]


def _never() -> bool:
    return False


# Inside torch.compile, a native call would break the graph. `hook_torch` puts PyTorch's own test here.
_is_compiling: Callable[[], bool] = _never


def _find_compiling_test() -> Callable[[], bool]:
    import torch

    # It is public from PyTorch 2.3 on, and 1.13 compiles nothing.
    for module in (getattr(torch, "compiler", None), torch._utils):
        if test := getattr(module, "is_compiling", None):
            return test  # type: ignore[no-any-return]
    return _never


# The hooks are plain functions, since torch.compile in PyTorch 2.1 can follow no other kind.
def _begin_forward(*_: object) -> None:
    if not _is_compiling():
        FORWARD.__enter__()


def _end_forward(*_: object) -> None:
    if not _is_compiling():
        FORWARD.__exit__(None, None, None)


def _begin_optimizer(*_: object) -> None:
    if not _is_compiling():
        OPTIMIZER.__enter__()


def _end_optimizer(*_: object) -> None:
    if not _is_compiling():
        OPTIMIZER.__exit__(None, None, None)


def _end_step(*_: object) -> None:
    if not _is_compiling():
        step()


class _Hooks(contextlib.ExitStack):
    """The hooks on one model or optimiser. Closing removes them."""

    def __init__(self) -> None:
        super().__init__()
        self.ids: set[int] = set()
        self.tables: list[_Table] = []

    def add(self, handle: Any) -> None:
        self.callback(handle.remove)
        self.ids.add(handle.id)

    def leave_out_of_copies(self, hooked: object) -> None:
        """pickle and copy ask a table itself how to reduce it, so it can stay the object that other handles know."""
        self.tables = [vars(hooked)[name] for name in _TABLES if name in vars(hooked)]
        for table in self.tables:
            # This reference also keeps `self` alive for as long as what is hooked.
            vars(table)["__reduce_ex__"] = functools.partial(self._reduce, table)
            self.callback(vars(table).pop, "__reduce_ex__", None)

    def _reduce(self, table: _Table, _protocol: int) -> tuple[Any, ...]:
        others = [(number, hook) for number, hook in table.items() if number not in self.ids]
        return collections.OrderedDict, (), None, None, iter(others)


# By the id of the model or optimiser. A cell that is run again hooks them again, which must replace the earlier hooks.
_HOOKS: weakref.WeakValueDictionary[int, _Hooks] = weakref.WeakValueDictionary()


@contextlib.contextmanager
def _lifted(table: _Table, ids: set[int]) -> Iterator[None]:
    order = list(table)
    ours = {number: table.pop(number) for number in order if number in ids}
    try:
        yield
    finally:
        table.update(ours)
        for number in order:
            if number in table:
                table.move_to_end(number)


def _hide_from_torchscript() -> None:
    """`torch.jit.script` compiles a module's hooks along with it, and would fail on ours."""
    scripting = sys.modules.get("torch.jit._recursive")
    original = getattr(scripting, "create_script_module", None)
    if original is None or hasattr(original, "perfmpi_original"):
        return

    @functools.wraps(original)
    def create_script_module(*arguments: Any, **options: Any) -> Any:
        with contextlib.ExitStack() as lifts:
            for hooks in list(_HOOKS.values()):
                for table in hooks.tables:
                    lifts.enter_context(_lifted(table, hooks.ids))
            return original(*arguments, **options)

    create_script_module.perfmpi_original = original  # type: ignore[attr-defined]
    vars(scripting)["create_script_module"] = create_script_module


def _hook_model(model: torch.nn.Module, hooks: _Hooks) -> None:
    before, after = model.register_forward_pre_hook, model.register_forward_hook
    if "always_call" in inspect.signature(after).parameters:
        hooks.add(before(_begin_forward, prepend=True))
        hooks.add(after(_end_forward, always_call=True))
    else:
        # Before PyTorch 2.1, a call that raised has left its region open.
        hooks.add(before(_end_forward))
        hooks.add(before(_begin_forward))
        hooks.add(after(_end_forward))
    hooks.leave_out_of_copies(model)
    _hide_from_torchscript()


def _hook_optimizer(optimizer: torch.optim.Optimizer, hooks: _Hooks, *, ends_step: bool) -> None:
    import torch

    # PyTorch 1.13 has no hooks for optimisers, and 2.0 to 2.2 may stop calling them at the first torch.compile.
    is_old = torch.__version__.startswith(("1.", "2.0.", "2.1.", "2.2."))
    # Wrappers of optimisers, such as Accelerate's, have none of their own.
    if is_old or "_optimizer_step_pre_hooks" not in vars(optimizer):
        _wrap_step(optimizer, hooks, ends_step=ends_step)
        return
    # A step that raised has left its region open.
    hooks.add(optimizer.register_step_pre_hook(_end_optimizer))
    hooks.add(optimizer.register_step_pre_hook(_begin_optimizer))
    hooks.add(optimizer.register_step_post_hook(_end_optimizer))
    if ends_step:
        hooks.add(optimizer.register_step_post_hook(_end_step))
    hooks.leave_out_of_copies(optimizer)


_WRAPPER_NUMBERS = itertools.count()


def _keep_signature(wrapper: Callable[..., Any], original: Callable[..., Any]) -> None:
    """Binding the wrapper takes away its first parameter, which `original` has lost already."""
    with contextlib.suppress(TypeError, ValueError):
        signature = inspect.signature(original)
        first = inspect.Parameter("stepped", inspect.Parameter.POSITIONAL_ONLY)
        vars(wrapper)["__signature__"] = signature.replace(parameters=[first, *signature.parameters.values()])


def _wrap_step(optimizer: Any, hooks: _Hooks, *, ends_step: bool) -> None:
    """The wrapper stays when the hooks are closed, and does nothing then, since a scheduler may have wrapped it in turn."""
    original, is_open = optimizer.step, True
    # A deep copy gets the wrapper too. This attribute is copied along, and so holds the copy's own step.
    attribute = f"unhooked_step_{next(_WRAPPER_NUMBERS)}"
    setattr(optimizer, attribute, original)

    @functools.wraps(original)
    def timed_step(stepped: Any, /, *arguments: Any, **options: Any) -> Any:
        if stepped is not optimizer:
            return getattr(stepped, attribute)(*arguments, **options)
        if not is_open or _is_compiling():
            return original(*arguments, **options)
        with OPTIMIZER:
            result = original(*arguments, **options)
        if ends_step:
            step()
        return result

    def close() -> None:
        nonlocal is_open
        is_open = False

    _keep_signature(timed_step, original)
    timed_step.perfmpi_hooks = hooks  # type: ignore[attr-defined]
    # Schedulers expect a method, and take it apart.
    optimizer.step = types.MethodType(timed_step, optimizer)
    hooks.callback(close)


class _Backward:
    """Stands in for `torch.autograd.backward` while any hook is set. A module's own hooks would miss the loss."""

    hooks = 0
    is_running = False

    def __init__(self, original: Callable[..., Any]) -> None:
        self.original = original
        functools.update_wrapper(self, original)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        # Checkpointing runs a backward pass inside the first, on a GPU's own thread too.
        if _is_compiling() or self.is_running or not self.hooks:
            return self.original(*arguments, **options)
        self.is_running = True
        try:
            with BACKWARD:
                return self.original(*arguments, **options)
        finally:
            self.is_running = False

    def __reduce__(self) -> str:
        """It is pickled and copied as a function is: by its name."""
        return self.original.__name__

    def release(self) -> None:
        self.hooks -= 1


def _hook_backward(all_hooks: contextlib.ExitStack) -> None:
    import torch

    if not isinstance(torch.autograd.backward, _Backward):
        torch.autograd.backward = _Backward(torch.autograd.backward)
    torch.autograd.backward.hooks += 1
    all_hooks.callback(torch.autograd.backward.release)


@contextlib.contextmanager
def _failure_costs_only(what: str) -> Iterator[None]:
    """The training matters more than its regions."""
    try:
        yield
    except Exception as error:  # noqa: BLE001
        with contextlib.suppress(Exception):
            print(f"perfmpi: hook_torch leaves out {what}: {error!r}", file=sys.stderr)


def _replace_hooks(hooked: object, install: Callable[[Any, _Hooks], None]) -> _Hooks:
    if (earlier := _HOOKS.get(id(hooked))) is not None:
        earlier.close()
    hooks = _HOOKS[id(hooked)] = _Hooks()
    try:
        install(hooked, hooks)
    except BaseException:
        hooks.close()
        raise
    return hooks


def hook_torch(model: torch.nn.Module, *optimizers: torch.optim.Optimizer) -> contextlib.ExitStack:
    """Makes regions of `forward`, `backward` and `optimizer`, and ends a step when the last of the optimisers has run.

    The hooks stay until the result is closed. It is also a context manager. What cannot be hooked is left out, with a
    line on stderr.
    """
    global _is_compiling
    all_hooks = contextlib.ExitStack()
    with _failure_costs_only("the backward pass"):
        _is_compiling = _find_compiling_test()
        _hook_backward(all_hooks)
    with _failure_costs_only("the forward pass"):
        all_hooks.enter_context(_replace_hooks(model, _hook_model))
    for optimizer in optimizers:
        with _failure_costs_only("an optimiser"):
            install = functools.partial(_hook_optimizer, ends_step=optimizer is optimizers[-1])
            all_hooks.enter_context(_replace_hooks(optimizer, install))
    return all_hooks
