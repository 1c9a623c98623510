"""CSV output. Numbers are formatted by msgspec, which is ten times faster than `csv`."""

import json
import re
from typing import Any, BinaryIO

import msgspec

from workers.predictions.columns import ColumnGroup

_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"\s*[+-]([.,]?\d[\d.,]*([eE][+-]?\d+)?%?)?\s*")


class CsvWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._has_header = file, False

    def write(self, groups: list[ColumnGroup]) -> None:
        """Append rows. Every call must have the same columns."""
        lines = []
        if not self._has_header:
            self._has_header = True
            lines = [",".join(_format_field(name) for group in groups for name in group.names)]
        if len(groups[0].values):
            lines += map(",".join, zip(*map(_format_group, groups), strict=True))
        self._file.write("\r\n".join([*lines, ""]).encode())

    def close(self) -> None:
        self._file.flush()


def format_text(value: Any) -> str:
    """Return a string as it is, a missing value as "", and any other value as JSON."""
    if value is None:
        return ""
    if not isinstance(value, str):
        value = msgspec.to_builtins(value, str_keys=True, enc_hook=str)
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def escape_formula(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def _format_field(value: Any) -> str:
    text = escape_formula(format_text(value))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _format_group(group: ColumnGroup) -> list[str]:
    """Return the comma-separated fields of each row."""
    values = group.values
    match group.kind:
        case "label":
            fields = {label: _format_field(label) for label in group.classes}
            return [fields[label] for label in values]
        case "set":
            return [_format_field(json.dumps(labels, ensure_ascii=False)) for labels in values]
        case "copied":
            return list(map(_format_field, to_python_values(values)))
    text = msgspec.json.encode(values).decode().replace("null", "")
    return text[2:-2].split("],[") if group.kind == "matrix" else text[1:-1].split(",")


def to_python_values(values: Any) -> list[Any]:
    """Convert an Arrow array to a list without losing digits. A list is returned as it is."""
    if isinstance(values, list):
        return values
    import pyarrow as pa

    if pa.types.is_temporal(values.type):  # Python's types have no nanoseconds.
        values = values.cast(pa.string())
    elif pa.types.is_float32(values.type):  # 0.1 would become 0.10000000149011612.
        values = values.cast(pa.string()).cast(pa.float64())
    return values.to_pylist()
