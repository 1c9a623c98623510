"""Rolling-origin backtests: which (series, origin, step) rows train and validate a forecast."""

from dataclasses import dataclass

import numpy as np

from riskhull.core.random import create_rng
from riskhull.core.serialization import Array
from riskhull.model_selection.series_detection import get_typical_length
from riskhull.model_selection.splitters import Split, Splitter
from riskhull.timeseries.features import ForecastRows
from riskhull.timeseries.history import History, find_common_end

TRAINING_ONLY = -1

_MAX_WINDOWS = 3
# With few series, a window is longer than the horizon and has several origins.
_WINDOW_OBSERVATIONS, _MAX_WINDOW_FRACTION = 400, 0.1
_MIN_WINDOW_ROWS, _MAX_WINDOW_ROWS = 3000, 40_000
_MIN_HISTORY_FRACTION = 0.25
_MIN_TRAINING_ROWS, _MAX_TRAINING_ROWS = 30_000, 300_000


@dataclass(frozen=True, kw_only=True)
class RollingOriginSplitter(Splitter):
    """Each window is forecast by a model that was trained on targets up to its first origin."""

    requires_refit = True
    allows_leave_one_out = False
    min_folds = 1

    windows: Array
    """The window that each row validates, from the earliest, or `TRAINING_ONLY`."""
    ages: Array
    """The periods from each row's target to the end of its series."""
    window_length: int

    @property
    def n_windows(self) -> int:
        return int(self.windows.max()) + 1

    def make_folds(self, n_folds: int = 5, n_forward_folds: int | None = None) -> list[Split]:
        return [
            Split(
                self.get_training_rows(self.n_windows - window),
                np.flatnonzero(self.windows == window),
            )
            for window in range(self.n_windows)
        ]

    def compute_recency_weights(self, horizon: int) -> np.ndarray:
        """Recent backtests say more about the next forecast, and had nearly all its history."""
        return 0.5 ** (self.ages / np.sqrt(horizon * self.window_length))

    def get_training_rows(self, n_excluded_windows: int = 0) -> np.ndarray:
        is_earlier = self.ages >= n_excluded_windows * self.window_length
        return np.flatnonzero((self.windows == TRAINING_ONLY) & is_earlier)


def plan_backtests(
    history: History, horizon: int, season_length: int, seed: int
) -> tuple[ForecastRows, RollingOriginSplitter]:
    """Sample the training rows, and list the validation rows of each window."""
    rng, length = create_rng(seed, "backtests"), get_typical_length(np.diff(history.offsets))
    window_length = min(
        _WINDOW_OBSERVATIONS // history.n_series, int(_MAX_WINDOW_FRACTION * length)
    )
    window_length = max(window_length, horizon)
    n_windows = min(int((1 - _MIN_HISTORY_FRACTION) * length) // window_length, _MAX_WINDOWS)
    parts = [_sample_training_rows(history, horizon, season_length, length, rng)]
    for index in range(max(n_windows, 1), 0, -1):
        rows = _list_window_rows(history, horizon, index * window_length, window_length, rng)
        ages = history.origins[parts[0].series] - parts[0].periods
        if len(rows) and ages.max() >= index * window_length:
            parts.append(rows)
        else:
            del parts[1:]  # Windows must be consecutive, and end with the series.
    fields = zip(*((part.series, part.origins, part.steps) for part in parts), strict=True)
    rows = ForecastRows(*map(np.concatenate, fields))
    splitter = RollingOriginSplitter(
        len(rows),
        seed,
        windows=np.repeat(np.arange(len(parts)) + TRAINING_ONLY, [*map(len, parts)]),
        ages=history.origins[rows.series] - rows.periods,
        window_length=window_length,
    )
    return rows, splitter


def estimate_row_count(n_observations: int, n_series: int, horizon: int) -> int:
    """An upper bound on the rows of `plan_backtests`."""
    window_rows = min(max(n_series * horizon, _MIN_WINDOW_ROWS), _MAX_WINDOW_ROWS)
    return _count_training_rows(n_observations) + _MAX_WINDOWS * window_rows


def _count_training_rows(n_observations: int) -> int:
    return min(max(n_observations // 4, _MIN_TRAINING_ROWS), _MAX_TRAINING_ROWS)


def _sample_training_rows(
    history: History, horizon: int, season_length: int, length: int, rng: np.random.Generator
) -> ForecastRows:
    """Recent targets are drawn more often. An origin needs a season of history, if there is one."""
    series, periods, _ = history.list_observations()
    min_history = np.minimum(np.diff(history.offsets) // 6, season_length)
    max_steps = np.minimum(periods - (history.first_periods + min_history)[series], horizon)
    weights = np.exp(-2 * (history.origins[series] - periods) / length) * (max_steps > 0)
    n_rows = min(_count_training_rows(len(series)), 2 * int(max_steps.clip(0).sum()))
    picked = np.sort(rng.choice(len(series), n_rows, p=weights / weights.sum()))
    steps = rng.integers(1, max_steps[picked] + 1)
    return ForecastRows(series[picked], periods[picked] - steps, steps)


def _list_window_rows(
    history: History, horizon: int, age: int, window_length: int, rng: np.random.Generator
) -> ForecastRows:
    """The observed targets within `horizon` of origins from `age` periods before the end."""
    ends, lengths = history.origins, np.diff(history.offsets)
    is_eligible = lengths - age >= np.maximum(_MIN_HISTORY_FRACTION * lengths, 1)
    # Where most series end together, one that ended long before lies within the training range.
    if (common_end := find_common_end(ends)) is not None:
        is_eligible &= ends == common_end
    eligible = rng.permutation(np.flatnonzero(is_eligible))[: max(_MAX_WINDOW_ROWS // horizon, 1)]
    n_origins = max(_MIN_WINDOW_ROWS // (history.n_series * horizon), 1)
    delays = np.unique(np.linspace(0, window_length - horizon, n_origins).astype(np.int64))
    grid = np.meshgrid(np.sort(eligible), delays, np.arange(1, horizon + 1), indexing="ij")
    series, delays, steps = (axis.ravel() for axis in grid)
    rows = ForecastRows(series, ends[series] - age + delays, steps)
    return rows.take(
        np.flatnonzero(~np.isnan(history.values[history.locate(series, rows.periods)]))
    )
