"""Calendar features in ONNX, from (n, 1) float64 seconds since 1970."""

from collections.abc import Callable
from functools import partial

import numpy as np

from riskhull.numerics.onnx_graph import Tensor, concatenate
from riskhull.preprocessing.calendar import SECONDS_PER_DAY, SECONDS_PER_YEAR
from riskhull.tables.column_format import ColumnFormat

_TRANSITION_YEARS = "1970", "2070"
# The Gregorian calendar repeats after 400 years.
_DAYS_PER_ERA = 146_097
_MONTH_STARTS = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])


def convert_to_local(instants: Tensor, column_format: ColumnFormat) -> Tensor:
    """`column_format.to_local`, with the zone's transitions in `_TRANSITION_YEARS`."""
    days = np.arange(*(np.datetime64(year, "D") for year in _TRANSITION_YEARS))
    starts = days.astype(np.int64) * SECONDS_PER_DAY
    changing = starts[np.flatnonzero(np.diff(column_format.to_local(starts) - starts))]
    times = np.append(starts[0], changing[:, None] + np.arange(60, SECONDS_PER_DAY + 1, 60))
    offsets = column_format.to_local(times) - times
    if not offsets.any():
        return instants
    transitions = np.flatnonzero(np.diff(offsets)) + 1
    if not len(transitions):
        return instants + offsets[0]
    is_passed = (instants >= times[transitions]).astype(np.float64)
    return instants + is_passed.dot_rows(np.diff(offsets)[None, transitions - 1], offsets[:1])


def _compute_remainder(values: Tensor, period: float) -> Tensor:
    return values - (values / period).floor() * period


def _compute_phase(timestamps: Tensor, period: float) -> Tensor:
    return timestamps / period - (timestamps / period).floor()


def _compute_sinusoids(timestamps: Tensor, period: float, amplitude: float = 1.0) -> Tensor:
    angles = _compute_phase(timestamps, period) * (2 * np.pi)
    # A tree may split between sin(x) and sin(pi - x), which differ only by rounding. For a single
    # value, onnxruntime calls the C library as NumPy does, and not its own vectorized routine.
    (values,) = angles.graph.map_rows(
        lambda angle: [concatenate([angle.sin(), angle.cos()])], angles
    )
    return values.reshape(-1, 2) * amplitude


def _count_days(timestamps: Tensor) -> Tensor:
    return (timestamps / SECONDS_PER_DAY).floor().clip(-1e9, 1e9)


def _count_days_before(years: Tensor) -> Tensor:
    """The number of days in the first `years` years of an era that starts in 2001."""
    return (years / [1, 4, 100, 400]).floor() @ np.array([[365], [1], [-1], [1]])


def _compute_month_offsets(timestamps: Tensor) -> Tensor:
    """(n, 13) the days since the first of each month of the year, and since the next 1 January."""
    era_start = np.datetime64("2001-01-01").astype(np.int64)
    days = _compute_remainder(_count_days(timestamps) - era_start, _DAYS_PER_ERA)
    estimate = (days * 400 / _DAYS_PER_ERA).floor()
    years = estimate + (days >= _count_days_before(estimate + 1))
    leap_days = _count_days_before(years + 1) - _count_days_before(years) - 365
    return days - _count_days_before(years) - _MONTH_STARTS - leap_days * (np.arange(13) >= 2)


def _compute_month_indicators(timestamps: Tensor) -> Tensor:
    offsets, months = _compute_month_offsets(timestamps), np.arange(12)
    is_current = (offsets.take(months, 1) >= 0) & (offsets.take(months + 1, 1) < 0)
    return is_current.astype(np.float64)


def _compute_year_fraction(timestamps: Tensor) -> Tensor:
    offsets = _compute_month_offsets(timestamps)
    return offsets.take([0], 1) / (offsets.take([0], 1) - offsets.take([12], 1) - 1)


def _compute_month_fraction(timestamps: Tensor) -> Tensor:
    offsets, months = _compute_month_offsets(timestamps), np.arange(12)
    fractions = offsets.take(months, 1) / (
        offsets.take(months, 1) - offsets.take(months + 1, 1) - 1
    )
    return (fractions * _compute_month_indicators(timestamps)).reduce("Sum", keepdims=True)


def _compute_weekday_indicators(timestamps: Tensor) -> Tensor:
    return _compute_remainder(_count_days(timestamps) + 3, 7).equal(np.arange(7)).astype(np.float64)


CYCLE_CONVERTERS: dict[str, Callable[[Tensor], Tensor]] = {
    "year": partial(_compute_sinusoids, period=SECONDS_PER_YEAR),
    "half year": partial(_compute_sinusoids, period=SECONDS_PER_YEAR / 2, amplitude=0.5),
    "day of year": _compute_year_fraction,
    "month": _compute_month_indicators,
    "day of month": _compute_month_fraction,
    "week": partial(_compute_sinusoids, period=7 * SECONDS_PER_DAY),
    "weekday": _compute_weekday_indicators,
    "day": partial(_compute_sinusoids, period=SECONDS_PER_DAY),
    "half day": partial(_compute_sinusoids, period=SECONDS_PER_DAY / 2, amplitude=0.5),
    "hour": partial(_compute_phase, period=SECONDS_PER_DAY),
}
"""The counterpart of each of `calendar.CYCLES`."""
