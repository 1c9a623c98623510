"""Forecasts through the public estimator."""

import numpy as np
import pandas as pd
import pytest

import riskhull
from riskhull import Auto, InputError

HORIZON = 7


def make_panel(n_series=12, n_days=160, seed=0, promotion_rate=0.15):
    """Weekly seasons, a drifting level and promotions, at scales from 10 to 100,000."""
    rng, days = np.random.default_rng(seed), np.arange(n_days)
    promotions = rng.random((n_series, n_days)) < promotion_rate
    levels = np.geomspace(10, 1e5, n_series)[:, None]
    levels = levels * np.exp(rng.normal(0, 0.02, promotions.shape).cumsum(axis=1))
    means = levels * (1 + 0.3 * np.sin(2 * np.pi * days / 7)) * (1 + 0.5 * promotions)
    return pd.DataFrame(
        {
            "store": np.arange(n_series).repeat(n_days) + 101,
            "day": np.tile(pd.date_range("2024-01-01", periods=n_days).strftime("%F"), n_series),
            "region": np.array(["north", "south"])[np.arange(n_series) % 2].repeat(n_days),
            "promotion": promotions.ravel(),
            "sales": (means * rng.lognormal(0, 0.08, means.shape)).ravel(),
        }
    )


def split_future(table, n_periods=HORIZON):
    is_future = table["day"] >= sorted(set(table["day"]))[-n_periods]
    return table[~is_future], table[is_future]


def fit(table, **options):
    return Auto(**options).fit(table.drop(columns="sales"), table["sales"])


def get_values(forecast, field="prediction"):
    return np.array([point[field] for point in forecast.forecasts])


TRAIN, FUTURE = split_future(make_panel())
COVARIATES = FUTURE.drop(columns="sales")


@pytest.fixture(scope="module")
def fitted():
    return fit(TRAIN, horizon=HORIZON)


def test_result_describes_the_forecast_and_beats_seasonal_naive(fitted):
    diagnostics, forecast = fitted.result_.diagnostics, fitted.result_.diagnostics.forecast
    assert (forecast.frequency, forecast.season_length, forecast.horizon) == ("daily", 7, HORIZON)
    assert (forecast.series_columns, forecast.n_series) == (["store"], 12)
    assert forecast.future_columns == ["promotion"]
    assert [point.step for point in forecast.by_step] == [*range(1, HORIZON + 1)]
    assert diagnostics.risk_estimate.value < 0.6 * diagnostics.baseline
    evaluation = fitted.model_.evaluate(FUTURE)
    assert 0.5 < evaluation.risk_estimate.value / diagnostics.risk_estimate.value < 2
    last_week = TRAIN.groupby("store").tail(HORIZON)["sales"].to_numpy()
    assert evaluation.baseline == pytest.approx(
        np.sqrt(np.mean((last_week - FUTURE["sales"]) ** 2))
    )


def test_predict_agrees_with_forecast_row_by_row_and_after_saving(fitted):
    model = riskhull.Model.from_bytes(fitted.model_.to_bytes())
    forecast, prediction = model.forecast(COVARIATES), fitted.model_.predict(FUTURE, coverage=0.9)
    assert [(p["series"], p["time"]) for p in forecast.forecasts] == [
        ({"store": store}, day) for store, day in zip(FUTURE["store"], FUTURE["day"], strict=True)
    ]
    assert get_values(forecast).tolist() == prediction.predictions
    assert get_values(forecast, "low").tolist() == [low for low, _ in prediction.intervals]
    assert model.predict(FUTURE[20:21]).predictions == pytest.approx(prediction.predictions[20:21])


def test_past_rows_and_new_series_have_their_own_scenarios(fitted):
    rows = pd.concat([TRAIN[:1], FUTURE[:1], FUTURE[:1].assign(store=999)])
    prediction = fitted.model_.predict(rows, coverage=0.8)
    assert [name == "later_rows" for name in prediction.scenarios] == [False, True, False]
    assert prediction.predictions[1] == fitted.model_.predict(FUTURE[:1]).predictions[0]


