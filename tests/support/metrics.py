"""Simulations of each metric's confidence interval, paired test and decision rule."""

from typing import Any

import numpy as np
from scipy.special import expit

from riskhull import Auto, Runtime
from riskhull.core.predictions import Predictions
from riskhull.metrics import METRIC_NAMES, Metric, compare_predictions
from riskhull.metrics.evaluation_set import EvaluationSet

FALSE_NEGATIVE_COST = 20.0
"""A false positive costs 1."""
QUANTILE = 0.9
TABLE_METRIC_NAMES = [name for name in METRIC_NAMES if not Metric.registry[name].needs_naive_errors]
"""The metrics of a table that is no time series."""


def get_metric_options(name: str) -> dict[str, Any]:
    """Return the fit options that select the metric."""
    parameters: dict[str, Any] = {
        "cost": {"costs": {"1": {"0": FALSE_NEGATIVE_COST}}},
        "pinball": {"quantile": QUANTILE},
    }
    return {"metric": name, "task": Metric.registry[name].task, **parameters.get(name, {})}


def make_metric(name: str) -> Metric:
    """Return the metric that `get_metric_options` selects."""
    costs: list[list[float]] = [[0, 1], [FALSE_NEGATIVE_COST, 0]]
    return Metric(metric=name, positive=1, costs=costs, quantile=QUANTILE)


def make_metric_data(
    task: str, n_rows: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return X, y and E[y | X]. y is a count, or a label with 8% positives."""
    X = rng.normal(size=(n_rows, 6))
    signal = 1.3 * X[:, 0] + 0.7 * X[:, 1] * X[:, 2]
    if task == "regression":
        return X, rng.poisson(means := 12 * expit(signal - 1)) + 0.0, means
    return X, (rng.random(n_rows) < (means := expit(signal - 3.3))).astype(int), means


def make_noisy_predictions(task: str, means: np.ndarray, noise: np.ndarray) -> Predictions:
    """Return the true means, with `noise` added to their log odds or log rates."""
    if task == "regression":
        return Predictions(means * np.exp(noise / 3))
    positive = expit(np.log(means / (1 - means)) + noise)
    return Predictions((positive > 0.15).astype(int), np.column_stack([1 - positive, positive]))


def simulate_fixed_models(
    name: str, n_rows: int, draws: int, n_groups: int = 0
) -> tuple[float, float]:
    """Return the 95% interval's coverage and the paired test's false positive rate.

    The two models are equally good and fixed in advance, as in `evaluate`. With `n_groups`, each
    model's errors are correlated within groups.
    """
    metric, rng = make_metric(name), np.random.default_rng([n_rows, n_groups])

    def sample_rows(size: int, n_clusters: int) -> tuple[EvaluationSet, Predictions, Predictions]:
        _, y, means = make_metric_data(metric.task, size, rng)
        clusters = np.arange(size) % (n_clusters or size)
        noises = (0.5 * (rng.normal(size=size) + rng.normal(size=size)[clusters]) for _ in range(2))
        first, second = (make_noisy_predictions(metric.task, means, noise) for noise in noises)
        naive_errors = 1.0 + np.arange(size) % 2
        return EvaluationSet(y, np.ones(size), clusters, naive_errors=naive_errors), first, second

    true_value = metric.compute_value(*sample_rows(200_000, 0)[:2]).value
    is_covered, verdicts = [], []
    for _ in range(draws):
        rows, first, second = sample_rows(n_rows, n_groups)
        estimate = metric.compute_estimate(rows, first, 0.95)
        high = np.inf if estimate.high is None else estimate.high
        is_covered.append(estimate.low <= true_value <= high)
        verdicts.append(compare_predictions(metric, rows, first, second, 0.95).verdict)
    return float(np.mean(is_covered)), float(np.mean(np.array(verdicts) != "undecided"))


def compute_cost_ratio(
    n_rows: int, seed: int, false_negative_cost: float = FALSE_NEGATIVE_COST
) -> float:
    """Return the expected cost of `auto`'s decisions divided by the Bayes cost."""
    rng = np.random.default_rng([seed, n_rows])
    X, y, positive = make_metric_data("classification", n_rows + 10_000, rng)
    estimator = Auto(seed=seed, costs={"1": {"0": false_negative_cost}})
    estimator.fit(X[:n_rows], y[:n_rows], runtime=Runtime(threads=1))
    costs = np.column_stack([false_negative_cost * positive[n_rows:], 1 - positive[n_rows:]])
    decisions = estimator.predict(X[n_rows:])
    return costs[np.arange(len(costs)), decisions].mean() / costs.min(axis=1).mean()
