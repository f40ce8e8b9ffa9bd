"""Jobs with known call counts, which run both natively and on an emulated processor."""

from support.job import assert_detail_agrees_with_counters


def check_point_to_point(mpi, folder):
    job = mpi.run(folder, 2, "point_to_point.c", PERFMPI_DETAIL="all")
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


def check_large_counts(mpi, folder, binding):
    mpi.needs("large")
    job = mpi.run(folder, 3, mpi.program("collectives.c", "-DLARGE", binding))
    new = {"Allreduce_init": (1, 0, 0), "Start": (2, 200, 200), "Isendrecv": (1, 12, 12), "Wait": (20, 0, 0)}
    assert [job.calls(rank) for rank in range(3)] == [collective_calls(rank) | new for rank in range(3)]
    assert_detail_agrees_with_counters(job)


def once(names):
    return dict.fromkeys(["Init", "Finalize", *names.split()], (1, 0, 0))


def check_one_sided(mpi, folder):
    job = mpi.run(folder, 2, "one_sided.c")
    expected = once("Win_allocate Win_lock Win_flush Waitall Win_unlock Win_free") | {
        "Win_fence": (2, 0, 0),
        "Put": (2, 4, 0),
        "Get": (1, 0, 8),
        "Accumulate": (1, 12, 0),
        "Get_accumulate": (2, 16, 36),
        "Fetch_and_op": (2, 4, 8),
        "Compare_and_swap": (1, 8, 4),
        "Rput": (1, 24, 0),
        "Rget": (1, 0, 28),
        "Raccumulate": (1, 32, 0),
        "Rget_accumulate": (1, 36, 36),
    }
    assert [job.calls(0), job.calls(1), job.pairs] == [expected, expected, {}]
    assert [call["peer"] for call in job.table("calls", function="MPI_Get")] == [1, 0]
    assert job.longest_wait == ("MPI_Win_fence", 0, 1)
    assert_detail_agrees_with_counters(job)


def check_sessions(mpi, folder, with_init):
    mpi.needs("mpi4", *["sessions-beside-init"] * len(with_init))
    job = mpi.run(folder, 2, "sessions.c", *with_init)
    names = "Session_init Comm_create_from_group Comm_free Session_finalize" + " Init Finalize" * len(with_init)
    both = dict.fromkeys(names.split(), (1, 0, 0)) | {"Allreduce": (1, 4, 4)}
    assert [job.calls(0), job.calls(1)] == [both | {"Recv": (1, 0, 4)}, both | {"Send": (1, 4, 0)}]
    assert (job.pairs, job.report["job"]["state"]) == ({(1, 0): (1, 4)}, "finished")
    assert_detail_agrees_with_counters(job)


def check_throwing_handler(mpi, folder):
    job = mpi.run(folder, 2, "throwing.cpp")
    assert job.stdout.count("caught 6") == 2
    assert [job.calls(0)[name] for name in ("Send", "Allreduce")] == [(3, 0, 0), (1, 4, 4)]
    assert len(job.table("calls", failed=True)) == 6


def check_threads(mpi, folder):
    job = mpi.run(folder, 2, "threads.c", PERFMPI_DETAIL="all")
    messages, size = 6 * 300 + 200, 6 * 300 * 8 + 200 * 4
    assert [job.calls(0)["Issend"], job.calls(1)["Irecv"]] == [(messages, size, 0), (messages, 0, size)]
    assert job.pairs == {(0, 1): (messages, size), (1, 0): (messages, size)}
    assert all(rank["mpi_s"] <= rank["wall_s"] for rank in job.report["ranks"])
    assert max(job.arrow("calls")["thread"].to_pylist()) <= 10, "a thread that ends leaves its state to the next"
    assert_detail_agrees_with_counters(job)
