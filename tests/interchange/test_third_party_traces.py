"""Other people's traces, whose right answers are known. PERFMPI_SAMPLE_TRACES names the folder that holds them."""

import os
from pathlib import Path

import pytest
from support.commands import report
from support.job import merge_inputs

FOLDER = Path(os.environ.get("PERFMPI_SAMPLE_TRACES", ""))
pytestmark = pytest.mark.skipif(not FOLDER.name, reason="PERFMPI_SAMPLE_TRACES is unset")


@pytest.mark.parametrize(
    ("name", "gpus", "copies"),
    [
        ("2gpu-before", [(1993, 33, 270_863_484), (2017, 33, 264_324_724)], (1020, 8_046_134_544)),
        ("2gpu-after", [(1793, 31, 237_473_368), (1794, 31, 251_362_038)], (904, 7_195_376_896)),
        ("tiny", [(2, 0, 4129)], (1, 4)),
        ("2022-mpi", [(5, 0, 88_573_480)], (15, 3_932_160_000)),
    ],
)
def test_nsights_kernels_and_copies(name, gpus, copies):
    found = report(FOLDER / f"nsys-{name}.sqlite")
    nccl = [gpu["nccl_kernels"] for gpu in found["gpu_efficiency"]["gpus"]]
    assert [(gpu["kernels"], count, round(gpu["kernel_s"] * 1e9)) for gpu, count in zip(found["gpus"], nccl)] == gpus
    kinds = [kind for kind in found["gpu_efficiency"]["copies"] if kind["name"] != "set"]
    assert (sum(kind["count"] for kind in kinds), sum(kind["bytes"] for kind in kinds)) == copies


def test_nsights_mpi_calls_of_2022():
    (rank,) = report(FOLDER / "nsys-2022-mpi.sqlite")["ranks"]
    assert (rank["rank"], rank["calls"]["MPI_Send"]["count"], rank["calls"]["MPI_Recv"]["count"]) == (0, 10, 5)


def test_extraes_efficiencies_and_messages(tmp_path):
    job = merge_inputs(tmp_path, FOLDER / "epoch_2proc.prv.gz")
    found = [round(job.report["efficiency"][name], 5) for name in ("load_balance", "communication", "parallel")]
    assert found == [0.99761, 0.99616, 0.99378]
    assert sum(count for count, _ in job.pairs.values()) == job.arrow("messages").num_rows == 1156
