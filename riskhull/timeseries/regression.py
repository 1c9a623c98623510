"""One series' regression on its covariates, updated recursively and read at every origin."""

import numpy as np

from riskhull.core.jit import njit

_DISCOUNT, _LEVEL_RATE, _L2_REGULARIZATION, _N_SWEEPS = 0.995, 0.06, 0.3, 8


@njit(nogil=True, cache=True, error_model="numpy")
def forecast_by_regression(
    values: np.ndarray,
    covariates: np.ndarray,
    origins: np.ndarray,
    future_covariates: np.ndarray,
) -> np.ndarray:
    """A forecast for each sorted origin, given (n, c) covariates of the forecast period.

    `covariates` is (periods, c). Both sides are centred on a smoothed level, so that a drifting
    series does not bias the coefficients.
    """
    width = covariates.shape[1]
    gram, moments = np.zeros((width, width)), np.zeros(width)
    means, deviations, coefficients = np.zeros(width), np.zeros(width), np.zeros(width)
    forecasts, level, n_observed, row = np.empty(len(origins)), 0.0, 0, 0
    for t in range(origins[-1] + 1):
        if not np.isnan(values[t]):
            n_observed += 1
            rate, deviation = max(_LEVEL_RATE, 1 / n_observed), values[t] - level
            level += rate * deviation
            for i in range(width):
                deviations[i] = covariates[t, i] - means[i]
                means[i] += rate * deviations[i]
            for i in range(width if n_observed > 1 else 0):
                moments[i] = _DISCOUNT * moments[i] + deviations[i] * deviation
                for j in range(width):
                    gram[i, j] = _DISCOUNT * gram[i, j] + deviations[i] * deviations[j]
        if origins[row] != t:
            continue
        # Gauss-Seidel sweeps from zero: stopping early also shrinks collinear covariates.
        coefficients[:] = 0
        for _ in range(_N_SWEEPS):
            for i in range(width):
                coefficients[i], residual = 0.0, moments[i]
                for j in range(width):
                    residual -= gram[i, j] * coefficients[j]
                coefficients[i] = residual / (
                    gram[i, i] * (1 + 2 / n_observed) + _L2_REGULARIZATION
                )
        while row < len(origins) and origins[row] == t:
            forecasts[row] = level
            for i in range(width):
                forecasts[row] += coefficients[i] * (future_covariates[row, i] - means[i])
            row += 1
    return forecasts
