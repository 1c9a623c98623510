"""Rows with known targets, and statistics over them that account for weights, groups and time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riskhull.core.predictions import Predictions
from riskhull.core.random import create_rng
from riskhull.numerics.codes import assign_random_blocks

_MIN_BATCHES = 4
# In standard errors of the lag-1 autocorrelation of the batch sums.
_AUTOCORRELATION_THRESHOLD = 1.5


class EffectiveSample(NamedTuple):
    """The precision of a mean over weighted or dependent rows."""

    size: float
    """The number of independent, equally weighted rows that would give the same variance."""
    degrees_of_freedom: float
    """Of the variance estimate. Infinite for independent rows."""


@dataclass(frozen=True)
class Blocks:
    """A partition of rows for cross-fitting: each block is scored by a fit on other blocks."""

    block_indices: np.ndarray
    is_time_ordered: bool
    """Whether the blocks are in time order, so that each trains only on earlier ones."""
    n_blocks: int

    def __len__(self) -> int:
        return self.n_blocks

    @property
    def training_matrix(self) -> np.ndarray:
        """Entry (i, j) is whether the fit for block i may train on block j."""
        return (
            np.tri(len(self), k=-1, dtype=bool) if self.is_time_ordered else np.eye(len(self)) == 0
        )

    def get_training_mask(self, block: int) -> np.ndarray:
        """Mask the rows that the fit for `block` may train on. The mask may be empty."""
        return self.block_indices < block if self.is_time_ordered else self.block_indices != block

    def take(self, rows: np.ndarray | slice) -> Blocks:
        return replace(self, block_indices=self.block_indices[rows])

    def cross_fit[Fit](
        self, fit: Callable[[np.ndarray | slice, np.ndarray], Sequence[Fit]]
    ) -> tuple[Fit, list[Fit | None]]:
        """Return the fit on all rows, and each block's fit (None if it has no training rows).

        `fit(rows, block_indices)` must return the fit on `rows`, a mask or a slice, followed by
        the fit without each block. `block_indices` covers all rows, and -1 is never left out.
        """
        if not self.is_time_ordered:
            full_fit, *block_fits = fit(slice(None), self.block_indices)
            return full_fit, [*block_fits]
        no_blocks = np.full(len(self.block_indices), -1)
        masks = map(self.get_training_mask, range(1, len(self)))
        return fit(slice(None), no_blocks)[0], [None, *(fit(mask, no_blocks)[0] for mask in masks)]


@dataclass(frozen=True)
class EvaluationSet:
    """The targets that predictions are scored against."""

    y: np.ndarray
    """Class indices (-1 for a label unseen in training), or targets in their original units."""
    weights: np.ndarray
    clusters: np.ndarray
    """Dense codes. Errors within a cluster may be dependent."""
    is_time_ordered: bool = False
    """Whether the clusters are in time order, so that errors may be autocorrelated."""
    min_doublings: int = 0
    """If `is_time_ordered`, the minimum number of doublings of `_sum_batches`' batch length."""
    naive_errors: np.ndarray | None = None
    """For a forecast, the in-sample MAE of the seasonal naive forecast in each row's series."""

    @classmethod
    def from_independent_rows(cls, y: np.ndarray) -> EvaluationSet:
        return cls(y, np.ones(len(y)), np.arange(len(y)))

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray | slice) -> EvaluationSet:
        clusters = _compact_codes(self.clusters[rows])
        naive_errors = None if self.naive_errors is None else self.naive_errors[rows]
        y, weights = self.y[rows], self.weights[rows]
        return replace(self, y=y, weights=weights, clusters=clusters, naive_errors=naive_errors)

    def sample_indices(self, max_rows: int) -> np.ndarray:
        """Return the sorted indices of a random sample of at most `max_rows` rows."""
        if len(self) <= max_rows:
            return np.arange(len(self))
        return np.sort(create_rng(0, "scored rows").choice(len(self), max_rows, replace=False))

    def make_blocks(self, n_blocks: int) -> Blocks:
        """Partition the clusters into up to `n_blocks` blocks: consecutive if in time order."""
        if self.is_time_ordered:
            # Equal sizes: a short first block would give the next one a biased intercept.
            sizes, edges = np.bincount(self.clusters), np.arange(1, n_blocks) / n_blocks
            by_cluster = np.searchsorted(edges * len(self), np.cumsum(sizes) - sizes, side="right")
            block_indices = _compact_codes(by_cluster)[self.clusters]
        else:
            block_indices = assign_random_blocks(self.clusters, n_blocks)
        return Blocks(block_indices, self.is_time_ordered, int(block_indices.max()) + 1)

    @cached_property
    def total_weight(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def kish_size(self) -> float:
        """Kish's effective sample size, which accounts only for the weights."""
        return self.total_weight**2 / float(self.weights @ self.weights)

    def compute_mean(self, values: np.ndarray) -> float:
        """Compute the weighted mean of `values` (n,)."""
        return float(self.weights @ values / self.total_weight)

    def compute_class_frequencies(self, n_classes: int = 0) -> np.ndarray:
        """Compute each class's fraction of the weight. Unseen labels have the remainder."""
        return np.bincount(self.y + 1, self.weights, n_classes + 1)[1:] / self.total_weight

    def compute_quantiles(self, values: np.ndarray, levels: np.ndarray | float) -> np.ndarray:
        """Compute weighted quantiles of `values` (n,)."""
        weights = self.weights if np.ptp(self.weights) else None
        return np.quantile(values, levels, weights=weights, method="inverted_cdf")

    def estimate_effective_sample(self, values: np.ndarray) -> EffectiveSample:
        """Estimate the precision of the mean of `values`, from a cluster-robust variance."""
        centered = values - self.compute_mean(values)
        centered /= np.abs(centered).max() or 1.0
        sums = np.bincount(self.clusters, self.weights * centered)
        weights, inflation = self._cluster_weights, 1.0
        if self.is_time_ordered:
            sums, weights, n_doublings = _sum_batches(sums, weights, self.min_doublings)
            # Under long-range dependence, the future period is one more draw, not the mean.
            inflation += min(n_doublings, 2)
        n_clusters, degrees = self.total_weight**2 / float(weights @ weights), math.inf
        is_clustered = len(sums) < len(self)
        if is_clustered:
            degrees = max(n_clusters - 1, 1.0)
            # A few groups rarely include an extreme one, so Bessel's correction is too small.
            # Batches in time have the inflation above instead.
            lost_degrees = 1 if self.is_time_ordered else 3
            inflation *= min(n_clusters / max(n_clusters - lost_degrees, 1e-9), 3)
        variance = inflation * float(sums @ sums)
        if len(sums) == 1 or variance <= 0:
            return EffectiveSample(min(self.kish_size, n_clusters), degrees)
        size = self.compute_mean(centered**2) * self.total_weight**2 / variance
        min_size = degrees if self.is_time_ordered and is_clustered else 1.0
        return EffectiveSample(min(max(size, min_size), self.kish_size), degrees)

    def with_autocorrelation(self, predictions: Predictions) -> EvaluationSet:
        """Set `min_doublings` from the residuals of `predictions`.

        Signed residuals can reveal autocorrelation that the losses do not show.
        """
        if not self.is_time_ordered:
            return self
        if predictions.probabilities is None:
            residuals = self.y - predictions.decisions
        else:
            majority = self.compute_class_frequencies(1).argmax()
            residuals = (self.y == majority) - predictions.probabilities[:, majority]
        residuals = (residuals - self.compute_mean(residuals)) / (np.ptp(residuals) or 1.0)
        sums = np.bincount(self.clusters, self.weights * residuals)
        return replace(self, min_doublings=_sum_batches(sums, self._cluster_weights, 0)[2])

    @cached_property
    def _cluster_weights(self) -> np.ndarray:
        return np.bincount(self.clusters, self.weights)


def _sum_batches(
    sums: np.ndarray, weights: np.ndarray, min_doublings: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Merge consecutive clusters into batches, doubling their length until they are uncorrelated.

    Returns the batch sums, the batch weights and the number of doublings.
    """
    length, n_doublings = max(1, round(len(sums) ** (1 / 3))), 0
    while True:
        batches = np.arange(len(sums)) // length
        sums, weights, length = np.bincount(batches, sums), np.bincount(batches, weights), 2
        statistic = sums[1:] @ sums[:-1] * math.sqrt(len(sums))
        is_correlated = statistic > _AUTOCORRELATION_THRESHOLD * (sums @ sums)
        if len(sums) < 2 * _MIN_BATCHES or not (is_correlated or n_doublings < min_doublings):
            return sums, weights, n_doublings
        n_doublings += 1


def _compact_codes(codes: np.ndarray) -> np.ndarray:
    """`encode_dense` for small non-negative integers, in linear time."""
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
