"""Read a Parquet file, with its IDs as categories. Columns of bytes are images, and are never read."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from tastebook.core.errors import InputError
from tastebook.core.threads import together
from tastebook.study import limits
from tastebook.study.table import refuse_repeated

_BATCH_ROWS = 1 << 16
_WORTH_COMPILING = 1_000_000
_REPEATING = ("user_id", "item_id", "split")
_TEXT = (pa.string(), pa.large_string())


def _holds_bytes(kind: pa.DataType) -> bool:
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind):
        return True
    return any(_holds_bytes(kind.field(i).type) for i in range(kind.num_fields))


def _stored_as_codes(metadata: Any, columns: list[str]) -> list[str]:
    """Those of the columns that have a dictionary throughout. A writer gives one up part-way if the IDs are many."""

    def coded(chunk: Any) -> bool:
        if not chunk.has_dictionary_page or any(encoding.startswith("DELTA") for encoding in chunk.encodings):
            return not chunk.num_values
        return chunk.total_uncompressed_size <= 3 * chunk.num_values

    paths = [metadata.schema.column(i).path for i in range(metadata.num_columns)]
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    return [name for name in columns if all(coded(group.column(paths.index(name))) for group in groups)]


def _from_text(opened: Callable[..., Any], column: str) -> pd.DataFrame:
    with opened() as file:
        if file.metadata.num_rows < _WORTH_COMPILING:
            return file.read([column])[0].dictionary_encode().to_pandas().to_frame(column)
        from tastebook.study.readers.interning import intern

        batches = file.iter_batches(_BATCH_ROWS, columns=[column], use_threads=False)
        return pd.DataFrame({column: intern((batch[0] for batch in batches), file.metadata.num_rows)}, copy=False)


def _whole(opened: Callable[..., Any], columns: list[str], coded: list[str]) -> pd.DataFrame:
    with opened(read_dictionary=coded) as file:
        return file.read(columns).to_pandas(ignore_metadata=True, integer_object_nulls=True, split_blocks=True)


def read_parquet(content: bytes | Path, name: str) -> pd.DataFrame:
    def opened(**options: Any) -> Any:
        return parquet.ParquetFile(content if isinstance(content, Path) else pa.BufferReader(content), **options)

    try:
        with opened() as file:
            schema, metadata = file.schema_arrow, file.metadata
        columns = pd.Index([field.name for field in schema if not _holds_bytes(field.type)])
        limits.check(name, metadata.num_rows, limits.ROWS, "rows", "Evaluate it in parts.")
        limits.check(name, len(columns), limits.COLUMNS, "columns", "Give one row for each rating.")
        refuse_repeated(columns, name)
        ids = [field.name for field in schema if field.name in _REPEATING and field.type in _TEXT]
        coded = _stored_as_codes(metadata, ids)
        plain = [column for column in ids if column not in coded]
        rest = partial(_whole, opened, list(columns.drop(plain)), coded)
        parts = together(rest, *(partial(_from_text, opened, column) for column in plain), rows=metadata.num_rows)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"{name}: the Parquet file is cut short or damaged ({error}). Write or copy it again."
        ) from None
    return pd.concat(parts, axis=1)[columns] if plain else parts[0]
