"""Ridge-penalised Huber regression whose threshold adapts to the data."""

from dataclasses import dataclass

import numpy as np

from riskhull.core.jit import njit
from riskhull.numerics.ridge import PrincipalAxes, RidgeDesign

MIN_SCALE = 1e-9
"""Smaller residuals of a unit-variance target are rounding error."""

_MAX_ITERATIONS = 100
# Stop when a step is below this fraction of a standard error.
_TOLERANCE = 0.02
_MIN_THRESHOLD = 1e-12


@dataclass(frozen=True)
class HuberFits:
    """M fits, one for each lambda."""

    coefficients: np.ndarray
    """(1 + r, M) on the axes."""
    thresholds: np.ndarray
    scales: np.ndarray
    """(M,) root mean squares of the clipped residuals."""


def _get_clipping_level(n: int, dimension: np.ndarray | float) -> np.ndarray:
    """D + ln n, the value of sum min(r^2, tau^2) / tau^2 at the adaptive threshold tau."""
    return np.minimum(dimension + np.log(n), n / 2)


def compute_adaptive_threshold(residuals: np.ndarray, dimension: float) -> float:
    """Solve that equation for tau, given fixed residuals."""
    squares, level = np.sort(residuals**2), _get_clipping_level(len(residuals), dimension)
    n_clipped = np.arange(int(np.ceil(level)))
    # A wrong count of clipped rows can only overestimate tau, so the minimum is the solution.
    return float(np.sqrt(np.min(np.cumsum(squares)[-1 - n_clipped] / (level - n_clipped))))


def compute_truncated_losses(residuals: np.ndarray) -> np.ndarray:
    """Huber losses of residuals (M, m), all at the best candidate's adaptive threshold."""
    magnitudes = np.abs(residuals)
    threshold = compute_adaptive_threshold(residuals[magnitudes.sum(axis=1).argmin()], dimension=1)
    truncated = np.minimum(magnitudes, max(threshold, MIN_SCALE))
    return truncated * (2 * magnitudes - truncated)


def fit_huber(
    design: RidgeDesign,
    axes: PrincipalAxes,
    lambdas: np.ndarray,
    *,
    thresholds: np.ndarray | None = None,
    start: np.ndarray | None = None,
) -> HuberFits:
    """Fit all M lambdas at once, with `thresholds` (M,) or else adaptive ones.

    Each iteration minimizes a quadratic majorizer of the loss, so no system is factorized again.
    """
    curvatures = axes.compute_penalized_eigenvalues(lambdas)
    theta = axes.solve_ridge(design, lambdas) if start is None else start.copy()
    levels = _get_clipping_level(axes.n, axes.compute_effective_dimensions(lambdas))
    taus = np.full(len(lambdas), np.inf) if thresholds is None else thresholds.copy()
    scales, active = np.zeros(len(lambdas)), np.arange(len(lambdas))
    for _ in range(_MAX_ITERATIONS):
        residuals, previous_taus = (axes.basis @ theta[:, active]).T @ design.A.T, taus[active]
        sum_squares = _clip_residuals(residuals, design.y, axes.row_mask, previous_taus)
        scales[active] = np.sqrt(sum_squares / axes.n)
        if thresholds is None:
            taus[active] = np.maximum(np.sqrt(sum_squares / levels[active]), _MIN_THRESHOLD)
        right_side = axes.values[:, None] * theta[:, active] + axes.project_targets(
            design, residuals
        )
        step = right_side / curvatures[:, active] - theta[:, active]
        theta[:, active] += step
        step_norms = np.sqrt(axes.n * np.sum(curvatures[:, active] * step**2, axis=0))
        converged = step_norms <= _TOLERANCE * np.maximum(scales[active], MIN_SCALE)
        active = active[
            ~(converged & (np.abs(taus[active] - previous_taus) <= 0.01 * taus[active]))
        ]
        if not len(active):
            break
    return HuberFits(theta, taus, scales)


@njit(nogil=True, cache=True, fastmath={"reassoc", "nnan", "nsz"})
def _clip_residuals(
    predictions: np.ndarray, y: np.ndarray, row_mask: np.ndarray, taus: np.ndarray
) -> np.ndarray:
    """Overwrite `predictions` (M, n) with clipped residuals, and return their sums of squares."""
    sum_squares = np.empty(len(predictions))
    for j in range(len(predictions)):
        row, tau, total = predictions[j], taus[j], 0.0
        for i in range(len(y)):
            row[i] = min(max(y[i] - row[i], -tau), tau) * row_mask[i]
            total += row[i] * row[i]
        sum_squares[j] = total
    return sum_squares
