"""Simulated jobs of many ranks and days: the disk that they take, and the time and memory to the first report."""

from __future__ import annotations

import subprocess

from . import jobs
from .results import Options, heading, show

DAY_MB, CREDIT_MB = 32, 16
ABOUT_TEN = 12


def merge_simulated(ranks: int, hours: float, max_seconds: int | None = None, detail: str = "auto") -> jobs.Cost:
    heading(f"{ranks:,} ranks × {hours:g} hours, simulated, merged with --detail {detail}")
    with jobs.scratch() as folder:
        size = ["--ranks", str(ranks), "--hours", str(hours)]
        subprocess.run([jobs.RELEASE / "perfmpi-simulate", folder, *size], stdout=subprocess.DEVNULL, check=True)
        files = [file.stat().st_size / 1e6 for file in folder.rglob("*.perfmpi")]
        cost = jobs.cost(jobs.RELEASE / "perfmerge", folder, "--detail", detail)
    show("the recording", [sum(files)], "MB")
    show("its largest file", [max(files)], "MB", at_most=CREDIT_MB + DAY_MB * hours / 24)
    show("time to the first report", [cost.seconds], "s", at_most=max_seconds)
    show("memory", [cost.peak_bytes / 1e6], "MB", at_most=2000)
    return cost


def compare(title: str, small: jobs.Cost, large: jobs.Cost) -> None:
    heading(title)
    show("time", [large.seconds / small.seconds], "×", at_most=ABOUT_TEN)
    show("memory", [large.peak_bytes / small.peak_bytes], "×", at_most=ABOUT_TEN)


def run(_: Options) -> None:
    compare("Ten times the length", merge_simulated(86, 2.4), merge_simulated(86, 24, max_seconds=120))
    compare("Ten times the ranks", merge_simulated(410, 1), merge_simulated(4096, 1))


def run_every_call(_: Options) -> None:
    """Runs so short that they are kept whole, which shows the cost of the calls that `auto` would cap."""
    small = merge_simulated(86, 0.0005, detail="all")
    compare("Ten times the length, every call", small, merge_simulated(86, 0.005, detail="all"))
    compare("Ten times the ranks, every call", small, merge_simulated(860, 0.0005, detail="all"))


def run_week(_: Options) -> None:
    compare("Ten times the length", merge_simulated(86, 16.8), merge_simulated(86, 168))
