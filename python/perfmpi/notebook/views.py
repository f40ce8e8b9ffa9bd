"""What can be shown or exported of a notebook's run, live or saved."""

from __future__ import annotations

import contextlib
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

from .._commands import output_of
from .._dataset import Dataset
from .._tables import needed

if TYPE_CHECKING:
    import pandas


class Display:
    """Text, with HTML or a picture for a notebook."""

    def __init__(self, bundle: dict[str, str]) -> None:
        self.bundle = bundle

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return self.bundle

    def __repr__(self) -> str:
        return self.bundle["text/plain"]


class Notebook:
    """`cells` is a number as in `In [5]`, or text such as `"2:8"`, `":5"` or `"-3:"`, with both ends included.

    `level` is `process`, `user`, `node` or `slurm`.
    """

    def __init__(self, run: Path | Dataset, is_own: bool = False) -> None:
        self._run, self._is_own = run, is_own

    def _ask(self, view: str, **options: object) -> str:
        reading = self._run.reading() if isinstance(self._run, Dataset) else contextlib.nullcontext(self._run)
        with reading as folder:
            return output_of(
                "perfreport", "notebook", folder, view=view, only_ended=str(self._is_own).lower(), **options
            )

    def _shown(self, view: str, **options: object) -> Display:
        return Display(json.loads(self._ask(view, format="jupyter", **options)))

    def _frame(self, view: str, **options: object) -> pandas.DataFrame:
        return needed("pandas").DataFrame(json.loads(self._ask(view, format="json", **options)))

    def summary(self, cells: int | str | None = None, level: str | None = None) -> Display:
        """The cells taken together."""
        return self._shown("summary", cells=cells, level=level)

    def history(self, cells: int | str | None = None, level: str | None = None) -> Display:
        return self._shown("history", cells=cells, level=level)

    def hotspots(self, cells: int | str | None = None, level: str | None = None) -> Display:
        """Where the kernel's time went, from the start of the first of the cells to the end of the last."""
        return self._shown("hotspots", cells=cells, level=level)

    def plot(self, cells: int | str | None = None, level: str | None = None) -> Display:
        return self._shown("plot", cells=cells, level=level)

    def hardware(self) -> Display:
        return self._shown("hardware")

    def cells(self, cells: int | str | None = None, level: str | None = None) -> pandas.DataFrame:
        """A row for each cell, with its code and its summary."""
        return self._frame("history", cells=cells, level=level)

    def samples(self, cells: int | str | None = None, level: str | None = None) -> pandas.DataFrame:
        return self._frame("samples", cells=cells, level=level)

    def export(
        self, view: str, file: str | os.PathLike[str], cells: int | str | None = None, level: str | None = None
    ) -> None:
        """Writes the `history`, the `samples` or another view, in the format of the file's extension."""
        self._ask(view, output=Path(file).expanduser(), cells=cells, level=level)
