"""Merged cells of a sheet, whose value is stored only in the first cell of their range."""

import io

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from riskhull.core import limits
from riskhull.core.errors import InputError

type CellRange = tuple[tuple[int, int], tuple[int, int]]
"""The zero-based (row, column) of the first cell and of the last."""


def find_merged_ranges(body: bytes, sheet: int) -> list[CellRange]:
    """Read the merged ranges of an Excel sheet, which fastexcel does not report."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(body))
        return book.get_sheet_by_index(sheet, load_merged_cells=True).merged_cell_ranges or []
    except CalamineError as error:
        raise InputError(f"The workbook is damaged ({str(error)[:200]}).") from error


def fill_merged_cells(frame: pl.DataFrame, start: int, ranges: list[CellRange]) -> pl.DataFrame:
    """Copy each range's value to its other cells.

    `frame` has the sheet's rows from `start` on, and its columns are named by their index. A range
    of one row that holds text is a caption, such as a footnote, and is not filled.
    """
    source_rows: dict[str, np.ndarray] = {}
    indices, n_cells = [int(name) for name in frame.columns], 0
    for (top, left), (bottom, right) in ranges:
        if not 0 <= top - start < len(frame) or str(left) not in frame:
            continue
        rows, source = slice(top - start, bottom - start + 1), frame[str(left)]
        n_cells += (min(rows.stop, len(frame)) - rows.start) * min(right - left + 1, frame.width)
        limits.check_shape(n_cells // frame.width, frame.width)
        if source.name not in source_rows:
            source_rows[source.name] = np.arange(len(frame))
        source_rows[source.name][rows] = rows.start
        if right > left and (bottom > top or source.dtype != pl.String):
            for name in (str(index) for index in indices if left < index <= right):
                if frame[name].dtype == source.dtype:
                    filled = np.arange(len(frame))[rows]
                    frame = frame.with_columns(frame[name].scatter(filled, source[rows.start]))
    frame = frame.with_columns(frame[name].gather(rows) for name, rows in source_rows.items())
    texts = [frame[name] for name in source_rows if frame[name].dtype == pl.String]
    limits.check_expanded_size(sum(int(s.str.len_bytes().cast(pl.Int64).sum()) for s in texts))
    return frame
