"""The ONNX form of each regression metric's inverse target transform and decision rule."""

import numpy as np

from riskhull.metrics.base import Metric
from riskhull.metrics.regression import MAX_LOG_TARGET, Pinball, PoissonDeviance, Rmsle
from riskhull.numerics.onnx_functions import interpolate
from riskhull.numerics.onnx_graph import Tensor


def convert_regression_decision(metric: Metric, values: Tensor, rule: np.ndarray | None) -> Tensor:
    """`inverse_transform_target` and then `apply_decision_rule`, for `values` (1,)."""
    values = _invert_target_transform(metric, values)
    if rule is None:
        return values
    if isinstance(metric, PoissonDeviance):
        return (values + (values * values + 4 * rule[0] ** 2).sqrt()) * (rule[1] / 2)
    if isinstance(metric, Pinball):
        return _invert_target_transform(metric, values + interpolate(values, rule[:1], rule[1:]))
    raise NotImplementedError(f"The decision rule of {metric.metric} has no ONNX converter.")


def _invert_target_transform(metric: Metric, values: Tensor) -> Tensor:
    if isinstance(metric, Rmsle):
        return values.clip(0, MAX_LOG_TARGET).exp() - 1
    return values.maximum(0) if metric.non_negative else values
