"""Each solver of `auto`, compared with an independent solver or a naive implementation."""

import numpy as np
import pytest
import xgboost
from scipy import sparse
from scipy.special import expit
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel

from riskhull.core.time_budget import TimeBudget
from riskhull.numerics import kernel_ridge, mlp
from riskhull.numerics.boosting import Booster, TreeParams, add_tree_predictions, bin_features
from riskhull.numerics.boosting.histograms import add_level
from riskhull.numerics.boosting.sampling import sample_rows
from riskhull.numerics.evidence import fit_by_evidence
from riskhull.numerics.losses import (
    LOGISTIC,
    PINBALL,
    POISSON,
    SOFTMAX,
    SQUARED,
    Loss,
    compute_gradients,
    compute_total_loss,
)
from riskhull.numerics.partition import partition_rows
from riskhull.numerics.piecewise_linear import PiecewiseLinearBasis
from riskhull.numerics.simd import LANES
from riskhull.numerics.simplex import minimize_on_simplex
from riskhull.numerics.sparse_ridge import solve_dual
from riskhull.predictors.ranks import RankTransform

N = 60
RNG = np.random.default_rng(0)
K, Y, RIDGES = rbf_kernel(RNG.normal(size=(N, 3))), RNG.normal(size=(N, 2)), RNG.uniform(0.1, 1, N)


def compute_refit_residuals(train, valid):
    system = np.ones((len(train) + 1, len(train) + 1))
    system[:-1, :-1], system[-1, -1] = K[np.ix_(train, train)] + np.diag(RIDGES[train]), 0
    solution = np.linalg.solve(system, np.vstack([Y[train], [0, 0]]))
    return Y[valid] - K[np.ix_(valid, train)] @ solution[:-1] - solution[-1]


@pytest.mark.parametrize("groups", [np.arange(N), np.arange(20), RNG.integers(9, size=25)])
def test_leave_out_residuals_equal_refit(groups):
    matrix = K.astype(np.float32)
    kernel_ridge.factorize_kernel(matrix, RIDGES)
    actual = kernel_ridge.compute_leave_out_residuals(
        matrix, kernel_ridge.fit_ridge(matrix, Y), groups
    )
    for group in np.unique(groups):
        valid = N - len(groups) + np.flatnonzero(groups == group)
        expected = compute_refit_residuals(np.setdiff1d(np.arange(N), valid), valid)
        assert actual[groups == group] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_simplex_weights_match_cvxpy(seed):
    cp = pytest.importorskip("cvxpy")
    A = np.random.default_rng(seed).normal(size=(12, 8)) + 0.5
    w = cp.Variable(8, nonneg=True)
    cp.Problem(cp.Minimize(cp.sum_squares(A @ w)), [cp.sum(w) == 1]).solve(cp.CLARABEL)
    assert minimize_on_simplex(A.T @ A) == pytest.approx(w.value, abs=1e-4)


@pytest.mark.parametrize(
    ("loss", "k", "factor"),
    [
        (Loss(SQUARED), 1, 0.5),
        (Loss(LOGISTIC), 1, 1),
        (Loss(SOFTMAX), 4, 1),
        (Loss(POISSON), 1, 1),
        (Loss(PINBALL, 0.8, 1e-3), 1, 2e-3),
    ],
)
def test_gradients_match_finite_differences(loss, k, factor):
    rng = np.random.default_rng(1)
    margins, y = rng.normal(size=(k, 9)), rng.integers(max(k, 2), size=9).astype("f")
    weights, (gradients, hessians) = rng.uniform(1, 2, 9).astype("f"), np.empty((2, k, 9), "f")
    compute_gradients(loss, margins.astype("f"), y, weights, gradients, hessians)
    perturbations = 1e-5 * np.eye(margins.size).reshape(-1, k, 9)
    decreases = [
        compute_total_loss(loss, margins - e, y, weights)
        - compute_total_loss(loss, margins + e, y, weights)
        for e in perturbations
    ]
    assert gradients.ravel() == pytest.approx(
        factor * np.array(decreases) / 2e-5, rel=2e-3, abs=1e-6
    )
    assert (hessians > 0).all()


