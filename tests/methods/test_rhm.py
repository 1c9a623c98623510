from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from riskhull import InputError, Model, RiskHullMachine
from riskhull.core.runtime import Runtime, limit_blas_threads
from riskhull.methods.rhm import eigenbasis, filters
from riskhull.numerics.kernels import to_points
from riskhull.numerics.nystrom import KernelFeatures, compute_kernel_matrix
from riskhull.tables.sources import as_table
from tests.support.generators import make_appendix_data
from tests.support.known_risk import SimulatedData


@pytest.fixture(autouse=True)
def _limit_blas_threads():
    with limit_blas_threads():
        yield


class RecordingMachine(RiskHullMachine):
    def select_candidates(self, data):
        RecordingMachine.data, RecordingMachine.selection = data, super().select_candidates(data)
        return RecordingMachine.selection


def predict_served_scores(X):
    return sum(predictor.predict_dense(X) for predictor in RecordingMachine.selection.predictors)


def get_bound(fit, name):
    return next(item for item in fit.result_.diagnostics.bounds if item.name == name)


def get_assumption_status(fit, fragment):
    return next(
        a.status for a in get_bound(fit, "rhm_oracle").assumptions if fragment in a.statement
    )


def make_wave(n, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, 2))
    truth = np.sin(3 * X[:, 0]) * X[:, 1]
    return X, truth + noise * rng.normal(size=n), truth


def compute_laplace_kernel(sigma, A, B):
    return np.exp(-sigma * np.linalg.norm(A[:, None] - B, axis=2))


def decompose_symmetric(K):
    values, vectors = np.linalg.eigh(K)
    return values[::-1], vectors[:, ::-1]


@pytest.mark.parametrize("criterion", ["ure", "rhm"])
@pytest.mark.parametrize("seed", range(3))
def test_selection_and_fit_match_formulas(criterion, seed):
    n, h = 200, 0.7
    X, y, _ = make_appendix_data(n, margin=h, boundary=4, rng=np.random.default_rng(seed))
    fit = RecordingMachine(criterion=criterion, sigmas=[5], margin=h, standardize=False).fit(X, y)
    _, V = decompose_symmetric(compute_laplace_kernel(5, X, X))
    eps2, sizes = (1 - h**2) / n, np.arange(1, n + 1)
    value = -np.cumsum((V.T @ y) ** 2) / n + 2 * eps2 * sizes
    if criterion == "rhm":
        kappa = (6 * h**2 - 2) / (1 - h**2)
        value += eps2 * (2 * sizes + kappa * (np.cumsum(V**2, axis=1) ** 2).sum(axis=0)) ** 0.55
    N = value.argmin() + 1
    assert fit.result_.hyperparameters["N"] == N
    fitted = predict_served_scores(RecordingMachine.data.X)[:, 0]
    np.testing.assert_allclose(fitted, V[:, :N] @ V[:, :N].T @ y, atol=2e-3)


