"""Accuracy regression test: `auto`'s test loss relative to a default gradient booster's."""

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, root_mean_squared_error
from threadpoolctl import threadpool_limits

from riskhull import Auto

N_TEST_ROWS = 4000


def make_friedman(rng, n):
    X = rng.random((n, 10))
    signal = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2
    return pl.DataFrame(X), signal + 10 * X[:, 3] + 5 * X[:, 4] + rng.normal(size=n)


def make_threshold_interactions(rng, n):
    X = rng.normal(size=(n, 8))
    signal = 2.0 * (X[:, 0] > 0.5) * (X[:, 1] < 0) + np.sign(X[:, 2]) * (X[:, 3] > -0.3)
    return pl.DataFrame(X), signal + 0.5 * rng.normal(size=n)


def make_skewed_categories(rng, n):
    shop, x = rng.integers(80, size=n), rng.normal(size=n)
    y = np.exp(0.5 * rng.normal(size=80)[shop] + 0.4 * x + 0.2 * rng.normal(size=n))
    X = pl.DataFrame({"shop": [f"shop {index}" for index in shop], "x": x})
    return X.cast({"shop": pl.Categorical}), y


def make_noisy_linear_classes(rng, n):
    X = rng.normal(size=(n, 20))
    return pl.DataFrame(X), (0.6 * X[:, :5].sum(axis=1) + rng.logistic(size=n) > 0).astype(int)


def make_classes_with_missing_values(rng, n):
    X, is_missing = rng.normal(size=(n, 6)), rng.random(n) < 0.2
    logits = 2 * X[:, 0] * X[:, 1] + np.where(is_missing, 2, X[:, 2]) - 2
    X[is_missing, 2] = np.nan
    return pl.DataFrame(X), (logits + rng.logistic(size=n) > 0).astype(int)


def make_four_classes(rng, n):
    X = rng.normal(size=(n, 6))
    logits = np.column_stack([X[:, 0] + X[:, 1], X[:, 0] * X[:, 2], X[:, 3] ** 2 - 1, -X[:, 1]])
    return pl.DataFrame(X), np.argmax(2 * logits + rng.gumbel(size=(n, 4)), axis=1)


# Each limit is about 3% above the measured ratio. Lower it when accuracy improves.
@pytest.mark.parametrize(
    ("make_table", "n_rows", "max_loss_ratio"),
    [
        (make_friedman, 1500, 0.82),
        (make_threshold_interactions, 5000, 1.06),
        (make_skewed_categories, 2000, 0.98),
        (make_noisy_linear_classes, 400, 0.95),
        (make_classes_with_missing_values, 3000, 0.93),
        (make_four_classes, 1200, 0.88),
    ],
)
def test_loss_relative_to_baseline_booster(make_table, n_rows, max_loss_ratio):
    X, y = make_table(np.random.default_rng(0), n_rows + N_TEST_ROWS)
    is_regression = y.dtype.kind == "f"
    booster = HistGradientBoostingRegressor if is_regression else HistGradientBoostingClassifier

    def compute_test_loss(estimator):
        estimator.fit(X[:n_rows], y[:n_rows])
        if is_regression:
            return root_mean_squared_error(y[n_rows:], estimator.predict(X[n_rows:]))
        return log_loss(y[n_rows:], estimator.predict_proba(X[n_rows:]))

    # A process that has started OpenMP threads is unsafe to fork, which other tests do.
    with threadpool_limits(1, user_api="openmp"):
        baseline_loss = compute_test_loss(booster(early_stopping=True, random_state=0))
    assert compute_test_loss(Auto()) / baseline_loss < max_loss_ratio
