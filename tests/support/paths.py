"""Where the checkout keeps what the tests use."""

import os
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RELEASE = ROOT / "target/release"
LIBRARY = RELEASE / "libperfmpi.so"
PROGRAMS = ROOT / "tests/mpi"
SAMPLES = ROOT / "tests/samples"
# What scripts/get.sh has installed.
INSTALLED = ROOT / "build/mpi"
# Tests that run in parallel must not overwrite each other's programs.
BUILT = ROOT / "build/tests" / os.environ.get("PYTEST_XDIST_WORKER", "")
NVIDIA = Path(sysconfig.get_path("purelib")) / "nvidia"
