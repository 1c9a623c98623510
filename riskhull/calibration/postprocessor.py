"""The conversion of one scenario's scores to `Predictions`."""

from typing import Self

import numpy as np

from riskhull.calibration.calibrator import Calibrator
from riskhull.calibration.error_model import ErrorModel
from riskhull.calibration.intervals import PredictionIntervals
from riskhull.calibration.ranges import TrainingRanges
from riskhull.calibration.sets import PredictionSets
from riskhull.core.errors import InputError
from riskhull.core.predictions import Predictions, PredictOptions
from riskhull.core.result import Label
from riskhull.core.serialization import Array, Serializable
from riskhull.metrics import Metric
from riskhull.preprocessing.features import Features


class Postprocessor(Serializable):
    """Classification has `calibrator` and `sets`; regression, `error_model` and `intervals`."""

    metric: Metric
    y_offset: float
    y_scale: float
    ranges: TrainingRanges
    decision_rule: Array | None = None
    """The argument of `metric.apply_decision_rule`."""
    calibrator: Calibrator | None = None
    sets: PredictionSets | None = None
    positive_index: int | None = None
    """The class that a probability threshold applies to."""
    error_model: ErrorModel | None = None
    intervals: PredictionIntervals | None = None
    error_cap: float | None = None
    """The absolute error at which the `capped_rmse` bound clips. Without it there is no bound."""

    @property
    def threshold(self) -> float | None:
        """For two classes, the minimum probability at which the positive class is predicted."""
        if self.calibrator is None or len(self.calibrator.biases) != 2:
            return None
        if self.decision_rule is None:
            return 0.5
        positive = self.positive_index or 0
        false_positive_cost = self.decision_rule[1 - positive] @ [1, -1]
        total_cost = false_positive_cost + self.decision_rule[positive] @ [-1, 1]
        return float(np.clip(false_positive_cost / total_cost, 0, 1)) if total_cost else None

    def predict(
        self, features: Features, scores: np.ndarray, classes: list[Label], options: PredictOptions
    ) -> Predictions:
        """Convert the (n, k) `scores` of `features`."""
        self._validate_options(options)
        out_of_range = self.ranges.find_out_of_range_columns(features.dense)
        if self.calibrator is None or self.sets is None:
            values, intervals = self._predict_regression(features.dense, scores, options.coverage)
            return Predictions(values, intervals=intervals, out_of_range_columns=out_of_range)
        probabilities, mask = self.calibrator.predict_probabilities(scores), None
        decisions = self._select_classes(probabilities, options.threshold)
        if (coverage := options.coverage) is not None:
            mask = self.sets.compute_set_mask(probabilities, coverage, classes, options.by_class)
            mask[np.arange(len(mask)), decisions] = True
        return Predictions(decisions, probabilities, mask, out_of_range_columns=out_of_range)

    def with_holdout(self, features: Features, scores: np.ndarray, y: np.ndarray) -> Self:
        """Widen sets and intervals as needed to cover these holdout rows. Decisions are unchanged.

        `y` holds class indices, or targets in their original units.
        """
        if self.calibrator and self.sets:
            sets = self.sets.with_holdout(self.calibrator.predict_probabilities(scores), y)
            return self.model_copy(update={"sets": sets})
        assert self.error_model and self.intervals
        fitted_values = scores[:, 0] * self.y_scale + self.y_offset
        with np.errstate(over="ignore"):
            scales = self.error_model.predict_scales(features.dense, fitted_values)
            residuals = (self.metric.transform_target(y) - fitted_values) / scales
        intervals = self.intervals.with_holdout(residuals, fitted_values)
        return self.model_copy(update={"intervals": intervals})

    def _validate_options(self, options: PredictOptions) -> None:
        coverage, threshold = options.coverage, options.threshold
        if coverage is not None and not 0 < coverage < 1:
            field, reason = "coverage", f"must lie between 0 and 1, such as 0.9; got {coverage}"
        elif self.calibrator is None and (options.by_class or threshold is not None):
            field = "by_class" if options.by_class else "threshold"
            reason = "applies only to classification, and this is a regression model"
        elif options.by_class and coverage is None:
            field, reason = "by_class", "applies to prediction sets. Also set `coverage`"
        elif threshold is not None and self.positive_index is None:
            field, reason = "threshold", "needs two classes, or a fit with `positive_class`"
        elif threshold is not None and not 0 <= threshold <= 1:
            field, reason = "threshold", f"must lie between 0 and 1, such as 0.2; got {threshold}"
        else:
            return
        raise InputError(f"`{field}` {reason}.", field=field)

    def _select_classes(self, probabilities: np.ndarray, threshold: float | None) -> np.ndarray:
        if threshold is None or (positive := self.positive_index) is None:
            return self.metric.apply_decision_rule(probabilities, self.decision_rule)
        is_positive = np.arange(probabilities.shape[1]) == positive
        best_negatives = np.where(is_positive, -1, probabilities).argmax(axis=1)
        return np.where(probabilities[:, positive] >= threshold, positive, best_negatives)

    def _predict_regression(
        self, X: np.ndarray, scores: np.ndarray, coverage: float | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The predicted values and, with `coverage`, (n, 2) intervals that contain them."""
        assert self.error_model and self.intervals
        fitted_values = scores[:, 0] * self.y_scale + self.y_offset
        values = self.error_model.predict_values(X, fitted_values)
        values = self.metric.inverse_transform_target(values)
        values = self.metric.apply_decision_rule(values, self.decision_rule)
        if coverage is None:
            return values, None
        scales = self.error_model.predict_scales(X, fitted_values)
        offsets = self.intervals.compute_offsets(fitted_values, coverage) * scales[:, None]
        ends = fitted_values[:, None] + self.ranges.widen_offsets(X, offsets)
        low, high = self.metric.inverse_transform_target(ends).T
        return values, np.column_stack([np.minimum(low, values), np.maximum(high, values)])
