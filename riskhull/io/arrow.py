"""Arrow IPC files (Feather) and streams, and the conversion of record batches to a table.

pyarrow decompresses a batch before its size can be queried. To enforce the size limits first, this
module reads the sizes from each message's header, a FlatBuffers table defined by Message.fbs.
"""

import json
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.feather

from riskhull.core import limits
from riskhull.core.errors import InputError
from riskhull.core.result import Notice
from riskhull.io.options import ReadOptions
from riskhull.parsing.time_zones import find_zone
from riskhull.tables.column import Column, format_list, quote
from riskhull.tables.sources import as_column
from riskhull.tables.table import Table, check_unique_names

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_BINARY_TYPES = (pa.binary(), pa.large_binary(), pa.binary_view())
# Field ids in the FlatBuffers tables Footer, Message, DictionaryBatch and RecordBatch.
_FOOTER_BLOCKS, _HEADER, _DICTIONARY_DATA = (2, 3), 2, 1
_LENGTH, _BUFFERS, _COMPRESSION = 0, 2, 3


def read_arrow(body: bytes, options: ReadOptions) -> Table:
    with translate_arrow_errors("Arrow"):
        return build_table(*iter_arrow_batches(body))


def iter_arrow_batches(body: bytes) -> tuple[pa.Schema, Iterable[pa.RecordBatch], int]:
    """Open an IPC file, an IPC stream, or Feather version 1. Also return the row count."""
    buffer = pa.py_buffer(body)
    with translate_arrow_errors("Arrow"):
        if body.startswith(b"FEA1"):  # It is never compressed.
            table = pyarrow.feather.read_table(pa.BufferReader(buffer))
            return table.schema, table.to_batches(), len(table)
        if body.startswith(b"ARROW1"):
            file = pa.ipc.open_file(buffer)
            messages = _iter_file_messages(buffer)
            batches = (file.get_batch(index) for index in range(file.num_record_batches))
        else:
            file = batches = pa.ipc.open_stream(buffer)
            messages = pa.ipc.MessageReader.open_stream(buffer)
        try:
            sizes = [_measure_message(message) for message in messages if message.type != "schema"]
        except struct.error as error:
            raise ValueError("a batch header has an out-of-range offset") from error
        n_rows = sum(batch_rows for batch_rows, _ in sizes)
        limits.check_shape(n_rows, len(file.schema))
        limits.check_expanded_size(sum(n_bytes for _, n_bytes in sizes))
        return file.schema, batches, n_rows


@contextmanager
def translate_arrow_errors(file_format: str) -> Iterator[None]:
    """Re-raise pyarrow's errors as an `InputError` that states the cause."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        cause = " ".join(str(error).replace("'<Buffer>'", "").split())[:200].rstrip(".")
        problem = "is damaged or truncated"
        if isinstance(error, NotImplementedError) or re.search("ncrypt|mplemented|upport", cause):
            problem = "uses an unsupported feature"
        raise InputError(f"The {file_format} file {problem} ({cause}).") from error


def is_nested(dtype: pa.DataType) -> bool:
    if isinstance(dtype, pa.BaseExtensionType):
        return is_nested(dtype.storage_type)
    if pa.types.is_dictionary(dtype) or pa.types.is_run_end_encoded(dtype):
        return is_nested(dtype.value_type)
    return bool(pa.types.is_nested(dtype) or pa.types.is_interval(dtype))


def build_table(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], n_rows: int, first_row: int = 0
) -> Table:
    """Convert `batches`, which may omit the nested columns of `schema`: those are never read."""
    check_unique_names(schema.names)
    index_names = [name for name in schema.names if _UNNAMED_INDEX.fullmatch(name)]
    fields = [field for field in schema if field.name not in index_names]
    chunks: dict[str, list[pl.Series]] = {f.name: [] for f in fields if not is_nested(f.type)}
    text_bytes = rows_read = 0
    for batch in batches:
        rows_read += len(batch)
        limits.check_shape(rows_read, len(schema))
        for name, column_chunks in chunks.items():
            array = batch.column(name)
            array.validate(full=True)  # Polars does not validate its input.
            column_chunks.append(series := _to_series(array))
            if series.dtype == pl.String:
                text_bytes += int(series.str.len_bytes().cast(pl.Int64).sum())
                limits.check_expanded_size(text_bytes)
    n_rows = rows_read if chunks else n_rows
    columns, categorical_names = _read_pandas_metadata(schema, first_row, n_rows)
    n_indices = len(columns)
    for field in fields:
        if field.name in chunks:
            series = _concatenate(field.name, chunks.pop(field.name))
            column = as_column(series.alias(field.name), field.name, field="X")
            column.categorical = (
                pa.types.is_dictionary(field.type) or field.name in categorical_names
            )
            if pa.types.is_timestamp(field.type) and field.type.tz:
                column.time_zone = field.type.tz if find_zone(field.type.tz) else "UTC"
        else:
            column = Column.create_nested(field.name, n_rows)
        columns.append(column)
    # pandas stores any other index after the columns too.
    columns = columns[n_indices:] + columns[:n_indices]
    if not index_names:
        return Table(columns)
    message = f"The unnamed index {format_list(index_names)} was dropped. Name it to keep it."
    return Table(columns, notices=[Notice(code="column_dropped", message=message)])


def _concatenate(name: str, chunks: list[pl.Series]) -> pl.Series:
    if len({chunk.dtype for chunk in chunks}) < 2:
        return pl.concat(chunks or [pl.Series(dtype=pl.Float64)])
    # The parts of a directory may differ, as where pandas stores integers with nulls as floats.
    try:
        frames = [chunk.to_frame("values") for chunk in chunks]
        return pl.concat(frames, how="vertical_relaxed").to_series()
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Column {quote(name)} has different types in the parts.") from error


def _read_pandas_metadata(
    schema: pa.Schema, first_row: int, n_rows: int
) -> tuple[list[Column], set[str]]:
    """Return a named range index, which has no stored values, and the categoricals' names."""
    with suppress(ValueError, TypeError, KeyError, OverflowError, RecursionError):
        metadata = json.loads(schema.metadata[b"pandas"])
        rows = first_row + np.arange(n_rows)
        indices = [
            Column(str(index["name"]), "integer", int(index["start"]) + int(index["step"]) * rows)
            for index in metadata["index_columns"][:1]
            if isinstance(index, dict) and index["name"] not in (None, *schema.names)
        ]
        columns = metadata["columns"]
        return indices, {c["field_name"] for c in columns if c["pandas_type"] == "categorical"}
    return [], set()