def fit_booster(bins, y, loss, params, count, k=1):
    margins, actual = np.zeros((2, k, len(y)), np.float32)
    booster = Booster(
        bins, y.astype("f"), np.ones(len(y), "f"), margins, loss, params, np.random.default_rng(0)
    )
    booster.add_trees(count, bins, actual)
    assert actual == pytest.approx(margins, abs=1e-5)
    return booster, actual


@pytest.mark.parametrize(
    ("kind", "objective"), [(SQUARED, "reg:squarederror"), (LOGISTIC, "binary:logistic")]
)
def test_booster_without_sampling_matches_xgboost(kind, objective):
    rng = np.random.default_rng(2)
    bins = rng.integers(20, size=(5, 3000), dtype=np.uint8)
    y = np.sin(bins[0] / 3) + bins[1] / 20 * (bins[2] > 6) + 0.3 * rng.normal(size=3000)
    y = y if kind == SQUARED else (y > 0.3).astype(float)
    params = TreeParams(3, 0.3, max_features=5, l2_regularization=2.0, min_child_weight=5.0)
    settings = {"max_depth": 3, "eta": 0.3, "lambda": 2, "min_child_weight": 5, "nthread": 1}
    table = xgboost.DMatrix(bins.T, y, base_margin=np.zeros(len(y)), nthread=1)
    reference = xgboost.train(settings | {"objective": objective, "tree_method": "exact"}, table, 3)
    expected = reference.predict(table, output_margin=True)
    # The tolerance allows for leaves that are quantized to int8.
    assert fit_booster(bins, y, Loss(kind), params, 3)[1][0] == pytest.approx(expected, abs=0.01)


def test_symmetric_tree_selects_best_split_per_level():
    rng = np.random.default_rng(3)
    bins = rng.integers(8, size=(4, 800), dtype=np.uint8)
    y = bins[0] * (bins[1] > 2) + np.sin(bins[3].astype(float)) + rng.normal(size=800)
    params = TreeParams(3, 1.0, max_features=4, l2_regularization=1e-3, symmetric=True)
    (features, split_bins, _, _), nodes = (
        fit_booster(bins, y, Loss(SQUARED), params, 1)[0].batches[0],
        0,
    )

    def compute_gain(split):
        leaves = 2 * nodes + (bins[split[0]] > split[1])
        return np.sum(np.bincount(leaves, y) ** 2 / np.maximum(np.bincount(leaves), 1))

    for actual in zip(features[0], split_bins[0], strict=True):
        assert actual == max(np.ndindex(4, 7), key=compute_gain)
        nodes = 2 * nodes + (bins[actual[0]] > actual[1])


@pytest.mark.parametrize("subsample", [0.02, 0.3, 1.0])
@pytest.mark.parametrize("seed", range(3))
def test_fixed_point_histograms_match_float_sums_under_heavy_tails(subsample, seed):
    rng, n = np.random.default_rng(seed), 20_000
    gradients = (np.abs(rng.standard_cauchy((3, n))) * [[1], [-1], [-1]]).astype(np.float32)
    hessians = rng.lognormal(0, 3, n).astype(np.float32)
    stats, sample = np.empty((2, n), np.int64), np.empty(n, np.uint32)
    arrays = np.empty(n, np.uint8), stats, sample
    count, _ = sample_rows(
        gradients, np.linalg.norm(gradients, axis=0), hessians, subsample, *arrays
    )
    bins, histograms = rng.integers(9, size=(4, n), dtype=np.uint8), np.empty((2, 9, 4), np.int64)
    add_level(bins, np.arange(count, dtype=np.uint32), np.zeros(n, np.uint32), stats, 0, histograms)
    terms, sums = (
        stats.view(np.int32).reshape(2, n, 2),
        histograms.view(np.int32).reshape(2, 9, 4, 2),
    )
    for word, half in np.ndindex(2, 2):
        values = terms[word, :count, half].astype(float)
        values += half * (terms[word, :count, 0] < 0)  # A negative low half borrows from the high.
        expected = np.bincount(bins[2, :count], values).cumsum()
        assert np.abs(expected).max() > 1e6
        assert sums[word, :, 2, half] == pytest.approx(expected, abs=1)


