"""Classification metrics of predicted labels and probabilities. See also `ranking`."""

import math

import numpy as np
import scipy

from riskhull.core.options import MetricName
from riskhull.core.predictions import Predictions
from riskhull.metrics.base import (
    MeanLossMetric,
    Measurement,
    ProportionMetric,
    ReportText,
    build_cost_matrix,
)
from riskhull.metrics.evaluation_set import EvaluationSet

_MIN_PROBABILITY = 1e-15
_MAX_F1_ITERATIONS = 8
# A smaller relative gain in F1 barely moves the threshold.
_F1_TOLERANCE = 0.02


class ErrorRate(ProportionMetric):
    """The fraction of misclassified rows. The prediction is the most probable class."""

    metric: MetricName = "error_rate"
    higher_is_better = False
    uses_raw_scores = True
    report_text = ReportText(
        "error rate",
        "gets about {value} of new rows wrong",
        "Always giving the commonest class gets {value} wrong",
        percent=True,
    )

    def compute_value(self, truth: EvaluationSet, predictions: Predictions) -> Measurement:
        errors = (predictions.decisions != truth.y).astype(float)
        value = truth.compute_mean(errors)
        return Measurement(value, errors - value)

    def compute_baseline(self, truth: EvaluationSet, n_classes: int) -> float:
        return max(0.0, 1 - float(truth.compute_class_frequencies(n_classes).max()))


class BalancedAccuracy(ProportionMetric):
    """The mean recall. The predicted class has the highest ratio of probability to frequency."""

    metric: MetricName = "balanced_accuracy"
    report_text = ReportText(
        "balanced accuracy",
        "finds about {value} of each class on average among new rows (balanced accuracy)",
        "Always giving one class scores {value}",
        percent=True,
    )

    def compute_value(self, truth: EvaluationSet, predictions: Predictions) -> Measurement:
        is_correct, labels = predictions.decisions == truth.y, truth.y + 1
        support = np.bincount(labels, truth.weights)
        is_counted = np.r_[False, support[1:] > 0]
        inverse_support = np.divide(1, support, out=np.zeros(len(support)), where=is_counted)
        recalls = np.bincount(labels, truth.weights * is_correct) * inverse_support
        n_counted = max(int(is_counted.sum()), 1)
        influence = (is_correct - recalls[labels]) * inverse_support[labels]
        influence *= truth.total_weight / n_counted
        return Measurement(min(float(recalls.sum()) / n_counted, 1.0), influence)

    def compute_max_trials_per_row(
        self, truth: EvaluationSet, predictions: Predictions, value: float
    ) -> float:
        frequencies = truth.compute_class_frequencies()
        frequencies = frequencies[frequencies > 0]
        return len(frequencies) ** 2 / float(np.sum(1 / frequencies)) if len(frequencies) else 0.0

    def compute_baseline(self, truth: EvaluationSet, n_classes: int) -> float:
        return 1 / max(int(np.count_nonzero(truth.compute_class_frequencies(n_classes))), 1)

    def tune_decision_rule(self, truth: EvaluationSet, outputs: np.ndarray) -> np.ndarray:
        # Unlike label frequencies, mean probabilities allow for shrinkage and for absent classes.
        frequencies = truth.weights @ outputs / truth.total_weight
        return build_cost_matrix(1 / np.maximum(frequencies, 1 / (len(truth) + 1)))


class LogLoss(MeanLossMetric):
    """The mean negative log probability of the true class."""

    metric: MetricName = "log_loss"
    task = "classification"
    training_loss = "log_loss"
    needs_probabilities = True
    report_text = ReportText(
        "log loss",
        "has a log loss of about {value} on new rows",
        "Always giving the classes' shares has a log loss of {value}",
    )

    def compute_losses(self, y: np.ndarray, predictions: Predictions) -> np.ndarray:
        likelihoods = np.where(y >= 0, predictions.required_probabilities[np.arange(len(y)), y], 0)
        return -np.log(np.clip(likelihoods, _MIN_PROBABILITY, 1))

    def get_max_unseen_loss(self, truth: EvaluationSet) -> float:
        """Return the loss of an event with probability 1 / (n + 1)."""
        return math.log(len(truth) + 1)

    def compute_baseline(self, truth: EvaluationSet, n_classes: int) -> float:
        entropy = float(scipy.special.entr(truth.compute_class_frequencies(n_classes)).sum())
        return entropy - truth.compute_mean(truth.y < 0) * math.log(_MIN_PROBABILITY)


