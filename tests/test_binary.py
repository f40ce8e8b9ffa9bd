"""The library as a file and as a guest: what it exports and needs, what it assumes of MPI, and what it leaves behind."""

import re
import xml.etree.ElementTree

import pytest
from function_table import COVERAGE, LOCAL, coverage_page, functions
from harness import LIBRARY, ROOT, output_of
from mpis import OPEN_MPI

pytestmark = pytest.mark.side_by_side

TYPES = {
    "sbuf rbuf": {"void*"},
    "dest stag source rtag root n code partitions": {"int"},
    "flag index outcount indices": {"int*"},
    "scount rcount": {"count"},
    "scounts rcounts": {"count*"},
    "partition_count": {"MPI_Count"},
    "stype rtype": {"MPI_Datatype"},
    "stypes rtypes": {"MPI_Datatype*"},
    "comm": {"MPI_Comm"},
    "newcomm": {"MPI_Comm*"},
    "win": {"MPI_Win"},
    "newwin win_at": {"MPI_Win*"},
    "file": {"MPI_File"},
    "newfile file_at": {"MPI_File*"},
    "op": {"MPI_Op"},
    "request requests": {"MPI_Request*", "MPIO_Request*"},
    "status statuses": {"MPI_Status*"},
    "message": {"MPI_Message*"},
    "handler": {f"MPI_{kind}_errhandler_function*" for kind in ("Comm", "Win", "File")},
    "handle": {"MPI_Comm*", "MPI_Datatype*", "MPI_Session*"},
}


def prototypes(mpi):
    """The parameters' types of each function in this MPI's header."""
    header = mpi.compiled("mpi/constants.c", "-E").read_text()

    def type_of(parameter):
        words = [word for word in re.findall(r"\w+", re.sub(r"\[.*", "", parameter)) if word != "const"]
        return words[0] + "*" * (parameter.count("*") + parameter.count("["))

    found = re.findall(r"\b(?:int|double|MPI_\w+)\s+MPI_([A-Z][a-z_0-9]+)\s*\(([^()]*)\)", header)
    return {
        name: [type_of(it) for it in listed.split(",") if it.strip() not in ("void", "...")] for name, listed in found
    }


@pytest.mark.supports("ABI tables match the header")
def test_constants_and_statuses_are_as_the_header_says(any_mpi, tmp_path):
    header = any_mpi.run(tmp_path, 1, "constants.c").stdout
    check = ["cargo", "run", "--quiet", "--locked", "-p", "perfmpi-abi", "--example", "check_headers", any_mpi.abi]
    assert output_of(*check, input=header, cwd=ROOT) == "27 values agree\n"


@pytest.mark.supports("ABI tables match the header")
def test_each_function_is_wrapped_as_declared_or_known_to_be_local(any_mpi):
    declared, allowed = prototypes(any_mpi), {word: types for words, types in TYPES.items() for word in words.split()}
    wrapped = {name: function for function in functions() for name in function.symbols}
    assert [name for name, function in wrapped.items() if function.exports(name) and name not in declared] == []
    for name in wrapped.keys() & declared.keys() - {"Pcontrol"}:
        count = "MPI_Count" if name.endswith("_c") else "int"
        assert len(wrapped[name].parameters) == len(declared[name]), name
        for meaning, actual in zip(wrapped[name].parameters, declared[name]):
            assert meaning == "_" or actual in {kind.replace("count", count) for kind in allowed[meaning]}, name
    is_local = re.compile("|".join(LOCAL.values())).fullmatch
    assert [name for name in declared if name not in wrapped and not is_local(name.removesuffix("_c"))] == []


def test_the_coverage_page_is_fresh():
    assert COVERAGE.read_text() == coverage_page(), "run `make generated`"


def test_the_library_exports_what_it_means_to_and_needs_only_glibc_and_libgcc():
    names = [name for function in functions() for name in function.symbols if function.exports(name)]
    callers = (ROOT / "include/perfmpi.h").read_text() + (ROOT / "python/src/library.rs").read_text()
    annotations = re.findall(r"\bperfmpi_record_\w+", callers)
    exported = {line.split()[-1] for line in output_of("nm", "-D", "--defined-only", LIBRARY).splitlines()}
    assert exported == {prefix + name for name in names for prefix in ("MPI_", "PMPI_")} | {
        *annotations,
        "InitializeInjectionNvtx2",
    }
    assert not exported & {"MPI_Initialized", "MPI_Get_version", "MPI_Comm_rank", "MPI_Send_c", "MPI_Session_init"}
    needed = re.findall(r"\(NEEDED\).*\[(.+?)\.so", output_of("readelf", "-d", LIBRARY))
    assert (
        {"libc"}
        <= {name for name in needed if not name.startswith("ld-linux")}
        <= {"libc", "libm", "libdl", "libpthread", "libgcc_s"}
    )


@pytest.mark.supports("`errno` and floating point")
def test_errno_and_the_floating_point_state_are_as_mpi_left_them(mpi, tmp_path):
    probe = mpi.compiled("mpi/state_probe.c", "-shared", "-fPIC", "-lm")
    program = ["env", f"LD_PRELOAD={LIBRARY}:{probe}", *mpi.program("state.c", "-lm")]
    job = mpi.run(tmp_path, 2, program, PERFMPI_INTERVAL="0.1s", PERFMPI_BUDGET="1.1MB")
    assert (job.calls(1)["Barrier"][0], job.report["values"][0]["count"], job.warnings) == (7, 14, [])


@pytest.mark.long
@pytest.mark.supports("Valgrind", under=OPEN_MPI)
@pytest.mark.parametrize(("program", "ranks"), [("point_to_point.c", 2), ("collectives.c", 3), ("files.c", 2)])
def test_valgrind_finds_nothing_in_the_library(tmp_path, program, ranks):
    def errors(name, **settings):
        (folder := tmp_path / name).mkdir()
        valgrind = ["valgrind", "--xml=yes", "--xml-file=%p.xml", "--leak-check=full", "--show-leak-kinds=definite"]
        job = OPEN_MPI.run(folder, ranks, [*valgrind, *OPEN_MPI.program(program)], **settings)
        found = [error for file in folder.glob("*.xml") for error in xml.etree.ElementTree.parse(file).iter("error")]

        def culprit(error):
            """The innermost frame outside the C library and the allocator."""
            objects = [frame.findtext("obj", "") for frame in error.find("stack")]
            return next((it for it in objects if not re.search(r"/(libc\.so|ld-linux|vgpreload)", it)), "")

        return job, {(error.findtext("kind"), culprit(error)) for error in found}

    (_, bare), (job, recorded) = errors("bare", LD_PRELOAD=""), errors("recorded")
    assert job.report["job"]["state"] == "finished"
    assert {error for error in recorded - bare if not error[0].startswith("Leak") or error[1] == str(LIBRARY)} == set()
