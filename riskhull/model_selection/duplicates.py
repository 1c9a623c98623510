"""Detection of equal rows, and of whether they are copies or independent draws."""

from dataclasses import dataclass

import numpy as np
import scipy  # Its submodules load on first use, which keeps them out of a prediction.

from riskhull.core.result import Notice
from riskhull.tables.column import Column

# Up to this fraction of duplicates biases an error estimate by far less than its interval.
_NEGLIGIBLE_FRACTION = 0.02
_MIN_CONFLICT_FRACTION = 0.1
_MIN_FREQUENT_COUNT = 10
_MAX_DISCRETE_VALUES = 20
_MIN_FREQUENT_SETS, _MAX_DECAY_RATIO = 3, 6


@dataclass(frozen=True)
class Duplicates:
    groups: np.ndarray | None = None
    """A code for each row, shared by its copies; None if the rows are independent."""
    are_natural: bool = False
    """Whether the data distribution evidently produces equal rows, so similarity proves nothing."""


def find_equal_rows(columns: list[Column]) -> np.ndarray | None:
    """Return the index of each row's first equal row, or None if all rows differ."""
    hashes = None
    # Float columns come first, because they most often prove early that all rows differ.
    for index, column in enumerate(sorted(columns, key=lambda each: each.storage != "number")):
        values = column.values + 0.0  # Normalizes -0.0.
        bits = np.where(np.isnan(values), np.nan, values).astype(np.float64).view(np.uint64)
        hashes = (bits if hashes is None else hashes + bits) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
        hashes *= np.uint64(0xD6E8FEB86659FD93)
        hashes ^= hashes >> np.uint64(32)
        if index in (0, 3) and np.diff(np.sort(hashes)).all():
            return None
    if hashes is None:
        return None
    first_rows = find_first_occurrences(hashes)
    return first_rows if (first_rows != np.arange(len(hashes))).any() else None


def find_first_occurrences(values: np.ndarray) -> np.ndarray:
    """Return the index of each value's first occurrence.

    As group codes, these make the folds independent of how the values are spelled.
    """
    _, first_indices, inverse = np.unique(values, return_index=True, return_inverse=True)
    return first_indices[inverse]


def classify_duplicates(
    codes: np.ndarray, columns: list[Column], y: Column, notices: list[Notice]
) -> Duplicates:
    """Decide which of the equal rows, as coded by `find_equal_rows`, are copies."""
    n_rows, counts = len(codes), np.bincount(codes)
    sizes = counts[counts > 1]
    # A few very frequent rows, such as all zeros, are no evidence about the other sets.
    min_frequent = max(_MIN_FREQUENT_COUNT, min(5 * np.median(sizes), n_rows / 20))
    frequent, rare = sizes[sizes >= min_frequent], sizes[sizes < min_frequent]
    is_frequent, n_copies = counts[codes] >= min_frequent, int((rare - 1).sum())
    n_conflicts = len(np.unique(codes[(y.values != y.values[codes]) & ~is_frequent]))
    are_natural = True
    if (sizes * (sizes - 1)).sum() <= 2 * n_rows * (n_rows - 1) * _estimate_match_rate(columns):
        reason = "columns with so few values repeat by chance"
    elif len(frequent) and (len(frequent) >= len(rare) or _has_smooth_tail(sizes, len(frequent))):
        reason = f"one of them occurs {frequent.max():,} times"
    elif n_copies <= _NEGLIGIBLE_FRACTION * n_rows:
        reason, are_natural = "they are too few to bias validation", False
    elif n_conflicts >= _MIN_CONFLICT_FRACTION * len(rare):
        reason, are_natural = "equal rows often differ in their target", False
    else:
        notices.append(make_grouping_notice(n_copies, "copies"))
        return Duplicates(np.where(is_frequent, np.arange(n_rows), codes))
    message = (
        f"{(sizes - 1).sum():,} row(s) have the same features as an earlier row. They were treated "
        f"as independent draws, because {reason}. If they are copies, set `repeated_rows=grouped`."
    )
    notices.append(Notice(code="repeated_rows", message=message))
    return Duplicates(are_natural=are_natural)


def make_grouping_notice(n_rows: int, description: str) -> Notice:
    message = (
        f"{n_rows:,} rows are {description} of other rows, and were assigned to the same fold as "
        "their originals. If they are separate observations, or new rows will be such copies too, "
        "set `repeated_rows=independent`."
    )
    return Notice(code="repeated_rows", message=message)


def _has_smooth_tail(sizes: np.ndarray, n_frequent: int) -> bool:
    """Whether sets of all sizes occur, as in natural repetition. Copying favors one size."""
    histogram = np.bincount(sizes, minlength=sizes.max() + 2)
    mode = histogram.argmax()
    decays_slowly = histogram[mode] <= _MAX_DECAY_RATIO * max(histogram[mode + 1], 1)
    return n_frequent >= _MIN_FREQUENT_SETS and decays_slowly


def _estimate_match_rate(columns: list[Column]) -> float:
    """Return the probability that two rows are equal if the columns are independent.

    It is 0 if a column has many values, because that column's repeats may be copies themselves.
    """
    probability = 1.0
    for column in columns:
        if probability > 1e-15:
            fractions = np.unique(column.values, return_counts=True)[1] / len(column)
            is_discrete = len(fractions) <= _MAX_DISCRETE_VALUES
            probability *= float(fractions @ fractions) if is_discrete else 0
    return probability


def merge_groups(first: np.ndarray | None, second: np.ndarray) -> np.ndarray:
    """Return codes for the smallest groups that contain the groups of both codings."""
    if first is None:
        return second
    shifted = second + first.max() + 1
    n_nodes = shifted.max() + 1
    edges = scipy.sparse.coo_array(
        (np.ones(len(first), dtype=bool), (first, shifted)), shape=(n_nodes, n_nodes)
    )
    return scipy.sparse.csgraph.connected_components(edges, directed=False)[1][first]
