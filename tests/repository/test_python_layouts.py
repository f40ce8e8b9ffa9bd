"""The table of CPython's layouts is what its headers give."""

import sys

import pytest
from support.commands import output_of
from support.paths import INSTALLED, ROOT
from support.stacks import PYTHON_VERSIONS

TABLE = (ROOT / "crates/stacks/src/python/layouts.rs").read_text()
GENERATE = ROOT / "scripts/python-layouts.sh"


def test_the_table_has_the_layout_of_this_python():
    (layout,) = output_of(GENERATE, sys.executable).split("minor:")[1:]
    assert "".join(layout.split()).rstrip("];") in "".join(TABLE.split())


@pytest.mark.long
def test_the_table_is_fresh():
    pythons = [INSTALLED / f"python-{version}/bin/python" for version in PYTHON_VERSIONS]
    assert output_of(GENERATE, *pythons) == TABLE, "run `make python-layouts`"
