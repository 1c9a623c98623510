import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import Ridge

from riskhull import InputError, RobustRidge
from riskhull.core.runtime import Runtime, limit_blas_threads
from riskhull.methods.robust_ridge import gibbs, minmax
from riskhull.methods.robust_ridge.bounds import estimate_max_fourth_moment
from riskhull.methods.robust_ridge.fitting import fit_split
from riskhull.methods.robust_ridge.huber import compute_adaptive_threshold, fit_huber
from riskhull.model_selection.splitters import Split
from riskhull.numerics.ridge import RidgeDesign, WhitenedDesign
from tests.support.generators import compute_excess_risk, make_linear_data

ESTIMATORS = ["minmax", "gibbs", "ridge"]


@pytest.fixture(autouse=True)
def _limit_blas_threads():
    with limit_blas_threads():
        yield


def make_data(n, d, noise="Student 2.1", seed=0):
    return make_linear_data(n, d, noise=noise, rng=np.random.default_rng(seed))


def get_coefficients(fit):
    return np.array(list(fit.result_.coefficients.values()))


def make_whitened_design(n, d, penalty):
    X, y, _ = make_data(n, d)
    design = RidgeDesign.from_features(X, y, np.ones(n))
    axes = design.compute_axes(np.ones(n, dtype=bool))
    return design, axes, WhitenedDesign.from_design(design, axes, penalty)


@pytest.mark.parametrize("shape", [(60, 4), (20, 50)])
def test_weighted_ridge_matches_scikit_learn_in_original_units(shape):
    X, y, _ = make_data(*shape)
    X, weights = 7 * X + 100, np.random.default_rng(1).uniform(0.2, 3, len(y))
    fit = RobustRidge(estimator="ridge", lambdas=[0.3], standardize=False).fit(X, y, weights)
    reference = Ridge(alpha=0.3 * weights.sum()).fit(X, y, weights)
    np.testing.assert_allclose(get_coefficients(fit), reference.coef_, atol=1e-8)
    np.testing.assert_allclose(fit.predict(X), reference.predict(X), atol=1e-6)
    assert fit.result_.intercept == pytest.approx(reference.intercept_)


@pytest.mark.parametrize("shape", [(60, 4), (20, 50)])
def test_downdated_split_matches_refit(shape):
    X, y, _ = make_data(*shape)
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y))
    weights /= weights.mean()
    split = Split(np.arange(12), np.arange(15, 20))
    _, scores = fit_split(RidgeDesign.from_features(X, y, weights), split, np.array([0.5]), "ridge")
    reference = Ridge(alpha=0.5 * 12).fit(X[:12], y[:12], weights[:12])
    np.testing.assert_allclose(scores[0], reference.predict(X[15:20]), atol=1e-8)


def test_huber_matches_conic_solver_at_adaptive_threshold():
    cp = pytest.importorskip("cvxpy")
    design, axes, _ = make_whitened_design(200, 4, 0.1)
    fit = fit_huber(design, axes, np.array([0.1]))
    theta, tau = axes.basis @ fit.coefficients[:, 0], fit.thresholds[0]
    reference = cp.Variable(5)
    loss = cp.sum(cp.huber(design.A @ reference - design.y, tau)) / 200
    cp.Problem(cp.Minimize(loss + 0.1 * cp.sum_squares(reference[1:]))).solve()
    np.testing.assert_allclose(theta, reference.value, atol=5e-3)
    residuals, dimension = (
        design.y - design.A @ theta,
        axes.compute_effective_dimensions(np.array([0.1]))[0],
    )
    exact = compute_adaptive_threshold(residuals, dimension)
    assert np.minimum(residuals**2 / exact**2, 1).sum() == pytest.approx(dimension + np.log(200))
    assert tau == pytest.approx(exact, rel=0.03)


