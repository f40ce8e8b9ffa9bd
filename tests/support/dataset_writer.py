"""Writes a dataset from arrays. The tables' columns are those that `perfmerge` writes."""

import json

import numpy
import pyarrow
import pyarrow.parquet

from support.commands import tool
from support.paths import SAMPLES

ROWS_PER_GROUP = 65_536


class DatasetWriter:
    def __init__(self, folder):
        """Begins with every table empty."""
        tool("perfmerge", SAMPLES / "messages-v4", "-o", folder)
        (folder / "report.html").unlink()
        self.folder = folder / "dataset"
        self.schemas = {}
        for part in list(self.folder.glob("*/*.parquet")):
            self.schemas[part.parent.name] = pyarrow.parquet.read_schema(part).remove_metadata()
            part.unlink()
        for name, schema in self.schemas.items():
            self.write_part(name, schema.empty_table())

    def add(self, name, /, **columns):
        """A single value fills its column, and a column that is not given is null."""
        length = max((len(values) for values in columns.values() if numpy.ndim(values)), default=1)
        schema = self.schemas[name]
        arrays = [column(columns.pop(field.name, None), field.type, length) for field in schema]
        assert not columns, f"{name} has no {list(columns)}"
        self.write_part(name, pyarrow.Table.from_arrays(arrays, schema=schema))

    def write_part(self, name, table):
        number = len(list((self.folder / name).iterdir()))
        path = self.folder / name / f"part-{number:06}.parquet"
        pyarrow.parquet.write_table(table, path, compression="zstd", row_group_size=ROWS_PER_GROUP)

    def finish(self, ranks, length_ns):
        file = self.folder / "manifest.json"
        manifest = json.loads(file.read_text())
        manifest |= {"ranks": ranks, "last_data_unix_ns": manifest["start_unix_ns"] + length_ns}
        file.write_text(json.dumps(manifest))


def column(values, kind, length):
    if numpy.ndim(values):
        return pyarrow.array(values, kind)
    return pyarrow.repeat(pyarrow.scalar(values, kind), length)
