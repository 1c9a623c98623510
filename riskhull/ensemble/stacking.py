"""Stacking: convex ensemble weights, fitted on out-of-fold scores with the metric's training loss.

Each `_fit_*` function returns the weights from all rows, followed by those without each block.
Rows with the block index -1 are never left out.
"""

import math

import numpy as np
from scipy.special import expit

from riskhull.ensemble.candidate_losses import make_evaluation_set
from riskhull.metrics.evaluation_set import Blocks
from riskhull.numerics.simplex import minimize_on_simplex
from riskhull.numerics.softmax import fit_softmax
from riskhull.training.data import TrainingData

_N_BLOCKS = 10
_MIN_WEIGHT = 0.01
# The L2 penalty on regression weights, as an equivalent number of rows.
_PRIOR_ROWS = 20.0
# Prior precisions of each candidate's log-odds slope, and of its deviation from the mean slope.
_SLOPE_PRECISION, _DEVIATION_PRECISION = 0.01, 0.15
# Fits that take several passes are subsampled. More rows would barely change the weights.
_MAX_ROWS = 40_000
_MAX_NEWTON_STEPS = 10
# The smoothing width of the pinball loss, relative to the median absolute residual.
_SMOOTHING_WIDTH = 0.25


def fit_stacking_weights(data: TrainingData, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """From `scores` (M, m, k) of `rows`, fit non-negative weights (M,) that sum to 1."""
    return _fit_weights(data, rows, scores, np.full(len(rows), -1))[0]


def cross_fit_stacking(
    data: TrainingData, rows: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, Blocks, list[np.ndarray | None]]:
    """Return the weights, blocks of `rows`, and each block's weights from its training rows."""

    def fit_subset(subset: np.ndarray | slice, block_indices: np.ndarray) -> list[np.ndarray]:
        if isinstance(subset, np.ndarray):
            indices = np.flatnonzero(subset)
            subset = indices[:: math.ceil(len(indices) * scores.shape[2] / _MAX_ROWS)]
        return _fit_weights(data, rows[subset], scores[:, subset], block_indices[subset])

    blocks = make_evaluation_set(data, rows).make_blocks(_N_BLOCKS)
    weights, weights_by_block = blocks.cross_fit(fit_subset)
    return weights, blocks, weights_by_block


def _fit_weights(
    data: TrainingData, rows: np.ndarray, scores: np.ndarray, blocks: np.ndarray
) -> list[np.ndarray]:
    y, row_weights = data.y[rows], data.weights[rows]
    match data.metric.training_loss:
        case "log_loss":
            fits = _fit_log_loss(y, row_weights, scores, blocks)
        case "squared":
            fits = _fit_squared_loss(y, row_weights, scores[..., 0], blocks)
        case "poisson":
            mean_rate = max(data.y_offset / data.y_scale, 1e-12)
            fits = _fit_poisson_loss(
                y, row_weights, scores[..., 0], blocks, mean_rate, data.metric.variance_power
            )
        case "pinball":
            alpha = data.metric.target_quantile or 0.5
            fits = _fit_pinball_loss(y, row_weights, scores[..., 0], blocks, alpha)
    pruned = [np.where(weights < _MIN_WEIGHT * weights.sum(), 0, weights) for weights in fits]
    return [weights / weights.sum() for weights in pruned]


def _fit_log_loss(
    y: np.ndarray, row_weights: np.ndarray, scores: np.ndarray, blocks: np.ndarray
) -> list[np.ndarray]:
    """Used for all classification metrics, since each is optimized by the true probabilities."""
    identity = np.eye(len(scores))
    full_fit, block_fits = fit_softmax(
        lambda rows: scores[:, rows].transpose(1, 2, 0),
        y,
        row_weights,
        blocks,
        precision=_SLOPE_PRECISION * identity + _DEVIATION_PRECISION * (identity - 1 / len(scores)),
        initial_slopes=4 / len(scores),
        min_slopes=1e-6,
    )
    return [fit.slopes for fit in (full_fit, *block_fits)]


def _fit_squared_loss(
    y: np.ndarray, row_weights: np.ndarray, scores: np.ndarray, blocks: np.ndarray
) -> list[np.ndarray]:
    grams = _compute_grams(scores - y, row_weights, blocks, blocks.max() + 1)
    return [_solve_ridge(gram, _PRIOR_ROWS / len(y) * gram.diagonal().min()) for gram in grams]


def _fit_poisson_loss(
    y: np.ndarray,
    row_weights: np.ndarray,
    scores: np.ndarray,
    blocks: np.ndarray,
    mean_rate: float,
    power: float,
) -> list[np.ndarray]:
    """Fisher scoring: least squares with each row's weight divided by its rate to the `power`."""
    working_weights = row_weights
    for _ in range(2):
        (weights,) = _fit_squared_loss(y, working_weights, scores, np.full(len(y), -1))
        rates = weights @ scores + mean_rate
        working_weights = row_weights / np.hypot(np.maximum(rates / mean_rate, 0), 0.1) ** power
    return _fit_squared_loss(y, working_weights, scores, blocks)


def _fit_pinball_loss(
    y: np.ndarray, row_weights: np.ndarray, scores: np.ndarray, blocks: np.ndarray, alpha: float
) -> list[np.ndarray]:
    """Newton's method on a smoothed pinball loss.

    The fit includes an unconstrained intercept and slope, which the postprocessor supplies later.
    """
    n_blocks, sample = blocks.max() + 1, slice(None, None, math.ceil(len(y) / _MAX_ROWS))
    y, row_weights, blocks = y[sample], row_weights[sample], blocks[sample]
    scores, n_candidates = scores[:, sample], len(scores)
    (initial_weights,) = _fit_squared_loss(y, row_weights, scores, np.full(len(y), -1))
    ensemble = initial_weights @ scores
    design = np.vstack([scores, np.ones(len(y)), ensemble - ensemble.mean()])
    theta = np.r_[initial_weights, np.quantile(y - ensemble, alpha), 0.0]

    def compute_objective(theta: np.ndarray) -> float:
        residuals, weights = y - theta @ design, theta[:n_candidates]
        losses = alpha * residuals + width * np.logaddexp(0, -residuals / width)
        return row_weights @ losses + penalty / 2 * weights @ weights

    def solve_newton_system(n_blocks: int) -> list[np.ndarray]:
        centered = design.copy()
        centered[:n_candidates] -= y - residuals + gradients / hessians
        grams = _compute_grams(centered, row_weights * hessians, blocks, n_blocks)
        return [_solve_ridge_with_free_terms(gram, n_candidates, penalty) for gram in grams]

    for _ in range(_MAX_NEWTON_STEPS):
        residuals = y - theta @ design
        errors = np.abs(residuals)
        width = _SMOOTHING_WIDTH * (np.median(errors) + 0.01 * errors.mean()) + 1e-12
        overpredicted = expit(-residuals / width)
        gradients, hessians = alpha - overpredicted, overpredicted * (1 - overpredicted) / width
        hessians += 0.05 * hessians.mean()
        penalty = _PRIOR_ROWS / 4 * np.mean(gradients**2) / hessians.mean()
        before, step = compute_objective(theta), solve_newton_system(0)[0] - theta
        while (after := compute_objective(theta + step)) > before and np.abs(step).max() > 1e-6:
            step /= 2
        theta = theta + step
        if before - after < 1e-4 * before:
            break
    fits = (theta, *solve_newton_system(n_blocks)[1:])
    return [np.maximum(fit[:n_candidates], 0) for fit in fits]


def _compute_grams(
    residuals: np.ndarray, row_weights: np.ndarray, blocks: np.ndarray, n_blocks: int
) -> list[np.ndarray]:
    """Compute the weighted Gram matrix of `residuals` (M, m), then those without each block."""
    residuals = residuals * np.sqrt(row_weights)
    grams = [part @ part.T for part in (residuals[:, blocks == block] for block in range(n_blocks))]
    total = np.sum(grams, axis=0) if grams else residuals @ residuals.T
    return [total, *(total - gram for gram in grams)]


def _solve_ridge(gram: np.ndarray, penalty: float) -> np.ndarray:
    """Minimize the penalized quadratic form on the simplex."""
    penalty = max(penalty, 0) + 1e-9 * gram.trace() + 1e-30
    return minimize_on_simplex(gram + penalty * np.eye(len(gram)))


def _solve_ridge_with_free_terms(gram: np.ndarray, n: int, penalty: float) -> np.ndarray:
    """Constrain only the first `n` coefficients to the simplex, using the Schur complement."""
    free_gram = gram[n:, n:] + (1e-6 * gram[n, n] + 1e-30) * np.eye(len(gram) - n)
    projection = np.linalg.solve(free_gram, gram[n:, :n])
    weights = _solve_ridge(gram[:n, :n] - gram[:n, n:] @ projection, penalty + 1e-9 * gram.trace())
    return np.r_[weights, -projection @ weights]
