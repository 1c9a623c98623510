"""Excel and OpenDocument workbooks.

fastexcel loads a sheet as a dense rectangle, with a copy of the string in every cell. One distant
cell, or one long shared string, lets a small file exhaust memory, so the XML is measured first.
"""

import io
import logging
import re
import zipfile
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import fastexcel
import numpy as np
import polars as pl
from fastexcel import ExcelReader

from riskhull.core import limits
from riskhull.core.errors import InputError
from riskhull.core.result import Notice
from riskhull.io.compression import read_member, translate_archive_errors
from riskhull.io.conversion import convert_columns
from riskhull.io.layout import SAMPLE_LINES, Header, detect_header, drop_non_data_rows
from riskhull.io.merged_cells import CellRange, fill_merged_cells, find_merged_ranges
from riskhull.io.ods import find_ods_merged_ranges, iter_ods_cells
from riskhull.io.options import ReadOptions
from riskhull.tables.column import format_list, quote
from riskhull.tables.table import Table

# fastexcel returns a time of day as a datetime on the first date of the workbook's date system.
_TIME_EPOCHS = (date(1899, 12, 31), date(1904, 1, 1))
_ROUNDED_NUMBER = r"^-?\d+\.\d{8,9}$"
_CANONICAL_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d*[1-9])?$"
_PASSWORD_MESSAGE = "The workbook has a password. Save it without one."

_CHUNK_BYTES = 2**18
# A sheet that spans more cells than this must have at least this fraction of them filled.
_MAX_SPARSE_AREA, _MIN_DENSITY = 4_000_000, 0.02
_PREFIX = rb"(?:\w++:)?"
_SHEET_START = re.compile(rb"<%sworksheet\b" % _PREFIX)
_ROW_END = re.compile(rb"</(%s)row>" % _PREFIX)
_CELL_REFERENCE = re.compile(rb"[A-Za-z]++(\d{1,12})")
_FILLED_CELL = re.compile(rb"""<%sc\s[^>]*?\br=["']([A-Za-z]++)(\d++)[^>]*+(?<!/)>""" % _PREFIX)
_SHARED_STRING_CELL = re.compile(rb"""t=["']s["'][^>]*+>\s*+<%sv>(\d{1,9})<""" % _PREFIX)

# fastexcel logs a warning for each empty column, which a notice already reports.
logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)


def read_xlsx(body: bytes, options: ReadOptions) -> Table:
    # fastexcel parses a whole sheet even to return its first rows, so those come from a preview.
    n_rows = (options.skip_lines or 0) + 2 * SAMPLE_LINES
    preview, has_merged_cells = _check_xlsx_and_build_preview(body, n_rows)
    find_ranges = partial(find_merged_ranges, body) if has_merged_cells else None
    return _read_workbook(body, "xlsx", options, find_ranges, preview)


def read_xls(body: bytes, options: ReadOptions) -> Table:
    if "EncryptedPackage".encode("utf-16-le") in body:
        raise InputError(_PASSWORD_MESSAGE)
    return _read_workbook(body, "xls", options, partial(find_merged_ranges, body))


def read_ods(body: bytes, options: ReadOptions) -> Table:
    xml = _check_ods_size(body)
    return _read_workbook(body, "ods", options, partial(find_ods_merged_ranges, xml))


def _read_workbook(
    body: bytes,
    file_format: str,
    options: ReadOptions,
    find_ranges: Callable[[int], list[CellRange]] | None,
    preview: bytes | None = None,
) -> Table:
    try:
        book = fastexcel.read_excel(body)
        preview_book = book if preview is None else fastexcel.read_excel(preview)
        name, notices = _select_sheet(preview_book, options.sheet)
        header, frame = _read_sheet(book, preview_book, name, options)
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0][:200]
        message = f"The {file_format} file is damaged or is not a workbook ({cause})."
        raise InputError(_PASSWORD_MESSAGE if "password" in cause.lower() else message) from error
    if find_ranges:
        frame = fill_merged_cells(frame, header.start, find_ranges(book.sheet_names.index(name)))
    rows = header.first_row + np.arange(len(frame))
    frame, rows, row_notices = drop_non_data_rows(frame, rows, header, [])
    frame = pl.DataFrame([_restore_dtype(series) for series in frame])
    decimal = options.decimal_separator
    columns = convert_columns(
        frame, header.names, [pl.String] * frame.width, decimal, force_decimal=bool(decimal)
    )
    notices += header.notices + row_notices
    table = Table(columns, notices=notices, read_options={"sheet": name, "header": True})
    return table.with_source_rows(rows)


