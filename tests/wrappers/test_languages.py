"""One binary under each language's binding, however it is linked."""

import subprocess

import pytest
from support.job import assert_detail_agrees_with_counters
from support.mpis import SYSTEM
from support.paths import BUILT, ROOT
from support.scenarios import check_throwing_handler

either_binding_time = pytest.mark.parametrize("bind_now", ["", "1"], ids=["lazy", "now"])


def assert_fortran_counts_once(mpi, folder, binding, bind_now):
    mpi.needs("fortran")
    modules = [f"-I{mpi.prefix}/include/mpi/gfortran/11.1.0"] * (mpi.name == "intel")
    program = mpi.program("bindings.F90", binding, "-fallow-argument-mismatch", "-w", *modules)
    job = mpi.run(folder, 2, program, LD_BIND_NOW=bind_now)
    for rank in (0, 1):
        assert job.calls(rank) == dict.fromkeys(["Init", "Wait", "Barrier", "Finalize"], (1, 0, 0)) | {
            "Allreduce": (1, 40, 40),
            "Allgather": (1, 4, 8),
            "Send": (1, 20 + 4 * rank, 0),
            "Irecv": (1, 0, 24 - 4 * rank),
        }
    assert_detail_agrees_with_counters(job)


@pytest.mark.supports("Fortran: `mpif.h`")
@either_binding_time
def test_fortran_header(mpi, tmp_path, bind_now):
    assert_fortran_counts_once(mpi, tmp_path, "-DHEADER", bind_now)


@pytest.mark.supports("Fortran: `use mpi`")
@either_binding_time
def test_fortran_module(mpi, tmp_path, bind_now):
    assert_fortran_counts_once(mpi, tmp_path, "-DMODULE", bind_now)


@pytest.mark.supports("Fortran: `use mpi_f08`")
@either_binding_time
def test_fortran_2008(mpi, tmp_path, bind_now):
    mpi.needs("f08")
    assert_fortran_counts_once(mpi, tmp_path, "-DF08", bind_now)


@pytest.mark.supports("C++, with a handler that throws")
def test_an_exception_passes_through_and_its_call_counts_as_failed(mpi, tmp_path):
    check_throwing_handler(mpi, tmp_path)


@pytest.mark.supports("`LD_BIND_NOW=1`")
@pytest.mark.parametrize(("program", "calls"), [("busy.c", 3), ("python_calls.py", 20)])
def test_binding_everything_at_once(mpi, tmp_path, program, calls):
    assert mpi.run(tmp_path, 2, program, 3, LD_BIND_NOW=1).calls(1)["Allreduce"][0] == calls


@pytest.mark.long
@pytest.mark.supports("Rust (`mpi` crate)")
@pytest.mark.parametrize("system", SYSTEM, ids=lambda mpi: mpi.name)
def test_rust_and_the_constants_of_mpi_sys(system, tmp_path):
    target = BUILT / f"rust-{system.name}"
    build = ["cargo", "build", "--quiet", "--locked", "--target-dir", target]
    subprocess.run(["env", f"MPICC={system.command('mpicc')}", *build], cwd=ROOT / "tests/mpi/rust_job", check=True)
    job = system.run(tmp_path, 2, [target / "debug/rust-job"])
    assert [job.calls(rank)["Allreduce"] for rank in (0, 1)] == [(1, 16, 16)] * 2
    assert job.pairs == {(0, 1): (1, 24)}
