"""Compact summaries of training columns, and two-sample tests of new values against them."""

import re
import zlib
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from riskhull.core.serialization import Array, Serializable
from riskhull.inspection.two_sample_tests import (
    compute_excess_p_value,
    compute_proportion_p_value,
    compute_rank_sum_p_value,
)

QUANTILES = np.array([0, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1])
MAX_SUMMARY_ROWS = 50_000
"""Keeps the counts of a summary within 16 bits."""
_MAX_CATEGORIES = 50
_WORD = re.compile(r"[^\W\d_]+")
_WORD_BUCKETS, _MAX_HASHED_TEXTS, _MAX_HASHED_CHARACTERS = 32, 2000, 300


class DriftTests(NamedTuple):
    """Tests of one column. Each compares the fraction of rows in some set with that in training."""

    p_values: np.ndarray
    """Adjusted for the number of tests."""
    new_fractions: np.ndarray
    training_fractions: np.ndarray


class NumericSummaries(Serializable):
    """The quantiles of d columns, and the cumulative training counts at each."""

    columns: Array
    """(d,) indices in the encoder's columns. See `get_numeric_values`."""
    cuts: Array
    """(d, q) the values at `QUANTILES`."""
    counts: Array
    """(d, 2 q + 1) the rows below and up to each cut in turn, then all non-missing rows."""
    n_rows: int
    design_effects: Array
    """(d,) the number of rows that is equivalent to one independent row."""
    is_time_counter: Array
    """(d,) whether the column increases with time, so that only smaller values are drift."""
    is_calendar_field: Array
    """(d,) whether the column is a field of a date, so that no value is drift."""

    @classmethod
    def fit(cls, values: np.ndarray, **fields: np.ndarray) -> Self:
        """From `values` (d, n), with NaN for missing values."""
        ordered = np.sort(values, axis=1)
        last = np.maximum(np.count_nonzero(~np.isnan(values), axis=1) - 1, 0)
        cuts = np.take_along_axis(ordered, np.outer(last, QUANTILES).round().astype(int), axis=1)
        cuts = np.nan_to_num(cuts)
        counts = np.array(
            [*map(_count_rows, ordered, _compute_edges(cuts), strict=True)], dtype=np.uint16
        )
        counts = counts.reshape(len(cuts), 2 * len(QUANTILES) + 1)
        return cls(cuts=cuts, counts=counts, n_rows=values.shape[1], **fields)

    @cached_property
    def _edges(self) -> np.ndarray:
        return _compute_edges(self.cuts)

    def get_quantile(self, level: float) -> np.ndarray:
        """(d,) at one of `QUANTILES`."""
        return self.cuts[:, QUANTILES.tolist().index(level)]

    def run_tests(self, index: int, values: np.ndarray) -> DriftTests:
        """Test the fraction of rows below and up to each cut, and lastly the missing fraction."""
        effect = self.design_effects[index]
        new = _count_rows(np.sort(values), self._edges[index]) / effect
        old = self.counts[index] / effect
        n, m = len(values) / effect, self.n_rows / effect
        new_fractions = np.append(new[:-1] / max(new[-1], 1e-9), 1 - new[-1] / n)
        old_fractions = np.append(old[:-1] / max(old[-1], 1e-9), 1 - old[-1] / m)
        # Alpha is split: 1/2 for the rank-sum test, 1/4 for the cuts, 1/4 for missing values.
        p_values = np.ones(len(new_fractions))
        p_values[-1] = 4 * compute_proportion_p_value(n - new[-1], n, m - old[-1], m)
        if self.is_time_counter[index]:
            p_values[0] = 2 * compute_excess_p_value(new[0], new[-1], old[0], old[-1])
        elif not self.is_calendar_field[index]:
            p_values[:-1] = (
                4
                * len(QUANTILES)
                * compute_proportion_p_value(new[:-1], new[-1], old[:-1], old[-1])
            )
            largest = np.abs(new_fractions - old_fractions)[:-1].argmax()
            rank_sum = compute_rank_sum_p_value(np.diff(new, prepend=0), np.diff(old, prepend=0))
            p_values[largest] = min(p_values[largest], 2 * rank_sum)
        return DriftTests(p_values, new_fractions, old_fractions)


