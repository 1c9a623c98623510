"""Plots of time series: their history, backtests, and forecast with its band."""

from collections.abc import Mapping, Sequence
from itertools import groupby, islice
from operator import itemgetter

import numpy as np

from riskhull.core.result import Forecast, Scalar, SeriesExample
from riskhull.report.axes import Axis
from riskhull.report.formatting import format_label, format_period
from riskhull.report.plots import Mark, Plot, get_color

_MAX_PLOTTED_SERIES = 4
_MAX_DATE_LENGTH = len("2025-03-31")


def build_series_plot(example: SeriesExample, target: str) -> Plot:
    history, backtests = np.array([example.history, example.backtests], float)
    forecast, (low, high) = np.array(example.forecast), np.array(example.intervals).T
    values = np.concatenate([history, backtests, low, high])
    plot = Plot(
        title=_describe_series(example.series) or target,
        x_label="period",
        y_label=target,
        x=_make_period_axis(example.times),
        y=Axis.from_values(values[~np.isnan(values)], is_log=False),
    )
    past, future = np.split(np.arange(len(example.times)), [len(history)])
    # A band of one period needs some width to be visible.
    edges = future if len(future) > 1 else future + np.array([-0.3, 0.3])
    ends = [np.resize(end, len(edges)) for end in (low, high[::-1])]
    band = plot.trace_line(np.append(edges, edges[::-1]), np.concatenate(ends))
    plot.add_series("range", Mark("region", get_color(2), f"{band}z"))
    if len(history):
        plot.add_series("actual", Mark("line", get_color(0), plot.trace_line(past, history)))
    if not np.isnan(backtests).all():
        plot.add_series("backtest", Mark("line", get_color(1), plot.trace_line(past, backtests)))
    plot.add_series("forecast", Mark("line", get_color(2), plot.trace_line(future, forecast)))
    plot.legend.append(plot.legend.pop(0))
    return plot


def build_forecast_plots(forecast: Forecast, target: str) -> list[Plot]:
    """Plot the first few series of `forecast`."""
    plots = []
    by_series = groupby(forecast.forecasts, itemgetter("series"))
    for series, group in islice(by_series, _MAX_PLOTTED_SERIES):
        points = list(group)
        example = SeriesExample(
            series=series,
            times=[point["time"] for point in points],
            history=[],
            backtests=[],
            forecast=[point["prediction"] for point in points],
            intervals=[[point["low"], point["high"]] for point in points],
        )
        plots.append(build_series_plot(example, target))
    return plots


def _describe_series(keys: Mapping[str, Scalar]) -> str:
    return ", ".join(f"{column} {format_label(value)}" for column, value in keys.items())


def _make_period_axis(times: Sequence[str | int]) -> Axis:
    """Periods are equally spaced, and as many are labelled as fit on a phone."""
    labels = list(map(format_period, times))
    n_ticks = 3 if max(map(len, labels)) <= _MAX_DATE_LENGTH else 2
    step = -(-len(labels) // n_ticks)
    ticks = {float(index): labels[index] for index in range(step // 2, len(labels), step)}
    return Axis(-0.5, len(labels) - 0.5, is_log=False, ticks=ticks)
