"""Scans the XML of an OpenDocument workbook for what fastexcel does not report."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from riskhull.io.merged_cells import CellRange

_TAG = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)(\s[^>]*+)?>")
_REPEATS = re.compile(rb"""-repeated=["'](\d{1,18})""")
_SPANS = [re.compile(rb"""-%s-spanned=["'](\d{1,9})""" % axis) for axis in (b"rows", b"columns")]


class OdsCell(NamedTuple):
    sheet: int
    row: int
    column: int
    """Like `row`, the number from 1 of the cell's last copy."""
    n_copies: int
    tag: re.Match[bytes]


def iter_ods_cells(xml: bytes) -> Iterator[OdsCell]:
    """Yield the cells that have a value."""
    sheet, row, column, row_repeats = -1, 0, 0, 1
    for tag in _TAG.finditer(xml):
        name, attributes = tag[1], tag[2] or b""
        repeats = int(match[1]) if (match := _REPEATS.search(attributes)) else 1
        if name == b"table":
            sheet, row = sheet + 1, 0
        elif name == b"table-row":
            row, column, row_repeats = row + repeats, 0, repeats
        else:
            column += repeats
            if b"value" in attributes:
                yield OdsCell(sheet, row, column, repeats * row_repeats, tag)


def find_ods_merged_ranges(xml: bytes, sheet: int) -> list[CellRange]:
    ranges = []
    for cell in iter_ods_cells(xml) if b"-spanned" in xml else ():
        if cell.sheet == sheet and b"-spanned" in cell.tag[0]:
            height, width = (int(m[1]) if (m := s.search(cell.tag[0])) else 1 for s in _SPANS)
            row, column = cell.row - 1, cell.column - 1
            ranges.append(((row, column), (row + height - 1, column + width - 1)))
    return ranges
