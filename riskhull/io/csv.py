"""CSV and TSV files.

Polars parses the plain numbers, and reads every other column as text for `convert_columns`. A file
that is not strict CSV is first rewritten with the slower `csv` module.
"""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import polars as pl

from riskhull.core import limits
from riskhull.core.errors import InputError
from riskhull.core.result import Notice
from riskhull.io.conversion import convert_columns
from riskhull.io.csv_dialect import Dialect, describe_separator, detect_dialect, iter_rows
from riskhull.io.layout import Row, drop_non_data_rows, get_column_name, is_number_or_date
from riskhull.io.options import ReadOptions
from riskhull.io.text import count_byte, find_line_offset
from riskhull.parsing.numbers import (
    DECIMAL_SEPARATORS,
    NUMERIC_MISSING_TOKENS,
    DecimalSeparator,
    parse_number,
)
from riskhull.tables.column import Column
from riskhull.tables.inference import detect_decimal_separator
from riskhull.tables.table import Table

# These patterns are applied to a column's sample, which has one value per line.
_INTEGERS = re.compile(r"(?:-?(?:0|[1-9]\d{0,17})\n)+", re.A)
_FLOATS = {
    point: re.compile(rf"(?:-?(?:0|[1-9]\d{{0,14}})(?:[{point}]\d+)?(?:[eE][-+]?\d+)?\n)+", re.A)
    for point in DECIMAL_SEPARATORS
}
_SHORT_FLOATS = re.compile(r"(?:\d{1,6}(?:[.,]\d{1,3})?\n)+", re.A)
_NONCANONICAL_FLOAT = re.compile(r"[.,]\d+0$|^\d+[eE]\d+$", re.A | re.M)

_MIN_DISTINCT_MEASUREMENTS = 20
_MAX_INTEGER_DIGITS = 20
_QUOTE_CHUNK_BYTES, _DIGIT_CHUNK_BYTES, _TAIL_BYTES = 2**22, 2**17, 2**20
# In a larger file, numbers such as 7.936 are parsed as fractions even if no value shows that.
_MAX_UNDECIDED_BYTES = 2**16
_MIN_ROWS_FOR_DAMAGE = 20
_END_SENTINEL = "\ufffe"
_ZERO = ord("0")


@dataclass(frozen=True)
class _Schema:
    """The parsing arguments for polars."""

    dtypes: list[type[pl.DataType]]
    null_values: dict[str, str]
    decimal: DecimalSeparator | None


@dataclass(frozen=True)
class _Rows:
    frame: pl.DataFrame
    indices: np.ndarray
    """Each row's index among all `n_records`, which include blank lines and comments."""
    n_records: int
    comments: list[str]
    n_short: int = 0


@dataclass(frozen=True)
class ParsedCsv:
    table: Table
    kept: pl.DataFrame
    """The `keep` columns as text."""
    end_row: int
    """The `Header.first_row` of the text that follows."""


def read_csv(text: bytes, options: ReadOptions) -> Table:
    return parse_csv(*detect_dialect(text, options), options).table


def parse_csv(
    text: bytes,
    dialect: Dialect,
    options: ReadOptions,
    *,
    keep: Sequence[str] = (),
    is_last: bool = True,
) -> ParsedCsv:
    """Parse a file, or a block of its lines."""
    header, kept_indices = dialect.header, _find_kept_columns(dialect.header.names, keep)
    schema, float_samples = _infer_schema(dialect, options.decimal_separator, len(text))
    text_indices = _find_possible_code_columns(text, dialect.separator, schema, float_samples)
    text_indices |= set(kept_indices.values())
    dtypes = [pl.String if i in text_indices else dtype for i, dtype in enumerate(schema.dtypes)]
    null_values = {k: v for k, v in schema.null_values.items() if int(k) not in text_indices}
    rows = _read_rows(text, dialect, _Schema(dtypes, null_values, schema.decimal))
    frame, indices, notices = drop_non_data_rows(
        rows.frame, header.first_row + rows.indices, header, rows.comments, is_last
    )
    if rows.n_short:
        message = f"{rows.n_short:,} row(s) omit their last cells, which were read as empty."
        notices.append(Notice(code="short_rows", message=message))
    kept = pl.DataFrame({name: frame[:, index] for name, index in kept_indices.items()})
    end_row = header.first_row + rows.n_records
    del rows  # `convert_columns` frees each series as it goes.
    columns = convert_columns(
        frame,
        header.names,
        schema.dtypes,
        schema.decimal,
        force_decimal=options.decimal is not None,
        point_is_ambiguous=dialect.separator == ";",
    )
    detected = {"separator": describe_separator(dialect.separator), "header": True}
    table = Table(columns, notices=header.notices + notices, read_options=detected)
    return ParsedCsv(table.with_source_rows(indices), kept, end_row)


