import numpy as np
import polars as pl
import pytest

from riskhull import Auto, RobustRidge
from riskhull.core.runtime import Runtime
from riskhull.core.time_budget import TimeBudget
from riskhull.learners.families import DEFAULT_FAMILIES
from riskhull.methods.auto.presets import Round
from riskhull.methods.auto.scheduler import run_rounds
from riskhull.model import Model
from riskhull.model_selection.splitters import KFold
from tests.support.training_data import make_training_data


def compute_rmse(predictions, expected):
    return np.sqrt(np.mean((np.asarray(predictions) - expected) ** 2))


@pytest.mark.parametrize("n", [500, 5200])
def test_relevant_columns_are_found(n):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(n + 3000, 10))
    y = np.sin(2 * X[:, 3]) + X[:, 7] ** 2 + 0.3 * rng.normal(size=len(X))
    fitted = Auto().fit(X[:n], y[:n])
    result, error = fitted.result_, compute_rmse(fitted.predict(X[n:]), y[n:])
    assert error < 0.45 and result.diagnostics.risk_estimate.value == pytest.approx(error, rel=0.25)
    assert {column.name for column in result.columns[:2]} == {"x3", "x7"}
    assert sum(family.share for family in result.families) == pytest.approx(1)


def test_model_is_independent_of_thread_count():
    rng = np.random.default_rng(0)
    X = {"x": rng.normal(size=400), "kind": rng.choice(list("abcd"), 400)}
    y = np.digitize(X["x"] + (X["kind"] == "a") + rng.normal(size=400), [0, 1])
    one, three = (Auto().fit(X, y, runtime=Runtime(threads=t)).model_.to_bytes() for t in (1, 3))
    assert one == three


def test_family_is_pruned_after_failed_pilot_trial():
    rng, n = np.random.default_rng(1), 4500
    X = rng.normal(size=(n, 4))
    y = np.sign(X[:, 0] * X[:, 1] - 0.3) * (X[:, 2] > 0) + 0.1 * rng.normal(size=n)
    log = run_rounds(make_training_data(X, y, KFold(n, 0)), DEFAULT_FAMILIES)
    later = {trial.task.family for trial in log.trials if trial.task.round_index}
    assert log.pilots and "boosted trees" in later and "additive" not in later
    assert np.isfinite(log.scores).all() and np.array_equal(np.sort(log.rows), np.arange(n))


def test_expired_budget_still_fits_trees():
    X = np.random.default_rng(2).normal(size=(600, 2))
    data = make_training_data(X, X[:, 0], KFold(len(X), 0))
    expired = data.take(
        np.arange(len(X)), splits=data.splits, runtime=Runtime(budget=TimeBudget(0))
    )
    log = run_rounds(expired, DEFAULT_FAMILIES)
    assert [trial.task.family for trial in log.trials] == ["boosted trees"]
    assert compute_rmse(log.scores[0, :, 0], data.y[log.rows]) < 0.3


def test_large_time_budget_adds_rounds(monkeypatch):
    monkeypatch.setattr("riskhull.methods.auto.scheduler.OPEN_ENDED", (Round(0.5),) * 3)
    X = np.random.default_rng(0).normal(size=(80, 3))
    default, budgeted = (Auto(time_budget_s=s).fit(X, X[:, 0] > 0).result_ for s in (None, 600))
    assert budgeted.n_candidates > default.n_candidates
    assert default.details["rounds"] < budgeted.details["rounds"] == 3


def test_only_linear_effects_are_extrapolated():
    rng = np.random.default_rng(4)
    x, z, w = rng.uniform(0, 100, 400), rng.normal(size=400), rng.uniform(0, 10, 400)
    y = 2 * x + 10 + 30 * np.sin(2 * z) * (w > 5) + 50 * np.tanh(w) + 3 * rng.normal(size=400)
    predictions = (
        Auto().fit({"x": x, "z": z, "w": w}, y).predict({"x": [200, 50], "z": [0, 0], "w": [8, 20]})
    )
    assert predictions == pytest.approx([460, 160], rel=0.05)


