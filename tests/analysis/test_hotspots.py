"""Every view says where the time goes, and advises where the cause is plain."""

import json
import os
import re
import statistics

import pytest
from support.browser import open_page
from support.commands import output_of, report, tool
from support.mpis import OPEN_MPI
from support.notebook import execute
from support.stacks import by_function, callees, needs_perf_events, place

pytestmark = pytest.mark.timing

FUNCTIONS = ["decode", "rescale", "multiply", "exchange"]


@pytest.fixture(scope="module")
def steady(tmp_path_factory):
    return OPEN_MPI.run(tmp_path_factory.mktemp("steady"), 2, "hotspots/steady.py", 8, OPENBLAS_NUM_THREADS=1)


def test_the_shares_agree_with_the_programs_own_timers(steady):
    timers = [json.loads(path.read_text()) for path in steady.folder.glob("shares.*")]
    hotspots = by_function(steady.report["hotspots"])
    profile = steady.report["profile"]
    for function in FUNCTIONS:
        assert hotspots[function]["where"] == place("steady.py", function, function)
        # Four standard errors.
        true_share = statistics.mean(shares[function] for shares in timers)
        assert hotspots[function]["share"] == pytest.approx(true_share, abs=2 * profile["margin"])
    assert profile["margin"] < 0.06
    assert sum(hotspot["share"] for hotspot in hotspots.values()) == pytest.approx(1, abs=0.02)
    assert sum(profile["states"].values()) == pytest.approx(1)
    assert "raw_decode (json/decoder.py)" in callees(hotspots["decode"])


@needs_perf_events
def test_numpys_work_has_a_name(steady):
    assert re.match(r"dgemm\w* \(lib\w*openblas", callees(by_function(steady.report["hotspots"])["multiply"])[0])


def test_a_report_on_some_of_the_ranks_and_the_time_has_their_samples_only(steady):
    part = report(steady.merged, "--ranks", 1, "--from", 2, "--to", 6)
    assert part["profile"]["samples"] == pytest.approx(steady.report["profile"]["samples"] / 4, rel=0.3)
    assert all(len(set(hotspot["spread"])) == 1 for hotspot in part["hotspots"])


def test_every_view_names_the_functions(steady):
    tool("perfreport", steady.merged, "-o", steady.folder / "report.pdf")
    with open_page(steady.merged / "report.html") as page:
        in_page = page.locator("main").inner_text()
    in_top = tool("perfmpi", "top", "--once", steady.recording).stdout
    for text in [steady.text, in_page, in_top, output_of("pdftotext", steady.folder / "report.pdf", "-")]:
        assert "Where the time goes" in text and "In a mean step of" in text
        assert all(re.search(rf"{function} \(steady.py:\d+\)", text) for function in FUNCTIONS)


def test_a_traced_cell_shows_its_own_hotspots(tmp_path):
    functions = "import time\n" + "".join(
        f"def {name}():\n    end = time.time() + 1\n    while time.time() < end: sum(range(100000))\n"
        for name in ("earlier", "traced")
    )
    outputs = execute(tmp_path, [functions, "earlier()", "%%perfmpi_trace\ntraced()", "%perfmpi hotspots 3"])
    assert re.search(r"\d+ % +traced \(Cell 2:7\)", outputs[4].text) and "earlier" not in outputs[4].text
    assert re.search(r"\d+ % +earlier \(Cell 2:4\)", outputs[5].text) and "traced" not in outputs[5].text


@pytest.mark.parametrize("way", ["bad", "good"])
@pytest.mark.parametrize(
    ("habit", "function"),
    [
        ("pickled_messages", "pickled_messages"),
        ("tiny_collectives", "tiny_collectives"),
        ("too_many_threads", None),
        ("busy_manager", "prepare_task"),
    ],
)
def test_a_bad_habit_gets_advice_and_the_good_one_none(tmp_path, habit, function, way):
    cores = sorted(os.sched_getaffinity(0))[:2]
    threads = 2 if (habit, way) == ("too_many_threads", "bad") else 1
    job = OPEN_MPI.run(
        tmp_path,
        2,
        "hotspots/habits.py",
        habit,
        way,
        before=["taskset", "-c", ",".join(map(str, cores))],
        launcher_options=["--bind-to", "none"],
        OPENBLAS_NUM_THREADS=threads,
    )
    advice = [(advice["topic"], advice["where"]) for advice in job.report["advice"]]
    advice += [("pickled_messages", it["where"]) for it in job.report["findings"] if it["cause"] == "serialisation"]
    expected = (habit, function and place("habits.py", habit, function))
    assert advice == ([expected] if way == "bad" else [])
