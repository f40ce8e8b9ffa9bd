"""Steps are found in the calls of programs that do not mark them."""

import pytest
from support.mpis import OPEN_MPI


@pytest.mark.parametrize("how", ["anyone", "heartbeat"])
def test_neither_unnamed_senders_nor_a_timer_hide_the_steps(tmp_path, how):
    job = OPEN_MPI.run(tmp_path, 2, "unmarked_steps.py", how, OMPI_MCA_mpi_yield_when_idle=1)
    assert job.report["steps"]["count"] == 100
