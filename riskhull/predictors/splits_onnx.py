"""The splits of trees on binned inputs, in ONNX. Each distinct split is evaluated once."""

from collections.abc import Sequence

import numpy as np

from riskhull.numerics.onnx_graph import Tensor, concatenate
from riskhull.predictors.base_onnx import RowFeatures, look_up_tables
from riskhull.predictors.boosting import BoostedTrees, BoostingPredictor
from riskhull.predictors.forest import Forest, ForestPredictor
from riskhull.predictors.interactions_onnx import evaluate_interactions

_BIN_COUNT = 256


def evaluate_splits(
    predictor: BoostingPredictor | ForestPredictor,
    members: Sequence[BoostedTrees | Forest],
    row: RowFeatures,
) -> tuple[Tensor, np.ndarray]:
    """Return 1 for each distinct split that sends the row right, and each node's split index.

    A node whose feature is past its member's inputs, such as a leaf, gets a split that gives 0.
    """
    inputs = [row.dense.take_elements(predictor.features)]
    if any(len(member.tables.columns) for member in members):
        tables = [member.tables for member in members]
        inputs.append(look_up_tables(tables, row.category_codes, np.float64))
    if interactions := [member.interactions for member in members if member.interactions]:
        inputs += evaluate_interactions(interactions, row)
    # A value's bin exceeds b exactly if the value exceeds edge b.
    edges = [_pad_edges(predictor.bin_edges)]
    input_indices = [list(range(len(predictor.features))) for _ in members]
    for blocks in zip(*map(_list_edges, members), strict=True):
        for indices, block in zip(input_indices, blocks, strict=True):
            indices += range(start := sum(map(len, edges)), start + len(block))
            edges.append(block)
    keys = []
    for member, indices in zip(members, input_indices, strict=True):
        is_split = (member.split_features < len(indices)) & (member.split_bins < _BIN_COUNT - 1)
        features = np.array([*indices, 0])[np.where(is_split, member.split_features, len(indices))]
        keys.append(np.where(is_split, features * _BIN_COUNT + member.split_bins, _BIN_COUNT - 1))
    distinct, splits = np.unique(np.concatenate(keys), return_inverse=True)
    thresholds = np.concatenate(edges).ravel()[distinct]
    is_right = concatenate(inputs).take_elements(distinct // _BIN_COUNT) > thresholds
    return is_right.astype(np.int32), splits


def _list_edges(member: BoostedTrees | Forest) -> list[np.ndarray]:
    """The edges of a member's tables, pairs and crosses. Tables and crosses already hold bins."""
    pairs = member.interactions.pairs if member.interactions else None
    crosses = member.interactions.crosses if member.interactions else None
    cross_count = len(crosses.bins) * len(crosses.salts) if crosses else 0
    identity = np.arange(_BIN_COUNT - 1.0)
    return [
        _pad_edges(np.tile(identity, (len(member.tables.columns), 1))),
        _pad_edges(pairs.bin_edges if pairs else np.empty((0, 0))),
        _pad_edges(np.tile(identity, (cross_count, 1))),
    ]


def _pad_edges(edges: np.ndarray) -> np.ndarray:
    return np.pad(edges, [(0, 0), (0, _BIN_COUNT - edges.shape[1])], constant_values=np.inf)
