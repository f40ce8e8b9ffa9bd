"""The Python package inside a job."""

import subprocess
import sys

import perfmpi
import pytest
from support.commands import tool
from support.mpis import OPEN_MPI

PRINTED = "6 load Documented. [0, 1, 2] ['fetched']\n"


@pytest.mark.timing
def test_regions_steps_and_values_are_recorded(mpi, tmp_path):
    job = mpi.run(tmp_path, 2, "annotations.py")
    assert job.stdout == PRINTED
    counts = {region["name"]: region["count"] // 2 for region in job.report["regions"]}
    assert counts == {
        **dict.fromkeys(["outer", "réseau", "fails"], 5),
        "load": 2,
        "batches": 4,
        "fetch": 2,
        "stream": 3,
        "first": 1,
        "second": 1,
        "recursion": 20,
    }
    seconds = {region["name"]: region["per_rank"]["median_s"] for region in job.report["regions"]}
    # Neither counts the time for which it was suspended.
    assert 0.03 <= seconds["batches"] < 0.3 and seconds["fetch"] < 0.3
    assert 0.2 <= seconds["first"] < 0.4 <= seconds["second"]
    assert {(it["name"], it["depth"]) for it in job.table("regions", process=0)} >= {("outer", 0), ("réseau", 1)}
    values = {it["name"]: (it["count"], it["mean"], it["max"]) for it in job.report["values"]}
    assert values.keys() == {"loss", "recursion"} and values["loss"] == (10, 2, 4)
    assert 0.2 <= seconds["recursion"] <= values["recursion"][2]
    assert job.report["steps"]["count"] == 5
    assert len(job.warnings) == 2 and all("'nothing' is left out" in line for line in job.warnings)


@pytest.mark.parametrize("settings", [{"LD_PRELOAD": ""}, {"PERFMPI_DISABLE": "1"}], ids=["absent", "disabled"])
def test_without_recording_they_do_nothing(tmp_path, settings):
    job = OPEN_MPI.run(tmp_path, 1, "annotations.py", **settings)
    assert (job.stdout, job.stderr, list(tmp_path.iterdir())) == (PRINTED, "", [])


def test_a_program_without_mpi_is_annotated_under_run(tmp_path):
    program = "import perfmpi\nfor _ in range(7):\n with perfmpi.region('work'): perfmpi.step()"
    tool("perfmpi", "run", "-o", tmp_path, "--", sys.executable, "-c", program)
    found = perfmpi.open(tmp_path).report
    assert (found["steps"]["count"], [(it["name"], it["count"]) for it in found["regions"]]) == (7, [("work", 7)])


def test_a_decorated_generator_takes_values_errors_and_its_closing():
    log = []

    @perfmpi.region("echo")
    def echo():
        try:
            while True:
                try:
                    log.append((yield len(log)))
                except KeyError:
                    log.append("thrown")
        finally:
            log.append("closed")

    generator = echo()
    assert [next(generator), generator.send("sent"), generator.throw(KeyError)] == [0, 1, 2]
    generator.close()
    assert log == ["sent", "thrown", "closed"]


def test_a_wrong_name_is_refused_whether_or_not_it_is_recorded():
    for wrong in (lambda: perfmpi.region(3), lambda: perfmpi.value(None, 1), lambda: perfmpi.region("a")(dict)):
        with pytest.raises(TypeError):
            wrong()


def test_what_hook_torch_cannot_hook_costs_a_line_and_no_exception(capsys):
    with perfmpi.hook_torch(object(), object()):
        pass
    said = capsys.readouterr().err
    assert "leaves out the forward pass" in said and "leaves out an optimiser" in said


IN_A_CUDA_GRAPH = """
import sys, types, perfmpi
is_capturing = True
sys.modules["torch"] = types.SimpleNamespace(cuda=types.SimpleNamespace(is_current_stream_capturing=lambda: is_capturing))
class OnGpu:
    is_cuda = True
    def item(self):
        print("waited while capturing" if is_capturing else "waited")
        return 1.0
perfmpi.value("loss", OnGpu())
is_capturing = False
perfmpi.value("loss", OnGpu())
"""


def test_a_tensor_is_not_waited_for_while_a_cuda_graph_is_captured(tmp_path):
    """The program stands in for a GPU, on which that wait would spoil the capture."""
    assert tool("perfmpi", "run", "-o", tmp_path, "--", sys.executable, "-c", IN_A_CUDA_GRAPH).stdout == "waited\n"


def test_a_rank_imports_only_what_annotations_need():
    program = "import sys, perfmpi; print(*sorted(name for name in sys.modules if name.startswith('perfmpi')))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "perfmpi perfmpi._native\n"
