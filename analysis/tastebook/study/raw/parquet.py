"""Read a Parquet file, with its IDs as categories. Columns of bytes are images, and are never read."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from tastebook.core.errors import InputError
from tastebook.study import limits
from tastebook.study.table import Table, refuse_repeated

_REPEATING = ("user_id", "item_id", "split")
_TEXT = (pa.string(), pa.large_string())


def _holds_bytes(kind: pa.DataType) -> bool:
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind):
        return True
    return any(_holds_bytes(kind.field(i).type) for i in range(kind.num_fields))


def read_parquet(content: bytes | Path, name: str) -> Table:
    try:
        with parquet.ParquetFile(content if isinstance(content, Path) else pa.BufferReader(content)) as file:
            fields = [field for field in file.schema_arrow if not _holds_bytes(field.type)]
            columns = [field.name for field in fields]
            limits.check(name, file.metadata.num_rows, limits.ROWS, "rows", "Evaluate it in parts.")
            limits.check(name, len(columns), limits.COLUMNS, "columns", "Give one row for each rating.")
            refuse_repeated(pd.Index(columns), name)
            ids = [field.name for field in fields if field.name in _REPEATING and field.type in _TEXT]
            frame = file.read(columns).to_pandas(categories=ids, ignore_metadata=True, integer_object_nulls=True)
            opaque = tuple(column for column in file.schema_arrow.names if column not in columns)
            return Table(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), name, opaque=opaque)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"{name}: the Parquet file is cut short or damaged ({error}). Write or copy it again."
        ) from None
