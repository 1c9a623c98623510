"""Extremely randomized trees on binned inputs (Geurts, Ernst and Wehenkel, 2006).

A tree's nodes are stored in breadth-first order, so the children of its i-th split are the nodes
2i + 1 and 2i + 2.
"""

import numpy as np
from numpy import float32, int64, uint32, uint64

from riskhull.core.jit import njit

LEAF = 65_535
"""The split feature of a leaf."""

# A split is chosen on this many of its node's rows, which is enough to rank random candidates.
_MAX_SCORED_ROWS = 192


@njit(inline="always")
def _draw_index(state: np.ndarray, count: int) -> uint64:
    """A linear congruential generator, which is several times faster than numba's own."""
    state[0] = state[0] * uint64(6364136223846793005) + uint64(1442695040888963407)
    return (state[0] >> uint64(32)) * uint64(count) >> uint64(32)


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def grow_tree(
    bins: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    max_features: int,
    min_samples_leaf: int,
    seed: int,
    split_features: np.ndarray,
    split_bins: np.ndarray,
    leaves: np.ndarray,
) -> int:
    """Write one tree's nodes and its `leaves` (leaves, k), and return the number of nodes.

    `bins` is (d, n) and `targets` (k, n). `rows` is a shuffled uint32 sample, which is reordered.
    A threshold lies between the bins of two random rows. With several outputs, each node separates
    the class of one random row from the others.
    """
    d, k, state = len(bins), len(targets), np.full(1, seed, uint64)
    ranges, order = np.empty((len(split_bins), 2), uint32), np.arange(d)
    scratch, sample = np.empty_like(rows), np.empty((2, _MAX_SCORED_ROWS), float32)
    ranges[0, 0], ranges[0, 1], node, n_nodes, n_leaves = 0, len(rows), 0, 1, 0
    while node < n_nodes:
        start, stop = ranges[node, 0], ranges[node, 1]
        members, best_gain, best_feature, best_bin = rows[start:stop], float32(0), LEAF, int64(0)
        m, output = min(len(members), _MAX_SCORED_ROWS), 0
        if len(members) >= 2 * min_samples_leaf:
            row = members[_draw_index(state, m)]
            for c in range(1, k):
                output = c if targets[c, row] > targets[output, row] else output
            total, mass, origin = float32(0), float32(0), targets[output, row]
            n_different = 0
            for i in range(m):
                value = targets[output, members[i]] - origin
                sample[0, i], sample[1, i] = weights[members[i]] * value, weights[members[i]]
                total, mass = total + sample[0, i], mass + sample[1, i]
                n_different += value != 0
            if not n_different and m < len(members):  # A rare value is outside the sample.
                for i in range(m, len(members)):
                    if targets[output, members[i]] != origin and n_different < m // 2:
                        members[n_different], members[i] = members[i], members[n_different]
                        n_different += 1
                if n_different:
                    continue
            n_tried, min_count = 0, max(min_samples_leaf * m // len(members), 1)
            for j in range(d if n_different else 0):
                other = j + int64(_draw_index(state, d - j))
                order[j], order[other] = order[other], order[j]
                column, index = bins[order[j]], int64(_draw_index(state, m))
                first = second = int64(column[members[index]])
                for _ in range(m - 1):
                    index = int64(index + 1 if index + 1 < m else 0)
                    second = int64(column[members[uint64(index)]])
                    if second != first:
                        break
                if second == first:
                    continue
                threshold = min(first, second) + int64(_draw_index(state, abs(first - second)))
                right, right_mass, count = float32(0), float32(0), 0
                for i in range(m):
                    is_right = column[members[i]] > threshold
                    right += float32(is_right) * sample[0, i]
                    right_mass += float32(is_right) * sample[1, i]
                    count += is_right
                if min_count <= count <= m - min_count:
                    excess = right - total * right_mass / mass
                    gain = excess * excess / max(right_mass * (mass - right_mass), float32(1e-20))
                    if gain >= best_gain:
                        best_gain, best_feature, best_bin = gain, order[j], threshold
                n_tried += 1
                if n_tried >= max_features and (best_feature != LEAF or j >= 2 * max_features):
                    break
        split_features[node], split_bins[node] = best_feature, best_bin
        if best_feature == LEAF:
            for c in range(k):
                total, mass = float32(0), float32(0)
                for row in members:
                    total, mass = total + weights[row] * targets[c, row], mass + weights[row]
                leaves[n_leaves, c] = total / mass
            n_leaves += 1
        else:
            # A stable partition keeps each child's rows shuffled.
            column, n_left, n_right = bins[best_feature], uint64(0), uint64(0)
            for i in range(len(members)):
                row = members[i]
                members[n_left], scratch[n_right] = row, row
                goes_right = uint64(column[row] > best_bin)
                n_left, n_right = n_left + uint64(1) - goes_right, n_right + goes_right
            for i in range(n_right):
                members[n_left + uint64(i)] = scratch[i]
            ranges[n_nodes, 0], ranges[n_nodes, 1] = start, start + n_left
            ranges[n_nodes + 1, 0], ranges[n_nodes + 1, 1] = start + n_left, stop
            n_nodes += 2
        node += 1
    return n_nodes
