"""The calls that mpi4py really makes."""

import pytest
from support.job import assert_detail_agrees_with_counters
from support.mpis import OPEN_MPI


@pytest.mark.timing
def test_a_pickled_receive_waits_in_the_probe_which_alone_knows_the_communicator(mpi, tmp_path):
    job = mpi.run(tmp_path, 2, "mpi4py_habits.py", "recv")
    assert job.longest_wait == ("MPI_Mprobe", 0, 1)
    assert job.pairs == {(1, 0): (1, job.calls(0)["Mrecv"][2])}
    assert job.table("messages")[0]["communicator"] != 0
    assert_detail_agrees_with_counters(job)


@pytest.mark.timing
def test_a_pickled_allreduce_is_a_chain_of_messages_on_a_hidden_communicator(tmp_path):
    job = OPEN_MPI.run(tmp_path, 4, "mpi4py_habits.py", "allreduce")
    assert "Allreduce" not in job.calls(0)
    assert len({message["tag"] for message in job.table("messages")}) == 21
    assert (3, 0) not in job.pairs, "rank 0 hears of rank 3 only through rank 2"
    assert job.report["waiting"]["culprits"][0]["rank"] == 3
    assert job.table("handles", process=0)[-1]["communicators"] <= 1
    assert_detail_agrees_with_counters(job)


@pytest.mark.timing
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
