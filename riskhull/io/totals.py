"""Detection of rows that sum other rows: totals and subtotals."""

import re
from collections import Counter
from contextlib import suppress

import numpy as np

from riskhull.core.errors import InputError
from riskhull.core.result import Notice
from riskhull.tables.column import Column
from riskhull.tables.inference import convert_numeric_text, infer_type, parse_numbers
from riskhull.tables.table import Table

_LABEL = re.compile(
    r"\b(?:(?:sub|sous|sotto)?tota(?:ls?|le[ns]?|al|ux|lt)|sum(?:s|a|ma)?|\w{0,8}summe"
    r"|(?:ins)?gesamt\w*|(?:teil)?ergebnis|overall|razem|celkem|toplam|yhteensä|итого?|всего)\b"
    r"|(?m:^all$)|[合小総总][計计]|[합소총]계"
)
# Each label contains one of these, which are much faster to search for.
_LABEL_STEMS = "tota sum all gesamt ergebnis razem celkem toplam yhteens итог всего 計 计 계"
_MAX_LABEL_CATEGORIES, _MAX_LABEL_LENGTH = 20_000, 60
# Without a label, a total needs this many columns, each with this many nonzero terms.
_MIN_UNLABELED_COLUMNS, _MIN_UNLABELED_TERMS = 2, 5
_MAX_CHECKED_COLUMNS = 50
_MIN_LARGE_SUM = 20
# The terms of a total may have been rounded after it was computed.
_LABELED_TOLERANCE, _UNLABELED_TOLERANCE = 1e-3, 1e-9


def drop_total_rows(table: Table) -> Table:
    """Return the table without its totals, and with a notice if it had any."""
    if table.n_rows < 3:
        return table
    labels = _find_labels(table)
    numbers = [
        values
        for column in table.columns[:_MAX_CHECKED_COLUMNS]
        if (values := _get_numbers(column, parse_text=bool(labels))) is not None
    ]
    if not numbers:
        return table
    rows = _find_labeled_totals(table, labels, numbers) if labels else []
    if not (rows := rows or _find_unlabeled_total(numbers)):
        return table
    message = (
        f"{len(rows):,} row(s) that sum other rows were skipped; the first is row "
        f"{table.row_numbers[rows[0]]}."
    )
    table = table.take(np.delete(np.arange(table.n_rows), rows))
    table.notices.append(Notice(code="lines_skipped", message=message))
    # A label makes a column of numbers, such as years, load as text.
    return table.with_columns([convert_numeric_text(column) for column in table.columns])


def _find_labels(table: Table) -> list[tuple[Column, np.ndarray]]:
    """Return each column that has a text such as `North Total`, and the rows with those texts."""
    labels = []
    for column in table.columns:
        texts = column.categories
        if not 0 < len(texts) <= _MAX_LABEL_CATEGORIES:
            continue
        joined = "\n".join(text for text in texts if len(text) <= _MAX_LABEL_LENGTH).lower()
        if not (stems := [stem for stem in _LABEL_STEMS.split() if stem in joined]):
            continue
        lowered = (text.lower() if len(text) <= _MAX_LABEL_LENGTH else "" for text in texts)
        is_label = [any(map(t.__contains__, stems)) and bool(_LABEL.search(t)) for t in lowered]
        if any(is_label):
            labels.append((column, np.flatnonzero(column.map_categories(is_label, missing=False))))
    return labels


def _get_numbers(column: Column, *, parse_text: bool) -> np.ndarray | None:
    if column.storage in ("number", "integer"):
        return column.values
    if parse_text and column.storage == "text" and infer_type(column) in ("number", "integer"):
        with suppress(InputError):
            return parse_numbers(column).values
    return None


def _find_unlabeled_total(numbers: list[np.ndarray]) -> list[int]:
    """Find a row that is half of the sum, and the largest value, in most numeric columns."""
    votes: Counter[int] = Counter()
    for n_checked, values in enumerate(numbers):
        if 2 * (n_checked - max(votes.values(), default=0)) > len(numbers):
            break
        row = int(values.argmax())
        if np.isnan(values[row]):
            values = np.nan_to_num(values)
            row = int(values.argmax())
        with np.errstate(all="ignore"):
            is_sum = abs(values.sum(dtype=float) / 2 / values[row] - 1) <= _UNLABELED_TOLERANCE
        if is_sum and np.count_nonzero(values) > _MIN_UNLABELED_TERMS:
            votes[row] += 1
    min_votes = max(_MIN_UNLABELED_COLUMNS, len(numbers) / 2)
    return [row for row, count in votes.items() if count >= min_votes]


def _find_labeled_totals(
    table: Table, labels: list[tuple[Column, np.ndarray]], numbers: list[np.ndarray]
) -> list[int]:
    totals: set[int] = set()
    for column, rows in labels:
        n_matches, n_large_matches, n_filled, n_copies = np.zeros((4, len(rows)), dtype=int)
        for values in numbers:
            values = np.nan_to_num(values.astype(float), posinf=0, neginf=0)
            is_sum, equals_neighbor = _match_sums(values, rows)
            n_filled += values[rows] != 0
            n_matches += is_sum
            n_large_matches += is_sum & (np.abs(values[rows]) >= _MIN_LARGE_SUM)
            n_copies += equals_neighbor
        # One column can match by chance, so the row must then lack other numbers or some cell.
        has_empty_cell = np.any([_is_empty(each, rows) for each in table.columns], axis=0)
        is_total = (n_matches >= 2) | ((n_large_matches > 0) & (has_empty_cell | (n_filled == 1)))
        # A label such as a brand name is on many rows, few of which match.
        codes = np.unique(column.values[rows], return_inverse=True)[1]
        is_total &= (2 * np.bincount(codes, is_total) >= np.bincount(codes))[codes]
        if 2 * np.count_nonzero(is_total) >= len(rows):
            is_total |= n_copies >= np.maximum(n_filled, 1)  # The subtotal of a single row.
        totals.update(rows[is_total].tolist())
    return sorted(totals)


def _match_sums(values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the `rows` that sum the other rows, and that equal an adjacent row.

    A subtotal sums the rows from itself to another of `rows` or to an end of the table.
    """
    terms = values.copy()
    terms[rows] = 0
    stated, sums = values[rows], np.append(0, terms.cumsum())
    bounds = np.concatenate([[0], sums[rows], sums[-1:]])
    tolerance = np.abs(stated) * (_LABELED_TOLERANCE if (values % 1).any() else 0)
    is_sum = np.abs(sums[-1] - stated) <= tolerance
    indices = np.arange(1, len(rows) + 1)
    for step in (-1, 1):
        is_sum |= np.abs(step * (bounds[indices + step] - bounds[indices]) - stated) <= tolerance
    # A subtotal of subtotals starts at a more distant bound, so it must match exactly.
    sorted_bounds, precision = np.sort(bounds), np.abs(sums).max() * 1e-12
    for step in (-1, 1):
        expected = sums[rows] + step * stated
        nearest = sorted_bounds.take(sorted_bounds.searchsorted(expected - precision), mode="clip")
        is_sum |= (np.abs(nearest - expected) <= precision) & np.isin(rows + step, rows)
    neighbors = terms.take([rows - 1, rows + 1], mode="clip")
    equals_neighbor = (neighbors == stated).any(axis=0) & (stated != 0)
    return is_sum & (stated != 0) & ~equals_neighbor, equals_neighbor


def _is_empty(column: Column, rows: np.ndarray) -> np.ndarray:
    values = column.values[rows]
    return values < 0 if column.storage == "text" else np.isnan(values)