def count_continuation_bytes(text: bytes, following: bytes, dialect: Dialect) -> int:
    """Return how many bytes of `following` belong to a row that `text` leaves inside quotes."""
    if _has_strict_quoting(text, dialect):
        return 0
    opening = rb'(?<![^%s\n]) *"' % re.escape(dialect.separator.encode())
    content, start = rb'(?:[^"]++|"")*+', find_line_offset(text, dialect.header.start)
    if b"" not in re.compile(rb'%s%s("?)' % (opening, content)).findall(text, start):
        return 0
    rest = re.match(rb'%s"(?:%s%s"|[^\n])*+\n' % (content, opening, content), following)
    return rest.end() if rest else len(following)


def _find_kept_columns(names: list[str], keep: Sequence[str]) -> dict[str, int]:
    if not keep:
        return {}
    empty = Table([Column.create_nested(get_column_name(n, i), 0) for i, n in enumerate(names)])
    kept_names = [empty.column(name, field="keep").name for name in keep]
    return {name: empty.names.index(name) for name in kept_names}


def _infer_schema(
    dialect: Dialect, decimal: DecimalSeparator | None, n_bytes: int
) -> tuple[_Schema, dict[int, str]]:
    """Infer a schema from the first rows. Also return each float column's sample, by index."""
    names = dialect.header.names
    rows = [row for row in dialect.header.sample_rows if len(row) == len(names) and row != names]
    dtypes: list[type[pl.DataType]] = [pl.String] * len(names)
    null_values, column_decimals, float_samples = {}, {}, {}
    for index, cells in enumerate(zip(*rows, strict=True)):
        missing = {c for c in cells if len(c) < 8 and c.lower() in NUMERIC_MISSING_TOKENS}
        sample = "".join(f"{cell.strip()}\n" for cell in cells if cell not in missing)
        if _INTEGERS.fullmatch(sample):
            dtypes[index] = pl.Int64
        elif point := next((p for p in _FLOATS if _FLOATS[p].fullmatch(sample)), None):
            column_decimals[index], float_samples[index] = point, sample
            if decimal is None:
                texts = sample.split()
                column = Column("", "text", np.arange(len(texts)), texts)
                decimal = detect_decimal_separator(column)
        if missing - {""} and (index in column_decimals or dtypes[index] == pl.Int64):
            null_values[str(index)] = max(missing)
    if decimal is None and column_decimals and n_bytes > _MAX_UNDECIDED_BYTES:
        decimal = "." if dialect.separator != ";" and "." in column_decimals.values() else None
    for index, point in column_decimals.items():
        if point == decimal:
            dtypes[index] = pl.Float64
        else:
            null_values.pop(str(index), None)
    return _Schema(dtypes, null_values, decimal), float_samples


def _find_possible_code_columns(
    text: bytes, separator: str, schema: _Schema, float_samples: dict[int, str]
) -> set[int]:
    """Find the numeric columns to read as text, because polars reads 007 as 7 and 3.10 as 3.1."""
    code_indices, short_float_indices = set(), set()
    decimal = schema.decimal or "."
    for index, sample in float_samples.items():
        if _NONCANONICAL_FLOAT.search(sample):
            cells = sample.split()
            precisions = {len(cell.partition(decimal)[2]) for cell in cells}
            # Values of one fixed precision are measurements, if they are many or long.
            is_few = len(set(cells)) < _MIN_DISTINCT_MEASUREMENTS
            if len(precisions) > 1 or (is_few and max(precisions) < 5):
                code_indices.add(index)
        elif _SHORT_FLOATS.fullmatch(sample):
            short_float_indices.add(index)
    integer_indices = {index for index, dtype in enumerate(schema.dtypes) if dtype == pl.Int64}
    if integer_indices and _has_padded_integer(text, separator):
        code_indices |= integer_indices
    if short_float_indices and _has_padded_float(text, separator, decimal):
        code_indices |= short_float_indices
    return code_indices


def _has_padded_integer(text: bytes, separator: str) -> bool:
    """Return whether a cell such as 007 or +3 occurs below the first line."""
    data, has_plus = np.frombuffer(text, np.uint8), b"+" in text
    for start in range(0, len(data), _DIGIT_CHUNK_BYTES):
        chunk = data[start : start + _DIGIT_CHUNK_BYTES + 2]
        is_match = chunk[1:-1] == _ZERO
        if has_plus:
            is_match |= chunk[1:-1] == ord("+")
        is_match &= _is_cell_boundary(chunk[:-2], separator)
        is_match &= _is_digit(chunk[2:])
        # The digits must continue to the end of the cell, unlike in 01/02.
        offsets = start + 3 + np.flatnonzero(is_match)
        for _ in range(_MAX_INTEGER_DIGITS):
            if not len(offsets):
                break
            if offsets[-1] >= len(data) or _is_cell_boundary(data[offsets], separator).any():
                return True
            offsets = offsets[_is_digit(data[offsets])] + 1
    return False


