"""The files that a run reads, which stay the same when a merge replaces the dataset that was opened."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path

from ._commands import Error


class Scratch:
    """Folders that last while a run uses them. A forked worker leaves them alone."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="perfmpi-"))
        self.adopt(self.path)

    def adopt(self, folder: Path) -> None:
        weakref.finalize(self, self._remove, folder, os.getpid())

    @staticmethod
    def _remove(path: Path, owner: int) -> None:
        if os.getpid() == owner:
            shutil.rmtree(path, ignore_errors=True)


def _identity(dataset: Path) -> tuple[int, int] | None:
    try:
        manifest = (dataset / "manifest.json").stat()
    except OSError:
        return None
    return manifest.st_ino, manifest.st_mtime_ns


class Dataset:
    """`snapshot` is a folder that holds the dataset as it was opened, if one was needed and could be made."""

    def __init__(self, path: Path, snapshot: Path | None, scratch: Scratch) -> None:
        self.path, self.scratch = path, scratch
        self._snapshot, self._identity = snapshot, _identity(path)
        if snapshot:
            scratch.adopt(snapshot)

    @property
    def is_temporary(self) -> bool:
        return self.path.is_relative_to(self.scratch.path)

    @contextlib.contextmanager
    def reading(self) -> Iterator[Path]:
        """Gives the folder to read. A run that was pickled may have outlived its snapshot."""
        if self._snapshot and self._snapshot.exists():
            yield self._snapshot / "dataset"
            return
        try:
            yield self.path
        finally:
            if _identity(self.path) != self._identity:
                raise Error(f"{self.path} has been replaced or removed since it was opened; open it again")
