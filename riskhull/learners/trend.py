"""Additive forecasts that start from the most recent level and may extend a trend.

A random walk also appears to have a trend, so one is extended only if the level changes
consistently from each period of the training rows to the next.
"""

from typing import ClassVar

import numpy as np

from riskhull.core.result import Hyperparameters
from riskhull.learners.additive import AdditiveFit, AdditiveTask
from riskhull.learners.base import CandidateTask
from riskhull.learners.targets import TrainingTarget, get_training_target
from riskhull.learners.time_features import find_time_features
from riskhull.numerics.losses import PINBALL, SQUARED, Loss, compute_gradients, fit_constant
from riskhull.numerics.piecewise_linear import PiecewiseLinearBasis
from riskhull.predictors.additive import AdditivePredictor
from riskhull.predictors.link import Link
from riskhull.training.data import TrainingData

MAX_ROWS = 30_000

_N_PERIODS, _MIN_T_STATISTIC = 8, 3.2
_HORIZONS_PER_TABLE, _N_ORIGINS, _N_WINDOWS = 16, 128, 12


class TrendTask(AdditiveTask):
    """The level is the mean of the trailing window that best predicted subsequent rows."""

    family: ClassVar[str] = "trend"

    level_only: bool = False

    def get_hyperparameters(self) -> list[Hyperparameters]:
        return CandidateTask.get_hyperparameters(self)

    def extrapolates_linearly(self, data: TrainingData) -> bool:
        return self.level_only or super().extrapolates_linearly(data)

    def estimate_seconds(self, data: TrainingData) -> float:
        additive_seconds = 0 if self.level_only else super().estimate_seconds(data)
        return 5e-4 * max(len(self.folds), 1) + additive_seconds

    def fit_split(self, data: TrainingData, index: int) -> AdditiveFit:
        return AdditiveFit(self.fit_models(data, index)[1], np.empty(0))

    def fit_models(
        self, data: TrainingData, index: int
    ) -> tuple[AdditivePredictor, AdditivePredictor]:
        """The in-sample model, which follows the level through time, and the forecast."""
        target = get_training_target(data, self.transform)
        train = self.get_splits(data)[index].train
        if target.loss.kind == PINBALL:
            target = TrainingTarget(Loss(SQUARED), data.y.astype(np.float32), Link())
        loss, times, is_time = target.loss, data.splitter.get_times(), find_time_features(data)
        train = train[np.argsort(times[train], kind="stable")]
        train = train[:: -(1 + len(train) // MAX_ROWS)][::-1]
        X = data.X[train]
        y = target.y[train]
        weights = data.weights[train].astype("f")
        times = times[train]
        if self.level_only:
            basis, constant = PiecewiseLinearBasis.create_empty(), fit_constant(loss, y, weights, 1)
            in_sample = AdditivePredictor(basis=basis, members=[constant[None]], link=target.link)
        else:
            in_sample = super().fit_split(data, index).predictor
        basis, time_index = in_sample.basis, int(is_time.argmax())
        is_static = np.append(~is_time[basis.feature_indices], True)
        components = in_sample.members[0] * [is_static, ~is_static]
        static, drift = basis.combine(X, components).T
        gradients, hessians = np.empty((2, 1, len(y)), np.float32)
        compute_gradients(loss, (static + drift)[None].astype("f"), y, weights, gradients, hessians)

        # A row's level is its drift plus one Newton step.
        offsets, mass = X[:, time_index] - X[-1, time_index], hessians[0].astype(np.float64)
        levels, slope = drift + gradients[0] / mass, 0.0
        if is_time.any() and len(y) >= _N_PERIODS:
            slope = _fit_significant_slope(offsets, levels, mass)
        if (
            data.monotone_constraints is not None
            and data.monotone_constraints[time_index] * slope < 0
        ):
            slope = 0.0
        levels -= slope * offsets
        recent = times >= times[-_select_window(levels, mass)]
        # With uninformative rows, as for a rare class, the level is shrunk toward the final drift.
        prior = 0 if loss.kind == SQUARED else 4 * weights.mean()
        level = (mass[recent] @ levels[recent] + prior * drift[-1]) / (mass[recent].sum() + prior)
        kept = is_static[:-1]
        basis = PiecewiseLinearBasis(
            feature_indices=np.append(basis.feature_indices[kept], time_index),
            parameters=np.vstack([basis.parameters[kept], [-np.inf, np.inf, X[-1, time_index], 1]]),
        )
        theta = np.append(components[0, :-1][kept], [slope, components[0, -1] + level])
        return in_sample, AdditivePredictor(basis=basis, members=[theta[None]], link=in_sample.link)


def _select_window(levels: np.ndarray, mass: np.ndarray) -> int:
    """The trailing window length with the smallest rolling-origin error."""
    n = len(levels)
    sums, masses = (np.append(0, np.cumsum(values)) for values in (mass * levels, mass))

    def compute_mean(start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return (sums[end] - sums[start]) / np.maximum(masses[end] - masses[start], 1e-30)

    horizon = max(n // _HORIZONS_PER_TABLE, 1)
    windows = np.unique(np.geomspace(1, n, _N_WINDOWS).round().astype(int))
    origins = np.linspace(max(n // 8, 1), max(n - horizon, 1), _N_ORIGINS).astype(int)
    forecasts = compute_mean(np.maximum(origins - windows[:, None], 0), origins)
    errors = forecasts - compute_mean(origins, np.minimum(origins + horizon, n))
    return int(windows[np.sum(errors**2, axis=1).argmin()])


def _fit_significant_slope(times: np.ndarray, levels: np.ndarray, mass: np.ndarray) -> float:
    """The slope of the period means, or 0 unless a t test of their differences is significant."""
    periods = np.arange(len(mass)) * _N_PERIODS // len(mass)
    times, levels = (
        np.bincount(periods, mass * values) / np.bincount(periods, mass)
        for values in (times, levels)
    )
    intervals, changes = np.diff(times), np.diff(levels)
    if not intervals.sum():
        return 0.0
    residuals = changes - intervals * changes.sum() / intervals.sum()
    if abs(changes.mean()) <= _MIN_T_STATISTIC * np.std(residuals, ddof=1) / np.sqrt(len(changes)):
        return 0.0
    centered = times - times.mean()
    return float(centered @ levels / (centered @ centered))
