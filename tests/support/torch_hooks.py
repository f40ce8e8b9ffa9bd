"""Checks `hook_torch` under any Python that has PyTorch."""

from support.paths import PROGRAMS
from support.perfmpi_run import run, unexpected

# For each use in the program: how often each of forward, backward and optimizer is counted, and the steps.
COUNTS = {
    "training": (4, 3, 6, 3),
    "copies": (2, 1, 1, 1),
    "copied_optimizers": (3, 6, 3, 3),
    "unusual_objects": (1, 2, 2, 2),
    "compiling": (1, 1, 1, 1),
}


def check_the_hooks(folder, python, use, **settings):
    job = run(folder, python, PROGRAMS / "torch_hooks.py", use, **settings)
    assert job.process.returncode == 0, job.stderr
    regions = {region["name"]: region["count"] for region in job.report["regions"]}
    steps = len(job.table("steps"))
    assert (regions["forward"], regions["backward"], regions["optimizer"], steps) == COUNTS[use]
    # TorchScript's modules take no hooks.
    left_out = ["leaves out the forward pass" in warning for warning in unexpected(job.warnings)]
    assert left_out == [True] * (use == "unusual_objects")
    assert "lr_scheduler" not in job.stderr
