"""The library built for aarch64, under MPICH's aarch64 wheel, with each rank emulated by qemu.

That tries the entry stubs, the rebinding and the calling convention, but not the processor's weaker memory order.
"""

import functools
import os
import subprocess

import pytest
from support import scenarios
from support.mpis import WHEELS, Mpi
from support.paths import BUILT, INSTALLED, ROOT
from support.programs import compiled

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


@pytest.mark.timing
@pytest.mark.long
@pytest.mark.supports("aarch64, emulated by qemu", under=WHEELS[1])
@pytest.mark.parametrize(
    ("test", "arguments"),
    [
        (scenarios.check_point_to_point, []),
        (scenarios.check_large_counts, ["-Wl,-z,lazy"]),
        (scenarios.check_large_counts, ["-Wl,-z,now,-z,relro"]),
        (scenarios.check_one_sided, []),
        (scenarios.check_sessions, [[]]),
        (scenarios.check_throwing_handler, []),
        (scenarios.check_threads, []),
        (floating_point, []),
    ],
)
def test_emulated(tmp_path, test, arguments):
    test(EMULATED, tmp_path, *arguments)
