"""The ONNX converter of `DyadicPredictor`."""

import numpy as np

from riskhull.numerics.onnx_functions import find_leaves
from riskhull.numerics.onnx_graph import Tensor, concatenate
from riskhull.predictors.base_onnx import RowFeatures, convert_predictor
from riskhull.predictors.dyadic import INDICATOR_THRESHOLD, DyadicPredictor, NumericAxis


@convert_predictor.register
def convert_dyadic(predictor: DyadicPredictor, row: RowFeatures) -> Tensor:
    tree, graph = predictor.tree, row.dense.graph
    node_count = len(tree.axes)
    inputs, features = [row.dense], np.zeros(node_count, np.int64)
    thresholds = np.full(node_count, np.inf)
    for index, axis in enumerate(predictor.axes):
        if not len(nodes := np.flatnonzero(tree.axes == index)):
            continue
        starts = tree.starts[nodes].astype(np.int64)
        if isinstance(axis, NumericAxis):
            features[nodes] = axis.feature
            thresholds[nodes] = np.append(-np.inf, axis.thresholds)[starts]
            continue
        features[nodes], thresholds[nodes] = row.dense_width + len(inputs) - 1, starts
        indicators = row.dense.take_elements(axis.feature + np.arange(len(axis.category_codes)))
        is_set = (indicators > INDICATOR_THRESHOLD).astype(np.float64)
        inputs.append(is_set @ axis.category_codes[:, None])
    is_leaf, depths = tree.axes < 0, np.zeros(node_count, np.int64)
    for node in np.flatnonzero(~is_leaf):
        children = slice(tree.links[node], tree.links[node] + 2)
        depths[children] = np.maximum(depths[children], depths[node] + 1)
    left_children = np.where(is_leaf, np.arange(node_count), tree.links)
    leaf = find_leaves(
        concatenate(inputs), np.zeros(1), features, thresholds, left_children, int(depths.max())
    )
    cell = graph.to_tensor(tree.links, np.int32).take(leaf)
    return graph.to_tensor(predictor.cell_scores, np.float64).take(cell).reshape(-1)
