"""The rest of MPI that can block or move data."""

import pytest
from harness import assert_detail_agrees_with_counters, report, tool


def once(names):
    return dict.fromkeys(["Init", "Finalize", *names.split()], (1, 0, 0))


@pytest.mark.supports("One-sided")
def test_one_sided(any_mpi, tmp_path):
    job = any_mpi.run(tmp_path, 2, "one_sided.c")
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


def test_a_late_fence_is_blamed_from_counters_too(mpi, tmp_path):
    assert mpi.run(tmp_path, 2, "one_sided.c", PERFMPI_DETAIL="off").report["waiting"]["culprits"][0]["rank"] == 1


@pytest.mark.supports("MPI-IO")
def test_files(any_mpi, tmp_path):
    job = any_mpi.run(tmp_path, 2, "files.c")
    expected = once("File_write_at_all_end File_sync Barrier File_close") | {
        "File_open": (2, 0, 0),
        "Wait": (2, 0, 0),
        "File_write_ordered": (1, 4, 0),
        "File_write_shared": (1, 8, 0),
        "File_write_at_all": (1, 12, 0),
        "File_iwrite_at": (1, 16, 0),
        "File_write_at_all_begin": (1, 20, 0),
        "File_read_at": (1, 0, 20),
        "File_read_all": (1, 0, 24),
        "File_iread_at_all": (1, 0, 28),
    }
    assert [job.calls(0), job.calls(1), job.pairs] == [expected, expected, {}]
    assert job.longest_wait == ("MPI_File_write_ordered", 0, 1)
    assert_detail_agrees_with_counters(job)


@pytest.mark.supports("Persistent collectives")
def test_persistent_collectives(any_mpi, tmp_path):
    any_mpi.needs("mpi4")
    job = any_mpi.run(tmp_path, 2, "persistent.c")
    both = once("Cart_create Barrier_init Bcast_init Allreduce_init Neighbor_alltoall_init")
    both |= {"Wait": (8, 0, 0), "Request_free": (4, 0, 0)}
    assert [job.calls(0), job.calls(1)] == [both | {"Start": (8, 248, 240)}, both | {"Start": (8, 240, 248)}]
    assert_detail_agrees_with_counters(job)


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


@pytest.mark.supports("Sessions")
@pytest.mark.parametrize("with_init", [[], ["init"]], ids=["alone", "around-init"])
def test_sessions(any_mpi, tmp_path, with_init):
    any_mpi.needs("mpi4", *["sessions-beside-init"] * len(with_init))
    job = any_mpi.run(tmp_path, 2, "sessions.c", *with_init)
    names = "Session_init Comm_create_from_group Comm_free Session_finalize" + " Init Finalize" * len(with_init)
    both = dict.fromkeys(names.split(), (1, 0, 0)) | {"Allreduce": (1, 4, 4)}
    assert [job.calls(0), job.calls(1)] == [both | {"Recv": (1, 0, 4)}, both | {"Send": (1, 4, 0)}]
    assert (job.pairs, job.report["job"]["state"]) == ({(1, 0): (1, 4)}, "finished")
    assert_detail_agrees_with_counters(job)


@pytest.mark.supports("Sessions")
def test_a_session_of_mpi4py_is_recorded_from_its_first_communicator(any_mpi, tmp_path):
    any_mpi.needs("mpi4")
    job = any_mpi.run(tmp_path, 2, "session.py")
    assert [job.calls(1)[name] for name in ("Allreduce", "Sendrecv")] == [(1, 8, 8), (1, 4, 3)]
    assert (job.pairs, job.report["job"]["state"]) == ({(0, 1): (1, 3), (1, 0): (1, 4)}, "finished")
    assert ["started unseen" in warning for warning in job.report["warnings"]] == [True]


@pytest.mark.supports("Spawn, `mpi4py.futures`")
@pytest.mark.parametrize("ranks", [1, None], ids=["launched", "singleton"])
def test_spawned_workers_are_a_world_of_the_same_job(mpi, tmp_path, ranks):
    mpi.needs("spawn")
    crowding = {"OMPI_MCA_rmaps_base_oversubscribe": 1, "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe"}
    job = mpi.run(tmp_path, ranks, "futures.py", OMPI_MCA_btl_tcp_if_include="lo", **crowding)
    assert job.stdout == "45\n"
    assert len({file.parent for file in job.files}) == 1
    manager, workers = job.report["worlds"]
    assert (manager["ranks"], workers["ranks"], job.report["job"]["ranks"]) == (1, 2, 1)
    assert job.calls(0)["Comm_spawn"][0] == 1
    assert sum(row["empty_polls"] for row in job.table("counters", process=0)) > 0
    assert job.report["ranks"][0]["compute_s"] > 0, "it sleeps between polls"
    assert any("--world 1" in warning for warning in job.report["warnings"])

    spawned = report(job.merged, "--world", 1)
    assert [warning.split(",")[0] for warning in spawned["warnings"] if "no pair" in warning] == ["On ranks 0-1"]
    assert [rank["rank"] for rank in spawned["ranks"]] == [0, 1]
    assert [rank["calls"]["MPI_Sendrecv"]["bytes_sent"] for rank in spawned["ranks"]] == [3, 4]
    assert [(pair["src"], pair["dst"], pair["bytes"]) for pair in spawned["pairs"]] == [(0, 1, 3), (1, 0, 4)]
    assert "no world 2" in tool("perfreport", job.merged, "--world", 2, check=False).stderr
