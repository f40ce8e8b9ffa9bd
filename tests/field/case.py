"""What a case is: a program, the fault that is put in from outside, and what is true of the program without it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Callable

from zoo.environments import Environment


@dataclass(frozen=True)
class Fault:
    cause: str
    environment: Environment
    culprits: tuple = ()
    """Empty where no rank is more at fault than another."""
    onset: float = 0.55
    """As a share of the healthy run's length."""
    duration_s: float | None = None
    """None if it lasts to the end."""


@dataclass(frozen=True)
class Case:
    name: str
    program: Callable
    """Writes the inputs into a folder, and gives the command of a rank."""
    fault: Fault
    ranks: int = 2
    inherent: dict = field(default_factory=dict)
    """Causes that are true of the program itself, each with its reason. They may be warnings, but never critical."""