def _to_series(array: pa.Array) -> pl.Series:
    """Convert an array without copying the strings that its encoding repeats."""
    dtype = array.type
    if isinstance(dtype, pa.BaseExtensionType):
        return _to_series(array.storage)
    if pa.types.is_dictionary(dtype):
        return _to_series(array.dictionary).gather(pl.Series(array.indices))
    if pa.types.is_run_end_encoded(dtype):
        runs = np.searchsorted(array.run_ends, np.arange(len(array)), side="right")
        return _to_series(array.values).gather(runs)
    if dtype in _BINARY_TYPES or pa.types.is_fixed_size_binary(dtype):
        values = pl.Series(array)
        limits.check_expanded_size(int(values.bin.size().cast(pl.Int64).sum()))
        texts = [value.decode(errors="backslashreplace") if value else None for value in values]
        return pl.Series(texts, dtype=pl.String)
    if pa.types.is_decimal(dtype):
        # Converting through a string gives the same float as a CSV file would.
        return pl.Series(array.cast(pa.string())).cast(pl.Float64)
    if pa.types.is_timestamp(dtype):
        # Timestamps are stored in UTC. `build_table` records the time zone.
        array = array.view(pa.timestamp(dtype.unit))
    elif pa.types.is_float16(dtype) or pa.types.is_null(dtype):
        array = array.cast(pa.float64())
    return pl.Series(array)


def _iter_file_messages(buffer: pa.Buffer) -> Iterator[pa.Message]:
    (length,) = struct.unpack_from("<i", buffer, len(buffer) - 10)
    footer = buffer[len(buffer) - 10 - length :].to_pybytes()
    for field_id in _FOOTER_BLOCKS:
        for offset, _, _ in _read_structs(footer, _dereference(footer, 0), field_id, "<qqq"):
            yield pa.ipc.read_message(buffer[offset:])


def _measure_message(message: pa.Message) -> tuple[int, int]:
    """Return a message's row count and the uncompressed size of its buffers."""
    data = message.metadata.to_pybytes()
    batch = _dereference(data, _find_field(data, _dereference(data, 0), _HEADER))
    n_rows = 0
    if message.type == "dictionary":
        batch = _dereference(data, _find_field(data, batch, _DICTIONARY_DATA))
    elif length_offset := _find_field(data, batch, _LENGTH):
        (n_rows,) = struct.unpack_from("<Q", data, length_offset)
    is_compressed = _find_field(data, batch, _COMPRESSION)
    n_bytes = 0
    for offset, size in _read_structs(data, batch, _BUFFERS, "<qq"):
        if size > 0 and is_compressed:
            # The buffer starts with its uncompressed size, or with -1 if it is stored raw.
            size = max(size, *struct.unpack_from("<q", message.body, offset))
        n_bytes += max(size, 0)
    return n_rows, n_bytes


def _dereference(data: bytes, offset: int) -> int:
    return offset + int(struct.unpack_from("<I", data, offset)[0])


def _find_field(data: bytes, table: int, field_id: int) -> int:
    """Return the offset of a field of the table at offset `table`, or 0 if it is absent."""
    vtable = table - struct.unpack_from("<i", data, table)[0]
    if 4 + 2 * field_id >= struct.unpack_from("<H", data, vtable)[0]:
        return 0
    offset: int = struct.unpack_from("<H", data, vtable + 4 + 2 * field_id)[0]
    return offset and table + offset


def _read_structs(data: bytes, table: int, field_id: int, layout: str) -> list[tuple[int, ...]]:
    if not (offset := _find_field(data, table, field_id)):
        return []
    start = _dereference(data, offset) + 4
    size = struct.unpack_from("<I", data, start - 4)[0] * struct.calcsize(layout)
    return list(struct.iter_unpack(layout, data[start : start + size]))
