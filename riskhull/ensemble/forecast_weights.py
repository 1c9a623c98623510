"""Blend weights for forecasts, from the candidates' backtest errors."""

import numpy as np

from riskhull.numerics.simplex import minimize_on_simplex

_PRIOR_STRENGTH, _N_REWEIGHTINGS = 12.0, 2
_MIN_WEIGHT = 0.01


def fit_forecast_weights(
    errors: np.ndarray,
    row_weights: np.ndarray,
    groups: np.ndarray,
    prior: np.ndarray,
    n_backtests: float,
) -> np.ndarray:
    """Minimize the sum over `groups` of the RMSE of the blended (M, n) `errors`.

    Summing roots keeps one erratic series or origin from deciding. Few `n_backtests` make the
    optimum noisy, so it is shrunk toward `prior`.
    """
    weights, sizes = prior, np.maximum(np.bincount(groups), 1)
    # On the simplex, w - prior is linear in w.
    centering = np.eye(len(prior)) - prior[:, None]
    penalty = _PRIOR_STRENGTH / n_backtests * centering.T @ centering + 1e-9 * np.eye(len(prior))
    for _ in range(_N_REWEIGHTINGS):
        roots = np.sqrt(np.bincount(groups, (weights @ errors) ** 2) / sizes)[groups]
        gram = (errors * (row_weights / (roots + 0.1 * roots.mean() + 1e-12))) @ errors.T
        gram /= min(prior @ gram @ prior, gram.diagonal().min()) + 1e-9 * gram.max() + 1e-300
        weights = minimize_on_simplex(gram + penalty)
    weights[weights < _MIN_WEIGHT] = 0
    return weights / weights.sum()
