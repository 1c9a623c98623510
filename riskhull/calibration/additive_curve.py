"""A small Bayesian additive model of residuals, piecewise linear in a few selected features."""

from collections.abc import Callable

import numpy as np

from riskhull.core.serialization import Array, Serializable
from riskhull.metrics.evaluation_set import Blocks
from riskhull.numerics.piecewise_linear import PiecewiseLinearBasis

_KNOT_QUANTILES = np.array([0.005, 0.05, 0.15, 0.28, 0.4, 0.5, 0.6, 0.72, 0.85, 0.95, 0.995])
_N_SEGMENTS = len(_KNOT_QUANTILES) - 1
# The prior on a curve's increments between knots: small and positively correlated.
_PRIOR_COVARIANCE = 0.13**2 * np.eye(_N_SEGMENTS) + 0.12**2
_PRIOR_PRECISION = np.linalg.inv(_PRIOR_COVARIANCE)
_INTERCEPT_PRECISION = 0.1
_MAX_SCREENED_FEATURES, _MAX_SELECTED_FEATURES, _SCORING_STEPS = 12, 8, 4
_MAX_SCREENING_VALUES, _MAX_KNOT_ROWS = 2_000_000, 2000


class AdditiveCurve(Serializable):
    """A constant plus one piecewise-linear curve per column, flat beyond its outer knots."""

    constant: float
    columns: list[int]
    """Indices of dense features, or -1 for the fitted value."""
    knots: Array
    heights: Array

    def evaluate(self, X: np.ndarray, fitted_values: np.ndarray) -> np.ndarray:
        total = np.full(len(fitted_values), self.constant)
        for column, knots, heights in zip(self.columns, self.knots, self.heights, strict=True):
            total += np.interp(fitted_values if column < 0 else X[:, column], knots, heights)
        return total


def fit_additive_curve(
    X: np.ndarray,
    fitted_values: np.ndarray,
    weights: np.ndarray,
    blocks: Blocks,
    compute_residuals: Callable[[np.ndarray], np.ndarray],
    initial_value: float,
) -> tuple[AdditiveCurve, list[AdditiveCurve]]:
    """Return the fit on all rows, and for each block the fit on that block's training rows.

    `compute_residuals` maps the curve's values to the working residuals of Fisher scoring.
    `weights` sum to the effective sample size. Forward selection adds a feature while its Bayes
    factor exceeds the number of features.
    """
    n_rows = len(weights)
    residuals = compute_residuals(np.full(n_rows, initial_value))
    columns = np.r_[-1, _screen_features(X, weights * residuals)]
    inputs = np.column_stack([fitted_values, X[:, columns[1:]]])
    sample = np.sort(inputs[:: -(-n_rows // _MAX_KNOT_ROWS)], axis=0)
    knots = sample[(_KNOT_QUANTILES * len(sample)).astype(int)].T
    basis = PiecewiseLinearBasis.from_knots(knots)(inputs, dtype=np.float64)
    basis = basis.reshape(len(columns), _N_SEGMENTS, n_rows)
    means = basis @ weights / weights.sum()
    basis -= means[..., None]

    grams = (basis * weights) @ basis.transpose(0, 2, 1)
    penalties = np.where(columns < 0, 0.0, np.log(X.shape[1] + 1))
    selected, theta = list[int](), np.array([initial_value])
    while True:
        design = np.vstack([np.ones(n_rows), basis[selected].reshape(-1, n_rows)])
        weighted = design * weights
        gram = weighted @ design.T
        for _ in range(_SCORING_STEPS):
            variance = max(weights @ residuals**2 / weights.sum(), 1e-6)
            ridge = variance * _compute_prior_precision(theta)
            theta = theta + np.linalg.solve(gram + ridge, weighted @ residuals - ridge @ theta)
            residuals = compute_residuals(theta @ design)
        gradients = basis @ (weights * residuals) / variance
        gains = _compute_log_bayes_factors(grams / variance, gradients) - penalties
        gains[selected] = -np.inf
        best = int(np.argmax(gains))
        if not gains[best] > 0 or len(selected) == _MAX_SELECTED_FEATURES:
            break
        selected.append(best)
        theta = np.r_[theta, np.zeros(_N_SEGMENTS)]

    def build_curve(coefficients: np.ndarray) -> AdditiveCurve:
        increments = coefficients[1:].reshape(-1, _N_SEGMENTS)
        return AdditiveCurve(
            constant=coefficients[0] - np.sum(increments * means[selected]),
            columns=columns[selected].tolist(),
            knots=knots[selected],
            heights=np.hstack([np.zeros((len(selected), 1)), np.cumsum(increments, axis=1)]),
        )

    # One Newton step from the full fit approximates each block's fit.
    block_rows = [np.flatnonzero(blocks.block_indices == block) for block in range(len(blocks))]
    block_grams = np.array([weighted[:, rows] @ design[:, rows].T for rows in block_rows])
    block_gradients = np.array([weighted[:, rows] @ residuals[rows] for rows in block_rows])
    hessians = np.tensordot(blocks.training_matrix, block_grams, 1) + ridge
    gradients = blocks.training_matrix @ block_gradients - ridge @ theta
    steps = np.linalg.solve(hessians, gradients[..., None])[..., 0]
    return build_curve(theta), [build_curve(theta + step) for step in steps]


def _compute_prior_precision(theta: np.ndarray) -> np.ndarray:
    """An outlying increment gets a larger prior variance, so that a jump can be fitted."""
    precision = np.zeros((len(theta), len(theta)))
    precision[0, 0] = _INTERCEPT_PRECISION
    for start in range(1, len(theta), _N_SEGMENTS):
        span = slice(start, start + _N_SEGMENTS)
        deviations = theta[span] - theta[span].mean()
        precision[span, span] = np.linalg.inv(_PRIOR_COVARIANCE + np.diag(deviations**2))
    return precision


def _screen_features(X: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """The features whose value or absolute deviation correlates most with `residuals`."""
    if X.shape[1] <= _MAX_SCREENED_FEATURES:
        return np.arange(X.shape[1])
    stride = -(-X.size // _MAX_SCREENING_VALUES)
    values, residuals = X[::stride], residuals[::stride] - residuals[::stride].mean()
    strength = np.zeros(X.shape[1])
    for _ in range(2):
        values = values - values.mean(axis=0)
        norms = np.sqrt(np.einsum("ij,ij->j", values, values))
        strength = np.maximum(strength, np.abs(residuals @ values) / np.where(norms > 0, norms, 1))
        values = np.abs(values, out=values)
    return np.argsort(-strength, kind="stable")[:_MAX_SCREENED_FEATURES]


def _compute_log_bayes_factors(grams: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    posterior = grams + _PRIOR_PRECISION
    fit = np.sum(gradients * np.linalg.solve(posterior, gradients[..., None])[..., 0], axis=1)
    return (fit - np.linalg.slogdet(posterior)[1] + np.linalg.slogdet(_PRIOR_PRECISION)[1]) / 2
