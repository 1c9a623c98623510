"""Detection of features that track time, and of calendar features that would mislead a forecast."""

import numpy as np
from scipy.special import fdtrc

from riskhull.learners.base import cache_per_dataset
from riskhull.numerics.codes import encode_dense
from riskhull.preprocessing.calendar import make_calendar_features
from riskhull.training.data import TrainingData

_SAMPLE_ROWS, _MIN_TIME_CORRELATION = 8192, 0.95
_ANNUAL_CYCLES = ("year", "half year", "day of year", "month")
_DAYS_PER_YEAR, _MIN_DAYS, _PERIOD_DAYS = 365.2425, 320, 12
_ALPHA, _MIN_DURBIN_WATSON = 0.01, 1.2


@cache_per_dataset
def find_time_features(data: TrainingData) -> np.ndarray:
    """(d,) mask of the features that are correlated with time, so that later rows extrapolate."""
    step = 1 + len(data.y) // _SAMPLE_ROWS
    X, times = data.X[::step], data.splitter.get_times()[::step]
    if not np.ptp(times):
        return np.zeros(X.shape[1], dtype=bool)
    X, times = X - X.mean(axis=0), times - times.mean()
    threshold = _MIN_TIME_CORRELATION * np.linalg.norm(X, axis=0) * np.linalg.norm(times)
    return (np.abs(times @ X) > threshold) & [f.role in ("number", "trend") for f in data.features]


def find_cycle_features(data: TrainingData, *cycles: str) -> np.ndarray:
    """(d,) mask of the calendar features of `cycles`, for the date columns that track time."""
    columns = {data.features[index].column for index in np.flatnonzero(find_time_features(data))}
    names = {f.name for column in columns for f in make_calendar_features(column, list(cycles))}
    return np.array([feature.name in names for feature in data.features])


@cache_per_dataset
def find_spurious_features(data: TrainingData, fold: int | None) -> np.ndarray:
    """(d,) mask of the annual features, unless the training rows of `fold` show seasonality.

    Without seasonality, a model would fit a drifting level as a season and repeat it.
    """
    is_annual = find_cycle_features(data, *_ANNUAL_CYCLES)
    if not is_annual.any():
        return is_annual
    columns = [feature.column for feature in data.features]
    date_index = columns.index(columns[is_annual.argmax()])
    rows = slice(None) if fold is None else data.splits[fold].train
    days = data.X[rows, date_index] * data.features[date_index].scale
    return is_annual & (not _has_seasonality(days - days.min(), data.targets[rows]))


def _has_seasonality(days: np.ndarray, targets: np.ndarray) -> bool:
    """An F test of two annual harmonics on differenced period means, valid for a random walk."""
    if days.max() < _MIN_DAYS:
        return False
    periods, angles = encode_dense(days // _PERIOD_DAYS), 2 * np.pi * days / _DAYS_PER_YEAR
    columns = [days, *(wave(k * angles) for k in (1, 2) for wave in (np.sin, np.cos)), *targets.T]
    changes = np.diff([np.bincount(periods, column) for column in columns] / np.bincount(periods)).T
    if (dof := len(changes) - 5) < 2:
        return False
    null_error, error = (np.sum(_regress_out(changes, p, 5) ** 2, axis=0) for p in (1, 5))
    # Differencing amplifies noise and hides slow harmonics. The undifferenced levels are therefore
    # tested too, if their residuals are not autocorrelated.
    levels = np.vstack([0 * changes[0], changes.cumsum(axis=0)])
    levels = np.column_stack([np.ones(len(levels)), levels])
    null_residuals, residuals = (_regress_out(levels, p, 6) for p in (2, 6))
    level_error = np.sum(residuals**2, axis=0) + 1e-300
    is_white = np.sum(np.diff(residuals, axis=0) ** 2, axis=0) > _MIN_DURBIN_WATSON * level_error
    level_ratios = is_white * np.sum(null_residuals**2, axis=0) / level_error
    ratios = np.maximum(null_error / (error + 1e-300), level_ratios)
    return bool(fdtrc(4, dof, max(ratios.max() - 1, 0) * dof / 4) < _ALPHA / len(ratios))


def _regress_out(table: np.ndarray, n_regressors: int, first_target: int) -> np.ndarray:
    A, Y = table[:, :n_regressors], table[:, first_target:]
    return Y - A @ np.linalg.lstsq(A, Y)[0]
