"""Three real pipeline- and data-parallel jobs, against the answers of their authors (ByteDance-Seed/StragglerAnalysis).

Their slowdown is against a replay in which each kind of operation takes the same time on every worker and in every step.
PERFMPI_SAMPLE_TRACES names the folder that holds `stragglers/`.
"""

import os
from pathlib import Path
from typing import NamedTuple

import pytest
from support.job import merge_inputs
from support.straggler_trace import convert

FOLDER = Path(os.environ.get("PERFMPI_SAMPLE_TRACES", ""))
pytestmark = [pytest.mark.long, pytest.mark.skipif(not FOLDER.name, reason="PERFMPI_SAMPLE_TRACES is unset")]


class Answer(NamedTuple):
    steps: int
    messages: int
    cause: str
    culprits: list
    """Empty where it is a different rank in each step."""
    slowdown: float


ANSWERS = {
    # One worker was slowed on purpose.
    "AR": Answer(44, 33_792, "compute", [0], 1.97),
    # The sequences have uneven lengths.
    "SE": Answer(43, 22_016, "moving_straggler", [], 1.54),
    # The last stage has too much work.
    "ST": Answer(32, 1_536, "compute", [6, 7], 1.18),
}


@pytest.fixture(scope="module", params=ANSWERS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def job(name, tmp_path_factory):
    folder = tmp_path_factory.mktemp(name)
    return merge_inputs(folder, convert(FOLDER / f"stragglers/trace-{name}.parquet", folder))


def test_the_conversion_keeps_every_step_and_dependency(job, name):
    assert (job.report["warnings"], job.report["steps"]["count"]) == ([], ANSWERS[name].steps)
    messages = job.arrow("messages")
    assert messages.num_rows == messages.drop_null().num_rows == ANSWERS[name].messages
    sizes = {row["communicator"]: row["size"] for row in job.table("communicators")}
    assert all(row["members_seen"] == sizes[row["communicator"]] for row in job.table("collectives"))


def test_a_finding_has_the_authors_cause_and_culprits(job, name):
    """Theirs is of the whole run. In ST, the first stage also becomes a tenth slower after five steps."""
    findings = [finding for finding in job.report["findings"] if finding["onset_s"] is None]
    assert [finding["cause"] for finding in findings].count(ANSWERS[name].cause) == 1
    finding = next(finding for finding in findings if finding["cause"] == ANSWERS[name].cause)
    assert not ANSWERS[name].culprits or finding["ranks"] == ANSWERS[name].culprits


def test_the_findings_add_up_to_the_authors_slowdown(job, name):
    """Theirs covers all unevenness. In SE, that includes a last stage with more work."""
    lost_fraction = sum(finding["lost_fraction"] or 0 for finding in job.report["findings"])
    assert 1 / (1 - lost_fraction) == pytest.approx(ANSWERS[name].slowdown, rel=0.1)
