"""Paired comparison of two sets of predictions for the same rows."""

import math
from typing import Literal

import numpy as np

from riskhull.core.predictions import Predictions
from riskhull.core.result import Comparison, Estimate
from riskhull.metrics.base import Metric
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.metrics.intervals import compute_critical_value

_RELATIVE_TOLERANCE = 1e-9
_MAX_COUNTED_DEGREES = 15


def compute_paired_difference(
    metric: Metric,
    truth: EvaluationSet,
    first: Predictions,
    second: Predictions,
    confidence: float,
    inflation: float = 1.0,
) -> Estimate:
    """Estimate the metric of `first` minus that of `second`. `inflation` scales the variance."""
    a, b = metric.compute_value(truth, first), metric.compute_value(truth, second)
    value, influence = a.value - b.value, a.influence - b.influence
    radius = _RELATIVE_TOLERANCE * abs(a.value) if value else 0.0
    if (scale := float(np.abs(influence).max())) > radius:
        squares = (influence / scale) ** 2
        size, degrees = truth.estimate_effective_sample(influence)
        # Only rows where the predictions differ inform the variance, so the kurtosis limits the
        # degrees of freedom. Counting those rows gives a floor: one outlier among many small
        # differences has already widened the interval.
        kurtosis_degrees = (
            1.5
            * truth.kish_size
            * truth.compute_mean(squares) ** 2
            / truth.compute_mean(squares**2)
        )
        n_differing = np.sum(np.abs(influence - np.median(influence)) > _RELATIVE_TOLERANCE * scale)
        max_degrees = max(kurtosis_degrees, min(n_differing / 2, _MAX_COUNTED_DEGREES))
        degrees = max(min(degrees, max_degrees, len(truth) - 1), 1)
        critical = compute_critical_value(confidence, degrees)
        radius += critical * scale * math.sqrt(inflation * truth.compute_mean(squares) / size)
    # With too few rows for a sign test to be significant, the interval must contain 0.
    if 2.0 ** -min(len(truth) - 1, 60) > 1 - confidence:
        radius = max(radius, abs(value))
    return Estimate(metric=metric.metric, value=value, low=value - radius, high=value + radius)


def get_verdict(metric: Metric, difference: Estimate) -> Literal["better", "worse", "undecided"]:
    """Classify the first predictions of a paired `difference`."""
    if difference.low <= 0 <= (math.inf if difference.high is None else difference.high):
        return "undecided"
    return "better" if metric.as_loss(difference.value) < 0 else "worse"


def compare_predictions(
    metric: Metric,
    truth: EvaluationSet,
    first: Predictions,
    second: Predictions,
    confidence: float,
    inflation: float = 1.0,
) -> Comparison:
    difference = compute_paired_difference(metric, truth, first, second, confidence, inflation)
    return Comparison(difference=difference, verdict=get_verdict(metric, difference))
