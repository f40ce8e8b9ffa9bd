"""Other people's programs and tests give the same results with the library as without."""

import concurrent.futures
import re
import shutil

import pytest
from support.job import assert_detail_agrees_with_counters
from support.mpis import OPEN_MPI, SYSTEM, WHEELS
from support.paths import INSTALLED

pytestmark = pytest.mark.timing


SUITE = INSTALLED / "mpi4py-source/test/main.py"
QUICK_PART = (
    "p2p_buf|p2p_obj_matched|cco_buf_inter|cco_ngh_buf|request|grequest|errhandler|exceptions|file|win|comm_inter"
)
LONG_S = 1500


def run_suite(mpi, folder, ranks, selection, **settings):
    """The job, and each rank's outcome of each test."""
    folder.mkdir()
    logged = [
        "sh",
        "-c",
        'exec "$@" 2> "log.${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"',
        "sh",
        mpi.python,
        SUITE,
        "-v",
        # It races with a thread of its own, and now and then fails without perfmpi.
        *["-x", "test_util_pool.*.test_terminate"],
        *selection,
    ]
    # Two jobs at once would otherwise be bound to one core, and race to make one folder.
    apart = {"OMPI_MCA_hwloc_base_binding_policy": "none", "OMPI_MCA_orte_tmpdir_base": folder} if ranks == 1 else {}
    # Its hundreds of spawns hang Open MPI 4 without perfmpi too.
    job = mpi.run(folder, ranks, logged, check=False, timeout_s=LONG_S, MPI4PY_TEST_SPAWN="false", **apart, **settings)
    outcomes = {}
    for rank in range(ranks):
        log = (folder / f"log.{rank}").read_text(errors="replace")
        (ran,) = re.findall(r"(?m)^Ran (\d+) tests", log)
        # MPI's own messages can come between a test's name and its outcome.
        found = re.findall(
            r"(?ms)^\w+ \((test_[\w.]+)\).*?(?:\.\.\. |^)(ok$|FAIL$|ERROR$|skipped|expected failure)", log
        )
        assert len(found) >= int(ran)
        assert "perfmpi:" not in log
        outcomes |= {(rank, name): outcome for name, outcome in found}
    return job, outcomes


def compare_suite(mpi, folder, ranks, selection, at_least):
    with concurrent.futures.ThreadPoolExecutor(2 if ranks == 1 else 1) as pool:
        unrecorded = pool.submit(run_suite, mpi, folder / "bare", ranks, selection, LD_PRELOAD="")
        recorded = pool.submit(run_suite, mpi, folder / "recorded", ranks, selection)
    (bare, expected), (job, outcomes) = unrecorded.result(), recorded.result()
    assert outcomes == expected
    assert job.process.returncode == bare.process.returncode
    assert sum(outcome == "ok" for outcome in outcomes.values()) >= at_least * ranks
    assert (job.report["job"]["state"], len(job.report["ranks"])) == ("finished", ranks)
    tally = {kind: sum(outcome == kind for outcome in outcomes.values()) // ranks for kind in set(outcomes.values())}
    print(f"{mpi.title}, {ranks} rank(s): {tally}; {len(job.report['calls'])} functions recorded")


def test_a_quick_part_of_mpi4pys_suite(mpi, tmp_path):
    compare_suite(mpi, tmp_path, 2, ["-i", rf"test_({QUICK_PART})\.py", "--no-numpy"], 200)


@pytest.mark.long
@pytest.mark.supports("mpi4py's test suite, 1 and 2 ranks")
@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("system", SYSTEM, ids=lambda mpi: mpi.name)
def test_mpi4pys_suite(system, tmp_path, ranks):
    # Without perfmpi too, one rank fails in this module under MPICH 4.0.2, and the other waits for it for ever.
    left_out = ["-e", "test_util_sync"] * (system.name == "mpich" and ranks == 2)
    compare_suite(system, tmp_path, ranks, left_out, 1000)


@pytest.mark.long
@pytest.mark.supports("mpi4py's test suite, 2 ranks, without NumPy's buffers")
@pytest.mark.parametrize("wheel", WHEELS, ids=lambda mpi: mpi.name)
def test_mpi4pys_suite_under_mpi_5(wheel, tmp_path):
    compare_suite(wheel, tmp_path, 2, ["--no-numpy"], 1000)


@pytest.mark.long
@pytest.mark.supports("`hpcc`, LAMMPS", under=OPEN_MPI)
def test_hpcc_verifies_its_results(tmp_path):
    shutil.copy("/usr/share/doc/hpcc/examples/_hpccinf.txt", tmp_path / "hpccinf.txt")
    job = OPEN_MPI.run(tmp_path, 4, ["hpcc"], timeout_s=LONG_S, OPENBLAS_NUM_THREADS=1)
    summary = dict(re.findall(r"(?m)^(\w+)=(.*)$", (tmp_path / "hpccoutf.txt").read_text()))
    assert [summary[name] for name in ["Success", "MPIRandomAccess_Errors"]] == ["1", "0"]
    assert (job.warnings, job.report["job"]["state"]) == ([], "finished")
    assert {"MPI_Alltoall", "MPI_Irecv", "MPI_Waitany"} <= {call["function"] for call in job.report["calls"]}


@pytest.mark.long
@pytest.mark.supports("`hpcc`, LAMMPS", under=OPEN_MPI)
def test_lammps_computes_the_same_numbers(tmp_path):
    def thermodynamics(**settings):
        job = OPEN_MPI.run(tmp_path, 2, ["lmp", "-in", "/usr/share/lammps/examples/melt/in.melt"], **settings)
        return job, re.search(r"(?s)Step .*?(?=Loop time)", job.stdout)[0]

    (_, bare), (job, recorded) = thermodynamics(LD_PRELOAD=""), thermodynamics()
    assert recorded == bare
    assert job.pairs[0, 1][0] > 1000
    assert_detail_agrees_with_counters(job)
