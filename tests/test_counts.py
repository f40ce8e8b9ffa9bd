"""Programs whose calls and bytes are known get exactly those, under every MPI."""

import pytest
from harness import assert_detail_agrees_with_counters

pytestmark = pytest.mark.side_by_side


@pytest.mark.supports("C")
def test_point_to_point(any_mpi, tmp_path):
    job = any_mpi.run(tmp_path, 2, "point_to_point.c", PERFMPI_DETAIL="all")
    both = dict.fromkeys(["Init", "Finalize", "Barrier", "Comm_split", "Comm_free", "Request_free"], (1, 0, 0))
    both["Sendrecv_replace"] = (1, 120, 120)
    assert job.calls(0) == both | {
        "Send": (7, 4 + 160, 0),
        "Ssend": (1, 8, 0),
        "Bsend": (1, 12, 0),
        "Rsend": (1, 16, 0),
        "Irsend": (1, 20, 0),
        "Issend": (1, 24, 0),
        "Ibsend": (1, 28, 0),
        "Isend": (6002, 32 + 36 + 24000, 0),
        "Send_init": (1, 0, 0),
        "Start": (3, 132, 0),
        "Wait": (5, 0, 0),
        "Waitall": (2, 0, 0),
        "Type_vector": (2, 0, 0),
        "Type_commit": (2, 0, 0),
        "Type_free": (2, 0, 0),
        "Sendrecv": (1, 80, 84),
    }
    received = job.calls(1)
    for poll in ["Improbe", "Test", "Testany", "Testall", "Testsome"]:
        rows = job.table("counters", process=1, function=f"MPI_{poll}")
        assert received.pop(poll) == (1 + sum(row["empty_polls"] for row in rows), 0, 0)
    assert received == both | {
        **dict.fromkeys(["Probe", "Mprobe", "Cancel", "Waitany", "Waitsome", "Waitall", "Recv_init"], (1, 0, 0)),
        "Recv": (5, 0, 4 + 8 + 32 + 36),
        "Mrecv": (1, 0, 12),
        "Imrecv": (1, 0, 28),
        "Irecv": (6008, 0, 16 + 20 + 24 + 160 + 24000),
        "Iprobe": (5000, 0, 0),
        "Startall": (3, 0, 132),
        "Wait": (7, 0, 0),
        "Sendrecv": (1, 84, 80),
    }
    assert job.pairs == {(0, 1): (6018, 24672), (1, 0): (2, 204)}
    assert_detail_agrees_with_counters(job)
    assert len(job.table("calls", function="MPI_Iprobe")) < 50
    assert len(job.table("calls", failed=True)) == 1
    live = job.table("handles", process=1)[-1]
    assert [live[name] for name in ["requests", "pending_receives", "receives_cancelled", "communicators"]] == [
        0,
        0,
        1,
        0,
    ]


def collective_ints(rank):
    """The ints that each collective of collectives.c sends and receives."""
    root, own = rank == 1, rank + 1
    return {
        "Barrier": (0, 0),
        "Bcast": (5 * root, 5 * (not root)),
        "Reduce": (6, 6 * (rank == 0)),
        "Allreduce": (100, 100),
        "Scan": (7, 7),
        "Exscan": (8, 8 * (rank > 0)),
        "Reduce_scatter": (6, own),
        "Reduce_scatter_block": (12, 4),
        "Gather": (2, 6 * root),
        "Gatherv": (own, 6 * root),
        "Scatter": (9 * root, 3),
        "Scatterv": (6 * root, own),
        "Allgather": (9, 27),
        "Allgatherv": (own, 6),
        "Alltoall": (30, 30),
        "Alltoallv": (3 * rank + 6, 3 * rank + 6),
        "Alltoallw": (3 * rank + 6, 3 * rank + 6),
    }


def collective_calls(rank):
    calls = {"Init": (1, 0, 0), "Finalize": (1, 0, 0), "Cart_create": (1, 0, 0), "Wait": (17, 0, 0)}
    for name, (sent, received) in collective_ints(rank).items():
        calls[name] = calls["I" + name.lower()] = (1, 4 * sent, 4 * received)
    neighbours = 2 if rank == 1 else 1
    calls["Neighbor_allgather"] = (1, 8, 8 * neighbours)
    calls["Neighbor_alltoall"] = (1, 12 * neighbours, 12 * neighbours)
    return calls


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
    any_mpi.needs("large")
    job = any_mpi.run(tmp_path, 3, any_mpi.program("collectives.c", "-DLARGE", binding))
    new = {"Allreduce_init": (1, 0, 0), "Start": (2, 200, 200), "Isendrecv": (1, 12, 12), "Wait": (20, 0, 0)}
    assert [job.calls(rank) for rank in range(3)] == [collective_calls(rank) | new for rank in range(3)]
    assert_detail_agrees_with_counters(job)


@pytest.mark.supports("mpi4py")
def test_mpi4py_buffers_pickles_and_threads(any_mpi, tmp_path):
    job = any_mpi.run(tmp_path, 2, "python_calls.py")
    pickled = int(job.stdout[:3])
    both = {
        "Init_thread": (1, 0, 0),
        "Finalize": (1, 0, 0),
        "Allreduce": (20, 8000, 8000),
        "Issend": (75, 150, 0),
        "Waitall": (75, 0, 0),
        "Wait": (1, 0, 0),
    }
    # A pickled broadcast sends the size first, as an MPI_Count.
    assert job.calls(0) == both | {
        "Send": (2, 80 + pickled, 0),
        "Isend": (1, pickled, 0),
        "Irecv": (75, 0, 150),
        "Bcast": (2, 8 + pickled, 0),
    }
    assert job.calls(1) == both | {
        "Recv": (1, 0, 80),
        "Mprobe": (1, 0, 0),
        "Mrecv": (1, 0, pickled),
        "Irecv": (76, 0, 150 + pickled),
        "Bcast": (2, 0, 8 + pickled),
    }
    assert job.pairs == {(0, 1): (78, 230 + 2 * pickled), (1, 0): (75, 150)}
    assert all(rank["mpi_s"] <= rank["wall_s"] for rank in job.report["ranks"])
    assert_detail_agrees_with_counters(job)


@pytest.mark.supports("mpi4py")
def test_calls_that_mpi_makes_to_itself_do_not_count(mpi, tmp_path):
    job = mpi.run(tmp_path, 2, "inner_calls.py")
    timed = "Init_thread Finalize File_open File_close Win_allocate Win_free Intercomm_create"
    both = dict.fromkeys(timed.split(), (1, 0, 0)) | {"Win_fence": (2, 0, 0), "Sendrecv": (1, 5, 5)}
    both |= {"File_write_at_all": (1, 8, 0), "Put": (1, 8, 0)}
    assert [job.calls(0), job.calls(1)] == [both | {"Bcast": (1, 0, 7)}, both | {"Bcast": (1, 7, 0)}]
    assert job.pairs == {(0, 1): (1, 5), (1, 0): (1, 5)}
    assert_detail_agrees_with_counters(job)
