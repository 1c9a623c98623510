"""Screening of the columns and column pairs that a pairwise basis includes."""

from dataclasses import dataclass

import numpy as np

from riskhull.core.jit import njit

_MAX_COLUMNS = 128
_MAX_PAIRS = 24
_N_BINS = 8
_BACKFITTING_SWEEPS = 6


@dataclass(frozen=True)
class Effects:
    """The columns, and the pairs of them, that get wavelets."""

    columns: list[int]
    n_values: list[int]
    """The number of distinct values in each of `columns`."""
    pairs: list[tuple[int, int]]
    """Strongest first."""


def screen_effects(points: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Effects:
    """Rank effects on targets (n, k) of -1 and +1 by chi-squared tests on grids of the cube.

    Pairs are tested on the residuals of an additive fit, so they need no main effect.
    """
    n_values = 1 + np.count_nonzero(np.diff(np.sort(points, axis=0), axis=0), axis=0)
    columns = np.flatnonzero(n_values > 1)
    bins = np.minimum(points.T[columns] * _N_BINS, _N_BINS - 1).astype(np.uint8, order="C")
    if len(columns) > _MAX_COLUMNS:
        centered = (targets - np.average(targets, axis=0, weights=weights)) * weights[:, None]
        self_pairs = np.repeat(np.arange(len(columns)), 2).reshape(-1, 2)
        scores = _score_pairs(bins, self_pairs, centered)
        best = np.sort(np.argsort(-scores, kind="stable")[:_MAX_COLUMNS])
        columns, bins = columns[best], bins[best]
    pairs = np.column_stack(np.triu_indices(len(columns), 1))
    scores = _score_pairs(bins, pairs, _compute_additive_residuals(bins, targets, weights))
    order = np.argsort(-scores, kind="stable")[:_MAX_PAIRS]
    # Multiple testing: the maximum of m null scores is about sqrt(2 ln m).
    if len(pairs) > 3:
        order = order[scores[order] > np.sqrt(2 * np.log(len(pairs)))]
    return Effects(
        columns.tolist(),
        n_values[columns].tolist(),
        [(first, second) for first, second in columns[pairs[order]].tolist()],
    )


@njit(nogil=True, cache=True)
def _compute_additive_residuals(
    bins: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Weighted residuals of a sum of step functions, whose output is clipped to [-1, 1]."""
    n, k = targets.shape
    residuals = np.empty((n, k))
    for c in range(k):
        y = targets[:, c].copy()
        fit = np.full(n, (y * weights).sum() / weights.sum())
        # Shrinkage, which keeps many columns from fitting the noise between them.
        prior = 2.0 * len(bins)
        for _ in range(_BACKFITTING_SWEEPS):
            for column in bins:
                sums, bin_weights = np.zeros(_N_BINS), np.full(_N_BINS, prior)
                for i in range(n):
                    sums[column[i]] += weights[i] * (y[i] - min(max(fit[i], -1.0), 1.0))
                    bin_weights[column[i]] += weights[i]
                steps = sums / bin_weights
                for i in range(n):
                    fit[i] += steps[column[i]]
        residuals[:, c] = weights * (y - np.clip(fit, -1.0, 1.0))
    return residuals


@njit(nogil=True, cache=True)
def _score_pairs(bins: np.ndarray, pairs: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """For each pair, the largest standardised chi-squared over grids of 2, 4 and 8 cells a side."""
    n, k = residuals.shape
    scores = np.full(len(pairs), -np.inf)
    for p in range(len(pairs)):
        first, second = bins[pairs[p, 0]], bins[pairs[p, 1]]
        sums, squares = np.zeros((_N_BINS, _N_BINS, k)), np.zeros((_N_BINS, _N_BINS, k))
        for i in range(n):
            for c in range(k):
                sums[first[i], second[i], c] += residuals[i, c]
                squares[first[i], second[i], c] += residuals[i, c] ** 2
        for side in (1, 2, 4):
            statistic, n_cells = 0.0, 0
            for row in range(0, _N_BINS, side):
                for column in range(0, _N_BINS, side):
                    for c in range(k):
                        total = sums[row : row + side, column : column + side, c].sum()
                        variance = squares[row : row + side, column : column + side, c].sum()
                        if variance > 0:
                            # The added 1 keeps many tiny residuals of one sign from counting.
                            statistic += total**2 / (variance + 1)
                            n_cells += 1
            if n_cells:
                # The additive fit has used up a degree of freedom for each row and column.
                dof = max(n_cells * (1 - side / _N_BINS) ** 2, 1.0)
                # Wilson and Hilferty's cube root makes grids of any size comparable.
                null_variance = 2 / (9 * dof)
                score = ((statistic / dof) ** (1 / 3) - 1 + null_variance) / np.sqrt(null_variance)
                scores[p] = max(scores[p], score)
    return scores
