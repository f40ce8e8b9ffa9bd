"""Faults planted in the step times of real GPU training runs, from KellerJordan/modded-nanogpt's records.

PERFMPI_SAMPLE_TRACES names the folder that holds `real-steps/`.
"""

import os
from pathlib import Path

import numpy
import pytest
from support.commands import report
from support.training_dataset import write_dataset
from support.training_run import CULPRIT, RANKS, TrainingRun

FOLDER = Path(os.environ.get("PERFMPI_SAMPLE_TRACES", ""))
pytestmark = [pytest.mark.long, pytest.mark.skipif(not FOLDER.name, reason="PERFMPI_SAMPLE_TRACES is unset")]

STEADY = "2024-10-18_PyTorch25"
WARM_UP_STEPS = 20
# Resampling takes this many steps in a row, which keeps the noise's correlation.
BLOCK_STEPS = 100
HOUR_S = 3600
LENGTHS_S = {"real": None, "ten_hours": 10 * HOUR_S, "week": 168 * HOUR_S}


def real_steps(name):
    elapsed_ms = numpy.loadtxt(FOLDER / f"real-steps/{name}.csv", delimiter=",", skiprows=1, usecols=1)
    return numpy.diff(elapsed_ms)[WARM_UP_STEPS:] / 1000


def steady_steps(length):
    steps_s = real_steps(STEADY)
    if LENGTHS_S[length] is None:
        return steps_s
    blocks = round(LENGTHS_S[length] / steps_s.mean() / BLOCK_STEPS)
    firsts = numpy.random.default_rng(0).integers(len(steps_s) - BLOCK_STEPS, size=(blocks, 1))
    return steps_s[firsts + numpy.arange(BLOCK_STEPS)].ravel()


@pytest.fixture
def findings_of(tmp_path):
    def diagnose(run):
        write_dataset(run, tmp_path)
        return report(tmp_path)["findings"]

    return diagnose


def assert_planted(findings, cause, run):
    assert [(finding["cause"], finding["ranks"]) for finding in findings] == [(cause, [CULPRIT])]
    assert findings[0]["lost_fraction"] == pytest.approx(run.lost_fraction, rel=0.2)


def start_s(run, step):
    return run.starts_ns[step] / 1e9


@pytest.mark.parametrize("length", LENGTHS_S)
def test_a_steady_run_has_no_finding(findings_of, length):
    assert findings_of(TrainingRun(steady_steps(length))) == []


@pytest.mark.parametrize(("length", "percent"), [("real", 5), ("real", 15), ("week", 5)])
def test_a_lasting_slowdown_is_found(findings_of, length, percent):
    steps_s = steady_steps(length)
    first = round(0.6 * len(steps_s))
    extra_s = numpy.zeros_like(steps_s)
    extra_s[first:] = steps_s[first:] * percent / 100
    run = TrainingRun(steps_s, extra_s)
    findings = findings_of(run)
    assert_planted(findings, "compute", run)
    assert findings[0]["onset_s"] == pytest.approx(start_s(run, first), rel=0.02)


@pytest.mark.parametrize(("length", "duration_s"), [("real", 40), ("ten_hours", 360), ("week", 360)])
def test_an_episode_at_half_speed_is_found(findings_of, length, duration_s):
    steps_s = steady_steps(length)
    first = round(0.6 * len(steps_s))
    after = first + round(duration_s / 2 / steps_s.mean())
    extra_s = numpy.zeros_like(steps_s)
    extra_s[first:after] = steps_s[first:after]
    run = TrainingRun(steps_s, extra_s)
    findings = findings_of(run)
    assert_planted(findings, "compute", run)
    expected = pytest.approx([start_s(run, first), start_s(run, after)], abs=duration_s / 4)
    assert [findings[0]["onset_s"], findings[0]["end_s"]] == expected
    assert findings[0]["severity"] != "critical"


def test_recurring_stalls_are_found_at_their_cost(findings_of):
    """From 40 % of the way, one step in 50 stalls for 2 s."""
    steps_s = steady_steps("real")
    stalls = numpy.random.default_rng(0).random(len(steps_s)) < 1 / 50
    stalls[: round(0.4 * len(steps_s))] = False
    run = TrainingRun(steps_s, sleep_s=2.0 * stalls)
    findings = findings_of(run)
    assert_planted(findings, "off_cpu", run)
    assert findings[0]["onset_s"] == pytest.approx(start_s(run, stalls.argmax()), rel=0.1)


def test_a_creep_of_15_percent_over_five_hours_is_found(findings_of):
    steps_s = steady_steps("ten_hours")
    progress = numpy.linspace(-1, 1, len(steps_s)).clip(min=0)
    run = TrainingRun(steps_s, 0.15 * progress * steps_s)
    findings = findings_of(run)
    assert_planted(findings, "compute", run)
    # Before the steps are 5 % slower.
    assert 4.8 * HOUR_S < findings[0]["onset_s"] < 6.7 * HOUR_S


@pytest.mark.parametrize(
    "name", ["2025-01-16_Sub3Min", "2025-08-23_SparseAttnGate", "2025-12-21_SmoothedScalars", "2026-03-06_SimplifyHC"]
)
def test_even_growth_blames_no_rank_and_is_not_critical(findings_of, name):
    """Their schedules lengthen the steps: the first two by 7 to 10 %, and the others in three stages."""
    findings = findings_of(TrainingRun(real_steps(name)))
    assert {finding["cause"] for finding in findings} == {"compute"}
    for finding in findings:
        assert finding["ranks"] in ([], list(range(RANKS)))
        assert finding["severity"] != "critical"