class F1(ProportionMetric):
    """The F1 score of the positive class, or the macro average if there is none.

    For calibrated probabilities, the optimal threshold is half the optimal F1 (Lipton, Elkan and
    Naryanaswamy, 2014). That estimate has much lower variance than a search over thresholds.
    """

    metric: MetricName = "f1"
    report_text = ReportText(
        "F1",
        "has an F1 of about {value} on new rows",
        "The best constant answer has an F1 of {value}",
    )

    def get_target_error(self, y: np.ndarray) -> str | None:
        return self._get_positive_class_error(y)

    def compute_value(self, truth: EvaluationSet, predictions: Predictions) -> Measurement:
        y, decisions = truth.y, predictions.decisions
        scores, slopes = self._score_classes(truth, decisions)
        n_counted = max(np.count_nonzero(slopes), 1)
        # The appended zeros are for index -1, a label unseen in training.
        scores, slopes = np.append(scores, 0), np.append(slopes, 0)
        influence = (2 * (decisions == y) - scores[y]) * slopes[y] - (scores * slopes)[decisions]
        return Measurement(min(float(scores.sum() / n_counted), 1.0), influence / n_counted)

    def compute_max_trials_per_row(
        self, truth: EvaluationSet, predictions: Predictions, value: float
    ) -> float:
        _, slopes = self._score_classes(truth, predictions.decisions)
        return float(np.count_nonzero(slopes) ** 2 / slopes.sum()) if slopes.any() else 0.0

    def compute_baseline(self, truth: EvaluationSet, n_classes: int) -> float:
        frequencies = truth.compute_class_frequencies(n_classes)
        scores = 2 * frequencies / (1 + frequencies)
        if self.positive is not None:
            return float(scores[self.positive])
        return float(scores.max() / max(np.count_nonzero(frequencies), 1))

    def tune_decision_rule(self, truth: EvaluationSet, outputs: np.ndarray) -> np.ndarray:
        """Start from predicting all rows positive, and raise each threshold to half its F1."""
        n_classes = outputs.shape[1]
        frequencies = np.maximum(truth.compute_class_frequencies(n_classes), 1 / (len(truth) + 1))
        scores, slopes = 2 * frequencies / (1 + frequencies), 1 / frequencies
        for _ in range(_MAX_F1_ITERATIONS):
            decisions = self.apply_decision_rule(outputs, self._linearize(scores, slopes))
            new_scores, new_slopes = self._score_classes(truth, decisions, n_classes)
            if (new_scores <= scores).all():
                break
            has_converged = (new_scores <= scores * (1 + _F1_TOLERANCE)).all()
            scores = np.maximum(scores, new_scores)
            slopes = np.where(new_slopes > 0, new_slopes, slopes)
            if has_converged:
                break
        return self._linearize(scores, slopes)

    def _linearize(self, scores: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Build the cost matrix of each prediction's first-order effect on the metric."""
        costs = (scores - 2 * np.eye(len(scores))) * slopes
        if self.positive is not None:
            # Among the other classes, prefer the most probable.
            is_other = np.arange(len(scores)) != self.positive
            costs[:, is_other] = -1e-9 * np.eye(len(scores))[:, is_other]
        return costs

    def _score_classes(
        self, truth: EvaluationSet, decisions: np.ndarray, n_classes: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each class's F1, and 1 / (true + predicted frequency). Both are 0 if excluded."""
        n_classes = n_classes or max(truth.y.max(), decisions.max()) + 1
        true_positives, predicted = (
            np.bincount(decisions + 1, weights, n_classes + 1)[1:] / truth.total_weight
            for weights in (truth.weights * (decisions == truth.y), truth.weights)
        )
        totals = truth.compute_class_frequencies(n_classes) + predicted
        is_counted = (totals > 0) & (self.positive is None or np.arange(n_classes) == self.positive)
        slopes = np.divide(1, totals, out=np.zeros(n_classes), where=is_counted)
        return 2 * true_positives * slopes, slopes


class MisclassificationCost(MeanLossMetric):
    """The mean cost under the `costs` option. The prediction minimizes the expected cost."""

    metric: MetricName = "cost"
    task = "classification"
    training_loss = "log_loss"
    report_text = ReportText(
        "cost",
        "costs about {value} for each new row",
        "The cheapest constant answer costs {value}",
    )

    def get_target_error(self, y: np.ndarray) -> str | None:
        return 'needs `costs`, such as {"fraud": {"ok": 50}}' if self.costs is None else None

    def compute_losses(self, y: np.ndarray, predictions: Predictions) -> np.ndarray:
        # An error that involves a label unseen in training has the default cost of 1.
        return np.pad(np.array(self.costs), (0, 1), constant_values=1)[y, predictions.decisions]

    def get_max_unseen_loss(self, truth: EvaluationSet) -> float:
        return float(np.max(np.array(self.costs)))

    def compute_baseline(self, truth: EvaluationSet, n_classes: int) -> float:
        expected_costs = truth.compute_class_frequencies(n_classes) @ np.array(self.costs)
        return float(expected_costs.min()) + truth.compute_mean(truth.y < 0)

    def fit_decision_rule(self, truth: EvaluationSet, outputs: np.ndarray) -> np.ndarray:
        return np.array(self.costs)
