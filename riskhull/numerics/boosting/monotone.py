"""Monotone constraints for trees with one output.

Splits in the wrong direction get no gain. The leaf values are then projected onto the order that
adjacent leaves must have, which constrains less than fixing bounds from the root down.
"""

import numpy as np
from numpy import float32

from riskhull.core.jit import njit
from riskhull.numerics.boosting.prediction import NO_SPLIT

_PROJECTION_SWEEPS = 12


@njit(nogil=True, cache=True)
def find_leaf_order(
    split_features: np.ndarray,
    split_bins: np.ndarray,
    max_depth: int,
    constraints: np.ndarray,
    pairs: np.ndarray,
) -> int:
    """Write to `pairs` the leaves (a, b) that require value[a] <= value[b]; return their count.

    A pair is two leaves that a row passes between when only a constrained feature changes.
    """
    n_leaves, count = 1 << max_depth, 0
    symmetric = len(split_bins) < n_leaves - 1
    # A leaf's box holds the bins above `low`, up to `high`. Node i has the children 2i and 2i + 1.
    low, high = np.empty(len(constraints), np.int64), np.empty(len(constraints), np.int64)
    stack = np.empty((max_depth + 1, 2), np.int64)
    for j in range(len(constraints)):
        low[j], high[j] = -1, NO_SPLIT
    for leaf in range(n_leaves, 2 * n_leaves):
        is_empty = False
        for depth in range(max_depth):
            split = depth if symmetric else (leaf >> (max_depth - depth)) - 1
            feature, threshold = split_features[split], np.int64(split_bins[split])
            if leaf >> (max_depth - depth - 1) & 1:
                low[feature] = max(low[feature], threshold)
            else:
                high[feature] = min(high[feature], threshold)
            is_empty |= low[feature] >= high[feature]
        for depth in range(0 if is_empty else max_depth):
            child = leaf >> (max_depth - depth - 1)
            split = depth if symmetric else (child >> 1) - 1
            feature, threshold = split_features[split], np.int64(split_bins[split])
            if (
                not constraints[feature]
                or child & 1
                or threshold != high[feature]
                or threshold == NO_SPLIT
            ):
                continue
            # Search the sibling subtree for the leaves that contain the next bin of `feature`.
            stack[0, 0], stack[0, 1], size = child + 1, depth + 1, 1
            while size:
                size -= 1
                node, level = stack[size, 0], stack[size, 1]
                if level == max_depth:
                    lower, upper = (leaf, node) if constraints[feature] > 0 else (node, leaf)
                    pairs[count, 0], pairs[count, 1] = lower - n_leaves, upper - n_leaves
                    count += 1
                    continue
                split = level if symmetric else node - 1
                j, cut = split_features[split], np.int64(split_bins[split])
                start, end = (threshold, threshold + 1) if j == feature else (low[j], high[j])
                for side in range(2):
                    if end > cut if side else start < cut:
                        stack[size, 0], stack[size, 1] = 2 * node + side, level + 1
                        size += 1
        for depth in range(max_depth):
            feature = split_features[depth if symmetric else (leaf >> (max_depth - depth)) - 1]
            low[feature], high[feature] = -1, NO_SPLIT
    return count


@njit(nogil=True, cache=True, error_model="numpy")
def project_leaves(values: np.ndarray, weights: np.ndarray, pairs: np.ndarray) -> None:
    """Isotonic regression in place, by Hildreth's method. The order holds exactly afterwards."""
    multipliers = np.zeros(len(pairs), float32)
    for _ in range(_PROJECTION_SWEEPS):
        for index in range(len(pairs)):
            a, b = pairs[index, 0], pairs[index, 1]
            step = (values[a] - values[b]) * weights[a] * weights[b] / (weights[a] + weights[b])
            step = max(step, -multipliers[index])
            multipliers[index] += step
            values[a] -= step / weights[a]
            values[b] += step / weights[b]
    is_changed = True
    while is_changed:  # Terminates, because the pairs form no cycle.
        is_changed = False
        for index in range(len(pairs)):
            if values[pairs[index, 0]] > values[pairs[index, 1]]:
                values[pairs[index, 1]], is_changed = values[pairs[index, 0]], True
