"""The page, in a real browser."""

import contextlib
import os
import re
import shutil
import subprocess

from harness import ROOT, nvml_stand_in, report, tool
from mpis import OPEN_MPI
from playwright.sync_api import sync_playwright
from zoo.stored import unpack

HOSTILE = "</script><img src=x onerror=alert(1)>\x1b[2J"


@contextlib.contextmanager
def opened(file):
    """Fails on any error, and on any request for another file."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        errors, requests = [], []
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        yield page
        assert (errors, requests) == ([], [file.as_uri()])


def test_the_page_shows_the_report_with_its_timeline_and_tracks(tmp_path):
    job = OPEN_MPI.run(tmp_path, 4, "straggler.py", "objects", 3, **nvml_stand_in(OPEN_MPI))
    with opened(job.merged / "report.html") as page:
        assert page.locator(".summary").all_text_contents() == job.report["summary"]
        assert page.locator("#who-the-others-wait-for td").first.text_content() == "3"
        assert {"Node CPU", "GPU utilisation", "GPU power"} <= set(page.locator(".track b").all_text_contents())

        heat_map = page.get_by_label("Ranks by time")
        waiting = heat_map.screenshot()
        page.locator("#timeline").get_by_role("button", name="Compute").click()
        assert heat_map.screenshot() != waiting
        heat_map.hover(position={"x": 600, "y": heat_map.bounding_box()["height"] - 5})
        assert page.locator(".tooltip").text_content().startswith("Rank 3 on ")

        page.locator("#ranks").get_by_role("button", name="Waited for").click()
        assert page.locator("#ranks td").first.text_content() == "3"
        assert page.locator("#communication-matrix tbody tr").count() == len(job.pairs)


def test_the_page_opens_with_the_verdict(tmp_path):
    unpack(tmp_path)
    tool("perfmerge", tmp_path / "compute-ranking_pipeline/recording", "-o", tmp_path)
    result = report(tmp_path)
    with opened(tmp_path / "report.html") as page:
        assert page.locator(".finding h3").all_text_contents() == [found["headline"] for found in result["findings"]]
        assert page.locator(".finding dd").nth(1).text_content() == result["findings"][0]["where"]
        assert page.get_by_text(result["findings"][0]["evidence"][0]).is_visible()
        assert page.locator("#phases tbody tr").count() == len(result["phases"]) > 1


def test_users_text_stays_text(tmp_path):
    job = OPEN_MPI.run(tmp_path, 1, "annotated.c", HOSTILE)
    with opened(job.merged / "report.html") as page:
        assert page.locator("h1").text_content().endswith(HOSTILE)
        assert HOSTILE in page.locator("#regions").text_content()
        assert page.locator("img").count() == 0
    assert "\x1b" not in job.text


def test_the_demo_trains_and_ends_in_a_report_and_a_page(tmp_path):
    environment = os.environ | {"PERFMPI_DIR": str(tmp_path), "RANKS": "2"}
    command = [ROOT / "scripts/demo.sh", "--steps", "3000"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    losses = [float(line.split()[-1]) for line in result.stdout.splitlines() if line.startswith("step ")]
    assert losses[-1] < losses[0]
    assert "The others wait for rank 1" in result.stdout
    assert re.search(r"Cause +Rank 1 computes for .*?Where +train.py:49 \(rescore\)", result.stdout, re.DOTALL)
    assert str(next(tmp_path.glob("*/merged/report.html"))) in result.stderr