@pytest.mark.parametrize(("depth", "symmetric", "k"), [(8, False, 1), (4, False, 6), (5, True, 3)])
def test_tree_predictions_are_batch_independent(depth, symmetric, k):
    rng = np.random.default_rng(4)
    bins = rng.integers(256, size=(7, 5000), dtype=np.uint8)
    y = (bins[0].astype(int) + bins[1]) * max(k, 2) // 512
    params = TreeParams(
        depth, 0.3, 4, subsample=0.4, max_bins=12, gain_noise=0.5, symmetric=symmetric
    )
    booster, batch_margins = fit_booster(
        bins, y, Loss(SOFTMAX if k > 1 else LOGISTIC), params, 30, k
    )
    assert np.mean((batch_margins.argmax(axis=0) if k > 1 else batch_margins[0] > 0) == y) > 0.85
    for row in (0, 4500):
        row_margins = np.zeros((k, 1), np.float32)
        add_tree_predictions(bins[:, [row]].copy(), *booster.batches[0], row_margins)
        assert np.array_equal(row_margins[:, 0], batch_margins[:, row])


def test_bins_and_ranks_match_numpy():
    rng = np.random.default_rng(5)
    X, edges = rng.normal(size=(700, 4)).round(1), np.full((4, 255), np.inf)
    for column_edges, count in zip(edges, (0, 1, 64, 255), strict=True):
        column_edges[:count] = np.sort(rng.normal(size=count).round(2))
    expected = [
        np.searchsorted(column_edges, column)
        for column_edges, column in zip(edges, X.T, strict=True)
    ]
    assert np.array_equal(bin_features(X, np.arange(4), edges), expected)
    ranks, queries = RankTransform.fit(X), np.vstack([X, 2 * rng.normal(size=(99, 4))])
    expected = [
        np.interp(*arrays) for arrays in zip(queries.T, ranks.knots, ranks.ranks, strict=True)
    ]
    assert pytest.approx(np.array(expected)) == ranks(queries).T


def compute_reference_margins(layers, inputs):
    for layer in layers[:2]:
        inputs = inputs @ layer[:-1] + layer[-1]
        inputs = inputs * expit(inputs)
    return inputs @ layers[2][:-1] + layers[2][-1]


def test_mlp_margins_and_gradients_match_reference():
    rng, loss = np.random.default_rng(6), Loss(SOFTMAX)
    X, y, ones = (
        rng.normal(size=(16, 5)),
        rng.integers(3, size=(1, 16)).astype("f"),
        np.ones((1, 16), "f"),
    )
    batch = np.vstack([X.T, ones], dtype="f")[None].copy()
    trainer = mlp.MLPTrainer(5, np.zeros(3), loss, mlp.MLPParams(width=6, batch_size=16), rng)
    trainer._state[0] += 0.3 * rng.normal(size=trainer._state.shape[1])
    start = trainer._state[0].astype(float)
    trainer.train_batches(batch, y, ones, rate_factor=0.0, ema_decay=0.0)

    def compute_loss(flat):
        first, second, last, input_scales = mlp._unflatten_layers.py_func(flat, (6, 6, 3))
        return compute_total_loss(
            loss,
            compute_reference_margins([(first * input_scales).T, second.T, last.T], X).T,
            y[0],
            ones[0],
        )

    decreases = [
        compute_loss(start - e) - compute_loss(start + e) for e in 1e-5 * np.eye(len(start))
    ]
    assert trainer._state[1] == pytest.approx(np.array(decreases) / 2e-5, abs=1e-3)
    layers = trainer.get_layers()
    stored = map(np.ascontiguousarray, (*layers[:2], layers[2][:-1].T, layers[2][-1]))
    assert mlp.predict_margins(X.astype("f"), *stored) == pytest.approx(
        compute_reference_margins(layers, X), abs=1e-5
    )
    assert (
        pytest.approx(compute_reference_margins(layers, X), abs=1e-5)
        == mlp.predict_batch_margins(layers, batch[0]).T
    )


ONE_GROUP = {"groups": np.zeros(8, np.intp), "group_types": np.zeros(1, np.intp), "pooling": 0.0}


