"""Monotone constraints, fixed penalties and the Tweedie loss, against independent solvers."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.isotonic import isotonic_regression
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance

from riskhull.numerics.boosting import Booster, TreeParams
from riskhull.numerics.boosting.monotone import project_leaves
from riskhull.numerics.evidence import fit_by_evidence
from riskhull.numerics.losses import LOGISTIC, POISSON, SQUARED, Loss, compute_total_loss

GROUPS = np.zeros(4, np.intp), np.zeros(1, np.intp)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("max_depth", [1, 3, 8])
def test_constrained_trees_are_monotone_on_the_whole_grid(symmetric, max_depth):
    rng, n = np.random.default_rng(max_depth), 1500
    bins = rng.integers(12, size=(3, n)).astype(np.uint8)
    y = np.sin(bins[0]) + bins[0] * (bins[2] > 5) / 4 + np.cos(bins[1] * bins[2] / 9) - bins[1] / 6
    grid = np.ascontiguousarray(np.indices((12, 12, 12)).reshape(3, -1), np.uint8)
    margins, grid_margins = np.zeros((1, n), "f"), np.zeros((1, grid.shape[1]), "f")
    params = TreeParams(max_depth, 0.3, 3, l2_regularization=0.0, symmetric=symmetric)
    arrays = bins, y.astype("f"), np.ones(n, "f"), margins
    Booster(*arrays, Loss(SQUARED), params, rng, np.array([1, -1])).add_trees(
        40, grid, grid_margins
    )
    steps = [np.diff(grid_margins.reshape(12, 12, 12), axis=axis) for axis in range(3)]
    assert steps[0].min() >= 0 >= steps[1].max()
    assert steps[2].min() < 0 < steps[2].max()
    assert np.var(y - margins[0]) < 0.6 * np.var(y)


def test_leaf_projection_matches_isotonic_regression():
    values, weights = np.array([[1, 3, 2, 0.5, 4], [2, 1, 3, 1, 1]], "f")
    expected = isotonic_regression(values, sample_weight=weights)
    project_leaves(values, weights, np.array([[0, 1], [1, 2], [2, 3], [3, 4]], np.uint8))
    assert values == pytest.approx(expected, abs=0.01) and np.diff(values).min() >= 0


@pytest.mark.parametrize("kind", [SQUARED, LOGISTIC])
def test_sign_constrained_fit_matches_bounded_minimization(kind):
    rng, n = np.random.default_rng(0), 300
    Z = (rng.normal(size=(4, n)) + rng.normal(size=n)).astype("f")
    y = np.array([1, -1, -1, 0.5]) @ Z + rng.normal(size=n)
    y, weights = (y if kind == SQUARED else y > 0).astype("f"), np.ones(n, "f")
    (actual,), _ = fit_by_evidence(
        Z, y[None], weights, Loss(kind), *GROUPS, 0, 5, alpha=2.0, signs=np.array([1, 1, -1, 0])
    )

    def compute_objective(theta):
        loss = compute_total_loss(Loss(kind), (theta[:-1] @ Z + theta[-1])[None], y, weights)
        return loss / (2 if kind == SQUARED else 1) + theta[:-1] @ theta[:-1]

    bounds = [(0, None), (0, None), (None, 0), (None, None), (None, None)]
    assert actual == pytest.approx(
        minimize(compute_objective, np.zeros(5), bounds=bounds).x, abs=0.02
    )
    assert 0 <= actual[1] < 1e-9


def test_tweedie_fit_and_loss_match_scikit_learn():
    rng, n = np.random.default_rng(1), 600
    Z, weights, loss = (
        rng.normal(size=(4, n)).astype("f"),
        np.ones(n, "f"),
        Loss(POISSON, power=1.5),
    )
    y = rng.gamma(rng.poisson(np.exp(Z[0] / 2 - Z[1] / 3))).astype("f")
    (actual,), _ = fit_by_evidence(Z, y[None], weights, loss, *GROUPS, 0, 5, alpha=3.0)
    peer = TweedieRegressor(power=1.5, alpha=3.0 / n).fit(Z.T, y)
    assert actual == pytest.approx([*peer.coef_, peer.intercept_], abs=0.01)
    means = peer.predict(Z.T)
    deviance = 2 * compute_total_loss(loss, np.log(means)[None], y, weights) / n
    assert deviance == pytest.approx(mean_tweedie_deviance(y, means, power=1.5), rel=1e-4)
