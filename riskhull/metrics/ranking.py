"""Metrics that depend only on the order of the rows by probability."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from riskhull.core.options import MetricName
from riskhull.core.predictions import Predictions
from riskhull.metrics.base import Measurement, ProportionMetric, ReportText
from riskhull.metrics.evaluation_set import EvaluationSet


@dataclass(frozen=True)
class ThresholdCounts:
    """The distinct scores in decreasing order, and the weight of the rows with each."""

    thresholds: np.ndarray
    positive_weights: np.ndarray
    negative_weights: np.ndarray
    threshold_indices: np.ndarray
    """(n,) each row's index in `thresholds`."""
    is_positive: np.ndarray
    """(n,)"""

    @classmethod
    def from_scores(
        cls, scores: np.ndarray, is_positive: np.ndarray, weights: np.ndarray
    ) -> ThresholdCounts:
        negated, indices = np.unique(-scores, return_inverse=True)
        positives, negatives = (
            np.bincount(indices, weights * mask) for mask in (is_positive, ~is_positive)
        )
        return cls(-negated, positives, negatives, indices, is_positive)

    def accumulate_weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights of the true positives and the predicted positives by threshold."""
        positives = self.positive_weights
        return np.cumsum(positives), np.cumsum(positives + self.negative_weights)

    def compute_auc(self) -> Measurement:
        """The influence is the placement value of DeLong, DeLong and Clarke-Pearson (1988)."""
        positives, negatives = self.positive_weights, self.negative_weights
        positive_total, negative_total = positives.sum(), negatives.sum()
        negatives_below = 1 - (np.cumsum(negatives) - negatives / 2) / negative_total
        positives_above = (np.cumsum(positives) - positives / 2) / positive_total
        area = float(positives @ negatives_below / positive_total)
        influence = np.where(
            self.is_positive,
            ((negatives_below - area) / positive_total)[self.threshold_indices],
            ((positives_above - area) / negative_total)[self.threshold_indices],
        )
        return Measurement(max(area, 0.0), influence * (positive_total + negative_total))

    def compute_average_precision(self) -> Measurement:
        true_positives, predicted = self.accumulate_weights()
        precision = true_positives / predicted
        recall_steps = self.positive_weights / true_positives[-1]
        area = float(recall_steps @ precision)
        # A row changes the precision at its own threshold and at every lower one.
        gain, loss = (
            np.cumsum((recall_steps * factor / predicted)[::-1])[::-1] for factor in (1, precision)
        )
        gain = (precision - area) / true_positives[-1] + gain
        influence = self.is_positive * gain[self.threshold_indices] - loss[self.threshold_indices]
        return Measurement(area, influence * predicted[-1])


class Auc(ProportionMetric):
    """The area under the ROC curve. With over two classes, the one-vs-rest macro average."""

    metric: MetricName = "auc"
    needs_probabilities = True
    is_rank_based = True
    report_text = ReportText(
        "AUC",
        "ranks new rows with an AUC of about {value}",
        "Ranking them at random has an AUC of {value}",
    )

    def get_target_error(self, y: np.ndarray) -> str | None:
        return None if np.ptp(y) else "needs rows of at least two classes"

    def compute_value(self, truth: EvaluationSet, predictions: Predictions) -> Measurement:
        labels = np.flatnonzero(truth.compute_class_frequencies() * bool(np.ptp(truth.y)))
        if predictions.required_probabilities.shape[1] == 2 and truth.y.min() >= 0:
            labels = labels[1:]  # The two areas are equal.
        areas = map(ThresholdCounts.compute_auc, _count_by_class(truth, predictions, labels))
        return _macro_average(areas, len(truth), default=0.5)

    def compute_max_trials_per_row(
        self, truth: EvaluationSet, predictions: Predictions, value: float
    ) -> float:
        if not np.ptp(truth.y):
            return 0.0
        frequencies = truth.compute_class_frequencies()
        frequencies = frequencies[frequencies > 0]
        # A placement value has about a quarter of the variance of a Bernoulli trial.
        n_areas = len(frequencies) if len(frequencies) > 2 else 1
        return 4 * n_areas**2 / float(np.sum(1 / frequencies))

    def compute_baseline(self, truth: EvaluationSet, n_classes: int) -> float:
        return 0.5


class AveragePrecision(ProportionMetric):
    """The average precision of the positive class, or the macro average if there is none."""

    metric: MetricName = "average_precision"
    needs_probabilities = True
    is_rank_based = True
    report_text = ReportText(
        "average precision",
        "ranks new rows with an average precision of about {value}",
        "Ranking them at random has an average precision of {value}",
    )

    def get_target_error(self, y: np.ndarray) -> str | None:
        return self._get_positive_class_error(y)

    def compute_value(self, truth: EvaluationSet, predictions: Predictions) -> Measurement:
        counts = _count_by_class(truth, predictions, self._compute_frequencies(truth))
        areas = map(ThresholdCounts.compute_average_precision, counts)
        return _macro_average(areas, len(truth), default=0.0)

    def compute_max_trials_per_row(
        self, truth: EvaluationSet, predictions: Predictions, value: float
    ) -> float:
        variances = [max(value, 0.1) / f for f in self._compute_frequencies(truth).values()]
        return len(variances) ** 2 / sum(variances) if variances else 0

    def compute_baseline(self, truth: EvaluationSet, n_classes: int) -> float:
        return float(np.mean(list(self._compute_frequencies(truth).values()) or [0.0]))

    def _compute_frequencies(self, truth: EvaluationSet) -> dict[int, float]:
        """Map each class that is in the average, and has rows, to its frequency."""
        frequencies = enumerate(truth.compute_class_frequencies().tolist())
        return {label: f for label, f in frequencies if f and self.positive in (None, label)}


def _count_by_class(
    truth: EvaluationSet, predictions: Predictions, labels: Iterable[int]
) -> Iterator[ThresholdCounts]:
    for label in labels:
        scores = predictions.required_probabilities[:, label]
        yield ThresholdCounts.from_scores(scores, truth.y == label, truth.weights)


def _macro_average(by_class: Iterable[Measurement], n_rows: int, default: float) -> Measurement:
    values, influence = [], np.zeros(n_rows)
    for measurement in by_class:
        values.append(measurement.value)
        influence += measurement.influence
    if not values:
        return Measurement(default, influence)
    return Measurement(min(sum(values) / len(values), 1.0), influence / len(values))
