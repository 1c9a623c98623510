"""Cumulative gradient histograms and split gains.

A bin's sums are fixed-point int32, packed in pairs into int64 words, so one addition updates two.
Word 0 holds the hessian and a gradient. With several outputs, word 1 holds two more gradients.

A tree's histograms are one (words, bins, columns) array. The column of feature j in the node at
`slot` is `slot * m + j`, so the loops over all nodes and features are long and vectorize.
"""

import numpy as np
from numpy import float32, int32, uint64

from riskhull.core.jit import njit

FEATURES_PER_PASS = 4


@njit(inline="always")
def write_pair(halves: np.ndarray, index: int, low: float32, high: float32) -> None:
    """Round two values into the word at `index`, given the words' int32 view."""
    rounded = int32(np.rint(low))
    halves[2 * index], halves[2 * index + 1] = rounded, int32(np.rint(high)) + (rounded >> 31)


@njit(inline="always")
def read_pair(halves: np.ndarray, index: int) -> tuple[float32, float32]:
    return float32(halves[2 * index]), float32(halves[2 * index + 1])


@njit(nogil=True, cache=True)
def add_level(
    bins: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    row_stats: np.ndarray,
    n_parents: int,
    histograms: np.ndarray,
) -> None:
    """Build the root's histograms if `n_parents` is 0, and otherwise the next level's.

    `rows` are those in each parent's smaller child, which gets the slot `n_parents` after the
    parent's, and `columns` are their slots times m. The sibling's histograms replace the parent's.
    `bins` is (m, n), where m is a multiple of `FEATURES_PER_PASS`.
    """
    (n_words, n_bins, stride), m = histograms.shape, len(bins)
    first, width, step = uint64(n_parents * m), uint64(max(n_parents, 1) * m), uint64(stride)
    for word in range(n_words):
        sums, stats = histograms[word].reshape(n_bins * stride), row_stats[word]
        for b in range(n_bins):
            start = uint64(b) * step + first
            for c in range(width):
                sums[start + c] = 0
        for j in range(0, m, FEATURES_PER_PASS):
            b0, b1, b2, b3 = bins[j], bins[j + 1], bins[j + 2], bins[j + 3]
            for i in range(len(rows)):
                row, start = uint64(rows[i]), uint64(columns[i]) + uint64(j)
                value = stats[row]
                sums[start + step * uint64(b0[row])] += value
                sums[start + step * uint64(b1[row]) + uint64(1)] += value
                sums[start + step * uint64(b2[row]) + uint64(2)] += value
                sums[start + step * uint64(b3[row]) + uint64(3)] += value
        for b in range(n_bins):
            start = uint64(b) * step
            for c in range(width if b else uint64(0)):
                sums[start + first + c] += sums[start + first - step + c]
            for c in range(first):
                sums[start + c] -= sums[start + first + c]


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def find_best_bins(
    histograms: np.ndarray,
    n_columns: int,
    l2: float32,
    min_hessian: float32,
    signs: np.ndarray,
    gains: np.ndarray,
    best: np.ndarray,
) -> None:
    """Write to `best` the largest gain of each column, with 255 minus its bin as the low byte.

    If `best` is shorter than `n_columns`, the nodes share one split, so their gains are summed.
    `signs` is empty, or has the direction that each column's step must not oppose.
    `l2` and `min_hessian` are in the histograms' units. `gains` is (2, n_columns) scratch space.
    """
    halves, last, zero = histograms.view(int32), histograms.shape[1] - 1, float32(0)
    gain, parent_scores, totals, extra_totals = (
        gains[0],
        gains[1],
        halves[0, last],
        halves[-1, last],
    )
    bits, best_bits = gain.view(int32), best.view(int32)
    n_extra, extra_weight = n_columns * (len(halves) - 1), float32(len(halves) - 1)
    for c in range(n_columns):
        (h, g), (u, v) = read_pair(totals, c), read_pair(extra_totals, c)
        parent_scores[c] = (g * g + extra_weight * (u * u + v * v)) / (h + l2)
        gain[c] = 0
    for c in range(len(best)):
        best[c] = 0
    for b in range(last):
        lefts, extra_lefts = halves[0, b], halves[-1, b]
        for c in range(n_extra):
            left_h, h = read_pair(lefts, c)[0], read_pair(totals, c)[0]
            (u, v), (x, y) = read_pair(extra_lefts, c), read_pair(extra_totals, c)
            x, y = x - u, y - v
            gain[c] = (u * u + v * v) * (h - left_h + l2) + (x * x + y * y) * (left_h + l2)
        for c in range(n_columns):
            (left_h, left_g), (h, g) = read_pair(lefts, c), read_pair(totals, c)
            right_h, right_g = h - left_h, g - left_g
            total = left_g * left_g * (right_h + l2) + right_g * right_g * (left_h + l2)
            total = (total + extra_weight * gain[c]) / ((left_h + l2) * (right_h + l2))
            is_allowed = (left_h >= min_hessian) & (right_h >= min_hessian)
            gain[c] = max(total - parent_scores[c], zero) if is_allowed else zero
        for c in range(n_columns if len(signs) else 0):
            (left_h, left_g), (h, g) = read_pair(lefts, c), read_pair(totals, c)
            step = (g - left_g) * (left_h + l2) - left_g * (h - left_h + l2)
            gain[c] = zero if signs[c] * step < 0 else gain[c]
        width = uint64(n_columns)
        while width > len(best):
            width >>= uint64(1)
            for c in range(width):
                gain[c] += gain[c + width]
        code = int32(255 - b)
        for c in range(len(best)):
            best_bits[c] = max(best_bits[c], int32(bits[c] & int32(-256) | code))
