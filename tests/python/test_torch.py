"""`hook_torch` on real PyTorch, from the oldest that it serves to a current one."""

from pathlib import Path

import perfmpi
import pytest
from support.paths import INSTALLED
from support.torch_hooks import COUNTS, check_the_hooks

pytestmark = pytest.mark.long

VERSIONS = ["1.13", "2.0", "2.1", "2.13"]


@pytest.mark.parametrize(
    ("version", "use"),
    [(version, use) for version in VERSIONS for use in COUNTS if (version, use) != ("1.13", "compiling")],
)
def test_the_hooks_count_and_do_no_harm(tmp_path, version, use):
    # The package is on the stable ABI, so the installed one serves any Python.
    (packages := tmp_path / "packages").mkdir()
    (packages / "perfmpi").symlink_to(Path(perfmpi.__file__).parent)
    check_the_hooks(tmp_path, INSTALLED / f"pytorch-{version}/bin/python", use, PYTHONPATH=packages)
