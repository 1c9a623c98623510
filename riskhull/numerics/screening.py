"""Test statistics for whether a candidate feature explains a model's residuals."""

import numpy as np
from numpy import float32, uint8

from riskhull.core.jit import njit

N_BINS = 16
_PRIOR_ROWS = 4.0


@njit(nogil=True, cache=True, error_model="numpy")
def score_numbers(values: np.ndarray, edges: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """For each row of `values` (p, n), the chi-square statistic of `residuals` (n,) in its bins.

    `edges` is (p, N_BINS - 1). Without an effect, the statistic's mean is at most `N_BINS`.
    """
    n, scores = len(residuals), np.zeros(len(values))
    bins, totals, prior = np.empty(n, uint8), np.empty((N_BINS, 2, 2), float32), 1e-30
    for residual in residuals:
        prior += _PRIOR_ROWS * residual * residual / n
    for j in range(len(values)):
        row, row_edges = values[j], edges[j]
        for i in range(n):
            count = 0
            for b in range(N_BINS - 1):
                count += row[i] > row_edges[b]
            bins[i] = count
        totals.fill(0)
        for i in range(n):
            totals[bins[i], i & 1, 0] += residuals[i]
            totals[bins[i], i & 1, 1] += residuals[i] * residuals[i]
        for b in range(N_BINS):
            total, squares = totals[b, 0, 0] + totals[b, 1, 0], totals[b, 0, 1] + totals[b, 1, 1]
            scores[j] += total * total / (squares + prior)
    return scores


@njit(nogil=True, cache=True, error_model="numpy")
def score_categories(codes: np.ndarray, n_codes: int, residuals: np.ndarray) -> float:
    """The z-score of the covariance of `residuals` with their leave-one-out category means."""
    totals = np.zeros((n_codes, 3))
    for i, code in enumerate(codes):
        totals[code, 0] += residuals[i]
        totals[code, 1] += residuals[i] ** 2
        totals[code, 2] += 1
    covariance, variance = 0.0, 1e-300
    for i, code in enumerate(codes):
        weight = residuals[i] / (totals[code, 2] + _PRIOR_ROWS)
        covariance += weight * (totals[code, 0] - residuals[i])
        variance += 2 * weight**2 * max(totals[code, 1] - residuals[i] ** 2, 0.0)
    return covariance / np.sqrt(variance)
