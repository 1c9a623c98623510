"""Conditional coverage of 90% intervals and sets, and of the RMSE's confidence interval."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from riskhull.core.predictions import Predictions
from riskhull.core.result import Prediction
from riskhull.core.runtime import Runtime
from riskhull.methods import METHODS
from riskhull.metrics import Metric
from riskhull.metrics.evaluation_set import EvaluationSet

type Rng = np.random.Generator
type TargetSampler = Callable[[np.ndarray, Rng], np.ndarray]
_TEST_ROWS, _N_COLUMNS, _MIN_CLASS_ROWS = 4000, 5, 30


def _sample_noise(X: np.ndarray, rng: Rng) -> np.ndarray:
    return rng.normal(size=len(X))


def _sample_classes(logits: np.ndarray, rng: Rng) -> np.ndarray:
    return (softmax(logits, axis=1).cumsum(axis=1) < rng.random((len(logits), 1))).sum(axis=1)


REGRESSION_TARGETS: dict[str, TargetSampler] = {
    "even noise": lambda X, rng: X[:, 0] + np.sin(2 * X[:, 2]) + 0.5 * _sample_noise(X, rng),
    "noise grows with the mean": lambda X, rng: (
        5 * expit(X[:, 0]) + 2 * expit(X[:, 0]) ** 2 * _sample_noise(X, rng)
    ),
    "noise set by another column": lambda X, rng: (
        X[:, 0] + np.exp(0.7 * X[:, 1]) * _sample_noise(X, rng)
    ),
    "noise jumps along a column": lambda X, rng: (
        X[:, 0] + np.where(X[:, 1] > 0.85, 2, 0.3) * _sample_noise(X, rng)
    ),
    "log-normal": lambda X, rng: np.exp(X[:, 0] + 0.5 * X[:, 2] + 0.6 * _sample_noise(X, rng)),
    "counts with many zeros": lambda X, rng: rng.poisson(np.exp(1.2 * X[:, 0] - 0.5)) + 0.0,
    "one-sided noise": lambda X, rng: 2 * X[:, 0] - rng.exponential(size=len(X)),
    "Student 2.1 noise": lambda X, rng: 2 * X[:, 0] + rng.standard_t(2.1, len(X)),
}
CLASSIFICATION_TARGETS: dict[str, TargetSampler] = {
    "two even classes": lambda X, rng: _sample_classes(np.outer(2 * X[:, 0], [0, 1]), rng),
    "a class of 7%": lambda X, rng: _sample_classes(np.outer(1.5 * X[:, 0] - 3.4, [0, 1]), rng),
    "five uneven classes": lambda X, rng: _sample_classes(2 * X + [2, 1, 0, -1, -1.5], rng),
}
# A sampler of errors and their true RMSE.
ERROR_DISTRIBUTIONS: dict[str, tuple[Callable[[Rng, int], np.ndarray], float]] = {
    "normal": (lambda rng, n: rng.normal(size=n), 1.0),
    "Laplace": (lambda rng, n: rng.laplace(size=n), 2**0.5),
    "Student 5": (lambda rng, n: rng.standard_t(5, n), (5 / 3) ** 0.5),
    "Student 3": (lambda rng, n: rng.standard_t(3, n), 3**0.5),
    "Student 2.1": (lambda rng, n: rng.standard_t(2.1, n), 21**0.5),
    "log-normal": (lambda rng, n: rng.lognormal(size=n) - np.e**0.5, (np.e**2 - np.e) ** 0.5),
    "2% ten times larger": (
        lambda rng, n: rng.normal(size=n) * np.where(rng.random(n) < 0.02, 10, 1),
        2.98**0.5,
    ),
}


def fit_and_predict(
    method: str, target: str, n_rows: int, seed: int, **options: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray, Prediction]:
    """Return y_train, X_test, y_test and the test prediction at 90% coverage."""
    rng = np.random.default_rng([seed, n_rows])
    X = rng.normal(size=(n_rows + _TEST_ROWS, _N_COLUMNS))
    y = (REGRESSION_TARGETS | CLASSIFICATION_TARGETS)[target](X, rng)
    task = "regression" if target in REGRESSION_TARGETS else "classification"
    estimator = METHODS[method](seed=seed, task=task, **options)
    model = estimator.fit(X[:n_rows], y[:n_rows], runtime=Runtime(threads=1)).model_
    return y[:n_rows], X[n_rows:], y[n_rows:], model.predict(X[n_rows:], coverage=0.9)


def average_by_quintile(values: np.ndarray, sort_keys: np.ndarray) -> np.ndarray:
    order = np.argsort(sort_keys, kind="stable")
    return np.array([values[indices].mean() for indices in np.array_split(order, 5)])


def measure_interval_coverage(
    method: str, target: str, n_rows: int, seed: int, **options: Any
) -> tuple[np.ndarray, float, float]:
    """Return coverage by quintile of the prediction and of X[:, 1], mean width and lowest limit."""
    _, X, y, prediction = fit_and_predict(method, target, n_rows, seed, **options)
    low, high = np.array(prediction.intervals).T
    is_covered = (low <= y) & (y <= high)
    sort_keys = np.array(prediction.predictions), X[:, 1]
    coverage = np.array([average_by_quintile(is_covered, keys) for keys in sort_keys])
    return coverage, float(np.mean(high - low)), float(low.min())


def measure_set_coverage(
    method: str, target: str, n_rows: int, seed: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return coverage by quintile of the top probability, by class (NaN if rare), and mean size."""
    y_train, _, y, prediction = fit_and_predict(method, target, n_rows, seed)
    sets = prediction.sets or []
    is_covered = np.array([label in labels for label, labels in zip(y, sets, strict=True)])
    by_class = np.bincount(y, is_covered) / np.bincount(y)
    by_class[np.bincount(y_train, minlength=len(by_class)) < _MIN_CLASS_ROWS] = np.nan
    by_quintile = average_by_quintile(is_covered, np.array(prediction.probabilities).max(axis=1))
    return by_quintile, by_class, float(np.mean([len(labels) for labels in sets]))


def measure_rmse_coverage(distribution: str, n_rows: int, draws: int) -> tuple[float, float]:
    """Return how often the 95% interval contains the true RMSE, and how often it is unbounded."""
    sample_errors, true_rmse = ERROR_DISTRIBUTIONS[distribution]
    rng = np.random.default_rng(n_rows)
    metric, zeros = Metric(metric="rmse"), Predictions(np.zeros(n_rows))
    errors = (sample_errors(rng, n_rows) for _ in range(draws))
    samples = map(EvaluationSet.from_independent_rows, errors)
    estimates = [metric.compute_estimate(rows, zeros, 0.95) for rows in samples]
    is_covered = [estimate.low <= true_rmse <= (estimate.high or np.inf) for estimate in estimates]
    is_unbounded = [estimate.high is None for estimate in estimates]
    return float(np.mean(is_covered)), float(np.mean(is_unbounded))
