"""Limits beyond which a number is a gross outlier, such as a value in the wrong unit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from riskhull.inspection.column_kinds import ColumnKind
from riskhull.inspection.summaries import NumericSummaries

_MIN_BATCH_ROWS = 10
_REFERENCE_ROWS = 200
_FALSE_NOTICE_RATE = 0.003
_DEFAULT_TAIL_INDEX, _MAX_TAIL_INDEX = 0.5, 1.5


@dataclass(frozen=True)
class OutlierLimits:
    """For d numeric columns. Each array of limits is (d, 1)."""

    columns: list[int]
    summary_indices: np.ndarray
    """Their indices in the encoder's columns, and in the `NumericSummaries`."""
    low: np.ndarray
    high: np.ndarray
    """For a single row: far beyond the most extreme training value."""
    min_positive: np.ndarray
    """The lower limit for positive values."""
    batch_low: np.ndarray
    batch_high: np.ndarray
    """For the majority of a batch. These are robust to outliers in training."""

    @classmethod
    def from_summaries(cls, numbers: NumericSummaries, kinds: list[ColumnKind]) -> Self:
        """Limits widen with fewer rows, whose tails are uncertain, and with more columns."""
        indices = np.flatnonzero([kinds[j] == "number" for j in numbers.columns])
        p0, p1, p10, median, p90, p99, p100 = (
            numbers.get_quantile(level)[indices, None]
            for level in (0, 0.01, 0.1, 0.5, 0.9, 0.99, 1)
        )
        sizes = np.maximum(numbers.counts[indices, -1:], 1) / numbers.design_effects[indices, None]
        slack, span = _REFERENCE_ROWS / sizes, np.where(p100 > p0, p100 - p0, np.inf)
        bulk_span = np.where(p99 > p1, p99 - p1, span)
        low = p0 - (3 + slack) * np.maximum(p10 - p0, span / 8)
        high = p100 + (3 + slack) * np.maximum(p100 - p90, span / 8)
        rarity = len(indices) / (_FALSE_NOTICE_RATE * sizes)
        low = np.minimum(low, median - _extend_tail(median - p0, median - p10, sizes, rarity))
        high = np.maximum(high, median + _extend_tail(p100 - median, p90 - median, sizes, rarity))
        batch_low = p1 - (0.5 + slack / 4) * np.maximum(median - p1, bulk_span / 4)
        batch_high = p99 + (0.5 + slack / 4) * np.maximum(p99 - median, bulk_span / 4)
        # A positive quantity can be 1000 times too small and still be close in absolute terms.
        with np.errstate(all="ignore"):
            exponent = 3 + slack + np.log(rarity).clip(0) / 2
            min_positive = p0 * np.minimum(p0 / p10, 0.5) ** exponent
            batch_positive = p1 * np.minimum(p1 / median, 0.5) ** (0.5 + slack / 4)
        min_positive = np.where(p0 > 0, min_positive, -np.inf)
        batch_low = np.where(p1 > 0, np.maximum(batch_low, batch_positive), batch_low)
        # A whole batch may share an extreme value that is repeated in training, as for a flag.
        is_repeated = np.diff(numbers.counts[indices].astype(int), axis=1)[:, [0, -2]] > 1
        batch_low = np.where(is_repeated[:, :1], np.minimum(batch_low, p0), batch_low)
        batch_high = np.where(is_repeated[:, 1:], np.maximum(batch_high, p100), batch_high)
        is_unbounded = numbers.is_calendar_field[indices, None]
        has_no_maximum = is_unbounded | numbers.is_time_counter[indices, None]
        return cls(
            columns=numbers.columns[indices].tolist(),
            summary_indices=indices,
            low=np.where(is_unbounded, -np.inf, low),
            high=np.where(has_no_maximum, np.inf, high),
            min_positive=np.where(is_unbounded, -np.inf, min_positive),
            batch_low=np.where(
                is_unbounded, -np.inf, np.max([batch_low, low, min_positive], axis=0)
            ),
            batch_high=np.where(has_no_maximum, np.inf, np.minimum(batch_high, high)),
        )

    def find_outliers(self, values: np.ndarray) -> np.ndarray:
        """Mask the outliers in `values` (d, n)."""
        is_outlier = (values < self.low) | (values > self.high)
        is_outlier |= (values > 0) & (values < self.min_positive)
        if values.shape[1] >= _MIN_BATCH_ROWS:
            is_far = (values < self.batch_low) | (values > self.batch_high)
            is_outlier |= is_far & (2 * is_far.sum(axis=1, keepdims=True) > values.shape[1])
        return is_outlier


def _extend_tail(
    extreme: np.ndarray, decile: np.ndarray, n_rows: np.ndarray, rarity: np.ndarray
) -> np.ndarray:
    """The distance from the median of a value `rarity` times rarer than the `extreme` one.

    The tail is modelled as a power law through `extreme` and the outer `decile`.
    """
    with np.errstate(all="ignore"):
        power = np.log(extreme / decile) / np.log(np.maximum(n_rows / 10, 2))
    power = np.where(decile > 0, power, _DEFAULT_TAIL_INDEX)
    return extreme * rarity ** power.clip(0, _MAX_TAIL_INDEX)
