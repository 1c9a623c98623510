"""The boosting loop: split selection and leaf values."""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint8, uint32, uint64

from riskhull.core.jit import njit
from riskhull.numerics.boosting.histograms import (
    FEATURES_PER_PASS,
    add_level,
    find_best_bins,
)
from riskhull.numerics.boosting.monotone import (
    find_leaf_order,
    project_leaves,
)
from riskhull.numerics.boosting.prediction import (
    NO_SPLIT,
    add_tree_predictions,
    descend_level,
    get_level_slice,
)
from riskhull.numerics.boosting.sampling import (
    project_gradients,
    sample_features,
    sample_rows,
    update_importances,
)
from riskhull.numerics.hashing import hash_to_uniform
from riskhull.numerics.losses import Loss, compute_gradients

_MAX_DELTA_STEP = float32(4)
_MIN_L2 = 1e-6  # An empty leaf would otherwise be 0 / 0.
# In fixed-point units. A larger penalty would overflow, and a smaller gain holds only a bin.
_MAX_SCALED_L2, _MIN_GAIN, _ROUNDING_TOLERANCE = 1e15, float32(1e-30), 0.999
_NO_COLUMN = uint32(2**32 - 1)


class TreeParams(NamedTuple):
    """Tree hyperparameters, named as in scikit-learn and LightGBM."""

    max_depth: int
    """At most 8."""
    learning_rate: float
    max_features: int
    """The number of features sampled per tree."""
    subsample: float = 1.0
    max_bins: int = 32
    """At most 256."""
    l2_regularization: float = 1.0
    min_child_weight: float = 0.5
    """The minimum sum of hessians in a leaf."""
    gain_noise: float = 0.0
    """Each feature's gain at a node is reduced by a random fraction up to this value."""
    symmetric: bool = False
    """Whether all nodes of a level use the same split (oblivious trees)."""


class Booster:
    """A tree ensemble in training. `bins` is (d, n) uint8; `margins` (k, n) is updated in place.

    `constraints` holds the monotone direction (1, -1 or 0) of the leading features, for k = 1.
    """

    def __init__(
        self,
        bins: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        margins: np.ndarray,
        loss: Loss,
        params: TreeParams,
        rng: np.random.Generator,
        constraints: np.ndarray | None = None,
    ) -> None:
        self._constraints = np.zeros(len(bins), np.int8)
        if constraints is not None:
            self._constraints[: len(constraints)] = constraints
        self._bins, self._y, self._weights, self._margins = bins, y, weights, margins
        self._loss, self._params, self._rng = loss, params, rng
        self._last_bins = bins.max(axis=1)
        self._importances = np.full(len(bins), np.inf)  # Infinite until the feature is sampled.
        self.batches: list[tuple[np.ndarray, ...]] = []
        """Split features, split bins, leaves and scales, as `add_tree_predictions` takes them."""

    def add_trees(self, count: int, valid_bins: np.ndarray, valid_margins: np.ndarray) -> None:
        """Grow `count` trees, and add their predictions for `valid_bins` to `valid_margins`."""
        params, n_leaves = self._params, 2**self._params.max_depth
        shape = count, params.max_depth if params.symmetric else n_leaves - 1
        leaves = np.empty((count, len(valid_margins), n_leaves), np.int8)
        trees = np.zeros(shape, np.uint16), np.empty(shape, uint8), leaves, np.empty(count, float32)
        arrays = self._bins, self._last_bins, self._y, self._weights, self._margins
        loss, seed = self._loss.with_smoothing(self._margins, self._y), self._rng.integers(2**32)
        _grow_trees(*arrays, loss, params, self._constraints, self._importances, seed, *trees)
        add_tree_predictions(valid_bins, *trees, valid_margins)
        self.batches.append(trees)


