"""`hook_torch` on real PyTorch, from the oldest that it serves to a current one."""

from pathlib import Path

import perfmpi
import pytest
from harness import PROGRAMS
from mpis import INSTALLED
from tasks import run, unusual

pytestmark = pytest.mark.long

VERSIONS = ["1.13", "2.0", "2.1", "2.13"]

# For each use in the program: how often each of forward, backward and optimizer is counted, and the steps.
COUNTS = {"training": (4, 3, 6, 3), "copies": (2, 1, 1, 1), "unusual_objects": (1, 2, 2, 2), "compiling": (1, 1, 1, 1)}


def check_the_hooks(folder, python, use, **settings):
    job = run(folder, python, PROGRAMS / "torch_hooks.py", use, **settings)
    assert job.process.returncode == 0, job.stderr
    regions = {region["name"]: region["count"] for region in job.report["regions"]}
    steps = len(job.table("steps"))
    assert (regions["forward"], regions["backward"], regions["optimizer"], steps) == COUNTS[use]
    # TorchScript's modules take no hooks.
    left_out = ["leaves out the forward pass" in warning for warning in unusual(job.warnings)]
    assert left_out == [True] * (use == "unusual_objects")
    assert "lr_scheduler" not in job.stderr


@pytest.mark.parametrize(
    ("version", "use"),
    [(version, use) for version in VERSIONS for use in COUNTS if (version, use) != ("1.13", "compiling")],
)
def test_the_hooks_count_and_do_no_harm(tmp_path, version, use):
    # The package is on the stable ABI, so the installed one serves any Python.
    (packages := tmp_path / "packages").mkdir()
    (packages / "perfmpi").symlink_to(Path(perfmpi.__file__).parent)
    check_the_hooks(tmp_path, INSTALLED / f"pytorch-{version}/bin/python", use, PYTHONPATH=packages)
