"""A few series' history, backtests and forecast, for the report to plot."""

import numpy as np

from riskhull.core.result import SeriesExample
from riskhull.model.forecaster import Forecaster
from riskhull.timeseries.features import ForecastRows

_MAX_EXAMPLES, _PLOTTED_HORIZONS, _MIN_PLOTTED_PERIODS = 3, 5, 60
_COVERAGE = 0.9


def make_series_plots(
    forecaster: Forecaster, rows: ForecastRows, backtests: np.ndarray
) -> list[SeriesExample]:
    """A large, a median and a small series, by their mean on the backtested `rows`."""
    counts = np.bincount(rows.series)
    sizes = np.bincount(rows.series, np.abs(backtests))[counts > 0] / counts[counts > 0]
    ranked = np.flatnonzero(counts)[np.argsort(-sizes, kind="stable")]
    ranks = np.unique(np.linspace(0, 0.9 * len(ranked), _MAX_EXAMPLES).astype(int))
    return [_make_example(forecaster, series, rows, backtests) for series in ranked[ranks].tolist()]


def _make_example(
    forecaster: Forecaster, series: int, rows: ForecastRows, backtests: np.ndarray
) -> SeriesExample:
    history, horizon = forecaster.history, forecaster.horizon
    origin = history.origins[series]
    start = origin + 1 - max(_PLOTTED_HORIZONS * horizon, _MIN_PLOTTED_PERIODS)
    periods = np.arange(max(start, history.first_periods[series]), origin + horizon + 1)
    past, future = periods[:-horizon], periods[-horizon:]
    values = history.values[history.locate(np.full(len(past), series), past)]

    # Of a window with several origins, plot those whose forecasts do not overlap.
    plotted, end = np.full(len(past), np.nan), origin
    for backtest_origin in np.unique(rows.origins[rows.series == series])[::-1]:
        if backtest_origin + horizon <= end:
            is_shown = (rows.series == series) & (rows.origins == backtest_origin)
            is_shown &= rows.periods >= past[0]
            plotted[rows.periods[is_shown] - past[0]], end = backtests[is_shown], backtest_origin

    covariates = np.tile(forecaster.covariate_means, (horizon, 1))
    parsed = np.column_stack([np.full(horizon, series), future, covariates])
    forecast = forecaster.predict(parsed, _COVERAGE)
    assert forecast.intervals is not None
    return SeriesExample(
        series=forecaster.layout.get_keys(series),
        times=forecaster.layout.format_periods(periods),
        history=_to_optional(forecaster.metric.inverse_transform_target(values)),
        backtests=_to_optional(plotted),
        forecast=forecast.decisions.tolist(),
        intervals=forecast.intervals.tolist(),
    )


def _to_optional(values: np.ndarray) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.tolist()]