def test_minmax_criterion_matches_its_integrals_and_its_gradient():
    rng, (_, _, data) = np.random.default_rng(0), make_whitened_design(15, 2, 0.2)
    first, second = rng.normal(size=(2, 3))
    alpha, beta = 0.05, 4.0

    criterion = minmax.MinMaxCriterion(data, alpha, beta)
    outer, inner = (
        data.compute_residuals(at + np.vstack([half, -half]) / np.sqrt(beta)) ** 2
        for at, half in zip((first, second), rng.normal(size=(2, 20_000, 3)), strict=True)
    )
    mean, square = outer - inner.mean(axis=0), (outer - inner.mean(axis=0)) ** 2 + inner.var(axis=0)
    expected = -np.log(1 - alpha * mean + alpha**2 * square / 2).mean()
    expected += alpha * (first**2 - second**2) @ data.penalty
    value, gradient = criterion.evaluate(first, second[None])
    assert value[0] == pytest.approx(expected, abs=2e-3)
    differences = (criterion.evaluate(first, second + 1e-6 * np.eye(3))[0] - value) / 1e-6
    np.testing.assert_allclose(gradient[0], differences, atol=1e-5)
    moved = [criterion.evaluate(point, second[None])[0][0] for point in first + 1e-6 * np.eye(3)]
    _, gradient = criterion.evaluate(first, second[None], wrt_adversaries=False)
    np.testing.assert_allclose(gradient[0], (moved - value) / 1e-6, atol=1e-5)


@pytest.mark.parametrize("penalty", [0, 0.1])
def test_minmax_descent_matches_nelder_mead(penalty):
    design, axes, data = make_whitened_design(200, 2, penalty)
    lambdas = np.array([penalty])
    huber, ridge = (
        fit_huber(design, axes, lambdas),
        axes.solve_ridge(design, lambdas)[:, 0] * data.roots,
    )
    pilot = huber.coefficients[:, 0] * data.roots
    solver = minmax.MinMaxSolver(data, pilot, huber.scales[0], np.array([pilot, ridge]))
    start = solver.find_worst_case(pilot + 0.2)
    result = solver.minimize(start)
    reference = minimize(
        lambda at: solver.find_worst_case(at, result.adversary).value, pilot, method="Nelder-Mead"
    )
    assert result.value - reference.fun < 0.01 * (start.value - reference.fun)
    assert np.linalg.norm(result.point - reference.x) < 0.5 * huber.scales[0] / 200**0.5


def test_validation_decides_between_the_path_and_the_minimum():
    served = set()
    for seed in range(12):
        details = RobustRidge().fit(*make_data(300, 5, seed=seed)[:2]).result_.details
        ends = [details[f"minmax_criterion_{end}"] for end in ("least", "on_path")]
        assert ends[0] <= ends[1] + 1e-4
        if ends[0] < ends[1]:
            served.add(ends.index(details["minmax_criterion"]))
    assert served == {0, 1}


def test_the_largest_fourth_moment_matches_a_sweep_of_directions():
    Z = np.random.default_rng(0).standard_t(5, (300, 2))
    angles = np.linspace(0, np.pi, 1000)
    swept = np.mean((Z @ [np.cos(angles), np.sin(angles)]) ** 4, axis=0).max()
    assert estimate_max_fourth_moment(Z) == pytest.approx(swept, rel=1e-3)


def test_gibbs_products_match_the_definition():
    _, _, data = make_whitened_design(50, 2, 0.2)
    outer, inner = np.random.default_rng(0).normal(size=(2, 4, 3))
    w = 0.1 * (data.compute_residuals(outer)[:, None] ** 2 - data.compute_residuals(inner) ** 2)
    ridge = 50 * 0.1 * (outer[:, None] ** 2 - inner**2) @ data.penalty
    result = gibbs.compute_log_products(data, outer, inner, 0.1, Runtime())
    np.testing.assert_allclose(result, ridge - np.log(1 - w + w**2 / 2).sum(axis=2))


@pytest.mark.parametrize("estimator", ["minmax", "gibbs"])
@pytest.mark.parametrize(("noise", "limit"), [("Gaussian", 1.08), ("Student 2.1", 0.8)])
def test_mean_excess_risk_against_least_squares(estimator, noise, limit):
    robust_risks, least_squares_risks = [], []
    for seed in range(25):
        X, y, slopes = make_data(400, 5, noise, seed)
        fit = RobustRidge(estimator=estimator).fit(X, y, runtime=Runtime(threads=1))
        reference = Ridge(alpha=0).fit(X, y)
        robust_risks.append(
            compute_excess_risk(get_coefficients(fit), fit.result_.intercept, slopes)
        )
        least_squares_risks.append(
            compute_excess_risk(reference.coef_, reference.intercept_, slopes)
        )
    assert np.mean(robust_risks) < limit * np.mean(least_squares_risks)


