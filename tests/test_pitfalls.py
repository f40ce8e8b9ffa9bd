"""What mpi4py really calls, and ways in which profilers have miscounted. docs/support.md says where the other hazards are tested."""

import subprocess

import pytest
from harness import LIBRARY, assert_detail_agrees_with_counters, shared_library
from mpis import OPEN_MPI


def test_a_pickled_receive_waits_in_the_probe_which_alone_knows_the_communicator(mpi, tmp_path):
    job = mpi.run(tmp_path, 2, "mpi4py_habits.py", "recv")
    assert job.longest_wait == ("MPI_Mprobe", 0, 1)
    assert job.pairs == {(1, 0): (1, job.calls(0)["Mrecv"][2])}
    assert job.table("messages")[0]["communicator"] != 0
    assert_detail_agrees_with_counters(job)


def test_a_pickled_allreduce_is_a_chain_of_messages_on_a_hidden_communicator(tmp_path):
    job = OPEN_MPI.run(tmp_path, 4, "mpi4py_habits.py", "allreduce")
    assert "Allreduce" not in job.calls(0)
    assert len({message["tag"] for message in job.table("messages")}) == 21
    assert (3, 0) not in job.pairs, "rank 0 hears of rank 3 only through rank 2"
    assert job.report["waiting"]["culprits"][0]["rank"] == 3
    assert job.table("handles", process=0)[-1]["communicators"] <= 1
    assert_detail_agrees_with_counters(job)


def test_pickled_collectives_are_two_calls_and_wait_in_the_tiny_one(mpi, tmp_path):
    job = mpi.run(tmp_path, 2, "mpi4py_habits.py", "objects")
    counts = {name: count for name, (count, *_) in job.calls(0).items()}
    assert [counts[name] for name in ["Bcast", "Gather", "Gatherv", "Allgather", "Allgatherv"]] == [2, 1, 1, 1, 1]
    size, payload = job.table("calls", process=0, function="MPI_Bcast")
    assert size["bytes_received"] <= 8
    assert payload["bytes_received"] > 1000
    assert max(job.table("waits"), key=lambda wait: wait["wait_ns"])["call"] == size["call"]


def test_a_failing_call_is_ordinary(mpi, tmp_path):
    job = mpi.run(tmp_path, 2, "mpi4py_habits.py", "failing")
    assert job.calls(0) == dict.fromkeys(["Init_thread", "Send", "Finalize"], (1, 0, 0))
    assert (len(job.table("calls", failed=True)), job.pairs) == (2, {})


def test_dropped_requests_and_communicators_stay_live(tmp_path):
    live = OPEN_MPI.run(tmp_path, 1, "mpi4py_habits.py", "dropping").table("handles")[-1]
    assert [live[name] for name in ["requests", "pending_receives", "communicators"]] == [5, 5, 5]


@pytest.mark.parametrize("explicitly", [[], ["finalize"]], ids=["at-exit", "explicit"])
def test_callbacks_may_call_mpi_from_inside_finalize(mpi, tmp_path, explicitly):
    job = mpi.run(tmp_path, 2, "mpi4py_habits.py", "at_exit", *explicitly)
    assert job.stdout.count("called back") == 2 * len(explicitly), "once Python has shut down, only mpi4py's own run"
    assert (job.report["job"]["state"], job.report["warnings"]) == ("finished", [])
    assert "Allreduce" not in job.calls(0)


@pytest.mark.supports("C")
def test_null_types_and_handles_that_are_freed_early_or_reused(any_mpi, tmp_path):
    job = any_mpi.run(tmp_path, 2, "ignored.c")
    assert job.pairs == {(0, 1): (3, 28), (1, 0): (3, 36)}
    assert [job.calls(0)[name] for name in ("Send", "Irecv", "Isend")] == [(1, 0, 0), (2, 0, 16), (3, 28, 0)]


def test_more_than_32_bits_of_bytes_and_microseconds(mpi, tmp_path):
    clock = {"LD_PRELOAD": f"{LIBRARY}:{shared_library('stand_ins/bad_clock.c')}", "CLOCK_PPM": 10**11}
    job = mpi.run(tmp_path, 1, "overflow.c", 0, **clock)
    assert [job.calls(0)[name] for name in ("Bcast", "Sendrecv")] == [(1, 3 << 30, 0), (4608, 9 << 29, 9 << 29)]
    assert job.pairs == {(0, 0): (4608, 9 << 29)}
    (rank,) = job.report["ranks"]
    assert 2**32 / 1e6 < rank["calls"]["MPI_Sendrecv"]["time_s"] <= rank["wall_s"]


@pytest.mark.long
def test_more_than_31_bits_of_calls(tmp_path):
    assert OPEN_MPI.run(tmp_path, 1, "overflow.c", 2**31 + 5, timeout_s=1500).calls(0)["Send"] == (2**31 + 5, 0, 0)


def test_a_clock_so_coarse_that_readings_are_equal(tmp_path):
    without_counter = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs none /sys/devices/system/clocksource && exec "$@"',
        "sh",
    ]
    if subprocess.run([*without_counter, "true"], check=False).returncode != 0:
        pytest.skip("this machine does not allow the namespaces")
    clock = {"LD_PRELOAD": f"{LIBRARY}:{shared_library('stand_ins/bad_clock.c')}", "CLOCK_TICK_NS": 4_000_000}
    job = OPEN_MPI.run(tmp_path, 2, "busy.c", 1000, before=without_counter, **clock)
    assert job.calls(1)["Sendrecv_replace"] == (1000, 4000, 4000)
    assert any(call["start_ns"] == call["end_ns"] for call in job.table("calls"))
    assert_detail_agrees_with_counters(job)


def test_a_call_site_is_one_site_wherever_each_rank_loaded_the_program(tmp_path):
    job = OPEN_MPI.run(tmp_path, 3, OPEN_MPI.program("busy.c", "-fPIE", "-pie"), 5)
    (site,) = {call["site"] for call in job.table("calls", function="MPI_Allreduce")}
    assert site is not None


def test_processes_with_one_host_name_and_pid_keep_a_file_each(tmp_path):
    own_pids = ["unshare", "-rp", "--fork", "--mount-proc"]
    if subprocess.run([*own_pids, "true"], check=False).returncode != 0:
        pytest.skip("this machine does not allow the namespaces")
    job = OPEN_MPI.run(
        tmp_path,
        2,
        [*own_pids, *OPEN_MPI.program("busy.c")],
        10,
        OMPI_MCA_btl="tcp,self",
        OMPI_MCA_btl_tcp_if_include="lo",
    )
    assert [row["pid"] for row in job.table("processes")] == [1, 1]
    assert job.pairs == {(0, 1): (10, 40), (1, 0): (10, 40)}