def _has_padded_float(text: bytes, separator: str, decimal: DecimalSeparator) -> bool:
    """Return whether a cell such as 3.10, 3.100 or 3.1000 may occur in the text."""
    data = np.frombuffer(text, np.uint8)
    for start in range(0, len(data), _DIGIT_CHUNK_BYTES):
        chunk = data[start : start + _DIGIT_CHUNK_BYTES + 5]
        is_last_zero = chunk[4:-1] == _ZERO
        is_last_zero &= _is_cell_boundary(chunk[5:], separator)
        # In "1.5,0" the zero is a separate cell, so every byte after the point must be a digit.
        is_last_zero &= (is_digit := _is_digit(chunk))[3:-2]
        if is_last_zero.any():
            is_point = chunk == ord(decimal)
            is_longer = (is_point[:-5] & is_digit[1:-4] | is_point[1:-4]) & is_digit[2:-3]
            if (is_last_zero & (is_point[2:-3] | is_longer)).any():
                return True
    return text.endswith(b"0")


def _is_digit(data: np.ndarray) -> np.ndarray:
    return data - _ZERO <= 9


def _is_cell_boundary(data: np.ndarray, separator: str) -> np.ndarray:
    """Newlines, whitespace and the double quote are low bytes. False positives only cost time."""
    if separator == ",":
        return data <= ord(",")
    return (data <= ord('"')) | (data == ord(separator))


