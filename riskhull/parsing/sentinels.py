"""Sentinels: numbers such as -999 and dates such as 9999-12-31 that encode a missing value."""

import re

import numpy as np

# Runs of nines, survey codes, the limits of integer types, and scientific fill values.
_SENTINEL = re.compile(
    r"-?(?:9{2,}(?:\.9+|\.25)?|9{2,}[78]|7{3,}|8{3,}|3276[78]|65535|214748364[78]|4294967295)|-[19]"
)
_FILL_VALUE = re.compile(r"-?(?:1e\+(?:20|3[0-8]|99)|9\.96921e\+36|3\.40282e\+38)")
_MAX_SENTINELS = 4
# A sentinel's distance from the other values, as a multiple of their range.
_OUTLIER_FACTOR = 5
_MIN_DISTINCT_VALUES = 10
_NINES = 10.0 ** np.arange(3, 13) - 1
UNAMBIGUOUS_SENTINELS = np.concatenate(
    [-_NINES, _NINES[1:], [-999.25, -999.9, -999.99, -9999.9, -32768]]
)
# The date limits of databases and spreadsheets, and the usual encodings of "never".
_MIN_DATES = ["0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01"]
_MAX_DATES = ["2099-12-31", "2262-04-11", "2999-12-31", "4712-12-31", "9999-01-01", "9999-12-31"]
_SENTINEL_DAYS = np.array(_MIN_DATES + _MAX_DATES, dtype="datetime64[D]").astype(float)
_DECADE_SECONDS = 3652 * 86_400.0


def find_sentinels(values: np.ndarray, /) -> list[float]:
    """Return the extreme values that match a sentinel pattern and are outliers. Takes no NaN."""
    if not len(values) or not (_matches_sentinel(values.min()) or _matches_sentinel(values.max())):
        return []
    others = np.unique(values)
    candidates: list[float] = []
    while len(others) > 2 and len(candidates) < _MAX_SENTINELS:
        ends = [end for end in (0, -1) if _matches_sentinel(others[end])]
        if not ends:
            break
        end = max(ends, key=lambda end: abs(others[end]))
        candidates.append(float(others[end]))
        others = np.delete(others, end)
    # A rejected candidate is a real value, and widens the range that the next one must exceed.
    while candidates and not _is_outlier(candidates[-1], others):
        others = np.sort(np.append(others, candidates.pop()))
    return [value for value in candidates if _is_outlier(value, others)]


def find_date_sentinels(timestamps: np.ndarray, /) -> list[float]:
    """Return the timestamps that fall on a sentinel date and are outliers."""
    is_candidate = np.isin(timestamps // 86_400, _SENTINEL_DAYS)
    others = timestamps[~is_candidate]
    if not 0 < len(others) < len(timestamps):
        return []
    candidates = np.unique(timestamps[is_candidate])
    margin = max(np.ptp(others) / 2, _DECADE_SECONDS)
    is_outlier = (candidates < others.min() - margin) | (candidates > others.max() + margin)
    return candidates[is_outlier].tolist()


def is_unseen_sentinel(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Return a mask of the unambiguous sentinels outside the training range `low` to `high`."""
    margin = _OUTLIER_FACTOR * (high - low)
    is_outlier = (values < low - margin) | (values > high + margin) | ((values < 0) & (low >= 0))
    return is_outlier & np.isin(values, UNAMBIGUOUS_SENTINELS) if is_outlier.any() else is_outlier


def _matches_sentinel(value: float) -> bool:
    # Seven significant digits also match a sentinel that was stored as float32.
    digits = f"{value:.0f}" if value % 1 == 0 and abs(value) < 1e15 else f"{value:.7g}"
    return bool(_SENTINEL.fullmatch(digits) or _FILL_VALUE.fullmatch(f"{value:.6g}"))


def _is_outlier(value: float, others: np.ndarray) -> bool:
    low, high = others[0], others[-1]
    if value in (-1, -9):
        is_distant = low - value > (high - low) / _OUTLIER_FACTOR
        return len(others) >= _MIN_DISTINCT_VALUES and low > 0 and is_distant
    if value < 0:
        return low >= 0 or low - value > _OUTLIER_FACTOR * (high - low)
    sample = others[:: len(others) // 100 + 1].tolist()
    are_prices = sum(f"{other:.7g}".endswith("9") for other in sample) > max(len(sample) / 3, 1)
    return not are_prices and value - high > _OUTLIER_FACTOR * (high - low)
