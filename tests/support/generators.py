"""Generated problems whose true risk is known."""

from collections.abc import Callable

import numpy as np

type Noise = Callable[[np.random.Generator, int], np.ndarray]

NOISES: dict[str, Noise] = {
    "Gaussian": lambda rng, n: rng.standard_normal(n),
    "Student 2.1": lambda rng, n: rng.standard_t(2.1, n),
    "Lomax 2.1": lambda rng, n: rng.pareto(2.1, n) - 1 / 1.1,
    "Lognormal 1.5": lambda rng, n: rng.lognormal(0, 1.5, n) - np.exp(1.5**2 / 2),
}
"""All have mean 0 and a finite variance."""


def make_appendix_data(
    n: int, *, margin: float, boundary: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sample the model of the thesis's appendix: X (n, 2), y in {-1, +1} and eta = P(y = 1 | x).

    X is uniform on [-1, 1]^2 and eta is (1 +- margin) / 2, larger above the curve
    x2 = cos(boundary x1), or above x2 = 0 when `boundary` is 0.
    """
    X = rng.uniform(-1, 1, (n, 2))
    curve = np.cos(boundary * X[:, 0]) if boundary else 0.0
    eta = np.where(X[:, 1] > curve, 1 + margin, 1 - margin) / 2
    return X, np.where(rng.random(n) < eta, 1, -1), eta


def compute_true_error(predictions: np.ndarray, eta: np.ndarray) -> float:
    """Return the expected error rate of predictions in {-1, +1}, given eta = P(y = 1 | x)."""
    return float(np.mean(np.where(np.asarray(predictions) > 0, 1 - eta, eta)))


def make_linear_data(
    n: int, d: int, *, noise: str, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return standard normal X (n, d), y = X @ coefficients + noise, and the coefficients."""
    X, coefficients = rng.standard_normal((n, d)), np.ones(d)
    return X, X @ coefficients + NOISES[noise](rng, n), coefficients


def compute_excess_risk(estimated: np.ndarray, intercept: float, coefficients: np.ndarray) -> float:
    """Return a linear fit's excess mean squared error on `make_linear_data`'s distribution."""
    return float(np.sum((estimated - coefficients) ** 2) + intercept**2)
