"""The ONNX converter of `Postprocessor`, for one row and the default `PredictOptions`."""

import numpy as np

from riskhull.calibration import horizon
from riskhull.calibration.additive_curve import AdditiveCurve
from riskhull.calibration.calibrator import SEGMENT_EDGES, Calibrator
from riskhull.calibration.error_model import LOG_SCALE_RANGE, ErrorModel
from riskhull.calibration.postprocessor import Postprocessor
from riskhull.metrics.decision_onnx import convert_regression_decision
from riskhull.numerics.onnx_functions import interpolate
from riskhull.numerics.onnx_graph import Tensor, concatenate


def convert_postprocessor(
    postprocessor: Postprocessor, dense: Tensor, scores: Tensor
) -> list[Tensor]:
    """From `dense` (d,) and `scores` (k,) to a scalar value, or a class index and probabilities."""
    rule, error_model = postprocessor.decision_rule, postprocessor.error_model
    if postprocessor.calibrator is not None:
        probabilities = _calibrate_scores(postprocessor.calibrator, scores)
        return [(probabilities if rule is None else probabilities @ -rule).argmax(), probabilities]
    values = scores * postprocessor.y_scale + postprocessor.y_offset
    if error_model is not None and error_model.quantile is not None:
        inputs = concatenate([dense, values])
        offsets = _evaluate_curve(error_model.quantile, inputs)
        values = values + _predict_scale(error_model, inputs) * offsets
    return [convert_regression_decision(postprocessor.metric, values, rule).reshape()]


def _calibrate_scores(calibrator: Calibrator, scores: Tensor) -> Tensor:
    low, high = SEGMENT_EDGES[:-1, None], SEGMENT_EDGES[1:, None]
    logits = calibrator.slopes @ (scores.clip(low, high) - np.clip(0, low, high))
    if len(calibrator.biases) == 2:
        logits = logits * [-0.5, 0.5] + [0, 1e-12]
    return (logits + calibrator.biases).softmax()


def _evaluate_curve(curve: AdditiveCurve, inputs: Tensor) -> Tensor:
    """`inputs` are the dense features and then the fitted value."""
    if not curve.columns:
        return inputs.graph.to_tensor(curve.constant, np.float64)
    heights = interpolate(inputs.take(curve.columns), curve.knots, curve.heights)
    return heights.reduce("Sum") + curve.constant


def _predict_scale(error_model: ErrorModel, inputs: Tensor) -> Tensor:
    logarithm = _evaluate_curve(error_model.log_scale, inputs).clip(*LOG_SCALE_RANGE)
    scale = logarithm.exp() * error_model.base_scale
    if (scaling := error_model.horizon) is None:
        return scale
    ratio = ((inputs.take(scaling.feature) - scaling.latest) / scaling.max_horizon).maximum(0)
    ratio = (ratio + horizon.HORIZON_OFFSET) / (1 + horizon.HORIZON_OFFSET)
    extrapolation_power = max(scaling.power, horizon.MIN_EXTRAPOLATION_POWER)
    return scale * ratio.power((ratio > 1).select(extrapolation_power, scaling.power))
