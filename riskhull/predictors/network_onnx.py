"""The ONNX converter of `NetworkPredictor`."""

import numpy as np

from riskhull.numerics.onnx_functions import evaluate_basis
from riskhull.numerics.onnx_graph import Tensor, concatenate
from riskhull.predictors.base_onnx import RowFeatures, apply_link, convert_predictor, look_up_tables
from riskhull.predictors.network import NetworkPredictor


@convert_predictor.register
def convert_network(predictor: NetworkPredictor, row: RowFeatures) -> Tensor:
    basis_values, margins = evaluate_basis(predictor.basis, row.dense).astype(np.float32), []
    for member in predictor.members:
        inputs = [basis_values]
        if len(member.tables.columns):
            inputs.append(look_up_tables([member.tables], row.category_codes, np.float32))
        values = concatenate(inputs).reshape(1, -1)
        for index, layer in enumerate(member.layers):
            activations = values * values.sigmoid() if index else values
            values = activations @ layer[:-1] + layer[-1]
        margins.append(values)
    return apply_link(predictor.link, concatenate(margins, 0).astype(np.float64), len(margins))
