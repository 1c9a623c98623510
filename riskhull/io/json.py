"""JSON tables: an array of records, or JSON Lines."""

import re

import msgspec

from riskhull.core import limits
from riskhull.core.errors import InputError
from riskhull.io.options import ReadOptions
from riskhull.tables.column import Column
from riskhull.tables.sources import as_column
from riskhull.tables.table import Table

Cell = bool | int | float | str | None


class _AnyObject(msgspec.Struct, gc=False):
    """Validates that a value is an object, without storing its fields."""


class _Envelope(msgspec.Struct, forbid_unknown_fields=True):
    records: msgspec.Raw


_RECORD_DECODER = msgspec.json.Decoder(dict[str, Cell])
_ENVELOPE_START = re.compile(rb'\s*\{\s*"records"\s*:\s*\[')
_ARRAY_START = re.compile(rb"\s*\[")
_RAW_RECORD_DECODER = msgspec.json.Decoder(dict[str, msgspec.Raw])
_CELL_DECODER = msgspec.json.Decoder(Cell)
_NESTED_VALUE = re.compile(rb'"\s*:\s*[\[{]')
_NESTED_ROWS = re.compile(rb'"\s*:\s*\[\s*[\[{]')
_MAX_OBJECTS_PER_ROW = 4
_FORMAT_HINT = (
    'A JSON table is a list of flat records, [{"a": 1, "b": "x"}, ...], or one record on each '
    "line. A missing cell is null, not NaN."
)


def read_json(text: bytes, options: ReadOptions) -> Table:
    """A key that holds a list or an object in any record becomes a nested column."""
    limits.check_json_nesting(text)
    columns: dict[str, list[Cell]] = {}
    nested_keys: set[str] = set()
    n_rows = 0
    location = "The JSON"
    try:
        for n_rows, record in enumerate(_split_records(text), 1):
            location = f"Record {n_rows} of the JSON"
            if len(record) > 20 * limits.MAX_COLUMNS:
                limits.check_line_length(len(record))
                limits.check_shape(1, bytes(record).count(b'":'))
            try:
                cells = _RECORD_DECODER.decode(record)
            except msgspec.ValidationError:
                cells = _decode_flat_values(record, nested_keys)
            if cells.keys() != columns.keys():
                new_keys = [name for name in cells if name not in columns]
                limits.check_shape(n_rows, len(columns) + len(new_keys))
                columns |= {name: [None] * (n_rows - 1) for name in new_keys}
            elif not n_rows % 1000:
                limits.check_shape(n_rows, len(columns))
            for name, column in columns.items():
                column.append(cells.get(name))
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"{location} cannot be read: {error}. {_FORMAT_HINT}") from error
    limits.check_shape(n_rows, len(columns))
    wraps_rows = n_rows == 1 and not _ARRAY_START.match(text) and _NESTED_ROWS.search(text)
    if nested_keys and (len(nested_keys) == len(columns) or wraps_rows):
        raise InputError(f"The JSON holds lists or objects where cells should be. {_FORMAT_HINT}")
    return Table(
        [
            Column.create_nested(name, n_rows)
            if name in nested_keys
            else as_column(cells, name, field="X")
            for name, cells in columns.items()
        ]
    )


def _decode_flat_values(record: msgspec.Raw, nested_keys: set[str]) -> dict[str, Cell]:
    """Decode a record with None for arrays and objects, and add their keys to `nested_keys`."""
    raw = _RAW_RECORD_DECODER.decode(record)
    nested_keys.update(name for name, cell in raw.items() if memoryview(cell)[0] in b"[{")
    return {key: None if key in nested_keys else _CELL_DECODER.decode(raw[key]) for key in raw}


def _split_records(text: bytes) -> list[msgspec.Raw]:
    """Return undecoded records. Decoding them one at a time bounds memory use and GIL hold time."""
    n_objects = text.count(b"{") - 1
    if n_objects > limits.MAX_ROWS:
        objects_per_row = _MAX_OBJECTS_PER_ROW if _NESTED_VALUE.search(text, 20) else 1
        limits.check_shape(n_objects // objects_per_row, 1)
    if text.count(b",") > limits.MAX_CELLS:
        limits.check_shape(limits.MAX_CELLS // limits.MAX_COLUMNS + 1, limits.MAX_COLUMNS)
    if _ENVELOPE_START.match(text):
        text = bytes(msgspec.json.decode(text, type=_Envelope).records)
    if _ARRAY_START.match(text):
        limits.check_shape(len(msgspec.json.decode(text, type=list[_AnyObject])), 1)
        return msgspec.json.decode(text, type=list[msgspec.Raw])
    limits.check_shape(len(msgspec.json.Decoder(_AnyObject).decode_lines(text)), 1)
    return msgspec.json.Decoder(msgspec.Raw).decode_lines(text)