def test_newer_observations_move_the_origin_without_changing_the_model(fitted):
    before = get_values(fitted.model_.forecast(COVARIATES))
    observed, future = split_future(FUTURE, 2)
    doubled = observed.assign(sales=2 * observed["sales"])
    forecast = fitted.model_.forecast(pd.concat([doubled, future.assign(sales=None)]), horizon=2)
    assert [point["time"] for point in forecast.forecasts] == future["day"].tolist()
    assert np.median(get_values(forecast) / future["sales"]) > 1.25
    assert (get_values(fitted.model_.forecast(COVARIATES)) == before).all()


def test_contributions_sum_to_the_forecast(fitted):
    rows = FUTURE[FUTURE["promotion"]][:3]
    prediction = fitted.model_.predict(rows, explain=True)
    for value, base, effects in zip(
        prediction.predictions, prediction.base, prediction.contributions, strict=True
    ):
        assert base + sum(effects.values()) == pytest.approx(value)
        assert 0.15 < effects["promotion"] / value < 0.45


def test_intervals_cover_at_every_scale_and_widen_beyond_the_horizon():
    train, future = split_future(make_panel(n_series=150, n_days=90, seed=1, promotion_rate=0))
    model = fit(train.drop(columns="promotion"), horizon=HORIZON).model_
    forecast, y = model.forecast(), future["sales"].to_numpy()
    is_covered = (get_values(forecast, "low") <= y) & (y <= get_values(forecast, "high"))
    by_series = is_covered.reshape(150, HORIZON)
    for part in (by_series[:75], by_series[75:], by_series[:, :2], by_series[:, -2:]):
        assert 0.85 <= part.mean() <= 0.97
    assert not forecast.notices

    longer = model.forecast(horizon=4 * HORIZON)
    widths = (get_values(longer, "high") - get_values(longer, "low")).reshape(150, 4, HORIZON)
    assert (np.diff(widths.mean(axis=(0, 2))) > 0).all()
    assert [notice.code for notice in longer.notices] == ["beyond_horizon"]


def test_quantile_is_calibrated():
    train, future = split_future(make_panel(n_series=60, n_days=90, seed=2))
    predictions = fit(train, horizon=HORIZON, quantile=0.8).predict(future)
    assert np.mean(future["sales"] <= predictions) == pytest.approx(0.8, abs=0.06)


def test_mase_and_wape_match_their_definitions():
    model = fit(TRAIN, horizon=HORIZON, metric="mase").model_
    errors = np.abs(model.predict(FUTURE).predictions - FUTURE["sales"])
    scales = TRAIN.groupby("store")["sales"].apply(lambda y: y.diff(7).abs().mean())
    estimates = {each.metric: each.value for each in model.evaluate(FUTURE).estimates}
    assert estimates["mase"] == pytest.approx((errors / FUTURE["store"].map(scales)).mean())
    assert estimates["wape"] == pytest.approx(errors.sum() / FUTURE["sales"].sum())


def test_past_columns_are_not_needed_ahead():
    model = fit(TRAIN, horizon=HORIZON, past_columns=["promotion"]).model_
    predictions = model.predict(FUTURE.drop(columns="promotion")).predictions
    assert get_values(model.forecast()).tolist() == predictions


