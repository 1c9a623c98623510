"""The ONNX converter of `SparseLinearPredictor`, for a model without free text."""

import numpy as np

from riskhull.numerics.onnx_functions import combine_basis
from riskhull.numerics.onnx_graph import Tensor
from riskhull.predictors.base_onnx import RowFeatures, convert_predictor
from riskhull.predictors.sparse_linear import SparseLinearPredictor


@convert_predictor.register
def convert_sparse_linear(predictor: SparseLinearPredictor, row: RowFeatures) -> Tensor:
    scores = combine_basis(predictor.basis, row.dense, predictor.coefficients)
    if not len(predictor.category_columns):
        return scores
    offsets, effects = predictor.category_offsets, predictor.category_effects
    codes = row.category_codes.take_elements(predictor.category_columns)
    has_effect = (codes >= 0) & (codes < np.diff(offsets))
    padded = codes.graph.to_tensor(np.pad(effects, [(0, 1), (0, 0)]), np.float64)
    total = padded.take(has_effect.select(codes + offsets[:-1], len(effects))).reduce("Sum", 0)
    return scores + total * predictor.effect_scale
