"""`make demo`."""

import os
import re
import subprocess

import pytest
from support.paths import ROOT


@pytest.mark.timing
def test_the_demo_trains_and_ends_in_a_report_and_a_page(tmp_path):
    environment = os.environ | {"PERFMPI_DIR": str(tmp_path), "RANKS": "2"}
    command = [ROOT / "scripts/demo.sh", "--steps", "3000"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    losses = [float(line.split()[-1]) for line in result.stdout.splitlines() if line.startswith("step ")]
    assert losses[-1] < losses[0]
    assert "The others wait for rank 1" in result.stdout
    assert re.search(r"Cause +Rank 1 computes for .*?Where +train.py:49 \(rescore\)", result.stdout, re.DOTALL)
    assert str(next(tmp_path.glob("*/merged/report.html"))) in result.stderr
