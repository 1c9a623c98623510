"""The ONNX converter of `NodeArrayPredictor`."""

import numpy as np

from riskhull.numerics.onnx_functions import find_intervals, find_leaves, round_to_points
from riskhull.numerics.onnx_graph import Tensor, concatenate
from riskhull.predictors.base_onnx import RowFeatures, convert_predictor
from riskhull.predictors.trees import CategoryInput, NodeArrayPredictor


@convert_predictor.register
def convert_node_arrays(predictor: NodeArrayPredictor, row: RowFeatures) -> Tensor:
    graph, inputs = row.dense.graph, predictor.inputs
    parts = [row.dense.take_elements(inputs.numeric_features) - inputs.origin]
    parts += [_encode_category(category, row.dense) for category in inputs.categories]
    leaves = find_leaves(
        round_to_points(concatenate(parts)),
        predictor.roots,
        predictor.features,
        predictor.thresholds,
        predictor.left_children,
        int(predictor.depths.max(initial=0)),
    )
    output_count = len(predictor.initial_margins)
    is_output = graph.to_tensor(predictor.outputs, np.int64).equal(np.arange(output_count)[:, None])
    values = graph.to_tensor(predictor.values, np.float64).take_elements(leaves)
    margins = values.reshape(1, -1).dot_rows(is_output, predictor.initial_margins)
    if predictor.is_classifier:
        margins = (margins / 2).tanh() if output_count == 1 else margins.softmax() * 2 - 1
    return margins * predictor.weight


def _encode_category(category: CategoryInput, dense: Tensor) -> Tensor:
    graph, unseen_index = dense.graph, len(category.effects) - 1
    index = graph.to_tensor([unseen_index], np.int64)
    if len(category.cuts):
        knots = np.append(-np.inf, np.nextafter(category.cuts.astype(np.float64), np.inf))
        index = index - find_intervals(dense.take([category.stop]), knots[None])
    if category.stop > category.start:
        indicators = (dense.take(np.arange(category.start, category.stop)) > 0).astype(np.int32)
        index = (indicators.reduce("Max") > 0).select(indicators.argmax(), index)
    table = np.column_stack([np.arange(unseen_index + 1), category.effects])
    return graph.to_tensor(table, np.float64).take(index).reshape(-1)