def _select_sheet(book: ExcelReader, requested: str | None) -> tuple[str, list[Notice]]:
    """Return the name of the `requested` sheet, or else of the only sheet that has a table."""
    names = book.sheet_names
    if requested is not None:
        aliases = {str(number): name for number, name in enumerate(names, 1)}
        aliases |= {name.strip().casefold(): name for name in names}
        selected = requested if requested in names else aliases.get(requested.strip().casefold())
        if selected is None:
            message = f"There is no sheet {quote(requested)}. The sheets are {format_list(names)}."
            raise InputError(message, field="sheet")
        return selected, []
    if len(names) == 1:
        return names[0], []
    # Hidden sheets usually hold lookup tables, and single-column sheets hold notes.
    ranks = {}
    for name in names:
        sheet = book.load_sheet(name, header_row=None, n_rows=SAMPLE_LINES, dtypes="string")
        if sheet.width:
            n_filled = sheet.to_polars().select(pl.sum_horizontal(pl.all().is_not_null()))[:, 0]
            ranks[name] = ((n_filled > 1).sum() > 1, sheet.visible == "visible")
    best = [name for name, rank in ranks.items() if rank == max(ranks.values())] or names[:1]
    if len(best) != 1:
        message = f"The workbook has tables on sheets {format_list(best)}. Choose one with `sheet`."
        raise InputError(message, field="sheet")
    skipped = [name for name in ranks if name != best[0]]
    message = f"Read sheet {quote(best[0])} and skipped {format_list(skipped)}. See `sheet`."
    return best[0], [Notice(code="sheets_skipped", message=message)] if skipped else []


def _load_frame(book: ExcelReader, name: str, start: int, **kwargs: Any) -> pl.DataFrame:
    """Load the rows after the first `start`. Columns are named by their index: "0" for A."""
    try:
        sheet = book.load_sheet(
            name, header_row=None, skip_rows=start, schema_sample_rows=None, **kwargs
        )
    except fastexcel.InvalidParametersError:
        return pl.DataFrame()  # The sheet has fewer than `start` rows.
    if not sheet.width:
        return pl.DataFrame()
    limits.check_shape(sheet.height, sheet.width)
    frame = sheet.to_polars()
    frame.columns = [str(column.absolute_index) for column in sheet.selected_columns]
    return frame


def _read_sheet(
    book: ExcelReader, preview_book: ExcelReader, name: str, options: ReadOptions
) -> tuple[Header, pl.DataFrame]:
    start = options.skip_lines or 0
    sample = _load_frame(preview_book, name, start, n_rows=2 * SAMPLE_LINES, dtypes="string")
    if sample.is_empty():
        raise InputError(f"Sheet {quote(name)} is empty. Send a table with a header and rows.")
    numbered_rows = enumerate(sample.fill_null("").rows(), start + 1)
    rows = [(line, list(row)) for line, row in numbered_rows if any(row)]
    header = detect_header(rows[:SAMPLE_LINES], rows[0][0] - 1 if rows else start, options)
    try:
        frame = _load_frame(book, name, header.start)
    except fastexcel.UnsupportedColumnTypeCombinationError:
        frame = _load_frame(book, name, header.start, dtypes="string")
    # fastexcel rounds the numbers in a string column to nine decimals, so they are reloaded.
    if rounded := list(filter(_may_have_rounded_numbers, frame)):
        exact = _load_frame(book, name, header.start, dtypes="float")
        for texts in rounded:
            differs = (exact[texts.name] != texts.cast(pl.Float64, strict=False)).fill_null(False)
            frame = frame.with_columns(exact[texts.name].cast(pl.String).zip_with(differs, texts))
    named = {key: text for key, text in zip(sample.columns, header.names, strict=True) if text}
    filled = [series.name for series in frame if series.null_count() < len(series)]
    keys = sorted(filled if options.header is False else {*named, *filled}, key=int)
    names = [f"x{i}" if options.header is False else named.get(k, "") for i, k in enumerate(keys)]
    empty = pl.Series([None] * len(frame), dtype=pl.String)
    columns = {key: frame.get_column(key, default=empty) for key in keys}
    return replace(header, names=names), pl.DataFrame(columns)


