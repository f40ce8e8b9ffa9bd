"""Jobs that start MPI through sessions, or spawn more processes."""

import pytest
from support.commands import report, tool
from support.scenarios import check_sessions


@pytest.mark.supports("Sessions")
@pytest.mark.parametrize("with_init", [[], ["init"]], ids=["alone", "around-init"])
def test_sessions(any_mpi, tmp_path, with_init):
    check_sessions(any_mpi, tmp_path, with_init)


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
