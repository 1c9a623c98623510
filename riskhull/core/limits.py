"""Size limits on input tables. Each check takes a lower bound on the size, so it can run early."""

import re

import numpy as np

from riskhull.core.errors import InputError

MB = 2**20
MAX_BYTES = 2**30
MAX_EXPANDED_BYTES = 2**30
MAX_ROWS = 5_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 100_000_000
MAX_CELL_CHARACTERS = 1_000_000
MAX_LINE_BYTES = 16 * MB
MAX_CLASSES = 1000
MAX_PROBABILITIES = 20_000_000
MAX_HORIZON = 1000
MAX_SERIES = 100_000
MAX_FORECAST_ROWS = 2_000_000
MAX_NESTING = 32

_JSON_CONTENT_BYTES = bytes(set(range(256)) - set(b'"[]{}'))


class TooLargeError(InputError):
    """The input exceeds a size limit, which the message states."""


def check_shape(n_rows: int, n_columns: int) -> None:
    for count, limit, unit in (
        (n_columns, MAX_COLUMNS, "columns"),
        (n_rows, MAX_ROWS, "rows"),
        (n_rows * n_columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise TooLargeError(
                f"The table has more than the limit of {limit:,} {unit}. Send a subset.",
                field="X",
            )


def check_expanded_size(n_bytes: int) -> None:
    """Check the decompressed size of a file."""
    if n_bytes > MAX_EXPANDED_BYTES:
        raise TooLargeError(
            f"The file expands past the limit of {MAX_EXPANDED_BYTES:,} bytes. Send a subset."
        )


def check_line_length(n_bytes: int) -> None:
    """Check the length of a line of text or of a JSON record."""
    if n_bytes > MAX_LINE_BYTES:
        raise TooLargeError(f"A row is longer than the limit of {MAX_LINE_BYTES:,} bytes.")


def check_cell_length(n_characters: int, location: str) -> None:
    """`location` is a phrase such as "on line 7"."""
    if n_characters > MAX_CELL_CHARACTERS:
        raise TooLargeError(
            f"A cell {location} is longer than the limit of {MAX_CELL_CHARACTERS:,} characters. "
            "Shorten it, or add its missing closing quote."
        )


def check_json_nesting(text: bytes) -> None:
    """Enforce `MAX_NESTING`, because a parser's own limit depends on the stack size."""
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = unescaped.translate(None, _JSON_CONTENT_BYTES).replace(b'""', b"")
    brackets = np.frombuffer(re.sub(rb'"[^"]*"?', b"", structure), np.uint8)
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    # The depth passes the limit before int8 can overflow.
    if steps.cumsum(dtype=np.int8).max(initial=0) > MAX_NESTING:
        raise InputError(f"The JSON is nested past the depth limit of {MAX_NESTING} levels.")
