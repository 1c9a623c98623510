"""Calendar features: the position of a timestamp in its day, week, month and year.

Sinusoids suit kernels, indicators suit linear models, and elapsed fractions suit trees.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from riskhull.preprocessing.base import Feature

SECONDS_PER_DAY = 86_400.0
SECONDS_PER_YEAR = 365.2425 * SECONDS_PER_DAY
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_MONTHS = "January February March April May June July August September October November December"
_SAMPLE_SIZE = 20_000
# Dates that cover a smaller fraction of their range, as birthdays do, get no daily features.
_MIN_DAILY_COVERAGE = 0.03


@dataclass(frozen=True)
class Cycle:
    """A group of calendar features."""

    labels: list[str]
    compute: Callable[[np.ndarray], np.ndarray]
    """Maps (n,) timestamps to (n, n_labels) features."""
    binary: bool = False


def _make_sinusoids(name: str, period: float, amplitude: float = 1.0) -> Cycle:
    def compute(timestamps: np.ndarray) -> np.ndarray:
        angles = 2 * np.pi * (timestamps / period % 1)
        return amplitude * np.array([np.sin(angles), np.cos(angles)]).T

    return Cycle([f"sine of time of {name}", f"cosine of time of {name}"], compute)


def _make_indicators(labels: str, get_index: Callable[[np.ndarray], np.ndarray]) -> Cycle:
    rows = np.eye(len(labels.split()))
    return Cycle(
        labels.split(), lambda timestamps: rows[get_index(timestamps) % len(rows)], binary=True
    )


def _to_days(timestamps: np.ndarray) -> np.ndarray:
    return (timestamps // SECONDS_PER_DAY).clip(-1e9, 1e9).astype(np.int64).view("datetime64[D]")


def _to_month_indices(timestamps: np.ndarray) -> np.ndarray:
    return _to_days(timestamps).astype("datetime64[M]").view(np.int64)


def _compute_elapsed_fraction(unit: Literal["M", "Y"], timestamps: np.ndarray) -> np.ndarray:
    """Return 0 on the first day of the month or year, rising to 1 on the last."""
    days = _to_days(timestamps)
    period = days.astype(f"datetime64[{unit}]")
    first_day = period.astype(days.dtype)
    last_day = (period + np.timedelta64(1, unit)).astype(days.dtype) - np.timedelta64(1, "D")
    return ((days - first_day) / (last_day - first_day))[:, None]


CYCLES = {
    "year": _make_sinusoids("year", SECONDS_PER_YEAR),
    "half year": _make_sinusoids("half year", SECONDS_PER_YEAR / 2, amplitude=0.5),
    "day of year": Cycle(["day of year"], partial(_compute_elapsed_fraction, "Y")),
    "month": _make_indicators(_MONTHS, _to_month_indices),
    "day of month": Cycle(["day of month"], partial(_compute_elapsed_fraction, "M")),
    "week": _make_sinusoids("week", 7 * SECONDS_PER_DAY),
    # The first day of 1970 was a Thursday.
    "weekday": _make_indicators(_WEEKDAYS, lambda times: _to_days(times).view(np.int64) + 3),
    "day": _make_sinusoids("day", SECONDS_PER_DAY),
    "half day": _make_sinusoids("half day", SECONDS_PER_DAY / 2, amplitude=0.5),
    "hour": Cycle(["hour"], lambda timestamps: (timestamps / SECONDS_PER_DAY % 1)[:, None]),
}


def select_cycles(timestamps: np.ndarray) -> list[str]:
    """Return the cycles that the timestamps cover sufficiently and vary in."""
    n_days = np.ptp(timestamps) / SECONDS_PER_DAY
    sample = np.unique(timestamps[:: len(timestamps) // _SAMPLE_SIZE + 1])
    is_daily = len(np.unique(sample // SECONDS_PER_DAY)) >= max(_MIN_DAILY_COVERAGE * n_days, 5)
    is_supported = {
        "year": n_days >= 180,
        "half year": n_days >= 300 and is_daily,
        "day of year": n_days >= 180 and is_daily,
        "month": n_days >= 690
        and len(np.unique(_to_month_indices(sample))) >= max(n_days / 100, 8),
        "day of month": n_days >= 56 and is_daily,
        "week": n_days >= 7 and not is_daily and n_days < 3650,
        "weekday": n_days >= 7 and is_daily,
        "day": n_days >= 1,
        "half day": n_days >= 1 and is_daily,
        "hour": n_days >= 1 and is_daily,
    }
    return [
        name
        for name, cycle in CYCLES.items()
        if is_supported[name] and cycle.compute(sample).var(axis=0).sum() > 0.0025
    ]


def make_calendar_features(column: str, cycles: list[str]) -> list[Feature]:
    return [
        Feature(name=f"{column} ({label})", column=column, role="calendar", binary=cycle.binary)
        for cycle in map(CYCLES.__getitem__, cycles)
        for label in cycle.labels
    ]


def write_calendar_features(timestamps: np.ndarray, cycles: list[str], out: np.ndarray) -> None:
    """Fill the first columns of `out`."""
    start = 0
    for cycle in map(CYCLES.__getitem__, cycles):
        out[:, start : start + len(cycle.labels)] = cycle.compute(timestamps)
        start += len(cycle.labels)
