"""Samples of where the program is: Python's lines and collector, and Fortran's lines behind the binding."""

import collections
import sys
from pathlib import Path

import pytest
from support.mpis import MPICH
from support.paths import INSTALLED, PROGRAMS
from support.programs import marked_line
from support.stacks import PYTHON_VERSIONS

VERSIONS = [pytest.param(version, marks=pytest.mark.long) for version in PYTHON_VERSIONS]


def run(folder, version, mode, **settings):
    python = sys.executable if version == "own" else INSTALLED / f"python-{version}/bin/python"
    return MPICH.run(folder, None, [python, "-Wignore", PROGRAMS / "stacks.py", mode], **settings)


def stacks(job, table, **equal):
    """Each row, with its frames from the innermost out."""
    frames = {row["frame"]: row for row in job.table("python_frames")}
    for sample in job.table(table, **equal):
        stack, frame = [], sample["frame"]
        while frame is not None:
            stack.append(frames[frame])
            frame = frames[frame]["caller"]
        yield sample, stack


def own_line(stack):
    own = ((Path(row["file"]).name, row["function"], row["line"]) for row in stack if not row["is_library"])
    return next(own, None)


def marked(function, marker):
    return "stacks.py", function, marked_line("stacks.py", marker)


@pytest.mark.timing
@pytest.mark.parametrize("version", ["own", *VERSIONS])
def test_samples_fall_on_the_lines_that_take_the_time(tmp_path, version):
    job = run(tmp_path, version, "lines")
    samples = list(stacks(job, "stack_samples"))
    by_line = collections.defaultdict(list)
    for sample, stack in samples:
        by_line[own_line(stack)].append((sample, stack))

    busy = [marked("größe_訓練", "plain"), marked("batches", "generator"), ("far.py", "far", 303)]
    for line in busy:
        assert any(
            [row["function"] for row in stack[-3:]] == ["repeat", "on_lines", "<module>"] for _, stack in by_line[line]
        )
        assert not any(sample["collecting"] for sample, _ in by_line[line])
    assert any(stack[0]["file"].endswith("fractions.py") for _, stack in by_line[marked("in_library", "library")])
    assert any(sample["collecting"] and stack[0]["function"] == "repeat" for sample, stack in samples)
    assert {sample["state"] for sample, _ in by_line[marked("on_lines", "asleep")]} - {None} == {"asleep"}

    _, stack = next(stacks(job, "call_samples", function="MPI_Barrier"))
    assert own_line(stack) == marked("on_lines", "barrier")
    assert job.report["warnings"] == []


@pytest.mark.timing
@pytest.mark.parametrize("version", ["own", *VERSIONS])
def test_stacks_that_change_and_an_interpreter_that_ends_do_no_harm(tmp_path, version):
    job = run(tmp_path, version, "churn")
    assert (job.stdout, job.stderr, job.report["job"]["state"]) == ("done\n", "", "finished")
    samples = list(stacks(job, "stack_samples"))
    assert max(len(stack) for _, stack in samples) <= 128
    assert any(stack and stack[-1]["file"].endswith("threading.py") for _, stack in samples)


@pytest.mark.long
def test_an_unknown_python_gives_no_lines_and_a_note(tmp_path):
    job = run(tmp_path, "3.8", "churn")
    (note,) = job.report["warnings"]
    assert "Python 3.8." in note and "no Python line" in note
    assert job.table("python_frames") == [] != job.table("stack_samples")


@pytest.mark.timing
@pytest.mark.parametrize("mode", ["sandbox", "late_sandbox"])
def test_a_sandbox_that_kills_for_process_vm_readv_costs_neither_the_job_nor_its_lines(tmp_path, mode):
    job = run(tmp_path, "own", mode)
    assert (job.stdout, job.report["warnings"]) == ("done\n", [])
    assert marked("größe_訓練", "plain") in [own_line(stack) for _, stack in stacks(job, "stack_samples")]
    _, stack = next(stacks(job, "call_samples", function="MPI_Barrier"))
    assert own_line(stack) == marked("briefly", "sandboxed")


@pytest.mark.timing
@pytest.mark.parametrize("mode", ["deep", pytest.param("many", marks=pytest.mark.long)])
def test_frames_that_are_dropped_give_a_warning(tmp_path, mode):
    (warning,) = run(tmp_path, "own", mode).report["warnings"]
    assert "Python stacks lost frames" in warning


def test_sampling_can_be_switched_off(tmp_path):
    job = run(tmp_path, "own", "churn", PERFMPI_STACKS=" Off ")
    assert job.table("stack_samples") == job.table("call_samples") == job.report["warnings"] == []


@pytest.mark.timing
def test_fortran_calls_are_followed_past_the_binding(mpi, tmp_path):
    job = mpi.run(tmp_path, 2, mpi.program("bindings.F90", "-DHEADER", "-fallow-argument-mismatch", "-w"))
    sites = {row["site"]: row for row in job.table("sites")}
    source = (PROGRAMS / "bindings.F90").read_text().lower().splitlines()
    samples = job.table("call_samples")
    assert len(samples) >= 6
    for sample in samples:
        assert sample["function"].lower() in source[sites[sample["site_past_binding"]]["line"] - 1]
