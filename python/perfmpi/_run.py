"""A run, opened for analysis. Every figure comes from `perfreport`."""

from __future__ import annotations

import dataclasses
import datetime
import functools
import html
import json
import operator
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsIndex, Union, cast

from . import _tables
from ._commands import Error, output_of
from ._dataset import Dataset, Scratch
from .notebook.views import Notebook

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

AnyPath = Union[str, "os.PathLike[str]"]
Time = Union[float, str, datetime.timedelta]
Ranks = Union[SupportsIndex, str, Iterable[SupportsIndex]]


@dataclasses.dataclass(frozen=True)
class Finding:
    """When the job slowed, which ranks are at fault, why, where in the code, and at what cost."""

    cause: str
    severity: str
    ranks: list[int]
    onset_s: float | None
    end_s: float | None
    lost_fraction: float | None
    where: str | None
    headline: str
    summary: str
    evidence: list[str]
    advice: str

    def __str__(self) -> str:
        return " ".join([self.headline, self.summary, *([f"At {self.where}."] if self.where else [])])


_IN_USE_ELSEWHERE: set[Scratch] = set()


def _rank_list(ranks: Ranks) -> str:
    if isinstance(ranks, str):
        return ranks
    runs: list[list[int]] = []
    for rank in sorted(map(operator.index, ranks if isinstance(ranks, Iterable) else [ranks])):
        if runs and rank <= runs[-1][1] + 1:
            runs[-1][1] = rank
        else:
            runs.append([rank, rank])
    if not runs or runs[0][0] < 0:
        raise Error(f"expected some ranks, which count from 0, and got {ranks!r}")
    return ",".join(f"{first}-{last}" for first, last in runs)


def _narrowing(start: Time | None, end: Time | None, ranks: Ranks | None) -> dict[str, object]:
    times = [time.total_seconds() if isinstance(time, datetime.timedelta) else time for time in (start, end)]
    given = {"from_": times[0], "to": times[1], "ranks": None if ranks is None else _rank_list(ranks)}
    return {name: value for name, value in given.items() if value is not None}


def _locate(inputs: list[Path], scratch: Scratch, options: dict[str, object]) -> tuple[Path, Path | None, _tables.Cut]:
    """The dataset, its snapshot, and the rows that the options mean."""
    located = json.loads(output_of("perfreport", "locate", *inputs, merge_into=scratch.path, **options))
    dataset, snapshot = located.pop("dataset"), located.pop("snapshot")
    return Path(dataset), Path(snapshot) if snapshot else None, _tables.Cut(**located)


class Run:
    """What `perfmpi.open` gives. In a notebook it displays as the report's page.

    Times are seconds from the start, a `timedelta`, or text such as `"21h 30m"`. Ranks are a number, several, or text
    such as `"0-3,8"`.
    """

    def __init__(self, dataset: Dataset, cut: _tables.Cut, options: dict[str, object]) -> None:
        self._dataset, self._cut, self._options = dataset, cut, options

    @property
    def dataset(self) -> Path:
        """The folder of Parquet tables. A temporary one that has been asked for lasts until the program ends."""
        if self._dataset.is_temporary:
            _IN_USE_ELSEWHERE.add(self._dataset.scratch)
        return self._dataset.path

    def select(self, *, start: Time | None = None, end: Time | None = None, ranks: Ranks | None = None) -> Run:
        """The same run, with its report and tables narrowed. What is given here replaces an earlier choice."""
        options = self._options | _narrowing(start, end, ranks)
        if options == self._options:
            return self
        with self._dataset.reading() as folder:
            _, _, cut = _locate([folder], self._dataset.scratch, options)
        return Run(self._dataset, cut, options)

    def _rendered(self, form: str) -> str:
        with self._dataset.reading() as folder:
            return output_of("perfreport", folder, format=form, **self._options)

    @functools.cached_property
    def report(self) -> dict[str, Any]:
        """All that `perfreport --format json` gives."""
        return dict(json.loads(self._rendered("json")))

    @property
    def findings(self) -> list[Finding]:
        """Worst first."""
        names = [field.name for field in dataclasses.fields(Finding)]
        return [Finding(*(finding[name] for name in names)) for finding in self.report["findings"]]

    @property
    def notebook(self) -> Notebook:
        """The cells, if the run is of a notebook."""
        return Notebook(self._dataset)

    @property
    def tables(self) -> list[str]:
        with self._dataset.reading() as dataset:
            return sorted(folder.name for folder in dataset.iterdir() if folder.is_dir())

    def _name(self, table: str) -> str:
        if (name := table.strip().lower()) not in self.tables:
            raise Error(f"there is no table {table!r}; choose one of {', '.join(self.tables)}")
        return name

    def arrow(
        self,
        table: str,
        *,
        start: Time | None = None,
        end: Time | None = None,
        ranks: Ranks | None = None,
        columns: Sequence[str] | None = None,
    ) -> pyarrow.Table:
        """The rows that reach into the time and belong to the ranks, or to their hosts. Rows are whole, not clipped."""
        name, cut = self._name(table), self.select(start=start, end=end, ranks=ranks)._cut
        with self._dataset.reading() as folder:
            return _tables.arrow(folder / name, cut, columns)

    def pandas(
        self,
        table: str,
        *,
        start: Time | None = None,
        end: Time | None = None,
        ranks: Ranks | None = None,
        columns: Sequence[str] | None = None,
    ) -> pandas.DataFrame:
        """The same rows as `arrow`."""
        _tables.needed("pandas")
        return self.arrow(table, start=start, end=end, ranks=ranks, columns=columns).to_pandas()

    def polars(
        self,
        table: str,
        *,
        start: Time | None = None,
        end: Time | None = None,
        ranks: Ranks | None = None,
        columns: Sequence[str] | None = None,
    ) -> polars.DataFrame:
        """The same rows as `arrow`."""
        name, cut = self._name(table), self.select(start=start, end=end, ranks=ranks)._cut
        with self._dataset.reading() as folder:
            return cast("polars.DataFrame", _tables.polars(folder / name, cut, columns))

    @functools.cached_property
    def _text(self) -> str:
        return self._rendered("text")

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<perfmpi.Run of {self._dataset.path}>"

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        # A notebook that is not trusted loses the frame, and keeps the text.
        frame = 'sandbox="allow-scripts" title="perfmpi report" style="width: 100%; height: 1400px; border: 0"'
        return {
            "text/plain": self._text,
            "text/html": f'<iframe {frame} srcdoc="{html.escape(self._rendered("html"))}"></iframe>\n'
            f"<details><summary>The report as text</summary><pre>{html.escape(self._text)}</pre></details>",
        }


def open(
    *paths: AnyPath,
    job: str | None = None,
    world: int | None = None,
    start: Time | None = None,
    end: Time | None = None,
    ranks: Ranks | None = None,
) -> Run:
    """Opens what `perfreport` does: by default, the newest job in `PERFMPI_DIR`.

    A recording or a trace is merged into a temporary folder first, so open a large run's `merged` folder instead.
    """
    inputs = [Path(path).expanduser().absolute() for path in paths]
    options, scratch = {"world": world, **_narrowing(start, end, ranks)}, Scratch()
    path, snapshot, cut = _locate(inputs, scratch, {"job": job, "snapshot_for": os.getpid(), **options})
    return Run(Dataset(path, snapshot, scratch), cut, options)
