"""`perfmpi doctor`."""

import os
import re
import sys
from pathlib import Path

import pytest
from support.commands import tool
from support.mpis import MPICH, OPEN_MPI, WHEELS
from support.nvml import nvml_stub
from support.paths import LIBRARY, RELEASE
from support.programs import compiled, shared_library


def doctor(folder, *arguments, mpi=OPEN_MPI, **settings):
    """Each check as one line, by topic."""
    variables = mpi.environment(folder, **{"LD_PRELOAD": ""} | settings)
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    text = re.sub(r"\n {7}", " ", tool("perfmpi", "doctor", *arguments, env=variables, cwd=folder).stdout)
    return {
        topic: re.findall(r"  (?:ok|gap) .*", body) for topic, body in re.findall(r"(?m)^(\w+)\n((?:  .*\n)+)", text)
    }


def has(lines, status, *texts):
    return any(line.split()[0] == status and all(text in line for text in texts) for line in lines)


@pytest.mark.supports("`perfmpi doctor`")
def test_it_names_the_mpi_that_a_program_uses(any_mpi, tmp_path):
    (program,) = any_mpi.program("busy.c")
    abi = {"openmpi": "Open MPI's ABI", "mpich": "MPICH's ABI", "standard": "the standard ABI"}[any_mpi.abi]
    assert has(doctor(tmp_path, program, mpi=any_mpi)["MPI"], "ok", f"{program} uses", any_mpi.version, abi)


def test_it_covers_every_topic_and_leaves_nothing_behind(tmp_path):
    found = doctor(tmp_path, **nvml_stub(OPEN_MPI))
    assert list(found) == ["Library", "MPI", "GPU", "Clock", "Counters", "Stacks", "Recording"]
    assert has(found["MPI"], "ok", "mpi4py", "Open MPI")
    assert has(found["GPU"], "ok", "GPU 0 (Stub)")
    assert has(found["GPU"], "gap", "GPU 1", "utilisation", "MIG")
    assert has(found["Counters"], "ok" if os.path.exists("/proc/self/io") else "gap", "Reads and writes")
    assert list(tmp_path.iterdir()) == []


def test_each_gap_comes_with_its_remedy(tmp_path):
    (tmp_path / "recording").write_text("a file, where a folder would have to be")
    mixed = {"PATH": WHEELS[0].variables["PATH"], "PERFMPI_DETAIL": "some\x1b[31m", "PERFMPI_DISABLE": 1}
    found = doctor(tmp_path, *MPICH.program("busy.c"), mpi=MPICH, **mixed)
    assert has(found["MPI"], "gap", "another MPI than that of mpi4py", "mpirun of MPICH")
    assert has(found["MPI"], "gap", "busy", "each rank would run alone")
    assert has(found["Recording"], "gap", "cannot be written", "PERFMPI_DIR")
    assert has(found["Recording"], "gap", "PERFMPI_DETAIL", "auto, all or off")
    assert has(found["Recording"], "gap", "PERFMPI_DISABLE")
    assert "\x1b" not in "".join(found["Recording"])


def test_an_unknown_mpi_and_a_program_without_one(tmp_path):
    (tmp_path / "libmpi.so").symlink_to(shared_library("mpi/unknown_mpi.c"))
    found = doctor(tmp_path, compiled("cc", "mpi/unknown_mpi.c", "-DMAIN"), LD_LIBRARY_PATH=tmp_path)["MPI"]
    assert has(found, "gap", "does not know", "unrecorded")
    assert has(found, "gap", "no shared MPI library", "statically")


def test_the_preloaded_library_is_not_taken_for_an_mpi(tmp_path):
    found = doctor(tmp_path, *OPEN_MPI.program("busy.c"), LD_PRELOAD=LIBRARY.name, LD_LIBRARY_PATH=RELEASE)
    assert has(found["MPI"], "ok", "busy uses Open MPI")
    assert has(found["Library"], "ok", "without a path")
