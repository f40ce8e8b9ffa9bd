"""One-sided communication."""

import pytest
from support.scenarios import check_one_sided

pytestmark = pytest.mark.timing


@pytest.mark.supports("One-sided")
def test_one_sided(any_mpi, tmp_path):
    check_one_sided(any_mpi, tmp_path)


def test_a_late_fence_is_blamed_from_counters_too(mpi, tmp_path):
    assert mpi.run(tmp_path, 2, "one_sided.c", PERFMPI_DETAIL="off").report["waiting"]["culprits"][0]["rank"] == 1
