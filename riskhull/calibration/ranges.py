"""The training range of each numeric feature, for notices and intervals under extrapolation."""

from functools import cached_property
from typing import Self

import numpy as np

from riskhull.core.serialization import Array, Serializable
from riskhull.preprocessing.base import Feature

# In multiples of the training range. New rows often exceed the range, but seldom by this much.
_FAR_EXCESS = 0.5
# Predictions flatten or revert outside the range, so the error exceeds the trend's own increase.
_TREND_FACTOR = 1.5


class TrainingRanges(Serializable):
    """The ranges of r dense features."""

    features: list[int]
    columns: list[str]
    low: Array
    high: Array
    is_time: Array
    """(r,) whether the feature is a time, for which larger values are expected."""
    time_feature: int | None
    """The feature along which validation has already measured extrapolation."""
    correlations: Array
    """(r,) the absolute correlation of each feature with the scores."""
    score_range: float

    @classmethod
    def fit(
        cls,
        X: np.ndarray,
        features: list[Feature],
        time_feature: int | None,
        rows: np.ndarray,
        scores: np.ndarray,
    ) -> Self:
        """`scores` are those of `X[rows]`."""
        low, high = X.min(axis=0), X.max(axis=0)
        kept = [
            index
            for index, feature in enumerate(features)
            if feature.role in ("number", "trend") and high[index] > low[index]
        ]
        values = (X[rows][:, kept] - low[kept]) / (high - low)[kept]
        values -= values.mean(axis=0)
        centred = (scores - scores.mean()) / (np.ptp(scores) or 1.0)
        norms = np.linalg.norm(values, axis=0) * np.linalg.norm(centred)
        return cls(
            features=kept,
            columns=[features[index].column for index in kept],
            low=low[kept],
            high=high[kept],
            is_time=np.array(
                [features[i].role == "trend" or i == time_feature for i in kept], bool
            ),
            time_feature=time_feature,
            correlations=np.abs(centred @ values) / np.where(norms > 0, norms, 1),
            score_range=np.ptp(scores),
        )

    def find_out_of_range_columns(self, X: np.ndarray) -> list[str]:
        """The columns in which some row is far outside the range. Later times do not count."""
        if not len(X):
            return []
        below, above = self._compute_excess(np.array([X.min(axis=0), X.max(axis=0)]))
        is_far = (below[0] > _FAR_EXCESS) | ((above[1] > _FAR_EXCESS) & ~self.is_time)
        return list(dict.fromkeys(self.columns[index] for index in is_far.nonzero()[0]))

    def widen_offsets(self, X: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Widen the (n, 2) interval `offsets` of the rows that are outside the range."""
        below, above = self._compute_excess(X)
        if self.time_feature in self.features:
            above[:, self.features.index(self.time_feature)] = 0
        excess = np.maximum(np.maximum(below, above), 0)
        outside = np.flatnonzero(excess.any(axis=1))
        if not len(outside):
            return offsets
        excess = np.minimum(excess[outside], 1e50)
        # Far outside the range, any feature may shift the score by `score_range`. A time feature
        # is assumed only to continue its trend.
        jumps = np.where(self.is_time, 0, np.clip(excess - _FAR_EXCESS, 0, 1 / _TREND_FACTOR))
        shifts = (self.correlations * excess + jumps).max(axis=1)
        biases = _TREND_FACTOR * self.score_range * shifts
        radii = (offsets[outside, 1] - offsets[outside, 0]) / 2
        margins = biases + radii * (np.sqrt(1 + excess.max(axis=1)) - 1)
        widened = offsets.copy()
        widened[outside] += margins[:, None] * [-1, 1]
        return widened

    @cached_property
    def _feature_indices(self) -> np.ndarray:
        return np.array(self.features, np.intp)

    def _compute_excess(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distances below and above the range, in multiples of it; negative inside."""
        positions = (X[:, self._feature_indices] - self.low) / (self.high - self.low)
        return -positions, positions - 1
