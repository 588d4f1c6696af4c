"""Tables in Parquet, such as a run's `reports.parquet`."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tadect.files.tables.table import Cell, Table, Unreadable, check_cells
from tadect.schema.errors import InputError


def read_parquet_table(path: Path, data: bytes) -> Table:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        check_cells(path, file.metadata.num_rows * file.metadata.num_columns)
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} can't be read as Parquet ({error}). Copy it again.") from error
    columns = [[*map(_cell, column.to_pylist())] for column in table.columns]
    return Table(path, table.column_names, columns, range(1, len(table) + 1), "record")


def _cell(value: object) -> Cell:
    if isinstance(value, list | dict | bytes):
        return Unreadable("is no text. Make it one string or number.")
    return "" if value is None else str(value)
