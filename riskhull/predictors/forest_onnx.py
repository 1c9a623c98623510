"""The ONNX converter of `ForestPredictor`."""

import numpy as np

from riskhull.numerics.extra_trees import LEAF
from riskhull.numerics.onnx_functions import build_segment_matrix
from riskhull.numerics.onnx_graph import Tensor
from riskhull.predictors.base_onnx import RowFeatures, apply_link, convert_predictor
from riskhull.predictors.forest import ForestPredictor
from riskhull.predictors.splits_onnx import evaluate_splits


@convert_predictor.register
def convert_forest(predictor: ForestPredictor, row: RowFeatures) -> Tensor:
    graph, members = row.dense.graph, predictor.members
    outcomes, splits = evaluate_splits(predictor, members, row)
    is_leaf = np.concatenate([member.split_features == LEAF for member in members])
    starts = np.cumsum([0, *(len(member.split_features) for member in members[:-1])])
    roots = np.concatenate([m.roots + start for m, start in zip(members, starts, strict=True)])
    links = np.concatenate([m.links + start for m, start in zip(members, starts, strict=True)])
    # The distance to the left child is small, so it takes few bytes. A leaf's is 0.
    steps = np.where(is_leaf, 0, links - np.arange(len(links)))
    step_table, nodes = graph.to_tensor(steps, np.int32), graph.to_tensor(roots, np.int32)
    left_children = graph.apply("Range", *np.array([0, len(steps), 1], np.int32)) + step_table
    split_table, level = graph.to_tensor(splits, np.int32), roots
    while len(level := level[~is_leaf[level]]):
        is_right = outcomes.take_elements(split_table.take_elements(nodes))
        nodes = left_children.take_elements(nodes) + is_right
        level = np.concatenate([links[level], links[level] + 1])
    leaf_indices = graph.apply("CumSum", step_table.equal(0).astype(np.int32), np.int32(0)) - 1
    leaves = graph.to_tensor(np.concatenate([member.leaves for member in members]))
    values = leaves.take(leaf_indices.take_elements(nodes)).astype(np.float64)
    tree_counts = [len(member.roots) for member in members]
    means = build_segment_matrix(graph, tree_counts, np.float64) @ values / np.c_[tree_counts]
    if members[0].smoothing is None:
        return apply_link(predictor.link, means, len(members))
    smoothing = np.c_[[member.smoothing or 0.0 for member in members]]
    margins = (means / 255 + smoothing).log()
    if members[0].leaves.shape[1] == 1:
        margins = margins - (1 - means / 255 + smoothing).log()
    return apply_link(predictor.link, margins, len(members))
