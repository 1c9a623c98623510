"""Binning, and traversal of complete trees in which node i has the children 2i + 1 and 2i + 2."""

import numpy as np
from numpy import float32, uint8, uint64

from riskhull.core.jit import njit

NO_SPLIT = 255
"""The split bin of a node that sends every row left."""

_BLOCK_ROWS, _SEARCH_BLOCK_ROWS = 4096, 64
# Within these limits, a vectorized pass per node is faster than a lookup per row.
_MAX_VECTORIZED_NODES, _MIN_ROWS_PER_NODE = 32, 8


@njit(nogil=True, cache=True)
def descend_level(
    bins: np.ndarray,
    split_features: np.ndarray,
    split_bins: np.ndarray,
    nodes: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Move the rows of `bins` (d, n) down one level; rows above the split bin go right.

    `nodes` (n,) uint8 is the node index within the level. A single split applies to all nodes.
    """
    n, n_splits = len(nodes), len(split_bins)
    if n_splits == 1:
        column, threshold = bins[split_features[0]], split_bins[0]
        for i in range(n):
            nodes[i] = nodes[i] + nodes[i] + uint8(column[i] > threshold)
        return
    if n_splits > _MAX_VECTORIZED_NODES or n < _MIN_ROWS_PER_NODE * n_splits:
        for i in range(n):
            node = nodes[i]
            nodes[i] = node + node + (bins[split_features[node], i] > split_bins[node])
        return
    for start in range(0, n, _BLOCK_ROWS):
        block = nodes[start : start + _BLOCK_ROWS]
        for i in range(len(block)):
            scratch[i] = block[i] + block[i]
        for j in range(n_splits):
            if split_bins[j] != NO_SPLIT:
                column, threshold, label = bins[split_features[j], start:], split_bins[j], uint8(j)
                for i in range(len(block)):
                    scratch[i] |= uint8((block[i] == label) & (column[i] > threshold))
        for i in range(len(block)):
            block[i] = scratch[i]


@njit(inline="always")
def get_level_slice(depth: int, symmetric: bool) -> slice:
    """The indices of a level's splits. A symmetric tree stores one split per level."""
    first = depth if symmetric else 2**depth - 1
    return slice(first, first + 1 if symmetric else 2 * first + 1)


@njit(nogil=True, cache=True)
def add_tree_predictions(
    bins: np.ndarray,
    split_features: np.ndarray,
    split_bins: np.ndarray,
    leaves: np.ndarray,
    scales: np.ndarray,
    margins: np.ndarray,
) -> None:
    """Add each row's `leaves` (trees, k, 2^depth) int8, times `scales`, to `margins` (k, n)."""
    n, n_leaves = bins.shape[1], leaves.shape[2]
    max_depth, symmetric = int(np.log2(n_leaves) + 0.5), split_features.shape[1] < n_leaves - 1
    nodes, scratch = np.empty(n, uint8), np.empty(min(n, _BLOCK_ROWS), uint8)
    values = np.empty(n_leaves, float32)
    for tree in range(len(leaves)):
        if n < _MIN_ROWS_PER_NODE:
            for i in range(n):
                node = 0
                for depth in range(max_depth):
                    j = uint64(depth if symmetric else node)
                    node += node + 1 + (bins[split_features[tree, j], i] > split_bins[tree, j])
                for c in range(len(margins)):
                    margins[c, i] += scales[tree] * float32(leaves[tree, c, node + 1 - n_leaves])
            continue
        for i in range(n):
            nodes[i] = 0
        for depth in range(max_depth):
            level = get_level_slice(depth, symmetric)
            descend_level(
                bins, split_features[tree, level], split_bins[tree, level], nodes, scratch
            )
        for c in range(len(margins)):
            for leaf in range(n_leaves):
                values[leaf] = scales[tree] * float32(leaves[tree, c, leaf])
            for i in range(n):
                margins[c, i] += values[nodes[i]]


@njit(nogil=True, cache=True)
def bin_features(X: np.ndarray, columns: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(len(columns), n) uint8: the number of a column's `edges` that are below each value.

    Each row of `edges` is sorted, and padded with infinity to a length of 2^j - 1.
    """
    bins = np.empty((len(columns), len(X)), uint8)
    values, ranks = np.empty(_SEARCH_BLOCK_ROWS), np.empty(_SEARCH_BLOCK_ROWS, uint64)
    for start in range(0, len(X), _SEARCH_BLOCK_ROWS):
        count = min(_SEARCH_BLOCK_ROWS, len(X) - start)
        for j in range(len(columns)):
            step, column = (edges.shape[1] + 1) // 2, uint64(columns[j])
            while step > 1 and edges[j, step - 1] == np.inf:
                step >>= 1
            for i in range(count):
                values[i], ranks[i] = X[uint64(start + i), column], 0
            # Branchless binary search for the whole block: the sign bit masks the step.
            while step:
                for i in range(count):
                    difference = edges[j, ranks[i] + uint64(step - 1)] - values[i] + 0.0
                    ranks[i] += uint64(step & (np.float64(difference).view(np.int64) >> 63))
                step >>= 1
            for i in range(count):
                bins[j, uint64(start + i)] = ranks[i]
    return bins
