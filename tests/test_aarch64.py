"""The library built for aarch64, under MPICH's aarch64 wheel, with each rank emulated by qemu.

That tries the entry stubs, the rebinding and the calling convention, but not the processor's weaker memory order.
"""

import functools
import os
import subprocess

import pytest
import test_counts
import test_features
import test_languages
import test_neighbours
from harness import BUILT, ROOT, compiled
from mpis import INSTALLED, WHEELS, Mpi

TARGET = "aarch64-unknown-linux-gnu"


@functools.cache
def library():
    variables = {
        "PATH": f"{INSTALLED / 'rust-aarch64/bin'}:{os.environ['PATH']}",
        "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER": "aarch64-linux-gnu-gcc",
    }
    build = ["cargo", "build", "--quiet", "--release", "--locked", "-p", "perfmpi-preload", "--target", TARGET]
    subprocess.run([*build, "--target-dir", BUILT / "aarch64"], cwd=ROOT, env=os.environ | variables, check=True)
    return BUILT / f"aarch64/{TARGET}/release/libperfmpi.so"


class Emulated(Mpi):
    """The launcher is the native one."""

    def compiled(self, source, *flags):
        compiler, prefix = (
            f"aarch64-linux-gnu-{'g++' if source.endswith('.cpp') else 'gcc'}",
            INSTALLED / "mpich-aarch64",
        )
        linking = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-l:libmpi.so.12"]
        return compiled(compiler, source, *linking, *flags, label=self.name)

    def program(self, name, *flags, preload=""):
        emulator = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-U", "LD_LIBRARY_PATH"]
        return [*emulator, "-E", f"LD_PRELOAD={library()}{preload}", self.compiled(f"mpi/{name}", *flags)]


EMULATED = Emulated("aarch64", "MPICH 5, aarch64 wheel", "mpich", "mpich-wheel")


def floating_point(mpi, folder):
    probe = mpi.compiled("mpi/state_probe.c", "-shared", "-fPIC", "-lm")
    job = mpi.run(folder, 2, mpi.program("state.c", "-lm", preload=f":{probe}"), PERFMPI_INTERVAL="0.1s")
    assert job.report["values"][0]["count"] == 14


@pytest.mark.long
@pytest.mark.supports("aarch64, emulated by qemu", under=WHEELS[1])
@pytest.mark.parametrize(
    ("test", "arguments"),
    [
        (test_counts.test_point_to_point, []),
        (test_counts.test_large_counts_count_under_the_plain_name, ["-Wl,-z,lazy"]),
        (test_counts.test_large_counts_count_under_the_plain_name, ["-Wl,-z,now,-z,relro"]),
        (test_features.test_one_sided, []),
        (test_features.test_sessions, [[]]),
        (test_languages.test_an_exception_passes_through_and_its_call_counts_as_failed, []),
        (test_neighbours.test_busy_and_short_lived_threads, []),
        (floating_point, []),
    ],
)
def test_emulated(tmp_path, test, arguments):
    test(EMULATED, tmp_path, *arguments)
