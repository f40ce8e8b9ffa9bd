"""The page and `perfmpi top` on large simulated jobs."""

from __future__ import annotations

import shutil
import statistics
import subprocess
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from . import jobs
from .results import Options, heading, show

# Pans there and back, a step in each frame, and gives the frames' lengths.
PAN = """async () => {
    const frame = () => new Promise(requestAnimationFrame);
    const times = [await frame()];
    for (let step = 0; step < 120; step++) {
        dispatchEvent(new KeyboardEvent("keydown", { key: step % 6 < 3 ? "a" : "d" }));
        times.push(await frame());
    }
    return times.slice(1).map((time, step) => time - times[step]);
}"""


def load_seconds(page: Page, file: Path) -> float:
    page.goto("about:blank")
    page.goto(file.as_uri())
    page.locator("#ranks").wait_for()
    return float(page.evaluate("new Promise((done) => requestAnimationFrame(() => done(performance.now())))")) / 1000


def measure_page(file: Path, rounds: int) -> None:
    show("report.html", [file.stat().st_size / 1e6], "MB", at_most=10)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 1000})
        show("until it is drawn", [load_seconds(page, file) for _ in range(rounds)], "s", at_most=2)
        for button, title in [("Show on the timeline", "about the finding"), ("Single calls", "over single calls")]:
            page.get_by_role("button", name=button).first.click()
            page.wait_for_timeout(2000)
            show(f"a frame, panning {title}", [statistics.mean(page.evaluate(PAN)) for _ in range(rounds)], "ms")


def run(options: Options) -> None:
    for ranks, hours in [(86, 24), (4096, 1)]:
        heading(f"Looking at {ranks:,} ranks × {hours} hours, simulated")
        with jobs.scratch() as folder:
            size = ["--ranks", str(ranks), "--hours", str(hours)]
            subprocess.run([jobs.RELEASE / "perfmpi-simulate", folder, *size], stdout=subprocess.DEVNULL, check=True)
            jobs.cost(jobs.RELEASE / "perfmerge", folder, "-o", folder / "merged")
            measure_page(folder / "merged/report.html", options.rounds)
            costs = [jobs.cost(jobs.RELEASE / "perfmpi", "top", folder, "--once") for _ in range(options.rounds)]
        show("perfmpi top --once", [cost.seconds for cost in costs], "s")
        show("its memory", [cost.peak_bytes / 1e6 for cost in costs], "MB")