def _read_rows(text: bytes, dialect: Dialect, schema: _Schema) -> _Rows:
    """Parse by the fastest method that is correct for `text`."""
    width, start = len(schema.dtypes), dialect.header.start
    if len(text) > min(limits.MAX_ROWS, limits.MAX_CELLS // width):
        limits.check_shape(count_byte(text, "\n") - start, width)
    text_schema = _Schema([pl.String] * width, {}, None)
    if _has_strict_quoting(text, dialect):
        for candidate_schema in (schema, text_schema):
            try:
                frame = _parse_with_polars(text, dialect.separator, candidate_schema, start)
            except pl.exceptions.PolarsError:
                continue
            if (indices := _find_nonblank_rows(frame, text, dialect)) is not None:
                nonblank = frame if len(indices) == len(frame) else frame[indices]
                return _Rows(nonblank, indices, len(frame), [])
            break
    return _read_loose_rows(text, dialect, text_schema)


def _has_strict_quoting(text: bytes, dialect: Dialect) -> bool:
    """Return whether quotes only enclose whole cells. Polars joins the rows between 5" and 6"."""
    data_start = find_line_offset(text, dialect.header.start)
    if text.find(b'"', data_start) < 0:
        return True
    data = np.frombuffer(text, np.uint8, offset=data_start)
    is_boundary = np.zeros(256, dtype=bool)
    is_boundary[list(f'{dialect.separator}\r\n"'.encode())] = True
    is_open = last_quote = 0
    for start in range(0, len(data), _QUOTE_CHUNK_BYTES):
        quotes = start + np.flatnonzero(data[start : start + _QUOTE_CHUNK_BYTES] == ord('"'))
        if not len(quotes):
            continue
        # The bytes before the opening quotes, and those after the closing quotes.
        for offsets in (quotes[is_open::2] - 1, quotes[1 - is_open :: 2] + 1):
            if not is_boundary[data.take(offsets, mode="clip")].all():
                return False
        # The slow path rejects an oversized cell early; polars would copy it several times.
        if is_open and quotes[0] - last_quote > 4 * limits.MAX_CELL_CHARACTERS + 1:
            return False
        is_open, last_quote = (is_open + len(quotes)) % 2, quotes[-1]
    return not is_open


def _parse_with_polars(text: bytes, separator: str, schema: _Schema, start: int) -> pl.DataFrame:
    dtypes = {str(index): dtype for index, dtype in enumerate(schema.dtypes)}
    if find_line_offset(text, start) == len(text):
        return pl.DataFrame(schema=dtypes)
    return pl.read_csv(
        text,
        has_header=False,
        skip_lines=start,
        separator=separator,
        schema=dtypes,
        null_values=schema.null_values or None,
        decimal_comma=schema.decimal == ",",
    )


def _find_nonblank_rows(frame: pl.DataFrame, text: bytes, dialect: Dialect) -> np.ndarray | None:
    """Return the rows that are not blank lines, or None if the separator count does not tell.

    Polars returns nulls for a blank line, an all-missing row and the end of a short row alike.
    """
    if frame.width == 1:
        # With one column, a blank line is a missing value unless it ends the file.
        tail = text[-_TAIL_BYTES:]
        return np.arange(len(frame))[
            : max(len(frame) - tail[len(tail.rstrip()) :].count(b"\n") + 1, 0)
        ]
    if not frame[:, -1].has_nulls():
        return np.arange(len(frame))
    separator, start = dialect.separator, find_line_offset(text, dialect.header.start)
    n_separators = count_byte(text, separator, start)
    if text.find(b'"', start) >= 0:
        texts = [series for series in frame if series.dtype == pl.String]
        n_separators -= sum(int(s.str.count_matches(separator, literal=True).sum()) for s in texts)
    if n_separators == frame.height * (frame.width - 1):
        return np.arange(len(frame))
    filled = np.flatnonzero(frame.select(pl.any_horizontal(pl.all().is_not_null())).to_numpy())
    if n_separators != len(filled) * (frame.width - 1):
        return None
    return None if re.search(f"\n{re.escape(separator)}+\r?(\n|$)".encode(), text) else filled


def _read_loose_rows(text: bytes, dialect: Dialect, schema: _Schema) -> _Rows:
    """Rewrite the data rows as strict CSV, without comments and footnotes, and parse that."""
    width = len(dialect.header.names)
    min_width = max(index for index, name in enumerate(dialect.header.names, 1) if name)
    output = io.BytesIO()
    stream = io.TextIOWrapper(output, "utf-8", newline="", write_through=True)
    writer = csv.writer(stream, delimiter=dialect.separator)
    footnotes: list[tuple[int, Row]] = []
    comments: list[tuple[int, Row]] = []
    short_rows: list[tuple[int, Row]] = []
    indices, n_filled_to_end = [], 0
    first_line = line_offset = dialect.header.start + 1
    # The sentinel is parsed as a separate row unless a quote is still open.
    for line, row in iter_rows(text, dialect.separator, dialect.header.start, _END_SENTINEL):
        if row == [_END_SENTINEL]:
            break
        if row[-1].endswith(_END_SENTINEL):
            raise InputError(
                f"A quote opens on line {first_line + dialect.line_offset} and is never closed."
            )
        if line > first_line:
            line_offset += "".join(row).count("\n")  # A row of several lines counts once.
        first_line = line + 1
        if not "".join(row).strip():
            if not footnotes and (len(row) > 1 or width == 1):
                writer.writerow([""] * width)
                indices.append(line - line_offset)
        elif len(row) == 1 < min_width and parse_number(row[0], ".") is None:
            (comments if row[0].startswith("#") else footnotes).append((line, row))
        elif footnotes or "".join(row[width:]).strip():
            # A footnote that is followed by data is a short row.
            _raise_ragged_row(*(footnotes[0] if footnotes else (line, row)), dialect)
        else:
            if len(row) < min_width:
                short_rows.append((line, row))
            else:
                n_filled_to_end += bool(row[min_width - 1].strip())
            writer.writerow(row[:width] + [""] * (width - len(row)))
            indices.append(line - line_offset)
    # One short row among rows that are all complete is more likely damaged.
    is_damaged = len(short_rows) == 1 and len(indices) - 1 == n_filled_to_end > _MIN_ROWS_FOR_DAMAGE
    _check_short_rows(short_rows, dialect, is_damaged)
    frame = _parse_with_polars(output.getvalue(), dialect.separator, schema, 0)
    n_records = count_byte(text, "\n") + 1 - line_offset
    skipped = [row[0] for _, row in comments + footnotes]
    return _Rows(frame, np.array(indices, dtype=np.intp), n_records, skipped, len(short_rows))


def _check_short_rows(rows: list[tuple[int, Row]], dialect: Dialect, is_damaged: bool) -> None:
    """Reject a short row unless it seems to lack only its last cells."""
    full_rows = [row for row in dialect.header.sample_rows if len(row) == len(dialect.header.names)]
    numeric_indices = [
        index
        for index, cells in enumerate(zip(*full_rows, strict=True) if rows else ())
        if any(map(is_number_or_date, cells)) and not any(map(_is_word, cells))
    ]
    for line, row in rows:
        is_shifted = any(_is_word(row[index]) for index in numeric_indices if index < len(row))
        # Between runs of whitespace, any cell may be the omitted one.
        if is_damaged or is_shifted or dialect.separator == " ":
            _raise_ragged_row(line, row, dialect)


def _is_word(cell: str) -> bool:
    return not is_number_or_date(cell) and cell.strip().lower() not in NUMERIC_MISSING_TOKENS


def _raise_ragged_row(line: int, row: Row, dialect: Dialect) -> NoReturn:
    separator = describe_separator(dialect.separator)
    raise InputError(
        f"Line {line + dialect.line_offset} has {len(row)} cell(s), but the header has "
        f"{len(dialect.header.names)}. Give each row a cell for each column, and quote cells that "
        f"contain a {separator}. If the file is not {separator}-separated, set `separator`."
    )