def test_structure_is_found_despite_missing_periods_late_starts_and_two_keys():
    table = make_panel(n_series=8, n_days=100)
    table = table.assign(item=table["store"] // 2).drop(columns=["store", "promotion"])
    is_kept = np.random.default_rng(0).random(len(table)) > 0.1
    is_kept[:40] = is_kept[150:200] = False
    table = pd.concat([table[is_kept], table[300:303]]).sample(frac=1, random_state=0)
    fitted = fit(table, preset="fast")
    forecast = fitted.result_.diagnostics.forecast
    assert (forecast.series_columns, forecast.n_series) == (["region", "item"], 8)
    assert "duplicate_periods" in [notice.code for notice in fitted.result_.notices]
    first_times = {p["time"] for p in fitted.model_.forecast().forecasts if p["step"] == 1}
    assert len(first_times) == 2 and max(first_times) == "2024-04-10"


def test_group_and_time_columns_of_concurrent_series_mean_a_forecast():
    result = fit(TRAIN, group_column="store", time_column="day", preset="fast").result_
    assert result.diagnostics.forecast.series_columns == ["store"]


def test_integer_years_are_forecast():
    table = pd.DataFrame({"year": np.arange(1980, 2020), "sales": 50 + 3.0 * np.arange(40)})
    forecast = fit(table, horizon=2).model_.forecast()
    assert [point["time"] for point in forecast.forecasts] == [2020, 2021]
    assert get_values(forecast) == pytest.approx([170, 173], abs=2)


@pytest.mark.parametrize("value", [0.0, 5.0])
def test_constant_series_is_forecast_as_constant(value):
    table = TRAIN[TRAIN["store"] < 104].drop(columns="promotion")
    table = table.assign(sales=table["sales"].where(table["store"] > 101, value))
    assert get_values(fit(table, horizon=3).model_.forecast())[:3] == pytest.approx(value, abs=0.2)


def test_few_series_follow_their_covariates_far_beyond_the_default_horizon():
    rng, days, hours = np.random.default_rng(0), np.arange(400).repeat(8), np.tile(range(8), 400)
    temperatures = np.sin(2 * np.pi * days / 300) + rng.normal(0, 0.15, 400)[days]
    means = (10 + 10 * hours) * (2 + temperatures)
    dates = pd.date_range("2024-01-01", periods=400).strftime("%F")[days]
    table = pd.DataFrame({"day": dates, "hour": hours, "temperature": temperatures})
    table["sales"] = means + rng.normal(0, 3, len(means))
    train, future = split_future(table, 100)
    estimator = fit(train)
    assert estimator.model_.forecaster
    errors = estimator.predict(future.drop(columns="sales")) - future["sales"]
    assert np.sqrt(np.mean(errors**2)) < 6


def test_independent_daily_rows_lose_no_accuracy():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(900, 3)), columns=["a", "b", "c"])
    signal = 3 * np.sin(2 * X["a"]) + 2 * X["b"] * X["c"]
    table = X.assign(
        day=pd.date_range("2022-01-01", periods=900), sales=signal + rng.normal(size=900)
    )
    errors = [
        np.sqrt(
            np.mean((fit(table[:600], **options).predict(table[600:]) - table["sales"][600:]) ** 2)
        )
        for options in ({}, {"validation": "random"})
    ]
    assert errors[0] < 1.03 * errors[1]


IRREGULAR = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(60) ** 2.1 * 1013, unit="s")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TRAIN, {"horizon": 100}, r"'day' \(daily\) span 153 periods.*`horizon` to 76"),
        (
            TRAIN,
            {"series_column": "region"},
            r"repeat a period of 'day'.*2024-01-01 \(region='north",
        ),
        (TRAIN, {"series_column": "shop"}, "no column 'shop'"),
        (TRAIN, {"past_columns": ["day"]}, "'day' can be only one of"),
        (TRAIN, {"horizon": 3, "validation": "random"}, "`horizon`.*`validation`"),
        (TRAIN.drop(columns="day"), {"horizon": 3}, "holds dates or period numbers"),
        (TRAIN[:60].assign(day=IRREGULAR), {"horizon": 3}, "'day'"),
    ],
)
def test_unusable_request_names_its_cause(table, options, message):
    with pytest.raises(InputError, match=message):
        fit(table, **options)


def test_forecast_names_missing_covariates_and_unseen_series(fitted):
    with pytest.raises(InputError, match=r"'promotion', such as 2024-06-02 \(store=101\)"):
        fitted.model_.forecast()
    with pytest.raises(InputError, match="'999' in row 1 of column 'store'"):
        fitted.model_.forecast(FUTURE.assign(store=999))
    with pytest.raises(InputError, match="between 1 and 1,000"):
        fitted.model_.forecast(COVARIATES, horizon=1001)
    notices = fitted.model_.forecast(COVARIATES[1:]).notices
    assert [notice.code for notice in notices] == ["covariates_imputed"]
