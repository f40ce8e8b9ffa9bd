"""Reads a table of a dataset. Its filter goes to the Parquet reader, which passes over the row groups that fail it."""

from __future__ import annotations

import functools
import importlib
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _secrets

OWNERS = ("process", "src", "dst")


def needed(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        raise ModuleNotFoundError(f"this needs {package}: pip install {package}", name=error.name) from None


@dataclass(frozen=True)
class Cut:
    """Which rows are wanted. None stands for no bound."""

    from_ns: int | None
    to_ns: int | None
    processes: list[int] | None
    hosts: list[str] | None

    def conditions(
        self, table: str, names: Iterable[str], column: Callable[[str], Any], is_in: Callable[[Any, list[Any]], Any]
    ) -> list[Any]:
        """A row stays if any of its moments reaches into the time, and any of its processes or its host is chosen."""
        names = [*names]
        is_timed = table != "processes"
        moments = [column(name) for name in names if is_timed and name.endswith(("at_ns", "start_ns", "end_ns"))]
        owners = [column(name) for name in names if name in OWNERS]
        alternatives = [
            [moment >= self.from_ns for moment in moments if self.from_ns is not None],
            [moment < self.to_ns for moment in moments if self.to_ns is not None],
            [is_in(owner, self.processes) for owner in owners if self.processes is not None],
            [is_in(column(name), self.hosts) for name in names if name == "host" and self.hosts is not None],
        ]
        return [functools.reduce(operator.or_, group) for group in alternatives if group]


def _parts(folder: Path) -> list[str]:
    return sorted(map(str, folder.glob("*.parquet")))


def arrow(folder: Path, cut: Cut, columns: Sequence[str] | None) -> Any:
    datasets = needed("pyarrow.dataset")
    table = datasets.dataset(_parts(folder), format="parquet")
    conditions = cut.conditions(folder.name, table.schema.names, datasets.field, datasets.Expression.isin)
    wanted = functools.reduce(operator.and_, conditions) if conditions else None
    if isinstance(columns, str):
        columns = [columns]
    rows = table.to_table(columns=None if columns is None else [*columns], filter=wanted)
    if (name := _secrets.COLUMNS.get(folder.name, "")) in rows.column_names:
        field, texts = rows.field(name), _secrets.masked(name, rows[name].to_pylist())
        rows = rows.set_column(rows.column_names.index(name), field, needed("pyarrow").array(texts, field.type))
    return rows


def polars(folder: Path, cut: Cut, columns: Sequence[str] | None) -> Any:
    library = needed("polars")
    table = library.scan_parquet(_parts(folder), glob=False)
    for condition in cut.conditions(folder.name, table.collect_schema().names(), library.col, library.Expr.is_in):
        table = table.filter(condition)
    rows = (table if columns is None else table.select(columns)).collect()
    if (name := _secrets.COLUMNS.get(folder.name, "")) in rows.columns:
        rows = rows.with_columns(library.Series(name, _secrets.masked(name, rows[name]), library.String))
    return rows
