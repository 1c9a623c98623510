"""The risk estimate, the baseline and the secondary metrics of a set of predictions."""

from dataclasses import dataclass, replace

import numpy as np

from riskhull.core.predictions import Predictions
from riskhull.core.result import Estimate, Metrics, Notice
from riskhull.metrics import METRIC_NAMES, Metric
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.metrics.intervals import compute_critical_value, compute_wilson_interval

CROSS_VALIDATION_INFLATION = 1.6
"""The variance factor for out-of-fold errors, which are correlated through shared training rows."""

_HEAVY_TAIL_KURTOSIS = 8.0
_N_PERIODS, _MIN_PERIODS = 6, 3


@dataclass(frozen=True)
class Scorecard:
    risk: Estimate
    """The job's metric."""
    baseline: float
    estimates: list[Estimate]
    """Every metric that is defined for the target."""
    metrics: Metrics
    notices: list[Notice]


def compute_scorecard(
    metric: Metric,
    truth: EvaluationSet,
    predictions: Predictions,
    confidence: float,
    inflation: float = 1.0,
) -> Scorecard:
    """`inflation` multiplies the variance of every interval."""
    n_classes = 0 if predictions.probabilities is None else predictions.probabilities.shape[1]
    estimates: dict[str, Estimate] = {}
    for name in METRIC_NAMES:
        is_defined = truth.naive_errors is not None or not Metric.registry[name].needs_naive_errors
        if is_defined and Metric.registry[name].task == metric.task:
            other = metric.as_metric(name)
            if name == metric.metric or other.get_target_error(truth.y) is None:
                estimates[name] = other.compute_estimate(truth, predictions, confidence, inflation)
    risk, notices = estimates[metric.metric], []
    if n_classes:
        entries = (truth.y + 1) * n_classes + predictions.decisions
        confusion = np.bincount(entries, truth.weights, (n_classes + 1) * n_classes)[n_classes:]
        metrics = Metrics(
            balanced_accuracy=estimates["balanced_accuracy"].value if confusion.any() else None,
            auc=estimates["auc"].value if "auc" in estimates else None,
            log_loss=estimates["log_loss"].value,
            confusion_matrix=confusion.reshape(n_classes, n_classes).tolist(),
        )
    else:
        errors = np.abs(predictions.decisions - truth.y)
        target_std = metric.as_metric("rmse").compute_baseline(truth, 0)
        metrics = Metrics(
            mae=estimates["mae"].value,
            r2=1 - min(estimates["rmse"].value / target_std, 1e100) ** 2 if target_std else None,
            median_absolute_error=_estimate_median(truth, errors, confidence, inflation),
        )
        notices = _report_heavy_tails(metric, truth, predictions, risk)
    baseline = metric.compute_baseline(truth, n_classes)
    return Scorecard(risk, baseline, list(estimates.values()), metrics, notices)


def widen_for_drift(
    scorecard: Scorecard,
    metric: Metric,
    truth: EvaluationSet,
    predictions: Predictions,
    confidence: float,
) -> Scorecard:
    """Extend the risk's interval to a prediction interval for the next period.

    Under drift each period has its own risk, however many rows there are.
    """
    blocks, values = truth.make_blocks(_N_PERIODS), []
    for block in range(len(blocks)):
        rows = np.flatnonzero(blocks.block_indices == block)
        if metric.get_target_error(truth.y[rows]) is None:
            values.append(metric.compute_value(truth.take(rows), predictions.take(rows)).value)
    if len(values) < _MIN_PERIODS or not (scale := max(map(abs, values))):
        return scorecard
    # The next period is taken to be as long as two of these.
    std = scale * np.std(np.divide(values, scale), ddof=1) * np.sqrt(1 / len(values) + 1 / 2)
    radius, risk = compute_critical_value(confidence, len(values) - 1) * std, scorecard.risk
    is_fraction = metric.higher_is_better or metric.metric == "error_rate"
    high = min(risk.value + radius, 1.0 if is_fraction else np.inf)
    risk = Estimate(
        metric=risk.metric,
        value=risk.value,
        low=min(risk.low, max(risk.value - radius, min(values) / 2)),
        high=None if risk.high is None else max(risk.high, high),
    )
    estimates = [risk if each.metric == risk.metric else each for each in scorecard.estimates]
    return replace(scorecard, risk=risk, estimates=estimates)


def _estimate_median(
    truth: EvaluationSet, errors: np.ndarray, confidence: float, inflation: float
) -> Estimate:
    median = float(truth.compute_quantiles(errors, 0.5))
    size, degrees = truth.estimate_effective_sample((errors > median).astype(float))
    critical = compute_critical_value(confidence, degrees)
    levels = np.array(compute_wilson_interval(0.5, size / inflation, critical))
    low, high = truth.compute_quantiles(errors, levels)
    return Estimate(metric="median_absolute_error", value=median, low=low, high=high)


def _report_heavy_tails(
    metric: Metric, truth: EvaluationSet, predictions: Predictions, risk: Estimate
) -> list[Notice]:
    residuals = metric.transform_target(predictions.decisions) - metric.transform_target(truth.y)
    squares = (residuals / (np.abs(residuals).max() or 1.0)) ** 2
    kurtosis = (
        truth.compute_mean(squares**2) / truth.compute_mean(squares) ** 2 if squares.any() else 1.0
    )
    if risk.high is None:
        effect = "has no upper limit"
    elif kurtosis > _HEAVY_TAIL_KURTOSIS and metric.training_loss == "squared":
        effect = "allows for larger errors than any observed"
    else:
        return []
    message = (
        f"The errors are heavy-tailed (kurtosis {kurtosis:.0f}; a normal distribution has 3), so "
        f"the interval of the {metric.report_text.name} {effect}. The median absolute error is "
        "more stable."
    )
    return [Notice(code="heavy_tails", message=message)]