@pytest.mark.parametrize("split_by", [None, "time_column", "group_column"])
def test_weighted_ridge_filter_is_kernel_ridge_on_every_split(split_by):
    X, y, _ = make_wave(120)
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y))
    table = {"a": X[:, 0], "b": X[:, 1]} | ({"key": np.arange(120) // 4} if split_by else {})
    options = {split_by: "key"} if split_by else {}
    RecordingMachine(filter="ridge", sigmas=[1.0], **options).fit(pl.DataFrame(table), y, weights)
    data, selection = RecordingMachine.data, RecordingMachine.selection
    best = selection.weights.argmax()
    ridge, K = selection.candidates[best]["ridge"], compute_laplace_kernel(1, data.X, data.X)

    def fit_kernel_ridge(train):
        w = data.weights[train]
        mean = np.average(data.y[train], weights=w)
        system = K[np.ix_(train, train)] + np.diag(ridge * w.sum() / w)
        return K[:, train] @ np.linalg.solve(system, data.y[train] - mean) + mean

    np.testing.assert_allclose(
        predict_served_scores(data.X)[:, 0], fit_kernel_ridge(np.arange(120)), atol=2e-3
    )
    expected = np.concatenate(
        [fit_kernel_ridge(split.train)[split.validation] for split in data.splits]
    )
    np.testing.assert_allclose(selection.out_of_fold.candidates[best, :, 0], expected, atol=2e-3)


def test_validation_is_close_to_refitting_from_scratch():
    X, y, _ = make_wave(400)
    RecordingMachine(standardize=False, sigmas=[0.5, 2, 8]).fit(X, y)
    data, results, refitted = RecordingMachine.data, RecordingMachine.selection.out_of_fold, []
    for split in data.splits:
        refit = RiskHullMachine(standardize=False, sigmas=[0.5, 2, 8])
        refitted.append(refit.fit(X[split.train], data.y[split.train]).predict(X[split.validation]))
    assert np.sqrt(np.mean((results.cross_fitted[:, 0] - np.concatenate(refitted)) ** 2)) < 0.1


@pytest.mark.parametrize("options", [{}, {"heteroscedastic": True}, {"criterion": "slope"}])
def test_fold_scores_do_not_depend_on_fold_targets(options):
    X, y, _ = make_wave(150)
    method = RecordingMachine(**options).fit(X, y)
    data, before = RecordingMachine.data, RecordingMachine.selection.out_of_fold
    changed, rows = data.y.copy(), data.splits[0].validation
    changed[rows] = 3 * np.cos(9 * X[rows, 0])
    after, in_fold = (
        method.select_candidates(replace(data, y=changed)).out_of_fold,
        before.folds == 0,
    )
    np.testing.assert_allclose(after.cross_fitted[in_fold], before.cross_fitted[in_fold], atol=1e-4)


@pytest.mark.parametrize("family", [filters.ProjectionFilters, filters.RidgeFilters])
def test_noise_deviation_matches_simulation(family):
    rng = np.random.default_rng(0)
    values, V = decompose_symmetric(compute_laplace_kernel(3, *[rng.uniform(size=(40, 2))] * 2))
    scaled_vectors, filter_family = V * rng.uniform(0.5, 2, (40, 1)), family(values / 40)
    noise = filters.make_label_noise(filters.compute_label_kurtosis(1 - 0.8**2))
    energy = filters.simulate_energy(filter_family, scaled_vectors, noise, 40_000, rng)
    moments = filters.NoiseMoments.from_heteroscedastic(filter_family, scaled_vectors, 1.0)
    expected = moments.compute_deviation((6 * 0.8**2 - 2) / (1 - 0.8**2))
    np.testing.assert_allclose(energy.std(axis=0), expected, rtol=0.05)


def test_tail_penalty_of_normal_distribution():
    draws = 10 * np.random.default_rng(0).normal(size=(200_000, 1))
    expected = 10 * np.sqrt(2 * np.log(10 / np.sqrt(2 * np.pi)))
    assert filters.compute_tail_penalty(draws, 1.0)[0] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("criterion", ["rhm", "ure", "monte_carlo", "slope"])
@pytest.mark.parametrize("filter", ["projection", "ridge"])
@pytest.mark.parametrize("heteroscedastic", [False, True])
def test_every_criterion_recovers_signal_and_noise_variance(criterion, filter, heteroscedastic):
    X, y, truth = make_wave(250)
    fit = RiskHullMachine(criterion=criterion, filter=filter, heteroscedastic=heteroscedastic)
    assert np.std(fit.fit(X, 100 * y).predict(X) / 100 - truth) < 0.17
    assert fit.result_.details["noise_variance"] == pytest.approx(900, rel=0.35)


def test_hull_bounds_mean_loss_and_excess_error():
    results = []
    for seed in range(25):
        X, y, eta = make_appendix_data(150, margin=0.7, boundary=0, rng=np.random.default_rng(seed))
        fit = RecordingMachine(sigmas=[5], margin=0.7, standardize=False).fit(X, y)
        scores = predict_served_scores(RecordingMachine.data.X)[:, 0]
        limits = [get_bound(fit, name).value for name in ("risk_hull", "excess_error_rate")]
        excess = 0.7 * np.mean((scores >= 0) != (eta > 0.5))
        results.append([*limits, np.mean((scores - (2 * eta - 1)) ** 2), excess])
    hull, limit, loss, excess = np.mean(results, axis=0)
    assert loss < hull < 3 * loss
    assert excess < limit == pytest.approx(hull / 0.7)
    theorem, lemma = get_bound(fit, "rhm_oracle"), get_bound(fit, "risk_hull")
    assert theorem.terms["noise_level"] == pytest.approx((1 - 0.7**2) / 150)
    assert theorem.terms["oracle_risk"] <= lemma.value - lemma.terms["remainder"] + 1e-12
    assert all(item.status != "fails" for item in theorem.assumptions)


@pytest.mark.parametrize(
    ("classes", "flipped", "options", "expected"),
    [
        (2, 0.05, {}, "holds"),
        (2, 1, {}, "fails"),
        (2, 1, {"margin": 0.9}, "unverifiable"),
        (8, 1, {}, "fails"),
    ],
)
def test_margin_assumption_holds_only_with_low_validation_error(
    classes, flipped, options, expected
):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    y = np.where(rng.random(200) < flipped, rng.integers(classes, size=200), X[:, 0] > 0)
    fit = RiskHullMachine(**options).fit(X, y)
    assert get_assumption_status(fit, "margin h") == expected
    assert get_assumption_status(fit, "same variance") == "unverifiable"
    assert get_assumption_status(fit, "kernel is fixed") == "fails"


def test_estimate_is_unbiased_on_random_labels():
    rng = np.random.default_rng(0)
    fits = [
        RiskHullMachine().fit(rng.normal(size=(100, 4)), rng.random(100) < 0.5) for _ in range(30)
    ]
    estimates = [fit.result_.diagnostics.risk_estimate.value for fit in fits]
    assert np.mean(estimates) == pytest.approx(0.5, abs=0.04)


def test_estimate_is_unbiased_with_few_rows_per_class():
    biases = []
    for seed in range(20):
        draw = SimulatedData.generate("many classes", 200, seed)
        fit = RiskHullMachine(seed=seed).fit(draw.X, draw.y, runtime=Runtime(threads=1))
        truth = draw.compute_risk(fit.predict(draw.X_test))
        biases.append(fit.result_.diagnostics.risk_estimate.value - truth)
    assert abs(np.mean(biases)) < 0.02


def test_duplicate_rows_share_their_noise():
    X, y, _ = make_wave(150)
    fit = RiskHullMachine(repeated_rows="grouped").fit(X.repeat(3, axis=0), y.repeat(3))
    assert fit.result_.details["noise_variance"] == pytest.approx(0.09, rel=0.35)
    assert fit.result_.hyperparameters["N"] < 40


def test_blockwise_fit_matches_in_memory_fit(monkeypatch):
    X, y, truth = make_wave(3000)
    in_memory = RiskHullMachine(rank=100).fit(X, y)
    monkeypatch.setattr(eigenbasis, "MAX_IN_MEMORY_ROWS", 1000)
    monkeypatch.setattr(eigenbasis, "_SAMPLE_ROWS", 1000)
    streamed = RiskHullMachine(rank=100).fit(X, y)
    assert streamed.result_.details["approximation"] == "Nystrom on 100 centres"
    assert np.std(streamed.predict(X) - truth) < 0.08
    np.testing.assert_allclose(streamed.predict(X), in_memory.predict(X), atol=0.01)
    risks = [fit.result_.diagnostics.risk_estimate.value for fit in (in_memory, streamed)]
    assert risks[0] == pytest.approx(risks[1], rel=0.01)


def test_nystrom_features_reproduce_kernel_at_centers():
    P = to_points(make_wave(50)[0].repeat(2, axis=0))
    F = KernelFeatures.from_nystrom("gaussian", 1.0, P)(P)
    np.testing.assert_allclose(F @ F.T, compute_kernel_matrix("gaussian", 1.0, P, P), atol=1e-3)


def test_expired_budget_gives_complete_model():
    X, y, _ = make_wave(600)
    result = RiskHullMachine(time_budget_s=1e-3).fit(X, y).result_
    assert "time_budget" in [notice.code for notice in result.notices]
    assert result.diagnostics.risk_estimate.value < result.diagnostics.baseline


def test_result_is_independent_of_threads_serialization_and_large_budget():
    X, y, _ = make_wave(200)
    labels = np.digitize(y, [-0.2, 0.2])
    one = RiskHullMachine().fit(X, labels, runtime=Runtime(threads=1))
    many = RiskHullMachine(time_budget_s=600).fit(X, labels, runtime=Runtime(threads=3))
    assert one.result_ == many.result_
    assert Model.from_bytes(one.model_.to_bytes()).predict(X) == many.model_.predict(X)


RNG = np.random.default_rng(0)
EDGE_CASES = {
    "six rows": (RNG.normal(size=(6, 2)), np.arange(6) % 3),
    "four rows": (RNG.normal(size=(4, 2)), np.array([0.5, 1.5, 4.25, 2])),
    "wide": (RNG.normal(size=(50, 500)), np.arange(50) % 2),
    "two distinct rows": (np.arange(40)[:, None] % 2 * 1.5, RNG.normal(size=40)),
    "a class of one": (RNG.normal(size=(41, 2)), np.repeat([0, 1, 2], [20, 20, 1])),
    "no noise": (np.arange(60)[:, None] % 4 * 1.5, np.arange(60) % 2),
    "an outlier": (np.vstack([RNG.normal(size=(40, 2)), [[1e9, 0]]]), RNG.normal(size=41)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", EDGE_CASES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"criterion": "monte_carlo", "heteroscedastic": True, "kernel": "gaussian"},
        {"criterion": "slope", "filter": "ridge", "rank": 2},
    ],
)
def test_edge_case_tables_fit(name, options):
    X, y = EDGE_CASES[name]
    task = "regression" if y.dtype.kind == "f" else "classification"
    fit = RiskHullMachine(task=task, **options).fit(X, y)
    assert np.isfinite(fit.predict(X)).all()
    assert get_bound(fit, "risk_hull").value >= 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"margin": 0.5, "noise_variance": 0.5}, "only one"),
        ({"margin": 0.5, "task": "regression"}, "two classes"),
        ({"margin": 0.5, "heteroscedastic": True}, "constant"),
        ({"noise_variance": 2}, "at most 1"),
        ({"margin": 0.5, "criterion": "slope"}, "itself"),
        ({"p": 1}, "greater than 1"),
    ],
)
def test_conflicting_options_are_rejected(options, cause):
    with pytest.raises(InputError, match=cause):
        RiskHullMachine(**options).plan(make_wave(20)[0], np.arange(20) % 2)


def test_irrelevant_date_does_not_dominate_distances():
    rng = np.random.default_rng(0)
    a, b, c, noise = rng.normal(size=(4, 450))
    y = np.sin(2 * a) + b * c + 0.3 * noise
    table = as_table({"a": a, "b": b, "c": c, "day": np.arange(450).astype("datetime64[D]")})
    errors = []
    for X in (table, table.without(["day"])):
        fitted = RiskHullMachine().fit(X.take(np.arange(350)), y[:350])
        errors.append(np.std(fitted.predict(X.take(np.arange(350, 450))) - y[350:]))
    assert errors[0] < 1.35 * errors[1]
