"""Gets perfreport's findings on a recorded run, and sorts out those that raise an alarm."""

import json
import os

from support.commands import tool


def read_findings(folder):
    """The findings, and an error if there is no report. The report stays in `report.json`."""
    result = tool("perfreport", folder / "recording", "--format", "json", check=False)
    (folder / "report.json").write_text(result.stdout)
    if result.returncode:
        return [], f"perfreport failed: {result.stderr.strip()}"
    return json.loads(result.stdout)["findings"], None


def alarms(findings):
    return [finding for finding in findings if finding["severity"] in ("warning", "critical")]


def is_crowding(finding, ranks, cores):
    """A job with more ranks than cores lacks cores from the start, and may be told so."""
    return ranks > cores and finding["cause"] == "cpu_contention" and finding["onset_s"] is None


def available_cores():
    return len(os.sched_getaffinity(0))
