"""Point-to-point calls get their exact counts and bytes, under every MPI."""

import pytest
from support.job import assert_detail_agrees_with_counters
from support.scenarios import check_point_to_point, once


@pytest.mark.timing
@pytest.mark.supports("C")
def test_point_to_point(any_mpi, tmp_path):
    check_point_to_point(any_mpi, tmp_path)


@pytest.mark.supports("Partitioned messages")
def test_partitioned(any_mpi, tmp_path):
    any_mpi.needs("mpi4")
    job = any_mpi.run(tmp_path, 2, any_mpi.program("persistent.c", "-DPARTITIONED"))
    both, twice = once("Cart_create Request_free") | {"Wait": (2, 0, 0)}, (2, 0, 0)
    readying = dict.fromkeys(["Pready", "Pready_range", "Pready_list"], twice)
    assert job.calls(0) == both | once("Psend_init") | readying | {"Start": (2, 320, 0)}
    assert job.calls(1) == both | once("Precv_init") | {"Parrived": twice, "Start": (2, 0, 320)}
    assert job.pairs == {(0, 1): (2, 320)}
    assert_detail_agrees_with_counters(job)


@pytest.mark.supports("C")
def test_null_types_and_handles_that_are_freed_early_or_reused(any_mpi, tmp_path):
    job = any_mpi.run(tmp_path, 2, "ignored.c")
    assert job.pairs == {(0, 1): (3, 28), (1, 0): (3, 36)}
    assert [job.calls(0)[name] for name in ("Send", "Irecv", "Isend")] == [(1, 0, 0), (2, 0, 16), (3, 28, 0)]
