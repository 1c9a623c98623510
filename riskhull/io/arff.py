"""ARFF, Weka's format: declared attributes, then dense or sparse rows.

SciPy's reader does not support strings or sparse rows, and liac-arff does not support dates.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import polars as pl

from riskhull.core import limits
from riskhull.core.errors import InputError
from riskhull.core.result import Notice
from riskhull.io.options import ReadOptions
from riskhull.io.text import count_byte
from riskhull.tables.column import Column, quote
from riskhull.tables.sources import as_column
from riskhull.tables.table import Table

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(rf"{_QUOTED}|[{{}}]|%.*|[^\s,{{}}%]+|,(?=\s*,)")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w+)\s*(.*)", re.I)
_DATA_MARKER = re.compile(rb"^[ \t]*@data\b.*\n?", re.I | re.M)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC_TYPES = ("numeric", "real", "integer")
# Java SimpleDateFormat fields as strptime directives. The longest matching prefix applies.
_DATE_FIELDS = {
    **{"y": "%Y", "yy": "%y", "yyy": "%Y", "M": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d"},
    **{"H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "D": "%j"},
    **{"E": "%a", "EEEE": "%A", "Z": "%z", "X": "%z", "z": "%Z"},
}


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str
    """A type's keyword, or "nominal"."""
    details: list[str]
    """A nominal attribute's values, or a date's format."""

    @property
    def sparse_default(self) -> str | None:
        """The value of this attribute in a sparse row that omits it."""
        if self.kind == "nominal":
            return self.details[0] if self.details else None
        return "0" if self.kind in _NUMERIC_TYPES else None


def read_arff(text: bytes, options: ReadOptions) -> Table:
    """Nominal attributes become categories, and relational ones nested columns."""
    if not (data := _DATA_MARKER.search(text)):
        raise InputError("The ARFF file has no `@data` line. It may be truncated.")
    attributes = list(_parse_attributes(text[: data.start()]))
    if not attributes:
        raise InputError("The ARFF file declares no `@attribute`.")
    limits.check_shape(count_byte(text, "\n", data.end()), len(attributes))
    rows, first_line = text[data.end() :].rstrip(), text.count(b"\n", 0, data.end()) + 1
    has_weights = False
    if (cells := _try_parse_as_csv(rows, len(attributes))) is None:
        cells, has_weights = _parse_rows(rows, attributes, first_line)
    columns = [_create_column(*pair) for pair in zip(attributes, cells, strict=True)]
    message = "ARFF row weights were ignored. Put them in a column and set `weight_column`."
    notices = [Notice(code="column_dropped", message=message)] if has_weights else []
    return Table(columns, notices=notices)


def _parse_attributes(header: bytes) -> Iterator[_Attribute]:
    depth = n_attributes = 0
    # A list of nominal values may run over several lines.
    for raw in re.split(rb"\n(?=[ \t]*@)", re.sub(rb"(?m)^[ \t]*%.*", b"", header)):
        line = " ".join(raw.decode().strip().splitlines())
        depth -= line.lower().startswith("@end")
        if not line.lower().startswith("@attribute"):
            continue
        match = _ATTRIBUTE.fullmatch(line)
        kind = match[2].lower().replace("{", "nominal") if match else ""
        if not match or kind not in (*_NUMERIC_TYPES, "nominal", "string", "date", "relational"):
            raise InputError(f"The ARFF declaration {quote(line)} has no known type.")
        if not depth:
            limits.check_shape(0, n_attributes := n_attributes + 1)
            details = [_unquote(token) for token in _tokenize(match[3]) if token != "}"]
            yield _Attribute(_unquote(match[1]), kind, details)
        depth += kind == "relational"


def _tokenize(line: str) -> list[str]:
    """Split at commas and whitespace. An empty field between two commas is a missing value."""
    return ["?" if t == "," else t for t in _TOKEN.findall(line) if not t.startswith("%")]


def _unquote(token: str) -> str:
    if token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _try_parse_as_csv(rows: bytes, width: int) -> list[pl.Series] | None:
    """Fast path: parse with polars. Return None if the rows use more than CSV syntax."""
    if any(symbol in rows for symbol in (b"'", b'"', b"%", b"{")):
        return None
    try:
        frame = pl.read_csv(rows.lstrip(), has_header=False, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    if frame.width != width or frame[:, -1].has_nulls():
        return None
    return [series.str.strip_chars().replace("?", None) for series in frame]


def _parse_rows(
    rows: bytes, attributes: list[_Attribute], first_line: int
) -> tuple[list[pl.Series], bool]:
    """Return each attribute's values, and whether any row has a weight."""
    defaults = [attribute.sparse_default for attribute in attributes]
    table, has_weights = [], False
    for line_number, line in enumerate(io.BytesIO(rows), first_line):
        if not (tokens := _tokenize(line.decode())):
            continue
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            tokens, has_weights = tokens[:-3], True
        row = [None if token == "?" else _unquote(token) for token in tokens]
        if tokens[0] == "{":
            indices, values, row = tokens[1:-1:2], row[2:-1:2], defaults.copy()
            in_range = all(i.isdecimal() and len(i) < 9 and int(i) < len(row) for i in indices)
            if tokens[-1] != "}" or len(indices) != len(values) or not in_range:
                raise InputError(
                    f"Line {line_number} of the ARFF file is not `{{index value, ...}}` with "
                    f"indices from 0 to {len(row) - 1}."
                )
            for index, value in zip(indices, values, strict=True):
                row[int(index)] = value
        elif len(row) != len(defaults):
            raise InputError(
                f"Line {line_number} of the ARFF file has {len(row)} value(s), but {len(defaults)} "
                "attributes are declared. Quote values that contain a space or a comma."
            )
        table.append(row)
    columns = zip(*table, strict=True) if table else [()] * len(defaults)
    return [pl.Series(cells, dtype=pl.String) for cells in columns], has_weights


def _create_column(attribute: _Attribute, cells: pl.Series) -> Column:
    name, cells = attribute.name, cells.alias(attribute.name)
    if attribute.kind == "relational":
        return Column.create_nested(name, len(cells))
    if attribute.kind in _NUMERIC_TYPES:
        numbers = cells.cast(pl.Int64, strict=False)
        if numbers.null_count() > cells.null_count():
            numbers = cells.cast(pl.Float64, strict=False)
        # Non-numeric values keep the column as text, so they are reported as in a CSV file.
        return as_column(numbers if numbers.null_count() == cells.null_count() else cells, name)
    column = as_column(cells, name)
    if attribute.kind == "date" and attribute.details and column.storage == "text":
        return _parse_dates(column, " ".join(attribute.details))
    return replace(column, categorical=attribute.kind == "nominal")


def _parse_dates(column: Column, java_format: str) -> Column:
    def to_directive(match: re.Match[str]) -> str:
        if match[1] is not None:
            return match[1]
        prefixes = (match[0][:length] for length in (4, 3, 2, 1))
        return next((_DATE_FIELDS[p] for p in prefixes if p in _DATE_FIELDS), match[0])

    pattern = re.sub(r"'([^']*)'|([A-Za-z])\2*", to_directive, java_format)
    if not re.search("%[Yy]", pattern):
        return column
    try:
        timestamps = as_column([datetime.strptime(text, pattern) for text in column.categories])
    except (ValueError, re.error) as error:
        raise InputError(
            f"A date of {quote(column.name)} is not in its declared format, {quote(java_format)}: "
            f"{str(error)[:200]}."
        ) from error
    return Column(
        column.name, "date", column.map_categories(timestamps.values.tolist(), missing=np.nan)
    )
