"""Metric learning from the gradients of a fitted Laplace kernel machine.

Each iteration rescales the features by the square root of the average gradient outer product, as
in recursive feature machines.
"""

import numpy as np

from riskhull.core.jit import njit
from riskhull.numerics.kernel_ridge import factorize_kernel, fit_ridge
from riskhull.numerics.kernels import (
    compute_median_distance,
    compute_squared_distances,
    evaluate_kernel,
    to_points,
)

_RIDGE = 0.1
_GRADIENT_SAMPLE_ROWS = 200
_MIN_RELATIVE_EIGENVALUE = 1e-6  # Positive, so that a later iteration can recover any direction.


def learn_metric(
    X: np.ndarray, Y: np.ndarray, weights: np.ndarray, *, full: bool, manhattan: bool, n_iter: int
) -> np.ndarray:
    """Feature scales (d,), or with `full` a linear map (d, d) whose longest column is last."""
    d, K = X.shape[1], np.empty((len(X), len(X)), np.float32)
    metric = np.eye(d) if full else np.ones(d)
    for _ in range(n_iter):
        P = to_points(X @ metric if full else X * metric)
        gradients = _fit_gradients(P, Y, weights, manhattan, K)
        gradients = gradients @ metric.T if full else gradients * metric
        squares = np.sum(gradients**2, axis=0)
        if not squares.any():
            break
        if full:
            values, vectors = np.linalg.eigh(gradients.T @ gradients / squares.mean())
            metric = vectors * np.sqrt(np.maximum(values, _MIN_RELATIVE_EIGENVALUE))
        else:
            metric = np.sqrt(np.maximum(squares / squares.mean(), _MIN_RELATIVE_EIGENVALUE))
    return metric


def _fit_gradients(
    P: np.ndarray, Y: np.ndarray, weights: np.ndarray, manhattan: bool, K: np.ndarray
) -> np.ndarray:
    """(sampled rows * k, d) gradients of the fitted function, up to a constant factor."""
    sigma = 1 / compute_median_distance(P, manhattan=manhattan)
    compute_squared_distances(P, P, K, manhattan=manhattan, upper=True)
    factorize_kernel(evaluate_kernel("laplace", sigma, K, K, upper=True), _RIDGE / weights)
    coefficients = np.ascontiguousarray(fit_ridge(K, Y).coefficients.T, dtype=np.float32)
    sample = P[np.linspace(0, len(P) - 1, min(len(P), _GRADIENT_SAMPLE_ROWS)).astype(int)]
    squared = compute_squared_distances(sample, P, manhattan=manhattan)
    factors = evaluate_kernel("laplace", sigma, squared)
    if not manhattan:
        factors /= np.sqrt(np.where(squared > 0, squared, np.inf))
    gradients = _sum_gradients(sample, np.ascontiguousarray(P.T), factors, coefficients, manhattan)
    return gradients.reshape(-1, P.shape[1]).astype(np.float64)


@njit(nogil=True, cache=True, fastmath=True)
def _sum_gradients(
    X: np.ndarray, P_t: np.ndarray, factors: np.ndarray, coefficients: np.ndarray, manhattan: bool
) -> np.ndarray:
    d, n = P_t.shape
    out = np.empty((len(X), len(coefficients), d), np.float32)
    derivatives, zero = np.empty(n, np.float32), np.float32(0)
    for i in range(len(X)):
        for k in range(d):
            value = X[i, k]
            for j in range(n):
                difference, factor = P_t[k, j] - value, factors[i, j]
                signed = factor if difference > 0 else -factor if difference < 0 else zero
                derivatives[j] = signed if manhattan else factor * difference
            for c in range(len(coefficients)):
                total = zero
                for j in range(n):
                    total += derivatives[j] * coefficients[c, j]
                out[i, c, k] = total
    return out
