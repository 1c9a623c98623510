import numpy as np
import polars as pl
import pytest

from riskhull import InputError, Model, RiskHullMachine
from riskhull.methods.rhm.filters import compute_tail_penalty
from riskhull.methods.rhm.spectral_cutoff import SingularSystem, compute_tail_thresholds
from tests.support.published import AMPLITUDES, TARGET_EFFICIENCIES, compute_efficiencies


def make_blur_problem(n, d, noise=0.01, seed=0):
    """A Gaussian blur, the true signal, and the noisy image."""
    grid = np.linspace(0, 1, d)
    A = np.exp(-(((np.linspace(0, 1, n)[:, None] - grid) / 0.05) ** 2)) / d * 10
    theta = 3 + np.sin(7 * grid)
    return A, theta, A @ theta + noise * np.random.default_rng(seed).normal(size=n)


def fit_inverse(A, y, **options):
    fit = RiskHullMachine(inverse=True, **options).fit(A, y)
    return fit, np.array(list(fit.result_.coefficients.values()))


@pytest.mark.parametrize("power", [0, 2, 4])
def test_tail_thresholds_match_simulation(power):
    variances = np.arange(1.0, 6) ** power
    draws = np.random.default_rng(0).standard_normal((300_000, 5))
    simulated = compute_tail_penalty(np.cumsum(variances * (draws**2 - 1), axis=1), 1.0)
    np.testing.assert_allclose(compute_tail_thresholds(variances), simulated, rtol=0.06, atol=0.3)


@pytest.mark.parametrize("power", TARGET_EFFICIENCIES)
def test_the_hull_is_efficient_where_ure_is_not(power):
    known, estimated, ure = compute_efficiencies(power, AMPLITUDES[1], draws=1000)
    assert min(known, estimated) > TARGET_EFFICIENCIES[power][1] - 0.05
    assert ure < 0.15


def test_hull_is_efficient_with_one_residual_dof():
    assert compute_efficiencies(2, 50, draws=300, spare_rows=1)[1] > 0.25


@pytest.mark.parametrize("shape", [(90, 40), (41, 40), (40, 40), (25, 40)])
def test_coefficients_match_truncated_svd(shape):
    A, theta, y = make_blur_problem(*shape)
    fit, coefficients = fit_inverse(A, y, noise_variance=1e-4)
    U, b, Vt = np.linalg.svd(A, full_matrices=False)
    terms = U.T @ y / b
    penalty = 2.1e-4 / b[0] ** 2 * compute_tail_thresholds((b[0] / b) ** 2)
    N = np.argmin(np.cumsum(2e-4 / b**2 - terms**2) + penalty) + 1
    assert fit.result_.hyperparameters == {"N": N} and fit.result_.intercept == 0
    np.testing.assert_allclose(coefficients, terms[:N] @ Vt[:N], atol=1e-8)
    assert np.linalg.norm(coefficients - theta) < 0.1 * np.linalg.norm(theta)
    loaded = Model.from_bytes(fit.model_.to_bytes())
    np.testing.assert_allclose(loaded.predict(A).predictions, A @ coefficients, rtol=1e-6)


@pytest.mark.parametrize("n", [43, 200])
def test_noise_is_estimated_from_residual(n):
    A, theta, y = make_blur_problem(n, 40)
    fit, coefficients = fit_inverse(A, y)
    assert fit.result_.details["noise_variance"] == pytest.approx(1e-4, rel=0.6)
    assert np.linalg.norm(coefficients - theta) < 0.1 * np.linalg.norm(theta)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_all_columns_and_rows_are_used_unchanged(unit):
    rng, n = np.random.default_rng(0), 5200
    table = {
        "id": np.arange(n),
        "one": np.ones(n),
        "zero": np.zeros(n),
        "year": rng.integers(1990, 2020, n),
        "code": np.where(rng.random(n) < 0.1, -999, rng.random(n)),
        "flag": rng.random(n) < 0.5,
    }
    theta = unit * np.array([0.01, 50, 0, 2, 0.1, -3])
    y = np.column_stack(list(table.values())) @ theta + unit * 1e-6 * rng.normal(size=n)
    fit, coefficients = fit_inverse(pl.DataFrame(table), y)
    assert list(fit.result_.coefficients) == list(table) and fit.result_.n_rows == n
    np.testing.assert_allclose(coefficients, theta, atol=1e-4 * unit)


def test_integer_target_is_treated_as_regression():
    fit, coefficients = fit_inverse(
        np.diag([4.0, 3, 2, 1, 0.01, 0.001]), [8, 9, 8, 9, 0, 0], noise_variance=0.01
    )
    assert fit.result_.task == "regression"
    np.testing.assert_allclose(coefficients, [2, 3, 4, 9, 0, 0], atol=1e-9)


def test_overdetermined_system_matches_least_squares():
    A, y = np.split(np.random.default_rng(0).normal(size=(30, 5)), [4], axis=1)
    system = SingularSystem.from_operator(A, y[:, 0])
    theta, residual, *_ = np.linalg.lstsq(A, y[:, 0])
    assert (system.residual, system.residual_dof) == (pytest.approx(residual[0]), 26)
    np.testing.assert_allclose(system.compute_estimates(np.array([4]))[0], theta)


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"noise_variance": None}, "noise_variance"),
        ({"kernel": "gaussian"}, "kernel"),
        ({"filter": "ridge"}, "filter"),
        ({"criterion": "slope"}, "criterion"),
        ({"standardize": True}, "standardize"),
        ({"task": "classification"}, "task"),
        ({"quantile": 0.9}, "metric"),
    ],
)
def test_unsupported_options_are_rejected(options, field):
    A, _, y = make_blur_problem(10, 10)
    with pytest.raises(InputError) as error_info:
        RiskHullMachine(inverse=True, **{"noise_variance": 1} | options).plan(A, y)
    assert error_info.value.field == field


@pytest.mark.parametrize("values", [[1.0, None, 2, 3, 4], list("abcde")])
def test_non_numeric_value_is_reported(values):
    with pytest.raises(InputError, match="'b' holds"):
        fit_inverse(pl.DataFrame({"a": [1.0, 3, 2, 5, 4], "b": values}), [1.5, 2, 3, 4, 5])
