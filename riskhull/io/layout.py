"""Locates the data rows of a CSV file or a sheet among titles, headers, totals and footnotes."""

import re
from dataclasses import dataclass
from statistics import median_low

import numpy as np
import polars as pl

from riskhull.core.errors import InputError
from riskhull.core.limits import check_shape
from riskhull.core.result import Notice
from riskhull.io.options import ReadOptions
from riskhull.parsing.dates import is_date
from riskhull.parsing.numbers import (
    DECIMAL_SEPARATORS,
    MISSING_TOKENS,
    NUMERIC_MISSING_TOKENS,
    parse_number,
)
from riskhull.tables.column import format_list
from riskhull.tables.table import check_unique_names

Row = list[str]

SAMPLE_LINES = 50
"""The number of lines that header detection inspects."""

_TOTAL_LABEL = re.compile(r"(grand )?(totals?|sum|summe|gesamt)\W*", re.I)
_FOOTNOTE = re.compile(r"^[*#©]|: |\s\S+\s")
_UNIT = re.compile(
    r"\[.+\]|\(\D+\d?\)|(?:in )?(?:[%$€£¥]|°[cf]?|[kcmµ]?[mglswv][23²³]?|k?wh|[hk]?pa|bar|h|min"
    r"|t|ft|lbs?|usd|eur|gbp|chf|(?:year|month|day|hour|unit|piece)s?|count|pcs|people|ppm)"
    r"(?:/\w+)?",
    re.I,
)
_MAX_FOOTNOTES = 20


@dataclass(frozen=True)
class Header:
    names: list[str]
    """One for each column; empty for an unnamed column."""
    start: int
    """The number of lines before the first data row."""
    sample_rows: list[Row]
    """The first data rows."""
    notices: list[Notice]
    first_row: int = 0
    """The number of rows between the column names and `start`, such as a row of units."""


def detect_header(numbered_rows: list[tuple[int, Row]], start: int, options: ReadOptions) -> Header:
    """`numbered_rows` are the first rows after line `start`, each with its last line's number."""
    numbered_rows = [(line, row) for line, row in numbered_rows if "".join(row).strip()]
    rows = [row for _, row in numbered_rows]
    if not rows:
        raise InputError("The file is empty. Send a table with a header and rows.")
    check_shape(0, max(map(len, rows)))
    n_titles = _count_title_rows(rows) if options.skip_lines is None else 0
    if options.skip_lines is None and options.header is not False:
        n_titles += _is_group_header(rows[n_titles], rows[n_titles + 1 :])
    notices = []
    if n_titles:
        titles = [" ".join(filter(None, row)) for row in rows[:n_titles]]
        message = f"Lines above the table were skipped: {format_list(titles, 3)}."
        notices.append(Notice(code="lines_skipped", message=message))
    (line, first_row), body = numbered_rows[n_titles], rows[n_titles + 1 :]
    if options.header is False:
        names = [f"x{index}" for index in range(len(first_row))]
        start = line - 1 - "".join(first_row).count("\n") if n_titles else start
        return Header(names, start, rows[n_titles:], notices)
    names = [name.strip() for name in first_row]
    if options.header is None and _looks_like_data(names, body):
        cause = "The file seems to have no header row"
        if n_titles and len(names) > len(rows[n_titles - 1]) > 1:
            cause = f"The header names fewer columns than the {len(names)} cells of each row"
        raise InputError(
            f"{cause}: line {line} contains {format_list(names, 4)}, like the rows below it. Add "
            "a header row or set `header=false`. If these are column names, set `header=true`.",
            field="header",
        )
    check_unique_names([get_column_name(name, index) for index, name in enumerate(names)])
    if _starts_with_units(body):
        message = f"A row of units below the header was skipped: {format_list(body[0], 4)}."
        notices.append(Notice(code="lines_skipped", message=message))
        start = numbered_rows[n_titles + 1][0]
        return Header(names, start, body[1:], notices, start - line)
    return Header(names, line, body, notices)


def get_column_name(name: str, index: int) -> str:
    """Name an unnamed column as pandas does."""
    return name or f"Unnamed: {index}"


def is_number_or_date(cell: str) -> bool:
    if not any(map(str.isdigit, cell)):
        return False
    return _is_number(cell) or is_date(cell)


