"""The file from which `%%mpirun` runs a cell."""

from __future__ import annotations

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .. import _secrets

# Waits for a line or for the end of its input, and so acts even if the kernel is killed.
REPLACE_WHEN_TOLD = 'trap : HUP INT TERM; read -r line; mv -f "$1" "$2"'


@contextlib.contextmanager
def written(script: Path, cell: str) -> Iterator[None]:
    """Inside the block the script is the cell as typed. Afterwards its secrets are masked."""
    # With a first line in place of the magic's, so that the report's line numbers are the cell's.
    source = f"\n{cell}"
    (masked,) = _secrets.masked("code", [source])
    if masked == source:
        script.write_text(source, encoding="utf-8")
        yield
        return
    replacement = script.with_name(f".{script.name}.masked")
    replacement.write_text(masked, encoding="utf-8")
    command: list[str | Path] = ["/bin/sh", "-c", REPLACE_WHEN_TOLD, "sh", replacement, script]
    # In a session of its own, so that interrupting the kernel does not reach it.
    guard = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    try:
        script.touch(mode=0o600)
        script.write_text(source, encoding="utf-8")
        yield
    finally:
        guard.communicate(b"\n")