class CategorySummary(Serializable):
    """The training counts of a column's most frequent categories."""

    column: int
    """The index in the encoder's columns. See `get_category_codes`."""
    counts: list[int]
    n_categories: int
    max_other_count: int
    """The largest count among the categories that `counts` omits."""
    n_singletons: int
    """Rows with a unique category: the Good-Turing estimate of the rate of unseen ones."""
    n_rows: int
    design_effect: float

    @classmethod
    def fit(cls, column: int, codes: np.ndarray, design_effect: float) -> Self:
        """Negative `codes` are unseen categories."""
        counts = np.bincount(codes[codes >= 0], minlength=1)
        return cls(
            column=column,
            counts=counts[:_MAX_CATEGORIES].tolist(),
            n_categories=len(counts),
            max_other_count=int(counts[_MAX_CATEGORIES:].max(initial=0)),
            n_singletons=int(np.sum(codes < 0) + counts[counts <= 1.5 * design_effect].sum()),
            n_rows=len(codes),
            design_effect=design_effect,
        )

    @property
    def is_high_cardinality(self) -> bool:
        """Whether unseen categories are expected, as for customers or postcodes."""
        return self.n_categories > _MAX_CATEGORIES

    def run_tests(self, codes: np.ndarray) -> DriftTests:
        """Test the fraction of each category, and lastly that of unseen ones."""
        new = np.bincount(codes[codes >= 0], minlength=self.n_categories)
        old = np.full(len(new), self.max_other_count)
        old[: len(self.counts)] = self.counts
        new, old = np.append(new, np.sum(codes < 0)), np.append(old, self.n_singletons)
        n, m, effect = len(codes), self.n_rows, self.design_effect
        test = compute_excess_p_value if self.is_high_cardinality else compute_proportion_p_value
        # Adjust for all categories, because the stored ones were selected for their large counts.
        p_values = 2 * len(new) * test(new / effect, n / effect, old / effect, m / effect)
        # A count of singletons varies up to twice as much as a plain count.
        unseen_p_value = compute_excess_p_value(
            new[-1] / effect, n / effect, old[-1] / effect / 2, m / effect / 2
        )
        p_values[-1] = 1 if self.is_high_cardinality else 2 * unseen_p_value
        return DriftTests(p_values, new / n, old / m)


def get_numeric_values(values: np.ndarray) -> np.ndarray:
    """The numbers that summarize a parsed column: its values, or the lengths of texts."""
    if values.dtype != object:
        return values
    return np.array([len(text) or np.nan for text in values], dtype=np.float64)


def get_category_codes(values: np.ndarray) -> np.ndarray:
    """The codes that summarize a parsed column. A text's is a MinHash of its words."""
    if values.dtype != object:
        return values
    stride = -(-len(values) // _MAX_HASHED_TEXTS) if len(values) > MAX_SUMMARY_ROWS else 1
    texts = values[::stride][:_MAX_HASHED_TEXTS]
    word_lists = (_WORD.findall(text[:_MAX_HASHED_CHARACTERS].casefold()) for text in texts)
    hashes = [min(map(zlib.crc32, map(str.encode, words)), default=0) for words in word_lists]
    return np.array(hashes, dtype=np.int64) % _WORD_BUCKETS


def _compute_edges(cuts: np.ndarray) -> np.ndarray:
    """Edges just below and above each cut, so that ties survive a file with fewer digits."""
    margins = np.minimum(1e-6 * np.abs(cuts), 1e-3 * (cuts[:, -1:] - cuts[:, :1]))
    edges = np.stack([np.nextafter(cuts - margins, -np.inf), cuts + margins], axis=2)
    edges = edges.reshape(len(cuts), 2 * len(QUANTILES))
    return np.append(edges, np.full((len(cuts), 1), np.inf), axis=1)


def _count_rows(ordered: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The running maximum is needed because tied cuts make `edges` non-monotonic."""
    return np.maximum.accumulate(np.searchsorted(ordered, edges, side="right"))