def test_ridge_penalty_maximizes_evidence():
    rng = np.random.default_rng(7)
    Z = rng.normal(size=(8, 50)).astype("f")
    y = 0.4 * rng.normal(size=8) @ Z + rng.normal(size=50)
    actual, _ = fit_by_evidence(Z, y[None], np.ones(50), Loss(SQUARED), **ONE_GROUP, max_iter=30)
    contrasts = np.linalg.svd(np.ones((1, 50)))[2][1:]

    def compute_evidence(ridge):
        shape = np.eye(49) + contrasts @ Z.T @ Z @ contrasts.T / ridge
        noise = contrasts @ y @ np.linalg.solve(shape, contrasts @ y) / 49
        return multivariate_normal(cov=noise * shape).logpdf(contrasts @ y)

    best = Ridge(max(np.geomspace(1, 100, 60), key=compute_evidence)).fit(Z.T, y)
    assert actual[0] == pytest.approx(np.append(best.coef_, best.intercept_), abs=0.01)


def test_logistic_fit_matches_scikit_learn_at_selected_penalty():
    rng = np.random.default_rng(8)
    Z, weights = rng.normal(size=(8, 300)).astype("f"), rng.uniform(0.5, 1.5, 300).astype("f")
    y = (rng.random(300) < expit(0.4 * rng.normal(size=8) @ Z + 1)).astype("f")
    (actual,), _ = fit_by_evidence(Z, y[None], weights, Loss(LOGISTIC), **ONE_GROUP, max_iter=12)
    gradient = Z @ (weights * (y - expit(actual[:-1] @ Z + actual[-1])))
    penalty = gradient @ actual[:-1] / (actual[:-1] @ actual[:-1])
    reference = LogisticRegression(C=1 / penalty, tol=1e-8).fit(Z.T.astype(float), y, weights)
    assert 2 < penalty < 20
    assert actual == pytest.approx(np.append(reference.coef_, reference.intercept_), abs=0.01)


def test_sparse_ridge_solves_every_lane_and_penalty():
    rng, penalties = np.random.default_rng(9), np.array([0.3, 2.0, 9.0])
    X = sparse.random_array((80, 200), density=0.05, rng=rng, format="csr", dtype=np.float32)
    targets, sqrt_weights = rng.normal(size=(80, LANES)), rng.integers(3, size=(80, LANES)) / 2
    variances, sqrt_weights[:, -1] = rng.uniform(0.3, 2, (200, LANES)).astype("f"), 0
    actual = solve_dual(X, targets, sqrt_weights, variances, penalties, TimeBudget())
    for index, lane in np.ndindex(len(penalties), LANES):
        A = X.toarray() * sqrt_weights[:, [lane]]
        system = A.T @ A + np.diag(penalties[index] / variances[:, lane])
        expected = np.linalg.solve(system, A.T @ (sqrt_weights * targets)[:, lane])
        assert np.linalg.norm(actual[index, :, lane] - expected) <= 0.05 * np.linalg.norm(expected)


def test_knot_basis_reproduces_linear_interpolation():
    knots, heights = np.array([[-1.0, 0.0, 0.0, 2.0]]), np.array([1.0, 3.0, 3.0, -2.0])
    x = np.linspace(-2, 3, 50)
    values = PiecewiseLinearBasis.from_knots(knots)(x[:, None], dtype=np.float64)
    assert heights[0] + np.diff(heights) @ values == pytest.approx(np.interp(x, knots[0], heights))


def test_partition_subsets_cover_rows_and_neighbors_exclude_own_groups():
    rng = np.random.default_rng(10)
    X, groups = np.vstack([rng.normal(size=(300, 2)), np.zeros((300, 2))]), np.arange(600) // 2
    partition, subsets = partition_rows(X, 50, rng, overlap=0.5, groups=groups)
    assert sorted(np.concatenate([subset.rows for subset in subsets])) == list(range(600))
    served = [subset.region for subset in subsets if subset.is_served]
    assert served == list(partition.assign_rows(X)) and len(served) < len(subsets)
    for subset in subsets:
        assert len(subset.rows) <= 100 and len(subset.neighbors) == -(-len(subset.rows) // 2)
        assert not np.isin(groups[subset.neighbors], groups[subset.rows]).any()
