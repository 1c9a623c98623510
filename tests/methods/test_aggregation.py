import numpy as np
import pytest
from sklearn.datasets import make_moons

from riskhull import InputError, SVMAggregation
from riskhull.core.time_budget import TimeBudget
from riskhull.methods.aggregation import grids
from riskhull.methods.aggregation.svm import solve_svm_path
from riskhull.numerics.kernels import compute_squared_distances, evaluate_kernel, to_points
from tests.support.published import PUBLISHED

KERNELS = ["laplace", "matern32", "matern52", "gaussian"]
N_COLUMNS = {
    "banana": 2,
    "titanic": 3,
    "thyroid": 5,
    "diabetis": 8,
    "breast-cancer": 9,
    "flare-solar": 9,
    "heart": 13,
    "image": 18,
    "waveform": 21,
}


def compute_gram_matrix(kernel, X):
    return evaluate_kernel(kernel, 0.8, compute_squared_distances(to_points(X), to_points(X)))


@pytest.mark.parametrize("kernel", KERNELS)
def test_svm_path_matches_conic_solver(kernel):
    cp = pytest.importorskip("cvxpy")
    rng = np.random.default_rng(1)
    X, labels = make_moons(200, noise=0.4, random_state=1)
    y, K = 2.0 * labels - 1, compute_gram_matrix(kernel, X)
    weights, costs = rng.choice([0, 1, 1, 2.5], len(y)), np.array([0.05, 1, 20])
    coefficients, gaps = solve_svm_path(K, y, weights, costs, tolerance=1e-4, budget=TimeBudget())
    for cost, b, gap in zip(costs, coefficients.astype(float), gaps, strict=True):
        a = cp.Variable(len(y))
        dual = cp.sum(a) - cp.quad_form(a, cp.psd_wrap(np.outer(y, y) * K)) / 2
        optimum = cp.Problem(cp.Maximize(dual), [a >= 0, a <= cost * weights]).solve(cp.CLARABEL)
        primal = b @ K @ b / 2 + cost * weights @ np.maximum(1 - y * (K @ b), 0)
        assert gap <= 1e-4 and primal == pytest.approx(optimum, rel=3e-4)
        assert not b[weights == 0].any()


@pytest.mark.parametrize("n", [1980, 2500, 2640])
def test_svm_path_converges_quickly_for_wide_kernel(n, monkeypatch):
    monkeypatch.setattr("riskhull.methods.aggregation.svm._MAX_CALLS", 20)
    rng = np.random.default_rng(0)
    K, y = compute_gram_matrix("laplace", rng.normal(size=(n, 20)) / 10), rng.choice([-1.0, 1.0], n)
    _, gaps = solve_svm_path(K, y, np.ones(n), np.geomspace(0.1, 1000, 9), budget=TimeBudget())
    assert gaps.max() <= 0.01


@pytest.mark.parametrize("name", PUBLISHED)
def test_thesis_grids_match_published_sizes(name):
    published = PUBLISHED[name]
    n_validation = grids.get_thesis_validation_size(published.n_train)
    assert (
        len(grids.make_thesis_grid("laplace", n_validation, N_COLUMNS[name]))
        == published.laplace_size
    )
    assert (
        len(grids.make_thesis_grid("gaussian", n_validation, N_COLUMNS[name]))
        == published.gaussian_size
    )


def test_thesis_weights_are_exponential_in_validation_margin():
    X, y = make_moons(300, noise=0.35, random_state=0)
    result = SVMAggregation(preset="thesis", kernel="gaussian", temperature=0.5).fit(X, y).result_
    weights = np.array([entry.weight for entry in result.weights])
    margins = [
        result.details["validation_rows"] * (1 - 2 * e.validation_risk) for e in result.weights
    ]
    expected = np.exp(0.5 * np.array(margins))
    assert np.ptp(margins) > 0 and weights == pytest.approx(expected / expected.sum(), rel=1e-4)
    bounds = {bound.name: bound for bound in result.diagnostics.bounds}
    assert bounds["oracle_gap"].guarantee == "finite_sample"


@pytest.mark.parametrize(("kernel", "n"), [*((k, 300) for k in KERNELS), ("laplace", 6800)])
def test_error_is_low_and_within_estimated_interval(kernel, n):
    X, y = make_moons(n + 3000, noise=0.3, random_state=2)
    fitted = SVMAggregation(kernel=kernel).fit(X[:n], y[:n])
    error, estimate = 1 - fitted.score(X[n:], y[n:]), fitted.result_.diagnostics.risk_estimate
    assert error < 0.11 and estimate.low - 0.01 < error < estimate.high + 0.01
    assert fitted.result_.details["approximation"] == ("none" if n == 300 else "local cells")


def test_thesis_preset_rejects_other_kernels_and_metrics():
    with pytest.raises(InputError, match="adaptive"):
        SVMAggregation(preset="thesis", kernel="matern32").plan(*make_moons(40))
    with pytest.raises(InputError, match="adaptive"):
        SVMAggregation(preset="thesis", metric="auc").plan(*make_moons(40))


def test_logarithmic_grid_spans_same_penalties_with_fewer_candidates():
    X, y = make_moons(400, noise=0.3, random_state=0)
    power, logarithmic = (
        SVMAggregation(preset="thesis", grid=g).fit(X, y) for g in ("power", "logarithmic")
    )
    n_validation = logarithmic.result_.details["validation_rows"]
    assert (power.result_.n_candidates, logarithmic.result_.n_candidates) == (
        102,
        int(np.log(n_validation)) + 1,
    )
    alphas = np.array(grids.make_thesis_grid("laplace", n_validation, 2, logarithmic=True).alphas)
    assert alphas == pytest.approx(n_validation**-0.5 * np.exp(-np.arange(5)))
    assert np.mean(logarithmic.predict(X) == power.predict(X)) > 0.95
    with pytest.raises(InputError, match="thesis"):
        SVMAggregation(grid="logarithmic").plan(X, y)


def test_weights_depend_on_metric():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = rng.random(400) < 0.25 * (X[:, 0] > 0.5)
    results = [SVMAggregation(metric=m).fit(X, y).result_ for m in ("error_rate", "auc")]
    assert results[0].hyperparameters != results[1].hyperparameters
    summary = results[1].diagnostics.oracle
    assert summary.selected > summary.mean
