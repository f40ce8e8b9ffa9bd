"""Writes the table in docs/support.md from the results of `make conformance`, so that it lists just what ran."""

import collections
import re

import pytest

from support import mpis
from support.paths import ROOT

PAGE = ROOT / "docs/support.md"
START, END = "<!-- Written by `make conformance`. -->", "<!-- End of the written part. -->"

outcomes = collections.defaultdict(set)
left_out = []


def pytest_deselected(items):
    left_out.extend(item for item in items if item.get_closest_marker("supports"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    marker = item.get_closest_marker("supports")
    if marker and (report.when == "call" or not report.passed):
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else []
        mpi = next((value for value in parameters if isinstance(value, mpis.Mpi)), None) or marker.kwargs["under"]
        outcomes[marker.args[0], mpi.name].add(report.outcome)
    return report


def cell(seen):
    return "yes" if "passed" in seen else "n/a" if seen else ""


def table():
    heads = [f"{mpi.title} ({mpi.version})" for mpi in mpis.ALL]
    rows = [["", *heads], ["---"] * (len(heads) + 1)]
    for feature in sorted({feature for feature, _ in outcomes}, key=str.lower):
        rows.append([feature, *(cell(outcomes[feature, mpi.name]) for mpi in mpis.ALL)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def pytest_sessionfinish(session, exitstatus):
    option = session.config.option
    is_whole = outcomes and not (left_out or option.file_or_dir or getattr(option, "lf", False))
    if option.conformance and is_whole and exitstatus == 0:
        written = re.sub(f"(?s){re.escape(START)}.*{re.escape(END)}", f"{START}\n\n{table()}\n{END}", PAGE.read_text())
        PAGE.write_text(written)
