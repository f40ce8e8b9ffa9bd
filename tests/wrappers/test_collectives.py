"""Collectives get their exact counts and bytes, under every MPI."""

import pytest
from support.job import assert_detail_agrees_with_counters
from support.scenarios import check_large_counts, collective_calls, once


@pytest.mark.supports("C")
@pytest.mark.parametrize("form", [[], ["in-place"]], ids=["apart", "in-place"])
def test_collectives(any_mpi, tmp_path, form):
    job = any_mpi.run(tmp_path, 3, "collectives.c", *form)
    assert [job.calls(rank) for rank in range(3)] == [collective_calls(rank) for rank in range(3)]
    assert job.pairs == {}
    assert len(job.table("collectives")) == 37
    assert_detail_agrees_with_counters(job)


@pytest.mark.supports("Large counts")
@pytest.mark.parametrize("binding", ["-Wl,-z,lazy", "-Wl,-z,now,-z,relro"])
def test_large_counts_count_under_the_plain_name(any_mpi, tmp_path, binding):
    check_large_counts(any_mpi, tmp_path, binding)


@pytest.mark.supports("Persistent collectives")
def test_persistent_collectives(any_mpi, tmp_path):
    any_mpi.needs("mpi4")
    job = any_mpi.run(tmp_path, 2, "persistent.c")
    both = once("Cart_create Barrier_init Bcast_init Allreduce_init Neighbor_alltoall_init")
    both |= {"Wait": (8, 0, 0), "Request_free": (4, 0, 0)}
    assert [job.calls(0), job.calls(1)] == [both | {"Start": (8, 248, 240)}, both | {"Start": (8, 240, 248)}]
    assert_detail_agrees_with_counters(job)


@pytest.mark.supports("Intercommunicators, neighbourhoods")
def test_intercommunicators_and_graphs(any_mpi, tmp_path):
    job = any_mpi.run(tmp_path, 3, "topologies.c")
    expected = {
        "Bcast": [(0, 12), (0, 0), (12, 0)],
        "Reduce": [(16, 0), (0, 0), (0, 16)],
        "Gatherv": [(0, 40), (20, 0), (20, 0)],
        "Allgather": [(8, 16), (8, 8), (8, 8)],
        "Neighbor_alltoallv": [(12, 12), (4, 4), (8, 8)],
        "Ineighbor_allgather": [(12, 24), (12, 12), (12, 12)],
    }
    assert {name: [job.calls(rank)[name][1:] for rank in range(3)] for name in expected} == expected
    assert job.pairs == {(0, 1): (1, 24), (2, 0): (1, 28)}
    assert_detail_agrees_with_counters(job)
