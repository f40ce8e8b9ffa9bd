"""The `PERFMPI_` variables."""

import subprocess

from support.mpis import OPEN_MPI
from support.paths import LIBRARY


def test_a_setting_that_a_script_makes_before_mpi_starts_counts(tmp_path):
    script = "import os; os.environ['PERFMPI_DIR'] = 'elsewhere'; from mpi4py import MPI"
    OPEN_MPI.run(tmp_path, 1, [OPEN_MPI.python, "-c", script])
    assert len(list(tmp_path.glob("elsewhere/*/*.perfmpi"))) == 1


def test_a_bad_setting_is_named_once_and_the_job_is_recorded(mpi, tmp_path):
    job = mpi.run(tmp_path, 3, "busy.c", 10, PERFMPI_INTERVAL="fast")
    assert [warning.split()[1] for warning in job.warnings] == ['PERFMPI_INTERVAL="fast"']
    assert job.calls(2)["Allreduce"] == (10, 40, 40)


def test_nothing_happens_without_mpi_or_when_disabled(tmp_path):
    listing = subprocess.run(["ls"], env={"LD_PRELOAD": str(LIBRARY)}, cwd=tmp_path, capture_output=True, check=True)
    assert listing.stdout + listing.stderr == b""
    assert OPEN_MPI.run(tmp_path, 2, "busy.c", 10, PERFMPI_DISABLE="1").warnings == []
    assert list(tmp_path.iterdir()) == []
