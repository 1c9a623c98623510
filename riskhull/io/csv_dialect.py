"""Detects the separator and the header of a CSV file."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from statistics import median_low

from riskhull.core import limits
from riskhull.core.errors import InputError
from riskhull.core.result import Notice
from riskhull.io.layout import (
    SAMPLE_LINES,
    Header,
    Row,
    detect_header,
    insert_row_name_header,
    is_number_or_date,
)
from riskhull.io.options import SEPARATORS, ReadOptions
from riskhull.io.text import find_line_offset
from riskhull.parsing.numbers import NUMERIC_MISSING_TOKENS
from riskhull.tables.column import quote

_SAMPLE_BYTES = 2**22
# In order of preference. The comma is last because it is common inside cells.
_CANDIDATES = "\t;|,"
_OTHER_BYTES = bytes(set(range(256)) - set(_CANDIDATES.encode() + b"\n"))
_QUOTED_CELL = re.compile(rb'(?<![^\t;|, \n])"(?:[^"]|"")*+"')
_EXCEL_HINT = re.compile(rb'"?sep=([,;\t|])"?[,;]*\r?\n', re.I)
_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?(?<!,)")
_SPACED_NUMBERS = re.compile(r"\d +[-+.]?\d")

# The csv module's limit is process-wide, so it is only ever raised.
csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_CHARACTERS))


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: Header
    line_offset: int = 0
    """The number of lines of the file before the text, if that is a later block."""


def detect_dialect(text: bytes, options: ReadOptions) -> tuple[bytes, Dialect]:
    """Return the text, with whitespace collapsed if it is the separator, and its dialect."""
    start = options.skip_lines or 0
    separator = SEPARATORS.get(options.separator or "", options.separator)
    if hint := _EXCEL_HINT.match(text):
        separator, start = separator or hint[1].decode(), max(start, 1)
    sample = _get_sample(text, start)
    if sample.count(b"\0") > len(sample) / 100:
        raise InputError("The file is not text or a supported binary format. Set `encoding`.")
    separator = separator or _detect_separator(sample[find_line_offset(sample, start) :])
    if separator == " ":
        text = collapse_whitespace(text)
        sample = _get_sample(text, start)
    rows = list(iter_rows(sample, separator, start))
    if options.header is not False:
        insert_row_name_header(rows, sample.startswith(b'"', find_line_offset(sample, start + 1)))
    header = detect_header(rows, start, options)
    if separator == " " and options.separator is None:
        message = "Whitespace was assumed to be the separator. Set `separator` to override."
        header.notices.append(Notice(code="separator_assumed", message=message))
    return text, Dialect(separator, header)


def collapse_whitespace(text: bytes) -> bytes:
    """Replace each run of whitespace outside quotes with one space."""
    segments = text.split(b'"')
    segments[::2] = map(_collapse_whitespace, segments[::2])
    return b'"'.join(segments).strip(b" ")


def iter_rows(text: bytes, separator: str, start: int, *extra: str) -> Iterator[tuple[int, Row]]:
    """Yield (last line number, row) for the lines after `start`, then for the `extra` lines."""
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="\n")
    reader = csv.reader(
        chain(islice(lines, start, None), extra), delimiter=separator, skipinitialspace=True
    )
    try:
        for row in reader:
            if len(row) > limits.MAX_COLUMNS:
                limits.check_shape(1, len(row))
            if row:
                yield start + reader.line_num, row
    except csv.Error as error:
        line = start + reader.line_num
        if "field limit" in str(error):
            limits.check_cell_length(csv.field_size_limit() + 1, f"on line {line}")
        raise InputError(f"Line {line} cannot be read: {str(error).split(' - ')[0]}.") from error


def describe_separator(separator: str) -> str:
    return next((name for name, char in SEPARATORS.items() if char == separator), quote(separator))


def _get_sample(text: bytes, start: int) -> bytes:
    end = find_line_offset(text, start + SAMPLE_LINES)
    if end > _SAMPLE_BYTES:
        end = max(text.rfind(b"\n", 0, _SAMPLE_BYTES) + 1, find_line_offset(text, start + 1))
    return text[:end]


def _detect_separator(sample: bytes) -> str:
    unquoted = _QUOTED_CELL.sub(b"q", sample)
    if _is_whitespace_separated(unquoted.decode()):
        return " "
    # The sniffer sees only the candidates: quotes and apostrophes mislead it, and it is slow.
    skeleton = unquoted.translate(None, _OTHER_BYTES).decode()
    candidates = [char for char in _CANDIDATES if char in skeleton]
    if len(candidates) < 2:
        return candidates[0] if candidates else ","
    sniffer = csv.Sniffer()
    sniffer.preferred = candidates
    try:
        return sniffer.sniff(skeleton, _CANDIDATES).delimiter
    except csv.Error as error:
        names = " or ".join(map(describe_separator, candidates))
        message = f"The rows are ragged with {names} as the separator. Set `separator`."
        raise InputError(message, field="separator") from error


def _is_whitespace_separated(sample: str) -> bool:
    """Return whether spaces, or spaces and tabs, separate cells rather than occur inside them."""
    lines = [line for line in sample.split("\n") if line.strip() and not line.startswith("#")]
    rows = [line.split(maxsplit=limits.MAX_COLUMNS) for line in lines]
    if lines[1:] and lines[0].startswith("q ") and len(rows[0]) == len(rows[1]) - 1:
        rows[0].insert(0, "q")  # R quotes the names, and omits that of the row names.
    half = len(rows) // 2
    if not rows or (width := median_low(map(len, rows[half:]))) < 2:
        return False
    data_lines = [line.strip("\r") for line in lines[half:]]
    if all(map(is_number_or_date, data_lines)) and len(rows[0]) != width:
        return False
    is_rectangular = all(len(row) == width for row in rows)
    candidates = {char for char in _CANDIDATES if any(char in line for line in data_lines)}
    below_titles = dropwhile(lambda r: len(r) != width and candidates.isdisjoint("".join(r)), rows)
    if candidates and any(len(row) != width for row in below_titles):
        return False
    n_numeric = sum(
        all(_NUMBER.fullmatch(cell) or cell.lower() in NUMERIC_MISSING_TOKENS for cell in column)
        and not NUMERIC_MISSING_TOKENS.issuperset(column)
        for column in zip(*(row for row in rows[half:] if len(row) == width), strict=True)
    )
    if not candidates:
        is_aligned = "  " in sample or width > 2
        if n_numeric >= 2 and (is_rectangular or is_aligned or len(rows[1]) == width):
            return True
        return is_rectangular and len(rows) > 1 and (n_numeric > 0 or is_aligned)
    if is_rectangular and candidates == {"\t"} and len({line.count("\t") for line in lines}) > 1:
        return n_numeric > 0
    # A comma in a number may be a decimal separator; a candidate in any other cell is a separator.
    text_cells = (cell for row in rows for cell in row if not _NUMBER.fullmatch(cell))
    if any(char in cell for cell in text_cells for char in candidates):
        return False
    has_spaced_numbers = any(map(_SPACED_NUMBERS.search, data_lines))
    return n_numeric >= 2 and (has_spaced_numbers or ("  " in sample and "\t" not in candidates))


def _collapse_whitespace(text: bytes) -> bytes:
    text = text.replace(b"\t", b" ")
    while b"  " in text:
        text = text.replace(b"    ", b" ").replace(b"  ", b" ")
    return text.replace(b"\n ", b"\n").replace(b" \n", b"\n").replace(b" \r", b"\r")