def _is_number(cell: str) -> bool:
    return any(parse_number(cell, decimal) is not None for decimal in DECIMAL_SEPARATORS)


def insert_row_name_header(numbered_rows: list[tuple[int, Row]], is_quoted: bool) -> None:
    """Add the name that R's `write.table` omits: that of the first column, the row names.

    `is_quoted` is whether the row names are in quotes, which R does by default.
    """
    names, *rows = [row for _, row in numbered_rows] or [[]]
    if not rows or any(len(row) != len(names) + 1 for row in rows) or not all(names):
        return
    labels = [row[0] for row in rows]
    if len(set(labels)) < len(labels) or not any(row[-1].strip() for row in rows):
        return
    is_counter = labels == [str(number) for number in range(1, len(rows) + 1)]
    if (is_quoted or is_counter or not any(map(is_number_or_date, labels))) and (
        any(map(is_number_or_date, rows[0])) and not any(map(is_number_or_date, names))
    ):
        names.insert(0, "")


def _count_title_rows(rows: list[Row]) -> int:
    """Count the rows before the first row that spans the table's width."""

    def get_used_width(row: Row) -> int:
        return next(len(row) - i for i, cell in enumerate(reversed(row)) if cell.strip())

    data_rows = rows[len(rows) // 2 :]
    used_width, width = median_low(map(get_used_width, data_rows)), median_low(map(len, data_rows))
    for index, row in enumerate(rows):
        n_filled = sum(1 for cell in row if cell.strip())
        is_comment = row[0].startswith("#") and len(row) != width
        is_wide = get_used_width(row) >= max(used_width, min(width, 2))
        if is_wide and 2 * n_filled >= used_width and not is_comment:
            return index
    return 0


def _is_group_header(row: Row, rows_below: list[Row]) -> bool:
    """Return whether `row` has headings that span columns, with the column names below it."""
    if all(map(str.strip, row[1:])) or not _starts_with_units(rows_below):
        return False
    names = [name.strip() for name in rows_below[0]]
    return all(names) and len(set(names)) == len(names) >= len(row)


def _starts_with_units(body: list[Row]) -> bool:
    """Return whether the first row is all text above two numeric columns, or is known units."""
    if len(body) < 3:
        return False
    units = [cell.strip() for cell in body[0] if cell.strip() not in ("", "-")]
    are_known = all(map(_UNIT.fullmatch, units))
    if not are_known and any(map(is_number_or_date, body[0])):
        return False
    n_units = 0
    for cell, *cells_below in zip(*body, strict=False):
        if cell.strip().lower() in MISSING_TOKENS | {"na"} or (are_known and cell.strip() == "-"):
            continue
        if cell in cells_below:
            return False
        n_units += 2 * sum(map(is_number_or_date, cells_below)) > len(cells_below)
    return n_units >= (1 if are_known else 2)


def _looks_like_data(names: Row, body: list[Row]) -> bool:
    """Return whether `names` resembles the rows below. Consecutive years or 0, 1, 2 are names."""
    full_rows = [row for row in body if row != names and len(row) >= len(names)]
    n_recurring = 0
    for name, *cells in zip(names, *full_rows, strict=False):
        if name.lower() in NUMERIC_MISSING_TOKENS:
            continue
        values = [c for c in map(str.strip, cells) if c.lower() not in NUMERIC_MISSING_TOKENS]
        if values and not is_number_or_date(name) and all(map(is_number_or_date, values[:5])):
            return False
        if values and is_date(name) and not _is_number(name) and all(map(_is_number, values[:5])):
            return False  # A period such as 2005Q1 names a column of amounts.
        n_recurring += name in values
    numbers = [name for name in names if is_number_or_date(name)]
    if len(numbers) > max(1, n_recurring) and re.fullmatch(r"0|(19|20)\d\d", numbers[0]):
        start = int(numbers[0])
        is_consecutive = numbers == [str(start + i) for i in range(len(numbers))]
        if is_consecutive and (start or len(numbers) > 2):
            return False
    return bool(numbers) or 2 * n_recurring >= len(names)


def drop_non_data_rows(
    frame: pl.DataFrame, rows: np.ndarray, header: Header, comments: list[str], is_last: bool = True
) -> tuple[pl.DataFrame, np.ndarray, list[Notice]]:
    """Drop repeated headers, totals and footnotes. `comments` are lines already dropped.

    An all-missing row is data, so that predictions stay aligned with the input rows. Only trailing
    ones are dropped: the space above a footer, or the empty rows that a spreadsheet saves.
    `rows` has an index for each row, and is filtered alike. `is_last` is false if more rows follow.
    """
    skipped = []
    if all(series.dtype == pl.String for series in frame):
        is_header = pl.all_horizontal(
            pl.nth(index).str.strip_chars().fill_null("") == name
            for index, name in enumerate(header.names)
        )
        if frame.width and not (is_data := frame.select(~is_header).to_series()).all():
            frame, rows = frame.filter(is_data), rows[is_data.to_numpy()]
            skipped = ["a repeat of the header"]
    filled_rows = np.flatnonzero(~_find_empty_rows(frame))
    footer = _find_footer(frame, filled_rows) if is_last else []
    filled_rows = filled_rows[: len(filled_rows) - len(footer)]
    end = int(filled_rows[-1]) + 1 if len(filled_rows) and is_last else len(frame)
    notices = []
    if footer or comments:
        frame = frame[:end]
    elif len(frame) - end > 1:
        message = f"{len(frame) - end:,} empty rows at the end of the table were skipped."
        notices.append(Notice(code="lines_skipped", message=message))
        frame = frame[:end]
    if skipped := skipped + footer + comments:
        message = f"Rows that are not data were skipped: {format_list(skipped, 3)}."
        notices.append(Notice(code="lines_skipped", message=message))
    if n_empty := len(frame) - len(filled_rows):
        first_empty = np.count_nonzero(filled_rows == np.arange(len(filled_rows)))
        message = (
            f"{n_empty:,} row(s) have only empty cells, first row {rows[first_empty] + 1}. "
            "They are kept, and each gets a prediction."
        )
        notices.append(Notice(code="empty_rows", message=message))
    return frame, rows[: len(frame)], notices


def _find_empty_rows(frame: pl.DataFrame) -> np.ndarray:
    is_empty = np.full(len(frame), all(s.has_nulls() or s.dtype == pl.String for s in frame))
    for series in frame:
        if not is_empty.any():
            break
        cells = series.str.strip_chars().replace("", None) if series.dtype == pl.String else series
        is_empty &= cells.is_null().to_numpy()
    return is_empty


def _find_footer(frame: pl.DataFrame, filled_rows: np.ndarray) -> list[str]:
    """Return the first cell of each trailing row that is a total or a footnote."""
    if frame.width < 2 or frame.dtypes[0] != pl.String:
        return []
    labels, end = frame[:, 0], len(filled_rows)
    min_end = max(2, end - _MAX_FOOTNOTES)
    while end > min_end and _is_footnote(frame, int(filled_rows[end - 1])):
        end -= 1
    if end < len(filled_rows):
        follows_empty_row = filled_rows[end] > filled_rows[end - 1] + 1
        first_labels = labels.gather(filled_rows[:end][:3]).fill_null("")
        if not (follows_empty_row or all(map(is_number_or_date, first_labels))):
            end = len(filled_rows)
    if end > 2 and _ends_with_totals(frame[: int(filled_rows[end - 1]) + 1]):
        end -= 1
    return labels.gather(filled_rows[end:]).to_list()


def _is_footnote(frame: pl.DataFrame, row_index: int) -> bool:
    """Return whether the row's only value is a phrase that is unique in the first column."""
    label, *rest = frame.row(row_index)
    if not label or not _FOOTNOTE.search(label.strip()) or is_number_or_date(label):
        return False
    return all(cell in (None, "") for cell in rest) and (frame[:, 0] == label).sum() == 1


def _ends_with_totals(frame: pl.DataFrame) -> bool:
    label = frame[-1, 0]
    if not label or not _TOTAL_LABEL.fullmatch(label) or (frame[:, 0] == label).sum() > 1:
        return False
    numbers = frame.cast(pl.Float64, strict=False).fill_null(0).to_numpy()
    is_sum = (numbers[-1] != 0) & np.isclose(numbers[:-1].sum(axis=0), numbers[-1], rtol=1e-3)
    return bool(is_sum.any()) or None in frame.row(-1)
