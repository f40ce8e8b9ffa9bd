"""Compares perfreport's findings on the two runs of a case with the truth."""

from __future__ import annotations

import json
from dataclasses import dataclass, field

from zoo.findings import alarms, is_crowding, read_findings

from .case import Case

RUNS = ("healthy", "faulty")
# The truth counts from a rank's start, and a report from MPI_Init.
ONSET_TOLERANCE_S = 1.5


@dataclass
class Verdict:
    case: Case
    run: str
    truth: dict
    alarms: list = field(default_factory=list)
    checks: dict = field(default_factory=dict)
    """Only those that apply to the run."""
    error: str | None = None

    @property
    def name(self):
        return f"{self.case.name}/{self.run}"

    @property
    def planted_cause(self):
        return self.case.fault.cause if self.run == "faulty" else None


def judge(case, folder):
    file = folder / "truth.json"
    truth = json.loads(file.read_text()) if file.exists() else {"broken": "not recorded"}
    return [judge_run(Verdict(case, run, truth), folder / run) for run in RUNS]


def judge_run(verdict, folder):
    if verdict.run not in verdict.truth:
        verdict.error = verdict.truth.get("broken")
        return verdict
    findings, verdict.error = read_findings(folder)
    verdict.alarms = alarms(findings)
    check_other_alarms(verdict)
    if verdict.planted_cause:
        check_fault(verdict)
    return verdict


def check_other_alarms(verdict):
    case, cores = verdict.case, verdict.truth["cores"]
    others = [alarm for alarm in verdict.alarms if alarm["cause"] != verdict.planted_cause]
    verdict.checks["critical"] = all(alarm["severity"] != "critical" for alarm in others)
    verdict.checks["cause"] = all(
        alarm["cause"] in case.inherent or is_crowding(alarm, case.ranks, cores) for alarm in others
    )


def check_fault(verdict):
    case, checks = verdict.case, verdict.checks
    finding = next((alarm for alarm in verdict.alarms if alarm["cause"] == case.fault.cause), None)
    checks["found"] = finding is not None
    if finding is None:
        return
    if case.fault.culprits:
        checks["ranks"] = sorted(finding["ranks"]) == sorted(case.fault.culprits)
    onset_s = finding["onset_s"]
    checks["onset"] = onset_s is not None and abs(onset_s - verdict.truth["faulty"]["onset_s"]) <= ONSET_TOLERANCE_S
