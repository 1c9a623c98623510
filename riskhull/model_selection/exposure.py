"""Conversion between totals, which the user sees, and rates per exposure, which are fitted."""

from dataclasses import replace

import numpy as np

from riskhull.core.errors import InputError
from riskhull.metrics import Metric
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.tables.column import quote


def check_exposure_metric(metric: Metric, column: str) -> None:
    """Raise `InputError` unless the loss of a total is a multiple of the loss of its rate."""
    if metric.task != "regression" or metric.metric == "rmsle":
        raise InputError(
            f"`exposure_column` {quote(column)} cannot be used with the metric `{metric.metric}`. "
            "Choose `poisson_deviance`, `tweedie_deviance`, `rmse`, `mae` or `pinball`.",
            field="exposure_column",
        )


def compute_exposure_weights(exposures: np.ndarray, metric: Metric) -> np.ndarray:
    """Return weights with which the loss of rates is proportional to the loss of totals."""
    degree = 2 - metric.variance_power if metric.target_quantile is None else 1
    return np.maximum((exposures / exposures.max()) ** degree, 1e-100)


def convert_to_totals(rates: EvaluationSet, exposures: np.ndarray, metric: Metric) -> EvaluationSet:
    """Return the rows with their original targets and the user's own weights."""
    weights = rates.weights / compute_exposure_weights(exposures, metric)
    return replace(rates, y=rates.y * exposures, weights=weights / weights.mean())
