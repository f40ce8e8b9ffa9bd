"""A region as a decorator. A generator or a coroutine is timed while it runs, and not while it is suspended."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Any

from ._native import Region


def _resumed_in(region: Region, inner: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    resume: Callable[[Any], Any] = inner.send
    given: Any = None
    while True:
        try:
            with region:
                yielded = [resume(given)]
        except StopIteration as end:
            return end.value
        try:
            # Popped, so that a batch is not kept alive here while the caller works.
            resume, given = inner.send, (yield yielded.pop())
        except BaseException as error:  # noqa: BLE001 (it is thrown on)
            resume, given = inner.throw, error


@types.coroutine
def _awaited_in(region: Region, inner: Awaitable[Any]) -> Generator[Any, Any, Any]:
    return (yield from _resumed_in(region, inner.__await__()))


def decorate(region: Region, function: Callable[..., Any]) -> Any:
    def plain(*arguments: Any, **options: Any) -> Any:
        with region:
            return function(*arguments, **options)

    def generator(*arguments: Any, **options: Any) -> Generator[Any, Any, Any]:
        return (yield from _resumed_in(region, function(*arguments, **options)))

    async def coroutine(*arguments: Any, **options: Any) -> Any:
        return await _awaited_in(region, function(*arguments, **options))

    async def asynchronous_generator(*arguments: Any, **options: Any) -> AsyncGenerator[Any, Any]:
        inner = function(*arguments, **options)
        resume, given = inner.asend, None
        while True:
            try:
                yielded = [await _awaited_in(region, resume(given))]
            except StopAsyncIteration:
                return
            try:
                resume, given = inner.asend, (yield yielded.pop())
            except BaseException as error:  # noqa: BLE001 (it is thrown on)
                resume, given = inner.athrow, error

    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(decorate(region, function.__func__))
    if inspect.isclass(function) or not callable(function):
        raise TypeError(f"a region decorates a function or a method, and {function!r} is neither")
    kinds: list[tuple[Callable[[object], bool], Callable[..., Any]]] = [
        (inspect.isgeneratorfunction, generator),
        (inspect.iscoroutinefunction, coroutine),
        (inspect.isasyncgenfunction, asynchronous_generator),
    ]
    return functools.wraps(function)(next((wrapper for is_kind, wrapper in kinds if is_kind(function)), plain))


def decorate_by_its_name(function: Callable[..., Any]) -> Any:
    return decorate(Region(getattr(function, "__qualname__", type(function).__qualname__)), function)
