"""The served page says whether it follows its job, and recovers when it can."""

import os
import signal

import pytest
from playwright.sync_api import expect
from support.browser import open_page
from support.commands import tool, wait_until
from support.mpis import MPICH
from support.programs import pid_of_rank
from support.serving import served
from support.simulator import simulate

FOLLOWING = "Following the job"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("running")
    with MPICH.start(folder, 2, "until_told.c", "finish") as job:
        pid_of_rank(folder, 0)
        wait_until(lambda: tool("perfreport", job.recording, check=False).returncode == 0)
        yield job
        (folder / "finish").touch()
        job.wait()


def test_it_does_not_claim_to_follow_while_it_is_held_or_cut_off(job, tmp_path):
    with served(job.recording, tmp_path / "scratch") as server, open_page(server.url, may_lose_server=True) as page:
        following, problem = page.locator(".following"), page.get_by_role("alert")
        expect(following).to_contain_text(f"{FOLLOWING}. The newest data is ")
        page.locator("h1").select_text()
        expect(following).to_contain_text("Paused while text is selected")
        page.evaluate("getSelection().removeAllRanges()")

        # To the page, a server that is stopped is a tunnel that has stalled.
        os.kill(server.pid, signal.SIGSTOP)
        try:
            expect(problem).to_contain_text("perfreport serve does not answer")
            assert FOLLOWING not in following.text_content()
        finally:
            os.kill(server.pid, signal.SIGCONT)
        expect(problem).to_be_hidden()

        job.recording.rename(job.folder / "moved")
        try:
            expect(problem).to_contain_text("The job cannot be followed")
        finally:
            (job.folder / "moved").rename(job.recording)
        expect(following).to_contain_text(FOLLOWING)


def test_an_update_keeps_clicks_scrolled_tables_and_calls(job, tmp_path):
    with served(job.recording, tmp_path / "scratch") as server, open_page(server.url, width=600) as page:
        page.evaluate("document.querySelector('#ranks .table').scrollLeft = 40")
        page.changed("view", lambda: page.press("Single calls"))
        page.keyboard.press("0")
        expect(page.locator(".note")).to_be_hidden()
        page.evaluate("""new MutationObserver(() => { window.flashed ||= !document.querySelector('.note').hidden; })
            .observe(document.querySelector('.note'), { attributes: true })""")
        for name in ("Pause", "Dark"):
            facts = page.locator(".facts").text_content()
            page.get_by_role("button", name=name).first.hover()
            page.mouse.down()
            expect(page.locator(".facts")).not_to_have_text(facts)
            page.mouse.up()
            if name == "Pause":
                page.press("Follow")
        expect(page.get_by_role("button", name="Dark")).to_have_attribute("aria-pressed", "true")
        assert page.evaluate("[document.querySelector('#ranks .table').scrollLeft, !!window.flashed]") == [40, False]


def test_a_copy_of_a_running_jobs_dataset_says_that_it_cannot_follow(job, tmp_path):
    tool("perfmerge", job.recording, "-o", tmp_path / "merged")
    with served(tmp_path / "merged", tmp_path / "scratch") as server, open_page(server.url) as page:
        expect(page.locator(".following")).to_contain_text(
            "This is a copy, which cannot follow the job. The newest data"
        )
        expect(page.get_by_role("button", name="Pause").first).to_be_hidden()


def test_a_failed_request_is_tried_again_and_a_stopped_server_is_plain_to_see(tmp_path):
    simulate(tmp_path / "recording", 2, 0.002)
    failed = []

    def fail_once(route):
        if failed:
            route.continue_()
        else:
            failed.append(route.request.url)
            route.abort()

    # The page asks for its calls by itself, soon after it has loaded.
    def intercept(page):
        page.route("**/api/events*", fail_once)

    with (
        served(tmp_path / "recording", tmp_path / "scratch") as server,
        open_page(server.url, "#view=1,1.01", may_lose_server=True, before_load=intercept) as page,
    ):
        expect(page.get_by_text("Arrows are messages")).to_be_visible()
        expect(page.locator(".note")).to_be_hidden()
        assert failed
        os.kill(server.pid, signal.SIGTERM)
        expect(page.get_by_role("alert")).to_be_in_viewport()


def test_it_waits_for_a_job_that_has_just_been_launched(job, tmp_path):
    simulate(tmp_path / "earlier", 2, 0.0005)

    def launch_once_it_waits(process):
        assert "waiting for the job to begin" in process.stderr.readline()
        (tmp_path / "earlier").rename(tmp_path / "jobs")

    with served(tmp_path / "jobs", tmp_path / "scratch", meanwhile=launch_once_it_waits) as server:
        assert server.get("report")["report"]["job"]["id"] == "simulated"
        with open_page(server.url, "#view=0.5,1&selection=0.6,0.7&ranks=1") as page:
            (tmp_path / "jobs/next").symlink_to(job.files[0].parent)
            expect(page.locator(".following")).to_contain_text("A newer job has begun")
            wait_until(lambda: page.state == {})