def _may_have_rounded_numbers(series: pl.Series) -> bool:
    if series.dtype != pl.String:
        return False
    numbers = series.cast(pl.Float64, strict=False).drop_nulls()
    is_all_zero = not numbers.abs().max()
    return len(numbers) > 0 and (is_all_zero or series.str.contains(_ROUNDED_NUMBER).any())


def _restore_dtype(series: pl.Series) -> pl.Series:
    """Convert integers that are stored as floats, and times that are stored as datetimes."""
    if series.dtype == pl.String:
        series = series.str.strip_prefix(f"{_TIME_EPOCHS[0]} ")
        if series.str.starts_with(f"{_TIME_EPOCHS[1]} ").all():
            series = series.str.strip_prefix(f"{_TIME_EPOCHS[1]} ")
        # A footer makes the numeric column above it load as strings.
        may_be_numeric = series.head(100).str.contains(_CANONICAL_NUMBER).any()
        if may_be_numeric and series.str.contains(_CANONICAL_NUMBER).all():
            series = series.cast(pl.Float64)
    if series.dtype == pl.Float64 and ((series.abs() < 2**53) & (series == series.round())).all():
        return series.cast(pl.Int64)
    if series.dtype == pl.Datetime and any((series.dt.date() == day).all() for day in _TIME_EPOCHS):
        return series.dt.time()
    return series


def _check_xlsx_and_build_preview(body: bytes, n_rows: int) -> tuple[bytes, bool]:
    """Reject an oversized workbook.

    Return a copy with the first `n_rows` of each sheet, and whether any cells are merged.
    """
    preview, has_merged_cells = io.BytesIO(), False
    with (
        translate_archive_errors("xlsx"),
        zipfile.ZipFile(io.BytesIO(body)) as archive,
        zipfile.ZipFile(preview, "w") as copy,
    ):
        members = [m for m in archive.infolist() if m.filename.lower().endswith((".xml", ".rels"))]
        limits.check_expanded_size(sum(member.file_size for member in members))
        # Measuring a sheet needs the shared strings, so they come first.
        members.sort(key=lambda member: "sharedstrings" not in member.filename.lower())
        string_lengths = np.empty(0, np.intp)
        for member in members:
            xml = read_member(archive, member)
            if "sharedstrings" in member.filename.lower():
                # Each string has an opening and a closing tag.
                string_lengths = np.diff(_find_offsets(xml, b"si>")[::2], append=len(xml))
            elif _SHEET_START.search(xml, 0, 2000):
                _check_sheet_size(xml, string_lengths)
                has_merged_cells |= b"mergeCell" in xml[xml.rfind(b"sheetData") :]
                xml = _truncate_sheet(xml, n_rows)
            copy.writestr(member.filename, xml)
    return preview.getvalue(), has_merged_cells


