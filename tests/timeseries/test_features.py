import numpy as np
import pandas as pd
import pytest

from riskhull.core.runtime import Runtime
from riskhull.model_selection.rolling_origin import plan_backtests
from riskhull.timeseries.features import ForecastRows, HistoryFeaturizer
from riskhull.timeseries.frequency import Frequency
from riskhull.timeseries.history import History
from riskhull.timeseries.lags import compute_lags
from riskhull.timeseries.regression import forecast_by_regression
from riskhull.timeseries.smoothing import forecast_by_smoothing

DAILY = Frequency(unit="seconds", step=86_400, anchor=0)


def make_history(values, covariates):
    """From (series, periods) values with NaN for missing ones."""
    series, periods = np.nonzero(~np.isnan(values))
    origins = np.full(len(values), values.shape[1] - 1)
    return History.from_observations(
        series, periods, values[series, periods], covariates[series, periods], origins
    )


@pytest.mark.parametrize("seed", range(8))
def test_features_do_not_depend_on_the_future_or_on_other_rows(seed):
    rng = np.random.default_rng(seed)
    values = rng.poisson(rng.uniform(0.2, 50, (3, 1)), (3, 420)) - 3.0 * (seed % 2)
    values[:, 1:][rng.random((3, 419)) < 0.15] = np.nan
    covariates, cutoff = rng.normal(size=(3, 420, 2)), rng.integers(2, 400)
    rows = ForecastRows(
        rng.integers(3, size=50), rng.integers(cutoff + 1, size=50), rng.integers(1, 20, 50)
    )
    known = rng.normal(size=(50, 1))
    featurizer = HistoryFeaturizer(frequency=DAILY, n_known_covariates=1, default_scale=1)
    expected = featurizer.transform(make_history(values, covariates), rows, known, Runtime(1))

    values[:, cutoff + 1 :] = rng.normal(1e4, 1e4, (3, 419 - cutoff))
    covariates[:, cutoff + 1 :] = 99
    subset = np.arange(0, 50, 7)
    history = make_history(values, covariates)
    actual = featurizer.transform(history, rows.take(subset), known[subset], Runtime(1))
    for name, array in vars(expected).items():
        assert np.isfinite(array).all()
        np.testing.assert_array_equal(getattr(actual, name), array[subset], err_msg=name)


def test_lags_match_pandas():
    values = np.random.default_rng(0).normal(10, 3, 200)
    origins, series = np.arange(80, 200), pd.Series(values)
    steps = np.full(len(origins), 9)
    lags, statistics = compute_lags(values, np.array([7]), np.array([5]), 7, origins, steps)
    same_phase = pd.concat([series.shift(7 * cycle - 9) for cycle in range(2, 10)], axis=1)
    expected = [series, series.shift(1), series.shift(2), series.rolling(5).mean()]
    expected += [same_phase[0], same_phase[1], same_phase[[0, 1, 2]].mean(axis=1)]
    expected += [same_phase.median(axis=1)]
    np.testing.assert_allclose(lags[:, :8], np.column_stack(expected)[origins])
    np.testing.assert_allclose(statistics[:, 0], series.rolling(7).mean()[origins])
    np.testing.assert_allclose(statistics[:, 2], series.diff().abs().rolling(48).mean()[origins])


@pytest.mark.parametrize("is_multiplicative", [False, True])
def test_smoothing_continues_a_trend_and_a_season(is_multiplicative):
    t, steps = np.arange(132), np.arange(1, 13)
    trend, season = 100 + t, np.sin(2 * np.pi * t / 12)
    signal = trend * (1 + 0.3 * season) if is_multiplicative else trend + 30 * season
    values = signal + np.random.default_rng(0).normal(size=len(t))
    smoothing, theta, _ = forecast_by_smoothing(values[:120], 12, np.full(12, 119), steps).T
    naive_error = np.abs(values[108:120] - signal[120:]).mean()
    assert np.abs(smoothing - signal[120:]).mean() < 0.35 * naive_error
    assert np.abs(theta - signal[120:]).mean() < 0.5 * naive_error


def test_theta_is_simple_smoothing_with_half_the_fitted_slope():
    values, steps = 5 + 2.0 * np.arange(60), np.arange(1, 6)
    theta = forecast_by_smoothing(values, 1, np.full(5, 59), steps)[:, 1]
    np.testing.assert_allclose(np.diff(theta), np.polyfit(np.arange(60), values, 1)[0] / 2, 0.02)


def test_recursive_regression_matches_least_squares():
    rng = np.random.default_rng(0)
    covariates, future = rng.normal(size=(400, 3)), np.vstack([np.zeros(3), np.eye(3)])
    values = 7 + covariates @ [2, -1, 0] + rng.normal(0, 0.1, 400)
    forecasts = forecast_by_regression(values, covariates, np.full(4, 399), future)
    expected = np.linalg.lstsq(np.column_stack([np.ones(400), covariates]), values)[0]
    np.testing.assert_allclose([forecasts[0], *(forecasts[1:] - forecasts[0])], expected, atol=0.05)


@pytest.mark.parametrize(("n_series", "length", "horizon"), [(1, 300, 14), (40, 30, 12), (5, 9, 4)])
def test_backtests_train_only_on_targets_up_to_their_origins(n_series, length, horizon):
    values = np.random.default_rng(0).normal(size=(n_series, length))
    history = make_history(values, np.empty((n_series, length, 0)))
    rows, splitter = plan_backtests(history, horizon, 7, seed=0)
    folds = splitter.make_folds()
    assert folds and rows.periods[folds[-1].validation].max() == length - 1
    for fold in folds:
        assert rows.periods[fold.train].max() <= rows.origins[fold.validation].min()
        assert set(rows.steps[fold.validation]) == set(range(1, horizon + 1))
