"""The ONNX converter of `BoostingPredictor`.

ONNX's tree operators store several times more bytes per node, and a separate tree per class.
Here all trees descend one level at a time.
"""

from collections import defaultdict

import numpy as np

from riskhull.numerics.onnx_functions import build_segment_matrix, combine_basis
from riskhull.numerics.onnx_graph import Tensor, concatenate
from riskhull.predictors.base_onnx import RowFeatures, apply_link, convert_predictor
from riskhull.predictors.boosting import BoostedTrees, BoostingPredictor
from riskhull.predictors.splits_onnx import evaluate_splits


@convert_predictor.register
def convert_boosting(predictor: BoostingPredictor, row: RowFeatures) -> Tensor:
    members_by_shape = defaultdict(list)
    for member in predictor.members:
        members_by_shape[member.split_bins.shape[1:], member.leaves.shape[1:]].append(member)
    margins = [_compute_margins(predictor, group, row) for group in members_by_shape.values()]
    return apply_link(predictor.link, concatenate(margins, 0), len(predictor.members))


def _compute_margins(
    predictor: BoostingPredictor, members: list[BoostedTrees], row: RowFeatures
) -> Tensor:
    """The (members, k) margins of `members`, whose trees have one shape."""
    graph, leaves = row.dense.graph, np.concatenate([member.leaves for member in members])
    tree_count, output_count, leaf_count = leaves.shape
    coefficients = np.concatenate([member.initial_coefficients for member in members])
    margins = combine_basis(predictor.basis, row.dense, coefficients).reshape(-1, output_count)
    if not tree_count:
        return margins
    outcomes, splits = evaluate_splits(predictor, members, row)
    is_symmetric = splits.shape[1] < leaf_count - 1
    # At each depth, a node's index is tree * 2^depth + its position in the level.
    nodes = graph.to_tensor(np.arange(tree_count), np.int32)
    for depth in range(leaf_count.bit_length() - 1):
        level = splits[:, depth] if is_symmetric else splits[:, 2**depth - 1 : 2 ** (depth + 1) - 1]
        indices = graph.to_tensor(level.ravel(), np.int32)
        if depth and not is_symmetric:
            indices = indices.take_elements(nodes)
        nodes = nodes + nodes + outcomes.take_elements(indices)
    table = graph.to_tensor(leaves.transpose(0, 2, 1).reshape(-1, output_count))
    values = table.reshape(-1).take_elements(nodes) if output_count == 1 else table.take(nodes)
    weights = build_segment_matrix(graph, [len(member.leaves) for member in members], np.float32)
    weights = weights * np.concatenate([member.scales for member in members])
    return margins + weights @ values.reshape(-1, output_count)