@njit(nogil=True, cache=True)
def _grow_trees(
    bins: np.ndarray,
    last_bins: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    margins: np.ndarray,
    loss: Loss,
    params: TreeParams,
    constraints: np.ndarray,
    importances: np.ndarray,
    seed: int,
    split_features: np.ndarray,
    split_bins: np.ndarray,
    leaves: np.ndarray,
    scales: np.ndarray,
) -> None:
    np.random.seed(seed)  # numba keeps one random state per thread.
    (d, n), k = bins.shape, len(margins)
    n_bins = min(params.max_bins, max(int(last_bins.max()), 1) + 1)
    m, max_nodes = min(params.max_features, d), 2 ** (params.max_depth - 1)
    padded_m = -(-m // FEATURES_PER_PASS) * FEATURES_PER_PASS
    gradients, hessians = np.empty((k, n), float32), np.empty((k, n), float32)
    projected, n_words = np.empty((5, n if k > 1 else 0), float32), min(k, 2)
    row_stats, merged = np.empty((n_words, n), np.int64), np.zeros((padded_m, n), uint8)
    sample, rows, columns = np.empty(n, uint32), np.empty(n, uint32), np.empty(n, uint32)
    nodes, scratch = np.empty(n, uint8), np.empty(n, uint8)
    # The extra columns keep the bins of a node in different cache sets.
    n_columns = padded_m * max_nodes
    histograms = np.empty((n_words, n_bins, n_columns + 8), np.int64)
    gains, best = np.empty((2, n_columns), float32), np.empty(n_columns, float32)
    slots, child_columns = np.empty(2 * max_nodes, np.int64), np.empty(2 * max_nodes, uint32)
    features, bin_maps, tree_gains = np.empty(m, np.int64), np.empty((m, 2), np.int64), np.empty(m)
    l2, is_constrained = float32(max(params.l2_regularization, _MIN_L2)), False
    for j in range(d):
        is_constrained |= constraints[j] != 0
    pairs, n_pairs = np.empty((2 * max_nodes**2 if is_constrained else 0, 2), uint8), 0
    signs = np.zeros(n_columns if is_constrained else 0, float32)

    for tree in range(len(leaves)):
        compute_gradients(loss, margins, y, weights, gradients, hessians)
        if k > 1:
            project_gradients(gradients, hessians, projected)
        stats = (
            (projected, projected[3], projected[4])
            if k > 1
            else (gradients, gradients[0], hessians[0])
        )
        sample_size, factor = sample_rows(*stats, params.subsample, scratch, row_stats, sample)
        sampled = sample[:sample_size]
        scaled_l2 = float32(min(max(l2 * factor, 1), _MAX_SCALED_L2))
        min_hessian = float32(max(params.min_child_weight * factor * _ROUNDING_TOLERANCE, 1))
        sample_features(importances, features)
        for j in range(m):
            ratio = min((n_bins - 1) * 256 // max(last_bins[features[j]], 1), 256)
            offset = int(256 * np.random.random())
            bin_maps[j, 0], bin_maps[j, 1], tree_gains[j] = ratio, offset, 0
            _merge_bins(bins[features[j]], sampled, np.uint16(ratio), np.uint16(offset), merged[j])
            for column in range(j, len(signs), padded_m):
                signs[column] = constraints[features[j]]
        nodes.fill(0)
        slots[0] = child_columns[0] = 0
        for depth in range(params.max_depth):
            n_nodes, level = 2**depth, get_level_slice(depth, params.symmetric)
            splits = split_features[tree, level], split_bins[tree, level]
            count = _select_rows(sampled, nodes, child_columns, rows, columns)
            add_level(merged, rows[:count], columns, row_stats, n_nodes // 2, histograms)
            level_best = best[: len(splits[1]) * padded_m]
            find_best_bins(
                histograms, n_nodes * padded_m, scaled_l2, min_hessian, signs, gains, level_best
            )
            search = params, features, bin_maps, tree_gains
            _choose_splits(histograms, level_best, n_nodes, *search, splits, slots, child_columns)
            descend_level(bins, splits[0], splits[1], nodes, scratch)
        if is_constrained:
            n_pairs = find_leaf_order(
                split_features[tree], split_bins[tree], params.max_depth, constraints, pairs
            )
        rate, order = params.learning_rate, pairs[:n_pairs]
        scales[tree] = _fit_leaves(
            gradients, hessians, nodes, l2, rate, order, leaves[tree], margins
        )
        update_importances(importances, features, tree_gains)


@njit(nogil=True, cache=True)
def _merge_bins(
    bins: np.ndarray, rows: np.ndarray, factor: np.uint16, offset: np.uint16, out: np.ndarray
) -> None:
    """Gather `rows` once, so that every level reads an array that stays in the cache."""
    for i in range(len(rows)):
        out[i] = bins[rows[i]]
    for i in range(len(rows)):
        out[i] = np.uint16(out[i] * factor + offset) >> 8


@njit(nogil=True, cache=True)
def _select_rows(
    sample: np.ndarray,
    nodes: np.ndarray,
    node_columns: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
) -> np.int64:
    """Write the indices into `sample` whose node needs histograms, and its column; count them."""
    count = uint64(0)
    for i in range(len(sample)):
        column = node_columns[nodes[sample[i]]]
        rows[count], columns[count] = i, column
        count += uint64(column != _NO_COLUMN)
    return np.int64(count)


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _choose_splits(
    histograms: np.ndarray,
    best_gains: np.ndarray,
    n_nodes: int,
    params: TreeParams,
    features: np.ndarray,
    bin_maps: np.ndarray,
    tree_gains: np.ndarray,
    splits: tuple[np.ndarray, np.ndarray],
    slots: np.ndarray,
    child_columns: np.ndarray,
) -> None:
    """Write each node's split feature and unmerged bin to `splits`.

    The nodes' `slots` become their children's, and each smaller child gets its histogram column.
    """
    (split_features, split_bins), salt = splits, uint32(2**32 * np.random.random())
    padded_m, bits = len(best_gains) // len(split_bins), best_gains.view(np.int32)
    best, best_bin = -1, 0
    for node in range(n_nodes - 1, -1, -1):
        slot = slots[node]
        if not params.symmetric or node == n_nodes - 1:
            index, first = (0, 0) if params.symmetric else (node, slot * padded_m)
            best, best_gain, split_bins[index] = -1, _MIN_GAIN, NO_SPLIT
            for j in range(len(features)):
                noise = float32(params.gain_noise) * hash_to_uniform(uint32(first + j), salt)
                gain = best_gains[uint64(first + j)] * (float32(1) - noise)
                if gain > best_gain:
                    best, best_gain = j, gain
            if best >= 0:
                best_bin = 255 - (bits[first + best] & 255)
                tree_gains[best] += best_gain
                unmerged_bin = (256 * best_bin + 255 - bin_maps[best, 1]) // bin_maps[best, 0]
                split_features[index], split_bins[index] = (
                    features[best],
                    min(unmerged_bin, NO_SPLIT),
                )
        side = 1
        if best >= 0:
            column = slot * padded_m + best  # A word's low half is the hessian.
            left = np.int32(histograms[0, best_bin, column])
            side = int(2 * left > np.int32(histograms[0, -1, column]))
        smaller, larger = 2 * node + side, 2 * node + 1 - side
        slots[smaller], slots[larger] = slot + n_nodes, slot
        child_columns[smaller], child_columns[larger] = (slot + n_nodes) * padded_m, _NO_COLUMN


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _fit_leaves(
    gradients: np.ndarray,
    hessians: np.ndarray,
    nodes: np.ndarray,
    l2: float32,
    learning_rate: float,
    order: np.ndarray,
    leaves: np.ndarray,
    margins: np.ndarray,
) -> float32:
    """Compute `leaves` (k, n_leaves) from all rows, add them to `margins`, and return their scale.

    Leaves are quantized to int8, which preserves the `order` from `find_leaf_order`. Later trees
    correct the rounding error.
    """
    k, n_leaves = leaves.shape
    # Consecutive rows use different accumulators, which avoids a store-to-load dependency.
    totals, steps = np.empty((n_leaves, 2, 4), float32), np.empty((k, n_leaves), float32)
    max_step, leaf_weights = float32(1e-20), np.empty(n_leaves, float32)
    for c in range(k):
        g, h = gradients[c], hessians[c]
        totals.fill(0)
        for i in range(len(nodes)):
            totals[nodes[i], 0, uint64(i & 3)] += g[i]
            totals[nodes[i], 1, uint64(i & 3)] += h[i]
        for leaf in range(n_leaves):
            gradient, hessian = float32(0), l2
            for lane in range(4):
                gradient += totals[leaf, 0, lane]
                hessian += totals[leaf, 1, lane]
            steps[c, leaf] = min(max(gradient / hessian, -_MAX_DELTA_STEP), _MAX_DELTA_STEP)
            leaf_weights[leaf] = hessian
        project_leaves(steps[c], leaf_weights, order)
        for leaf in range(n_leaves):
            max_step = max(max_step, abs(steps[c, leaf]))
    scale = float32(learning_rate * max_step / 127)
    for c in range(k):
        f, values = margins[c], steps[c]
        for leaf in range(n_leaves):
            leaves[c, leaf] = np.rint(values[leaf] * 127 / max_step)
            values[leaf] = scale * float32(leaves[c, leaf])
        for i in range(len(nodes)):
            f[i] += values[nodes[i]]
    return scale
