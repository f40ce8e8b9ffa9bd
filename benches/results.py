"""Interleaves runs, and prints each figure with its spread."""

from __future__ import annotations

import dataclasses
import statistics
from collections.abc import Callable, Sequence
from typing import TypeVar

from .jobs import Tool

T = TypeVar("T")


@dataclasses.dataclass
class Options:
    rounds: int
    peers: list[Tool]


def interleave(rounds: int, tools: Sequence[Tool], measure: Callable[[Tool], T]) -> list[dict[str, T]]:
    """Each round runs every tool once, starting with a different one."""
    turns = [[*tools[first % len(tools) :], *tools[: first % len(tools)]] for first in range(rounds)]
    return [{tool.name: measure(tool) for tool in turn} for turn in turns]


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def show(
    label: str, values: Sequence[float], unit: str, at_most: float | None = None, at_least: float | None = None
) -> None:
    """The median, the range, and whether the median meets its target."""
    median = statistics.median(values)
    spread = f"({number(min(values))} to {number(max(values))})" if len(values) > 1 else ""
    verdict = ""
    if at_most is not None:
        verdict = f"target ≤ {number(at_most)}: {'met' if median <= at_most else 'MISSED'}"
    elif at_least is not None:
        verdict = f"target ≥ {number(at_least)}: {'met' if median >= at_least else 'MISSED'}"
    print(f"  {label:<38}{number(median):>9} {unit:<16}{spread:<20}{verdict}".rstrip(), flush=True)


def heading(text: str) -> None:
    print(f"\n{text}", flush=True)
