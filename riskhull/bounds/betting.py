"""Betting confidence bounds on the mean of bounded values. docs/bounds.md has the proof."""

import numpy as np

# Must not depend on the data. The wealth is averaged over these betting fractions.
_BETTING_FRACTIONS = np.array([[0.1], [0.2], [0.4], [0.7], [0.95]])
_TOLERANCE = 1e-7


def compute_upper_bound(values: np.ndarray, confidence: float) -> float:
    """Bound the mean of independent `values` in [-1, 1]."""
    return compute_max_upper_bound(values[None], confidence)


def compute_max_upper_bound(values: np.ndarray, confidence: float) -> float:
    """Compute the maximum of `compute_upper_bound` over the rows of `values` (M, n)."""
    from scipy.optimize import brentq  # Slow to import, and prediction does not need it.

    log_threshold, mu = -np.log1p(-confidence), 2.0
    for gains in 1 - values[np.argsort(-values.mean(axis=1), kind="stable")].astype(np.float64):
        arguments = *np.unique(gains, return_counts=True), log_threshold
        # Wealth decreases in mu, so one evaluation at the smallest root so far skips most rows.
        if _compute_excess_log_wealth(mu, *arguments) < 0:
            if _compute_excess_log_wealth(_TOLERANCE, *arguments) < 0:
                return 1.0
            mu = brentq(_compute_excess_log_wealth, _TOLERANCE, mu, arguments, _TOLERANCE / 2)
    return min(1 - mu + _TOLERANCE, 1.0)


def _compute_excess_log_wealth(
    mu: float, gains: np.ndarray, counts: np.ndarray, log_threshold: float
) -> float:
    log_wealths = np.log(1 - _BETTING_FRACTIONS + _BETTING_FRACTIONS * (gains / mu)) @ counts
    return float(np.logaddexp.reduce(log_wealths) - np.log(len(log_wealths)) - log_threshold)