def test_skewed_proportional_target_matches_linear_fit():
    rng = np.random.default_rng(5)
    x = rng.lognormal(3, 1.5, (2000, 1))
    y = 1.012 * x[:, 0] + rng.normal(size=len(x))
    auto_error, linear_error = (
        compute_rmse(m.fit(x[:500], y[:500]).predict(x[500:]), y[500:])
        for m in (Auto(), RobustRidge())
    )
    assert auto_error < 1.5 * linear_error


@pytest.mark.parametrize("shape", ["trend", "seasons", "step"])
def test_forecast_tracks_trend_seasonality_and_level_shift(shape):
    rng, t = np.random.default_rng(6), np.arange(1000)
    level = {
        "trend": 0.02 * t,
        "seasons": 0.02 * t + 3 * np.sin(t / 58.13),
        "step": 4.0 * (t > 600),
    }
    X = pl.DataFrame({"day": np.datetime64("2020-01-01") + t, "x": rng.normal(size=len(t))})
    y = X["x"].to_numpy() + level[shape] + rng.normal(size=len(t))
    fitted = Auto(time_column="day").fit(X[:900], y[:900])
    assert compute_rmse(fitted.predict(X[900:]), y[900:]) < 1.3


def test_median_regression_is_robust_to_outlier():
    rng = np.random.default_rng(7)
    X = rng.normal(size=(1400, 3))
    y = np.where(np.arange(len(X)) == 5, 1e4, X[:, 0] + np.sin(2 * X[:, 1]))
    assert np.abs(Auto(metric="mae").fit(X[:400], y[:400]).predict(X[400:]) - y[400:]).mean() < 0.2


def test_fits_long_table_with_few_distinct_rows():
    rng = np.random.default_rng(7)
    x = (rng.random(9_000) < 0.1) * rng.integers(1, 4, size=9_000)
    fitted = Auto(task="regression").fit(x[:, None], x + rng.normal(size=len(x)))
    assert fitted.predict([[0], [3]]) == pytest.approx([0, 3], abs=0.3)


@pytest.mark.parametrize(("effect", "max_error"), [(1, 0.45), (0, 0.33)])
def test_rare_categories_are_learned_with_unbiased_risk_estimate(effect, max_error):
    rng, n = np.random.default_rng(5), 5000
    shop, x = rng.integers(250, size=n), rng.normal(size=n)
    X = pl.DataFrame({"shop": [f"shop {index}" for index in shop], "x": x})
    y = x + effect * rng.normal(size=250)[shop] + 0.3 * rng.normal(size=n)
    fitted = Auto(validation="random").fit(X[:3000], y[:3000])
    model = Model.from_bytes(fitted.model_.to_bytes())
    error = compute_rmse(model.predict(X[3000:]).predictions, y[3000:])
    assert error < max_error
    assert fitted.result_.diagnostics.risk_estimate.value == pytest.approx(error, rel=0.1)
    assert model.predict({"shop": ["new"], "x": [1.0]}).predictions == pytest.approx([1], abs=0.5)


def test_fits_extremely_uneven_weights():
    X = np.repeat(np.random.default_rng(0).normal(size=(100, 2)), 3, axis=0)
    weights = np.r_[np.ones(3), np.full(297, 1e-9)]
    fitted = Auto(repeated_rows="independent").fit(X, X[:, 0], sample_weight=weights)
    assert fitted.predict(X[:1]) == pytest.approx(X[0, 0], abs=0.05)


@pytest.mark.parametrize("role", ["group_column", "time_column"])
def test_fits_few_groups_or_timestamps_with_singleton_class(role):
    rng, n = np.random.default_rng(4), 4400
    x, batch = rng.normal(size=n), np.arange(n) // (n // 4)
    y = np.where(np.arange(n) == 7, 2, x > 0)
    fitted = Auto(task="classification", **{role: "batch"}).fit({"x": x, "batch": batch}, y)
    assert fitted.result_.diagnostics.risk_estimate.value < 0.03
    assert fitted.predict({"x": [-1, 1], "batch": [4, 4]}).tolist() == [0, 1]
