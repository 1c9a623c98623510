"""The ONNX converter of `LinearPredictor`."""

from riskhull.numerics.onnx_graph import Tensor
from riskhull.predictors.base_onnx import RowFeatures, convert_predictor
from riskhull.predictors.linear import LinearPredictor


@convert_predictor.register
def convert_linear(predictor: LinearPredictor, row: RowFeatures) -> Tensor:
    return row.dense @ predictor.coefficients + predictor.intercept
