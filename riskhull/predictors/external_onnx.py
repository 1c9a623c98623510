"""The ONNX converter of `ExternalPredictor`."""

from riskhull.numerics.onnx_graph import Tensor
from riskhull.predictors.base_onnx import RowFeatures, apply_link, convert_predictor
from riskhull.predictors.external import MIN_EXPOSURE, MIN_PROBABILITY, ExternalPredictor


@convert_predictor.register
def convert_external(predictor: ExternalPredictor, row: RowFeatures) -> Tensor:
    values = row.dense.take_elements(predictor.feature_indices)
    if predictor.exposure_index is not None:
        values = values / row.dense.take(predictor.exposure_index).maximum(MIN_EXPOSURE)
    match predictor.transform:
        case "log1p":
            values = (values.maximum(0) + 1).log()
        case "logit":
            values = values.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
            values = (values / (1 - values)).log()
        case "log":
            values = values.clip(MIN_PROBABILITY, 1).log()
    return apply_link(predictor.link, values.reshape(1, -1), 1)
