"""The ONNX converter of `AdditivePredictor`."""

import numpy as np

from riskhull.numerics.onnx_functions import combine_basis
from riskhull.numerics.onnx_graph import Tensor
from riskhull.predictors.additive import AdditivePredictor
from riskhull.predictors.base_onnx import RowFeatures, apply_link, convert_predictor


@convert_predictor.register
def convert_additive(predictor: AdditivePredictor, row: RowFeatures) -> Tensor:
    is_linear, members = predictor.link.max_margin is None, predictor.members
    coefficients = np.mean(members, axis=0) if is_linear else np.concatenate(members)
    margins = combine_basis(predictor.basis, row.dense, coefficients)
    if is_linear:
        return apply_link(predictor.link, margins, 1)
    return apply_link(predictor.link, margins.reshape(len(members), -1), len(members))
