"""Prediction intervals from conformal quantiles of scaled residuals."""

import math
from functools import cached_property
from typing import Self

import numpy as np

from riskhull.calibration.conformal import (
    ConformalScores,
    compute_conformal_quantile,
    compute_quantile_edges,
)
from riskhull.core.serialization import Array, Serializable
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.metrics.intervals import compute_critical_value

# The number of bands of fitted values, by minimum effective sample size. Below the first size,
# intervals are symmetric.
_BAND_COUNTS = {100: 1, 150: 3, 250: 5, 2000: 10}
# A band keeps the overall quantile if that is within this many standard errors of its own.
_BAND_TOLERANCE = 0.6


class HoldoutErrors(Serializable):
    """The served model's results on the holdout rows."""

    residuals: Array
    """Scaled."""
    fitted_values: Array


class PredictionIntervals(Serializable):
    """Locally weighted conformal intervals (Lei et al., 2018), with a quantile for each end."""

    conformal: ConformalScores
    """Residuals divided by their scale, labelled by the band of their fitted value."""
    band_edges: Array | None = None
    """None for symmetric intervals."""
    degrees_of_freedom: float | None = None
    """For grouped or ordered rows; widens the intervals by the ratio of t to normal quantiles."""
    holdout: HoldoutErrors | None = None

    @classmethod
    def fit(cls, residuals: np.ndarray, fitted_values: np.ndarray, rows: EvaluationSet) -> Self:
        """Fit on scaled out-of-fold `residuals`."""
        clipped = np.clip(residuals, -3, 3)
        size = min(rows.estimate_effective_sample(x).size for x in (clipped, np.abs(clipped)))
        edges, bands = None, np.zeros(len(rows), dtype=np.int64)
        if counts := [count for min_size, count in _BAND_COUNTS.items() if size >= min_size]:
            edges = compute_quantile_edges(fitted_values[rows.sample_indices(20_000)], max(counts))
            bands = np.searchsorted(edges, fitted_values)
        is_dependent = rows.is_time_ordered or rows.clusters.max() + 1 < len(rows)
        return cls(
            conformal=ConformalScores.fit(residuals, rows.weights, bands),
            band_edges=edges,
            degrees_of_freedom=max(size / (1 + rows.min_doublings), 3.0) if is_dependent else None,
        )

    def with_holdout(self, residuals: np.ndarray, fitted_values: np.ndarray) -> Self:
        """Intervals that also reach the requested coverage on these holdout rows."""
        holdout = HoldoutErrors(residuals=residuals, fitted_values=fitted_values)
        return self.model_copy(update={"holdout": holdout})

    def compute_offsets(self, fitted_values: np.ndarray, coverage: float) -> np.ndarray:
        """The (n, 2) offsets of the interval ends, in multiples of each row's scale."""
        offsets = self._compute_band_offsets(coverage)
        if self.holdout is not None:
            low, high = offsets[self._find_bands(self.holdout.fitted_values)].T
            excess = np.maximum(low - self.holdout.residuals, self.holdout.residuals - high)
            offsets += np.array([-1, 1]) * max(compute_conformal_quantile(excess, coverage) or 0, 0)
        return offsets[self._find_bands(fitted_values)]

    def _find_bands(self, fitted_values: np.ndarray) -> np.ndarray:
        return np.searchsorted([] if self.band_edges is None else self.band_edges, fitted_values)

    def _compute_band_offsets(self, coverage: float) -> np.ndarray:
        """(bands, 2), symmetric if the rows are too few for two one-sided quantiles."""
        level = (1 + coverage) / 2
        n_bands = 1 if self.band_edges is None else len(self.band_edges) + 1
        if self.band_edges is None or self.conformal.get_quantile(level) is None:
            radius = self._absolute_scores.require_quantile(coverage)
            offsets = np.tile([-radius, radius], (n_bands, 1))
        else:
            low = -_compute_band_quantiles(self._negated_scores, level, n_bands)
            high = _compute_band_quantiles(self.conformal, level, n_bands)
            offsets = np.column_stack([low, high])
        if self.degrees_of_freedom is not None and coverage > 1e-6:
            t_value = compute_critical_value(coverage, self.degrees_of_freedom)
            factor = t_value / compute_critical_value(coverage, math.inf)
            midpoints = offsets.mean(axis=1, keepdims=True)
            offsets = midpoints + (offsets - midpoints) * factor
        return offsets

    @cached_property
    def _negated_scores(self) -> ConformalScores:
        return self.conformal.with_scores(-self.conformal.scores)

    @cached_property
    def _absolute_scores(self) -> ConformalScores:
        return self.conformal.with_scores(np.abs(self.conformal.scores))


def _compute_band_quantiles(conformal: ConformalScores, level: float, n_bands: int) -> np.ndarray:
    """The overall quantile, clipped to a confidence interval for each band's quantile."""
    overall = conformal.get_quantile(level)
    quantiles = np.full(n_bands, conformal.scores[-1] if overall is None else overall)
    for band in range(n_bands):
        count = max(conformal.count_scores(band), 1)
        margin = _BAND_TOLERANCE * math.sqrt(level * (1 - level) / count)
        if (low := conformal.get_quantile(level - margin, band)) is not None:
            quantiles[band] = max(quantiles[band], low)
        if (high := conformal.get_quantile(level + margin, band)) is not None:
            quantiles[band] = min(quantiles[band], high)
    return quantiles
