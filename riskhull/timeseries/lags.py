"""Lags, rolling means and volatility of one series, as they were known at each origin."""

import numpy as np

from riskhull.core.jit import njit

N_RECENT_VALUES = 3
SEASONAL_LAG_NAMES = (
    "last value at this phase",
    "value two cycles ago",
    "mean at this phase",
    "median at this phase",
    "last change to this phase",
    "mean change to this phase",
    "smoothed change to this phase",
)
STATISTIC_NAMES = (
    "level",
    "magnitude",
    "volatility",
    "seasonal volatility",
    "recent volatility",
    "fraction of zeros",
    "periods since nonzero",
    "periods since observed",
)
_MAX_CYCLES = 8


@njit(nogil=True, cache=True, error_model="numpy")
def compute_lags(
    values: np.ndarray,
    season_lengths: np.ndarray,
    windows: np.ndarray,
    level_window: int,
    origins: np.ndarray,
    steps: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Lags in the target's units, and the statistics of `STATISTIC_NAMES`.

    The lags are the most recent values, a mean for each of `windows`, and `SEASONAL_LAG_NAMES` for
    each season length. `values` has NaN for missing periods and starts with an observation.
    """
    values = values[: origins[-1] + 1]
    previous, zero_runs = np.zeros(len(values) + 1, np.int64), np.zeros(len(values) + 1)
    changes, seasonal_changes = np.full(len(values), np.nan), np.full(len(values), np.nan)
    for t, value in enumerate(values):
        is_observed = not np.isnan(value)
        previous[t + 1] = t if is_observed else previous[t]
        zero_runs[t + 1] = 0 if is_observed and value != 0 else zero_runs[t] + is_observed
        if t > 0:
            changes[t] = abs(value - values[previous[t]])
        if t >= season_lengths[0]:
            seasonal_changes[t] = abs(value - values[t - season_lengths[0]])
    sums, magnitudes = _accumulate(values), _accumulate(np.abs(values))
    zeros = _accumulate(np.where(np.isnan(values), np.nan, (values == 0) * 1.0))
    change_sums, seasonal_sums = _accumulate(changes), _accumulate(seasonal_changes)

    first_seasonal, width = N_RECENT_VALUES + len(windows), len(SEASONAL_LAG_NAMES)
    lags = np.empty((len(origins), first_seasonal + width * len(season_lengths)))
    statistics = np.empty((len(origins), len(STATISTIC_NAMES)))
    buffer, long_window = np.empty(_MAX_CYCLES), max(4 * level_window, 48)
    for row, origin in enumerate(origins):
        # Windows end at the last observation, so a missing stretch does not empty them.
        latest, target = previous[origin + 1], origin + steps[row]
        end, level = latest + 1, _average(sums, latest + 1, level_window, 0.0)
        for index in range(N_RECENT_VALUES):
            lags[row, index], latest = values[latest], previous[latest]
        for index, window in enumerate(windows):
            lags[row, N_RECENT_VALUES + index] = _average(sums, end, window, level)
        for index, length in enumerate(season_lengths):
            start = first_seasonal + index * width
            out = lags[row, start : start + width]
            _write_seasonal_lags(values, sums, end, target, length, level_window, buffer, out)
        volatility = _average(change_sums, end, long_window, 0.0)
        statistics[row] = (
            level,
            _average(magnitudes, end, end, 0.0),
            volatility,
            _average(seasonal_sums, end, 2 * long_window, volatility),
            _average(change_sums, end, level_window, 0.0),
            _average(zeros, end, 2 * level_window, 0.0),
            zero_runs[end],
            float(target - end + 1),
        )
    return lags, statistics


@njit(nogil=True, cache=True, error_model="numpy")
def _write_seasonal_lags(
    values: np.ndarray,
    sums: np.ndarray,
    end: int,
    target: int,
    season_length: int,
    level_window: int,
    buffer: np.ndarray,
    out: np.ndarray,
) -> None:
    """A change is how the series moved from the same origin to the same target, cycles ago."""
    level, radius = _average(sums, end, level_window, 0.0), max(season_length // 50, 1)
    out[:], first_cycle = level, (target - end) // season_length + 1
    n_values, n_changes, change_sum, smoothed_sum = 0, 0, 0.0, 0.0
    for cycle in range(first_cycle, first_cycle + len(buffer)):
        t = target - cycle * season_length
        if t < 0 or np.isnan(values[t]):
            continue
        buffer[n_values] = values[t]
        n_values += 1
        past_level = _average(sums, end - cycle * season_length, level_window, np.nan)
        if np.isnan(past_level):
            continue
        growth = min(max(level / past_level, 0.5), 2.0) if min(level, past_level) > 0 else 1.0
        if n_changes == 0:
            out[4] += growth * (values[t] - past_level)
        n_changes += 1
        change_sum += growth * (values[t] - past_level)
        stop = min(t + radius + 1, end)
        smoothed_sum += growth * (_average(sums, stop, stop - t + radius, 0.0) - past_level)
    if n_values:
        out[0], out[1] = buffer[0], buffer[min(1, n_values - 1)]
        out[2] = buffer[: min(3, n_values)].mean()
        for stop in range(1, n_values):  # Insertion sort; np.median allocates.
            for index in range(stop, 0, -1):
                low, high = buffer[index - 1], buffer[index]
                buffer[index - 1], buffer[index] = min(low, high), max(low, high)
        out[3] = (buffer[(n_values - 1) // 2] + buffer[n_values // 2]) / 2
    if n_changes:
        out[5] += change_sum / n_changes
        out[6] += smoothed_sum / n_changes


@njit(nogil=True, cache=True)
def _accumulate(values: np.ndarray) -> np.ndarray:
    """(n + 1, 2) running sums and counts of the values that are not NaN."""
    totals = np.zeros((len(values) + 1, 2))
    for t, value in enumerate(values):
        is_observed = not np.isnan(value)
        totals[t + 1, 0] = totals[t, 0] + (value if is_observed else 0.0)
        totals[t + 1, 1] = totals[t, 1] + is_observed
    return totals


@njit(nogil=True, cache=True, error_model="numpy", inline="always")
def _average(totals: np.ndarray, end: int, length: int, default: float) -> float:
    start, stop = max(end - length, 0), max(end, 0)
    count = totals[stop, 1] - totals[start, 1]
    return (totals[stop, 0] - totals[start, 0]) / count if count else default
