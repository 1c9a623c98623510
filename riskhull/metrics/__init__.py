"""One class for each metric: its value, confidence interval, training loss and decision rule."""

from typing import get_args

from riskhull.core.options import MetricName

# Importing these modules fills `Metric.registry`.
from riskhull.metrics import classification, ranking, regression  # noqa: F401
from riskhull.metrics.base import Metric
from riskhull.metrics.factory import (
    create_metric,
    implies_classification,
    implies_regression,
    require_supported_metric,
)
from riskhull.metrics.paired import compare_predictions, compute_paired_difference, get_verdict

METRIC_NAMES: tuple[MetricName, ...] = get_args(MetricName)

__all__ = [
    "METRIC_NAMES",
    "Metric",
    "compare_predictions",
    "compute_paired_difference",
    "create_metric",
    "get_verdict",
    "implies_classification",
    "implies_regression",
    "require_supported_metric",
]