def _check_ods_size(body: bytes) -> bytes:
    """Reject a workbook that is too large once its repeats are expanded. Return its XML."""
    with translate_archive_errors("ods"), zipfile.ZipFile(io.BytesIO(body)) as archive:
        limits.check_expanded_size(sum(member.file_size for member in archive.infolist()))
        xml = read_member(archive, archive.getinfo("content.xml"))
    last_sheet = width = n_filled = n_bytes = 0
    for cell in iter_ods_cells(xml):
        if cell.sheet != last_sheet:
            last_sheet, width, n_filled = cell.sheet, 0, 0
        width, n_filled = max(width, cell.column), n_filled + cell.n_copies
        _check_area(cell.row, width, n_filled)
        if cell.n_copies > 1:
            end = xml.find(b"<table:table-", cell.tag.end())
            n_bytes += cell.n_copies * ((end if end > 0 else len(xml)) - cell.tag.start())
            limits.check_expanded_size(n_bytes)
    return xml


def _find_offsets(xml: bytes, substring: bytes) -> np.ndarray:
    data = np.frombuffer(xml, np.uint8)
    offsets = [np.empty(0, np.intp)]
    for start in range(0, len(data) - len(substring), _CHUNK_BYTES):
        end = min(start + _CHUNK_BYTES, len(data) - len(substring))
        is_match = data[start:end] == substring[0]
        for shift, byte in enumerate(substring[1:], 1):
            is_match &= data[start + shift : end + shift] == byte
        offsets.append(start + np.flatnonzero(is_match))
    return np.concatenate(offsets)


def _check_sheet_size(xml: bytes, string_lengths: np.ndarray) -> None:
    """Check cheap upper bounds first, and scan the cells only if those exceed a limit."""
    data, references = np.frombuffer(xml, np.uint8), _find_offsets(xml, b" r=") + 4
    first, second, third = (data.take(references + shift, mode="clip") for shift in range(3))
    is_cell = first > ord("9")
    has_two_letters = is_cell & (second > ord("9"))
    width = 26 * (int(first[has_two_letters].max(initial=ord("@"))) - ord("?"))
    if (has_two_letters & (third > ord("9"))).any():
        width = 26**3
    # Rows are written in order, so the last cell is in the last row.
    last_cell = _CELL_REFERENCE.match(xml, references[is_cell][-1]) if is_cell.any() else None
    area = width * int(last_cell[1]) if last_cell else 0
    max_area = min(limits.MAX_CELLS, max(_MAX_SPARSE_AREA, is_cell.sum() / _MIN_DENSITY))
    if width > limits.MAX_COLUMNS or area > max_area:
        n_rows = n_columns = n_filled = 0
        for cell in _FILLED_CELL.finditer(xml):
            n_filled += 1
            n_rows = max(n_rows, int(cell[2][:12]))
            n_columns = max(n_columns, _parse_column_letters(cell[1][:6].upper()))
        _check_area(n_rows, n_columns, n_filled)
    # A cell that refers to a shared string takes at least 16 bytes of XML.
    if int(string_lengths.max(initial=0)) * len(xml) // 16 > limits.MAX_EXPANDED_BYTES:
        indices = np.fromiter((int(m[1]) for m in _SHARED_STRING_CELL.finditer(xml)), np.int64)
        limits.check_expanded_size(int(string_lengths.take(indices, mode="clip").sum()))


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(letters[::-1]))


def _check_area(n_rows: int, n_columns: int, n_filled: int) -> None:
    limits.check_shape(n_rows - 1, n_columns)
    if n_rows * n_columns > max(_MAX_SPARSE_AREA, n_filled / _MIN_DENSITY):
        raise limits.TooLargeError(
            f"A sheet spans {n_rows:,} rows and {n_columns:,} columns but is nearly empty. The "
            f"limit for such a sheet is {_MAX_SPARSE_AREA:,} cells. Delete cells outside the table."
        )


def _truncate_sheet(xml: bytes, n_rows: int) -> bytes:
    for count, end in enumerate(_ROW_END.finditer(xml), 1):
        if count == n_rows:
            return xml[: end.end()] + b"</%ssheetData></%sworksheet>" % (end[1], end[1])
    return xml
