"""Annotations in C, pausing, and call sites."""

import pytest
from support.mpis import OPEN_MPI
from support.paths import PROGRAMS


@pytest.mark.parametrize("flags", [(), ("-fno-pic", "-no-pie")], ids=["pie", "no-pie"])
def test_annotations_pausing_and_call_sites(mpi, tmp_path, flags):
    program = mpi.program("annotated.c", *flags)
    bare = mpi.run(tmp_path, 2, program, LD_PRELOAD="")
    assert (bare.stdout.count("done"), bare.files) == (2, [])

    job = mpi.run(tmp_path, 2, program)
    assert job.report["steps"]["count"] == 30
    assert {region["name"]: region["count"] for region in job.report["regions"]} == {"step": 60, "exchange": 60}
    assert job.report["values"] == [{"name": "loss", "count": 60, "min": 1, "mean": 15.5, "max": 30, "last": 1}]
    assert {(row["name"], row["depth"]) for row in job.table("regions")} == {("step", 0), ("exchange", 1)}

    assert job.calls(0)["Barrier"] == (30, 0, 0)
    kept = job.table("calls", process=0, function="MPI_Barrier")
    assert [call["sequence"] for call in kept] == [*range(1, 11), *range(21, 31)]
    assert [gap["start_ns"] >= kept[9]["end_ns"] for gap in job.table("gaps", process=0)] == [True]

    line = (PROGRAMS / "annotated.c").read_text().split("/* the barrier */")[0].count("\n") + 1
    assert [site["where"] for site in job.report["sites"] if site["function"] == "MPI_Barrier"] == [
        f"annotated.c:{line} (main)"
    ]


def test_a_call_site_is_one_site_wherever_each_rank_loaded_the_program(tmp_path):
    job = OPEN_MPI.run(tmp_path, 3, OPEN_MPI.program("busy.c", "-fPIE", "-pie"), 5)
    (site,) = {call["site"] for call in job.table("calls", function="MPI_Allreduce")}
    assert site is not None
