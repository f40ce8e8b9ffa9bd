"""The verdict as an account: what adds up, what is said, and how bad it is. On the zoo's stored recordings."""

import pytest
from support.commands import report


@pytest.fixture(scope="module")
def reported(zoo):
    return lambda name: report(zoo / name / "recording")


def slowdowns(result):
    return [finding for finding in result["findings"] if finding["onset_s"] is not None]


@pytest.mark.parametrize("name", ["off_cpu-two_troubles", "io-debug_dumps", "cpu_quota-ising", "python_gc-parse_trees"])
def test_the_states_of_each_phase_sum_to_its_step(reported, name):
    phases = [phase for phase in reported(name)["phases"] if phase["step_s"]]
    assert len(phases) >= 2
    for phase in phases:
        assert min(phase["states"].values()) >= 0
        assert sum(phase["states"].values()) == pytest.approx(phase["step_s"])


def test_two_faults_each_have_their_own_ranks_and_seconds(reported):
    gains = [
        (it["cause"], it["ranks"], it["measures"]["gained_s"]) for it in slowdowns(reported("off_cpu-two_troubles"))
    ]
    assert gains == [("off_cpu", [1], pytest.approx(0.03, rel=0.1)), ("compute", [0], pytest.approx(0.01, rel=0.1))]


def test_more_inner_iterations_are_a_slowdown_of_the_outer_loop(reported):
    result = reported("compute-implicit_steps")
    (finding,) = slowdowns(result)
    measures = finding["measures"]
    assert (result["steps"]["count"], finding["severity"]) == (340, "warning")
    assert finding["summary"].startswith("Each step has more inner iterations")
    assert (measures["collectives_before"], measures["collectives"]) == pytest.approx((10, 26), rel=0.05)


def test_stalls_at_random_are_a_warning_and_checkpoints_a_note(reported):
    def stalls(name):
        (finding,) = [finding for finding in reported(name)["findings"] if "stalls" in finding["measures"]]
        return finding["severity"], finding["measures"]["stalls"], "at even intervals" in finding["headline"]

    assert stalls("off_cpu-flaky_store") == ("warning", 6, False)
    assert stalls("healthy-checkpoints") == ("note", 6, True)


@pytest.mark.parametrize(
    ("name", "severity"),
    [
        ("compute-ranking_pipeline", "critical"),
        # It has passed.
        ("off_cpu-locked_table", "warning"),
        # The program may be meant to do that.
        ("message_growth-unfrozen_layers", "warning"),
    ],
)
def test_a_costly_slowdown_is_critical_only_if_it_is_safe_to_cancel_on(reported, name, severity):
    worst = reported(name)["findings"][0]
    assert (worst["severity"], worst["lost_fraction"] > 0.3) == (severity, True)


@pytest.mark.parametrize(
    ("name", "opening"),
    [
        ("healthy-warm_up", "No slowdown was found. A lasting change of "),
        ("healthy-evaluation", "The steps kept their pace, but "),
        ("healthy-growing_tasks", "The job hands out tasks and has no steps"),
        ("healthy-benchmark_suite", "No repeating steps were found"),
    ],
)
def test_an_all_clear_says_only_what_was_seen(reported, name, opening):
    result = reported(name)
    assert result["all_clear"].startswith(opening)
    assert (result["steps"]["count"] is None) == ("no steps" in opening or "No repeating" in opening)


def test_a_large_loss_from_the_start_gets_no_all_clear(reported):
    result = reported("off_cpu-flaky_store")
    assert (slowdowns(result), result["all_clear"]) == ([], None)