def test_bounds_match_formulas_and_report_their_scope():
    X, y, slopes = make_data(2000, 3, "Gaussian")
    fit = RobustRidge(estimator="ridge", lambdas=[0]).fit(X, 10 * y)
    ridge, least_squares, third, fourth = fit.result_.diagnostics.bounds[-4:]
    assert ridge.value == pytest.approx(100 * (30 * 4 + 1000 * np.log(60)) / 2000, rel=0.25)
    assert ridge.value > compute_excess_risk(
        get_coefficients(fit), fit.result_.intercept, 10 * slopes
    )
    assert ridge.applies_to == least_squares.applies_to == "served_model"
    assert least_squares.assumptions[-1].status == "fails"
    assert {(b.guarantee, b.applies_to) for b in (third, fourth)} == {
        ("plug_in", "idealised_estimator")
    }
    # The noise has variance 100, Theta about the radius 10, and a Gaussian the kurtosis 3.
    deviation = 576 * 3 * (4 / 2000) ** 2 + 48 * np.log(40) / 2000
    assert third.value == pytest.approx(3200 * 4 / 2000 + (400 + 3 * 400) * deviation, rel=0.2)
    longest = np.sqrt(1 + np.sum(X**2, axis=1).max())
    rate = (16.6 * 4 + 12.5 * np.log(40)) / 2000
    assert fourth.value == pytest.approx((20 + 20 * longest) ** 2 * rate, rel=0.2)
    assert all(assumption.status != "fails" for assumption in ridge.assumptions)
    chosen = RobustRidge(estimator="ridge").fit(X, y).result_.diagnostics.bounds[-4]
    assert [a.status for a in chosen.assumptions if "in advance" in a.statement] == ["fails"]


def test_kernel_features_fit_a_curve():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (500, 1))
    truth = np.sin(4 * X[:, 0])
    fit = RobustRidge(features="gaussian").fit(X, truth + 0.2 * rng.standard_t(2.1, 500))
    assert np.std(fit.predict(X) - truth) < 0.1
    assert fit.result_.coefficients is None
    assert "Nystrom" in fit.result_.details["approximation"]


def test_expired_budget_fits_time_ordered_sample():
    X, y, _ = make_data(3000, 2, "Gaussian")
    table = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "day": np.arange(3000) // 10})
    result = RobustRidge(time_budget_s=1e-3, time_column="day").fit(table, y).result_
    assert "time_budget" in [notice.code for notice in result.notices]
    assert result.diagnostics.risk_estimate.value == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_result_is_independent_of_thread_count(estimator):
    X, y, _ = make_data(5000, 3)
    fits = [RobustRidge(estimator=estimator).fit(X, y, runtime=Runtime(threads=t)) for t in (1, 3)]
    assert fits[0].result_ == fits[1].result_


RNG = np.random.default_rng(0)
BASE = RNG.normal(size=(40, 2))
EDGE_CASES = {
    "four rows": (BASE[:4], np.array([0.5, 1.5, 4.25, 2])),
    "wide": (RNG.normal(size=(50, 500)), RNG.normal(size=50)),
    "collinear": (np.column_stack([BASE, BASE.sum(axis=1)]), RNG.normal(size=40)),
    "no noise": (BASE, BASE @ [1.0, 2.0]),
    "mostly zeros": (BASE, np.eye(40)[0] * 5.5),
    "a huge target": (BASE, np.append(BASE[1:, 0], 1e12)),
    "repeated rows": (BASE[:10].repeat(4, axis=0), RNG.normal(size=10).repeat(4)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", EDGE_CASES)
@pytest.mark.parametrize(
    "options", [{}, {"estimator": "gibbs", "lambdas": [0]}, {"features": "laplace"}]
)
def test_edge_case_tables_fit(name, options):
    X, y = EDGE_CASES[name]
    fit = RobustRidge(**options).fit(X, y)
    assert np.abs(fit.predict(X)).max() <= 2 * np.abs(y).max()


def test_unequal_scales_and_a_large_offset_cost_no_accuracy():
    X = BASE * [1e5, 1] + [0, 1e9]
    fit = RobustRidge().fit(X, BASE @ [1.0, 2.0])
    np.testing.assert_allclose(get_coefficients(fit), [1e-5, 2], rtol=1e-4)


def test_input_errors_name_the_cause():
    with pytest.raises(InputError, match="features"):
        RobustRidge(sigmas=[1]).plan(BASE, BASE[:, 0])
    with pytest.raises(InputError, match="regression"):
        RobustRidge().plan(BASE, ["a", "b"] * 20)
    with pytest.raises(InputError, match="`auto`"):
        RobustRidge(quantile=0.9).plan(BASE, BASE[:, 0])
