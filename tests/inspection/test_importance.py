import numpy as np
import pandas as pd
import pytest

from riskhull import Auto, RobustRidge
from riskhull.methods import METHODS
from tests.support.estimators import make_fast_estimator
from tests.support.inspection import fit_single_threaded, make_one_informative_column


def fit_importances(estimator, X, y):
    return {item.name: item.share for item in fit_single_threaded(estimator, X, y).result_.columns}


@pytest.mark.parametrize(
    ("name", "task"), [(name, task) for name, method in METHODS.items() for task in method.tasks]
)
def test_informative_column_dominates_and_random_labels_give_no_importances(name, task):
    rng = np.random.default_rng(1)
    X, y = make_one_informative_column(400, task, rng)
    actual = fit_importances(make_fast_estimator(name, task=task), X, y)
    assert actual["sex"] >= 0.8 and sum(actual.values()) == pytest.approx(1)
    assert fit_importances(make_fast_estimator(name, task=task), X, rng.permutation(y)) == {}


def test_importances_match_permutation_importance_on_new_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3500, 6))
    X[:, 3] = rng.random(len(X)) < 0.05
    mean = 1.5 * X[:, 0] + X[:, 1] * X[:, 2] + 4 * X[:, 3]
    y = mean + 0.5 * rng.normal(size=len(X))
    fitted, new, truth = fit_single_threaded(Auto(), X[:500], y[:500]), X[-3000:], y[-3000:]

    def compute_error(shuffled):
        rows = np.where(np.arange(6) == shuffled, rng.permutation(new), new)
        return np.mean((fitted.predict(rows) - truth) ** 2)

    # An importance comes from a sample of rows, and has a standard error of about 0.03.
    increases = np.array([compute_error(j) for j in range(6)]) - compute_error(None)
    actual = {item.name: item.share for item in fitted.result_.columns}
    assert [actual.get(f"x{j}", 0) for j in range(6)] == pytest.approx(
        increases / increases.sum(), abs=0.12
    )


@pytest.mark.parametrize("order", [2, 3])
def test_pure_interactions_are_detected(order):
    rng = np.random.default_rng(0)
    X = rng.choice([-1.0, 1.0], size=(500, 6)) + 0.1 * rng.normal(size=(500, 6))
    y = (X[:, :order].prod(axis=1) > 0) ^ (rng.random(500) < 0.1)
    actual = fit_importances(Auto(), X, y)
    assert min(actual.get(f"x{j}", 0) for j in range(order)) >= 0.6 / order


def test_target_outliers_do_not_mask_informative_column():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 8))
    y = X[:, 2] + rng.standard_t(1.5, size=400) / 2
    y[7] = 1e4
    assert fit_importances(RobustRidge(), X, y)["x2"] >= 0.8


def test_wide_table_importances_are_correct_and_deterministic():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 200))
    y = 2 * X[:, 170] + rng.normal(size=400)
    actual = fit_importances(RobustRidge(), X, y)
    assert actual["x170"] >= 0.8 and actual == fit_importances(RobustRidge(), X, y)


def test_text_counts_as_one_column():
    rng = np.random.default_rng(0)
    words = rng.choice(["the", "meal", "was", "very", "quite", "fine", "awful", "and"], (300, 7))
    X = pd.DataFrame({"review": [*map(" ".join, words)], "noise": rng.normal(size=300)})
    assert fit_importances(Auto(), X, (words == "awful").any(axis=1))["review"] >= 0.8
