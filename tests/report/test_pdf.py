"""The PDF, as Poppler and qpdf read it."""

import re
import shutil
import subprocess
import xml.etree.ElementTree

import pytest
from support.commands import report, tool
from support.mpis import OPEN_MPI
from support.nvml import nvml_stub
from support.paths import RELEASE, ROOT
from support.perfmpi_run import run, run_step

MARGIN = 40


def read(*command):
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stderr == ""
    return result.stdout


def pages(folder, *arguments):
    """The text of each page, once the file has proved sound, self-contained, and free of overlapping words."""
    file = folder / "report.pdf"
    tool("perfreport", *arguments, "-o", file, env={"TMPDIR": str(folder)})
    read("qpdf", "--check", file)
    assert read("pdfimages", "-list", file).splitlines()[2:] == []
    assert {tuple(font.split()[-5:-2]) for font in read("pdffonts", file).splitlines()[2:]} == {("yes",) * 3}
    for page in xml.etree.ElementTree.fromstring(read("pdftotext", "-bbox", file, "-")).findall(".//{*}page"):
        words = [(*(float(word.get(edge)) for edge in ("xMin", "xMax", "yMin", "yMax")), word.text) for word in page]
        assert [word for word in words if word[0] < MARGIN or word[1] > float(page.get("width")) - MARGIN + 8] == []
        words.sort()
        for at, (_, right, top, bottom, text) in enumerate(words):
            beside = (other for other in words[at + 1 :] if other[0] < right - 0.5)
            assert [(text, it[4]) for it in beside if min(bottom, it[3]) - max(top, it[2]) > 2] == []
    return [" ".join(page.split()) for page in read("pdftotext", "-layout", file, "-").split("\f")[:-1]]


@pytest.mark.timing
@pytest.mark.parametrize(("hosts", "each"), [(1, 1), (2, 4), (32, 8)])
def test_the_report_on_so_many_gpus(tmp_path, hosts, each):
    roles = [",".join(f"training:{100 - 7 * gpu - host}" for gpu in range(each)) for host in range(hosts)]
    tasks = [(f"nid{host:06}", nvml_stub(gpus=own)) for host, own in enumerate(roles)]
    job = run_step(tmp_path, tasks, "sleep", 3, STUB_START_MS=1000)
    found, text = job.report["saturation"], pages(tmp_path, job.recording)
    facts = ["pretrain, step 0", "sleep 3", "Slurm job 4711.0", "alps", f"{hosts * each} × Stub", "GPU energy"]
    sentences = job.report["summary"] + found["notes"] + job.report["warnings"]
    assert [it for it in facts + sentences if it not in text[0]] == []
    assert f"{found['utilisation']['mean'] * 100:.0f} % {found['utilisation']['grade']}" in text[0]
    (plots,) = (page for page in text if "GPUs over time" in page)
    assert [it["title"] for it in found["metrics"] if f"{it['title']} mean" not in plots] == []
    assert " ".join(text).count("no data") == len(found["maps"]) == 6
    assert [it["title"] for it in found["metrics"] if it["meaning"] not in text[-1]] == []
    assert (text[-1].startswith("Glossary"), len(text) <= 8) == (True, True)
    assert (tmp_path / "report.pdf").stat().st_size < 2e6


@pytest.mark.timing
def test_a_job_without_gpus_has_its_imbalance_and_findings(tmp_path):
    job = OPEN_MPI.run(tmp_path, 4, "straggler.py", "buffers", 3, **nvml_stub(OPEN_MPI, ""))
    text, finding = " ".join(pages(tmp_path, job.merged)), job.report["findings"][0]
    expected = ["GPUs none", "MPI imbalance", "Load balance", "Who the others wait for", "MPI_Allreduce", "Glossary"]
    assert [it for it in expected + [finding[key] for key in ("headline", "summary", "advice")] if it not in text] == []
    assert "Tensor" not in text


@pytest.mark.timing
def test_several_jobs_or_a_folder_of_them_give_one_file(tmp_path):
    for step in (0, 1):
        job = run_step(tmp_path, [("north", nvml_stub(gpus="busy"))], "sleep", 0.4, step=step)
    tool("perfmerge", job.recording)
    text = pages(tmp_path, job.recording)
    numbers = re.findall(r"pretrain, step \d \d.*? mWh (\d+)", text[0])
    assert [text[int(number) - 1][:16] for number in numbers] == ["pretrain, step 0", "pretrain, step 1"]
    assert (text[0][:6], sum(page.startswith("Glossary") for page in text)) == ("2 jobs", 1)
    assert pages(tmp_path, job.recording, "--job", "4711.1")[0].startswith("pretrain, step 1")

    shutil.copytree(ROOT / "tests/samples/dataset-v1", tmp_path / "kept/old")
    shutil.copytree(job.merged, tmp_path / "kept/new")
    assert pages(tmp_path, tmp_path / "kept")[0].startswith("2 jobs")
    assert pages(tmp_path, job.recording, job.merged, ROOT / "tests/samples/recording-v1")[0].startswith("3 jobs")

    datasets = [tmp_path / "kept/old", tmp_path / "kept/new"]
    assert pages(tmp_path, *datasets, "--job", "4711.1")[0].startswith("pretrain, step 1")
    refused = tool("perfreport", job.merged, "--job", "another", "-o", tmp_path / "none.pdf", check=False)
    assert "no job matches" in refused.stderr and not (tmp_path / "none.pdf").exists()


@pytest.mark.timing
def test_a_job_that_cannot_be_shown_costs_no_other(tmp_path):
    short = run(tmp_path, "true").report["job"]["id"]
    job = run(tmp_path, "sleep", 1.2)
    result = tool("perfreport", job.recording, "--from", "1s", "-o", tmp_path / "late.pdf")
    assert f"leaving out job {short}" in result.stderr
    failed = tool("perfreport", job.recording, "--from", "1h", "-o", tmp_path / "late.pdf", check=False)
    assert (failed.returncode, "sleep 1.2" in read("pdftotext", tmp_path / "late.pdf", "-")) == (1, True)


def test_users_text_stays_text(tmp_path):
    name = "a) Tj /JS (x\\ Größe \x1b[2J\u202e訓練"
    job = run_step(tmp_path, [("north", {})], "sh", "-c", "sleep 0.2", "x" * 250, "y " * 120, SLURM_JOB_NAME=name)
    text = pages(tmp_path, job.recording)[0]
    assert r"a) Tj /JS (x\ Größe \u{1b}[2J\u{202e}\u{8a13}\u{7df4}" in text
    assert (text.count("x") >= 250, report(job.recording)["job"]["name"]) == (True, name)


def test_a_pdf_goes_to_a_pipe_but_not_to_a_terminal(tmp_path):
    command = [RELEASE / "perfreport", ROOT / "tests/samples/recording-v1", "--format", " PDF"]
    assert subprocess.run(command, capture_output=True, check=True).stdout.startswith(b"%PDF-")
    with open("/dev/ptmx", "wb") as terminal:
        refused = subprocess.run(command, stdout=terminal, stderr=subprocess.PIPE, text=True, check=False)
    assert (refused.returncode, "-o" in refused.stderr) == (2, True)
