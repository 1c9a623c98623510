"""The data set blob: a versioned JSON header, then each column's raw array.

Loading creates array views of the blob without copying, and does not use polars.
"""

import struct
from typing import Any, Literal

import msgspec
import numpy as np

from riskhull.core.errors import InputError
from riskhull.core.result import Notice
from riskhull.parsing.dates import DateOrder
from riskhull.parsing.numbers import DecimalSeparator
from riskhull.tables.column import Column, Storage
from riskhull.tables.table import Table

FORMAT_VERSION = 2

_MAGIC = b"RHTABLE\0"
_PREFIX = struct.Struct("<8sQQ")  # magic, version, length of the header
_ALIGNMENT = 8


class _StoredColumn(msgspec.Struct, kw_only=True):
    name: str
    storage: Storage
    dtype: str
    categories: list[str] = msgspec.field(name="levels")
    categorical: bool
    decimal: DecimalSeparator | None
    date_order: DateOrder | None
    free_text: bool = False
    spellings: list[str] = []
    inferred_decimal: DecimalSeparator | Literal["unknown"] | None = None
    time_zone: str | None = None


class _Header(msgspec.Struct):
    n_rows: int
    columns: list[_StoredColumn]
    notices: list[dict[str, Any]]
    sparse: bool = False
    read_options: dict[str, Any] = {}
    has_source_rows: bool = False
    """Whether `Column.source_rows` follows the last column, as int64."""


_HEADER_DECODER = msgspec.json.Decoder(_Header)


def dump_table(table: Table) -> memoryview:
    arrays = [_downcast_integers(column.values) for column in table.columns]
    columns = [
        _StoredColumn(
            name=column.name,
            storage=column.storage,
            dtype=array.dtype.str,
            categories=list(column.categories),
            categorical=column.categorical,
            decimal=column.decimal,
            date_order=column.date_order,
            free_text=column.free_text,
            spellings=list(column.spellings),
            inferred_decimal=column.inferred_decimal,
            time_zone=column.time_zone,
        )
        for column, array in zip(table.columns, arrays, strict=True)
    ]
    notices = [notice.model_dump() for notice in table.notices]
    if has_source_rows := any(column.source_rows is not None for column in table.columns):
        arrays.append((table.row_numbers - 1).astype("<i8"))
    header = msgspec.json.encode(
        _Header(table.n_rows, columns, notices, table.sparse, table.read_options, has_source_rows)
    )
    chunks = [np.frombuffer(_PREFIX.pack(_MAGIC, FORMAT_VERSION, len(header)), np.uint8)]
    for chunk in (np.frombuffer(header, np.uint8), *(array.view(np.uint8) for array in arrays)):
        chunks += [chunk, np.zeros(-len(chunk) % _ALIGNMENT, np.uint8)]
    # NumPy fills fresh memory five times faster than `bytes.join`, and releases the GIL.
    return np.concatenate(chunks).data


def load_table(blob: bytes) -> Table:
    """Read a blob of any format version. Added header fields take their defaults."""
    try:
        magic, version, header_length = _PREFIX.unpack_from(blob)
        if magic == _MAGIC and 1 <= version <= FORMAT_VERSION:
            return _parse_table(blob, header_length)
    except (struct.error, ValueError) as error:
        raise InputError("The stored data set is damaged. Upload it again.") from error
    raise InputError("The stored data set is in an unknown format. Upload it again.")


def _parse_table(blob: bytes, header_length: int) -> Table:
    end = _PREFIX.size + header_length
    header = _HEADER_DECODER.decode(memoryview(blob)[_PREFIX.size : end])
    columns = []
    for column in header.columns:
        start = end + -end % _ALIGNMENT
        values = np.frombuffer(blob, column.dtype, header.n_rows, start)
        end = start + values.nbytes
        if values.dtype.kind == "i":
            values = values.astype(np.int32 if column.storage == "text" else np.int64, copy=False)
        fields = msgspec.structs.asdict(column)
        del fields["dtype"]
        columns.append(Column(values=values, **fields))
    notices = [Notice(**notice) for notice in header.notices]
    table = Table(
        columns,
        n_rows=header.n_rows,
        notices=notices,
        sparse=header.sparse,
        read_options=header.read_options,
    )
    if not header.has_source_rows:
        return table
    return table.with_source_rows(
        np.frombuffer(blob, "<i8", header.n_rows, end + -end % _ALIGNMENT)
    )


def _downcast_integers(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "i" and len(values):
        max_magnitude = max(-int(values.min()), int(values.max()))
        if max_magnitude < 2**31:
            values = values.astype(np.min_scalar_type(-max_magnitude - 1))
    return np.ascontiguousarray(values)
