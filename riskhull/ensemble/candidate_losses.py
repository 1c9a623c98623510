"""The job's metric for each candidate, computed from raw scores."""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from riskhull.calibration.calibrator_fitting import fit_link
from riskhull.core.predictions import Predictions
from riskhull.metrics import Metric
from riskhull.metrics.base import Measurement, build_cost_matrix
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.training.data import TrainingData

# Sample sizes for fitting a candidate's calibration and decision rule, and for its reported risk.
_MAX_TUNING_ROWS, _MAX_TUNING_SCORES = 5000, 25_000
_MAX_REPORTED_ROWS, _MAX_REPORTED_SCORES = 20_000, 100_000


def make_evaluation_set(data: TrainingData, rows: np.ndarray) -> EvaluationSet:
    """Select `rows`, with their targets as class indices or in original units."""
    y = _to_original_units(data, data.y) if data.is_regression else data.y
    return data.splitter.make_evaluation_set(rows, y, data.weights)


def compute_candidate_losses(
    data: TrainingData, scores: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """From `scores` (M, m, k), compute losses (M, m) whose weighted means rank like the metric.

    For a metric that is not a mean, such as the AUC, a row's loss is the value plus the row's
    influence. The mean over a subset of rows then approximates the metric on that subset.
    """
    metric = data.metric
    if metric.is_raw_score_loss:
        return data.compute_losses(scores, rows)
    if metric.uses_raw_scores:
        costs = build_cost_matrix(np.array(metric.class_weights)).tolist()
        metric = Metric(metric="cost", costs=costs)
    measurements = _measure_candidates(data, metric, scores, make_evaluation_set(data, rows))
    return np.array([metric.as_loss(value + influence) for value, influence in measurements])


def compute_candidate_risks(data: TrainingData, scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Compute each candidate's metric (M,), in the metric's usual sign and units."""
    if data.metric.is_raw_score_loss:
        weights = data.weights[rows]
        risks = data.compute_losses(scores, rows) @ weights / weights.sum()
        return np.sqrt(risks) * data.y_scale if data.is_regression else risks
    truth = make_evaluation_set(data, rows)
    sample = truth.sample_indices(min(_MAX_REPORTED_ROWS, _MAX_REPORTED_SCORES // scores.shape[2]))
    measurements = _measure_candidates(data, data.metric, scores[:, sample], truth.take(sample))
    return np.array([value for value, _ in measurements])


def _measure_candidates(
    data: TrainingData, metric: Metric, scores: np.ndarray, truth: EvaluationSet
) -> Iterator[Measurement]:
    """Measure each candidate as if served alone, with its own calibration and decision rule."""
    sample = truth.sample_indices(min(_MAX_TUNING_ROWS, _MAX_TUNING_SCORES // scores.shape[2]))
    tuning_set = truth.take(sample)

    def measure_candidate(candidate_scores: np.ndarray) -> Measurement:
        if data.is_regression:
            outputs = _to_original_units(data, candidate_scores[:, 0])
        elif metric.is_rank_based and data.n_classes == 2:
            outputs = _expand_binary_scores(candidate_scores)  # Calibration preserves the order.
        else:
            outputs = _apply_platt_scaling(candidate_scores, sample, tuning_set)
        rule = metric.fit_decision_rule(tuning_set, outputs[sample])
        decisions = metric.apply_decision_rule(outputs, rule)
        probabilities = None if data.is_regression else outputs
        return metric.compute_value(truth, Predictions(decisions, probabilities))

    for index, candidate_scores in enumerate(scores):
        # Consecutive candidates on a regularization path are often identical.
        if not index or not np.array_equal(candidate_scores, scores[index - 1]):
            measurement = measure_candidate(candidate_scores.astype(np.float64))
        yield measurement


def _to_original_units(data: TrainingData, values: np.ndarray) -> np.ndarray:
    return data.metric.inverse_transform_target(values * data.y_scale + data.y_offset)


def _apply_platt_scaling(
    scores: np.ndarray, sample: np.ndarray, tuning_set: EvaluationSet
) -> np.ndarray:
    """Fit one slope and a bias for each class on `scores[sample]`, and return all probabilities."""
    ((slope, biases),) = fit_link(
        scores[sample],
        lambda values: values[..., None],
        tuning_set.y,
        tuning_set.weights,
        np.full(len(tuning_set), -1),
        precision=np.array([[0.01]]),
    )
    return softmax(_expand_binary_scores(scores) * slope + biases, axis=1)


def _expand_binary_scores(scores: np.ndarray) -> np.ndarray:
    return scores * [-0.5, 0.5] if scores.shape[1] == 1 else scores
