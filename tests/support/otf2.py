"""Reads an OTF2 archive with `otf2-print`."""

import re
import subprocess


def otf2_events(folder):
    printed = subprocess.run(
        ["otf2-print", "-Werror", folder / "traces.otf2"], check=True, capture_output=True, text=True
    )
    subprocess.run(["otf2-print", "-Werror", "-G", folder / "traces.otf2"], check=True, capture_output=True)
    assert printed.stderr == "" and "INVALID" not in printed.stdout
    return re.findall(r"^([A-Z_]+) +(\d+) +\d+ *(.*)", printed.stdout, re.MULTILINE)
