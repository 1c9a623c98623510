"""Dates that are written as numbers: digits such as 20230102, Excel serials, and Unix times."""

from typing import Literal

import numpy as np

DateEncoding = Literal[
    "yyyymmdd",
    "yyyymm",
    "yyyyww",
    "yyyymmddhh",
    "yyyymmddhhmm",
    "yyyymmddhhmmss",
    "serial",
    "s",
    "ms",
    "us",
    "ns",
]
UNIX_UNITS: dict[DateEncoding, float] = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}

_DAY = 86_400.0
_SERIAL_OF_1970 = 25_569
_TIME_FIELDS = ((24, 3600), (60, 60), (60, 1))
# The years 1 to 9999, and the ranges in which an encoding is detected: 1941 or 1980 to 2100.
_VALID_RANGE = (-62_135_596_800.0, 253_402_300_800.0)
_SERIAL_RANGE, _UNIX_RANGE, _DIGITS_RANGE = (-9.2e8, 4.1e9), (3.2e8, 4.1e9), (-5.4e9, 7.3e9)
_MIN_VALID_FRACTION = 0.9


def decode_dates(values: np.ndarray, encoding: DateEncoding) -> np.ndarray:
    """Return timestamps, with NaN for a number that is not a date in this encoding."""
    values = np.where(np.abs(values) < 1e21, values, np.nan).astype(np.float64)
    if encoding in UNIX_UNITS:
        timestamps = values / UNIX_UNITS[encoding]
    elif encoding == "serial":
        timestamps = np.round((values - _SERIAL_OF_1970) * _DAY, 3)
    else:
        timestamps = _decode_digits(values, encoding)
    return np.where(_is_within(timestamps, _VALID_RANGE), timestamps, np.nan)


def detect_date_encoding(values: np.ndarray, candidates: list[DateEncoding]) -> DateEncoding | None:
    """Return the first candidate under which nearly all `values` are plausible dates."""
    values = values[~np.isnan(values)]
    for encoding in candidates if len(values) else ():
        bounds = _UNIX_RANGE if encoding in UNIX_UNITS else _DIGITS_RANGE
        bounds = _SERIAL_RANGE if encoding == "serial" else bounds
        if _is_within(decode_dates(values, encoding), bounds).mean() >= _MIN_VALID_FRACTION:
            return encoding
    return None


def _is_within(timestamps: np.ndarray, bounds: tuple[float, float]) -> np.ndarray:
    return (timestamps >= bounds[0]) & (timestamps < bounds[1])


def _decode_digits(values: np.ndarray, encoding: DateEncoding) -> np.ndarray:
    n_digits = len(encoding)
    is_valid = (values >= 10 ** (n_digits - 1)) & (values < 10**n_digits) & (values % 1 == 0)
    digits = np.where(is_valid, values, 0).astype(np.int64)
    years = digits // 10 ** (n_digits - 4) - 1970
    first, *others = (digits // 10**power % 100 for power in range(n_digits - 6, -1, -2))
    if encoding == "yyyyww":
        # Week 1 has January 4, and day 0 was a Thursday.
        fourth = years.astype("datetime64[Y]").astype("datetime64[D]").view(np.int64) + 3
        days = fourth - (fourth + 3) % 7 + 7 * (first - 1)
        return np.where(is_valid & (first >= 1) & (first <= 53), days * _DAY, np.nan)
    months = (12 * years + first - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (others[0] - 1 if others else 0) * np.timedelta64(
        1, "D"
    )
    is_valid &= (first >= 1) & (first <= 12) & (dates.astype(months.dtype) == months)
    timestamps = dates.view(np.int64) * _DAY
    for field, (limit, seconds) in zip(others[1:], _TIME_FIELDS, strict=False):
        is_valid &= field < limit
        timestamps += field * seconds
    return np.where(is_valid, timestamps, np.nan)
