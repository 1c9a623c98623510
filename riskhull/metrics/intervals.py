"""Confidence intervals for proportions and for mean losses."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from riskhull.metrics.evaluation_set import EvaluationSet

Interval = tuple[float, float | None]
"""The upper end is None if the data support no finite one."""

# E[loss^2] / E[loss]^2 is 3 for squared normal errors, and 6 for squared Laplace errors.
_HEAVY_TAIL_RATIO = 6.0
_MIN_TAIL_ROWS = 5
# A Pareto distribution's mean is infinite from an index of 1, and uselessly large just below it.
_MAX_TAIL_INDEX = 0.95


class IntervalOptions(NamedTuple):
    confidence: float
    inflation: float
    """A factor on the variance."""


def compute_critical_value(confidence: float, degrees_of_freedom: float) -> float:
    """Compute the two-sided quantile of Student's t, or of the normal distribution."""
    p = (1 + confidence) / 2
    return float(
        scipy.special.ndtri(p)
        if math.isinf(degrees_of_freedom)
        else scipy.special.stdtrit(degrees_of_freedom, p)
    )


def compute_wilson_interval(rate: float, n_trials: float, critical: float) -> tuple[float, float]:
    shrinkage = critical**2 / n_trials
    center = (rate + shrinkage / 2) / (1 + shrinkage)
    radius = math.sqrt(shrinkage * max(rate * (1 - rate), 0) + shrinkage**2 / 4) / (1 + shrinkage)
    return min(max(center - radius, 0.0), rate), max(min(center + radius, 1.0), rate)


def compute_proportion_interval(
    truth: EvaluationSet,
    value: float,
    influence: np.ndarray,
    max_trials_per_row: float,
    options: IntervalOptions,
) -> tuple[float, float]:
    """Compute the Wilson interval for as many trials as would give the variance of `influence`."""
    size, degrees = truth.estimate_effective_sample(influence)
    variance, bernoulli_variance = truth.compute_mean(influence**2), value * (1 - value)
    trials_per_row = max_trials_per_row
    if min(variance, bernoulli_variance) > 1e-14:
        trials_per_row = min(bernoulli_variance / variance, max_trials_per_row)
    if trials_per_row <= 0:
        return 0.0, 1.0
    critical = compute_critical_value(options.confidence, degrees)
    return compute_wilson_interval(value, trials_per_row * size / options.inflation, critical)


def compute_mean_loss_interval(
    truth: EvaluationSet, losses: np.ndarray, options: IntervalOptions, unseen_loss: float | None
) -> Interval:
    """Compute an interval that is symmetric on the log scale, since losses are right-skewed.

    The upper end also allows for large losses that the sample lacks: one more row with
    `unseen_loss` or, if that is None, a Pareto tail fitted to the largest losses.
    """
    scale = max(float(losses.max()), unseen_loss or 0.0)  # Prevents overflow in the squares.
    if scale <= 0:
        return 0.0, 0.0
    losses = losses / scale
    mean, mean_square = truth.compute_mean(losses), truth.compute_mean(losses**2)
    size, degrees = truth.estimate_effective_sample(losses)
    size /= options.inflation
    critical = compute_critical_value(options.confidence, min(max(size - 1, 2), degrees))

    def compute_factor(mean: float, mean_square: float) -> float:
        relative_variance = max(mean_square / mean / mean - 1, 0) if mean > 1e-150 else 0.0
        return math.exp(min(critical * math.sqrt(relative_variance / size), 20))

    factor = compute_factor(mean, mean_square)
    low, high = mean / factor, mean * factor
    if unseen_loss is not None:
        extra_loss, extra_weight = unseen_loss / scale, 1 / (truth.kish_size + 1)
        mean += extra_weight * (extra_loss - mean)
        mean_square += extra_weight * (extra_loss**2 - mean_square)
        high = max(high, mean * compute_factor(mean, mean_square))
    elif mean_square > _HEAVY_TAIL_RATIO * mean**2:
        high = max(high, _extrapolate_tail_mean(truth, losses, options.confidence))
    return scale * low, scale * high if math.isfinite(scale * high) else None


def _extrapolate_tail_mean(truth: EvaluationSet, losses: np.ndarray, confidence: float) -> float:
    """Compute the mean loss under a Pareto tail. It may be infinite.

    The tail index is the upper confidence limit of the Hill (1975) estimator.
    """
    contributions = losses * truth.weights / truth.total_weight
    max_tail = min(max(round(1.5 * math.sqrt(len(losses))), _MIN_TAIL_ROWS), len(losses) - 1)
    largest = np.argpartition(-losses, max_tail)[: max_tail + 1]
    largest = largest[np.argsort(-losses[largest])]
    means = [math.inf]
    # The shorter tail handles a mixture of ordinary errors and rare but bounded ones.
    for n_tail in {max_tail, min(max(max_tail // 3, _MIN_TAIL_ROWS), max_tail)}:
        tail, threshold = largest[:n_tail], losses[largest[n_tail]]
        if threshold <= 0:
            continue
        index = np.log(losses[tail] / threshold).sum() / scipy.special.gammaincinv(
            n_tail, 1 - confidence
        )
        if index < _MAX_TAIL_INDEX:
            tail_weight = truth.weights[tail].sum() / truth.total_weight
            body_mean = contributions.sum() - contributions[tail].sum()
            means.append(body_mean + tail_weight * threshold / (1 - index))
    return float(min(means))
