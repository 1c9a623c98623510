"""The exact best dyadic partition for each of several penalties, by dynamic programming.

An axis of depth L has 2^(L+1) - 1 dyadic intervals, numbered so that i has the halves 2i + 1 and
2i + 2. A box is one interval of each axis, numbered in C order, so its halves come after it. The
best partition of a box is the box itself or, for some axis, the best partitions of its two halves.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from riskhull.core.jit import njit
from riskhull.predictors.dyadic import MAX_DEPTH, N_CODES, SplitTree

# Rounding error must not break a tie, which goes to the unsplit box and then to the first axis.
_TIE_TOLERANCE = 1e-7


@dataclass(frozen=True)
class CellLoss:
    """A cell's loss as a function of the total weight of each class in it."""

    class_weights: np.ndarray
    """(n_classes,) multipliers of those weights."""
    costs: np.ndarray | None = None
    """(true class, predicted class). If None, every error costs 1."""
    entropy: bool = False
    """Use the log loss of the cell's class frequencies instead of the misclassification cost."""

    def predict_classes(self, counts: np.ndarray) -> np.ndarray:
        """Return the minimum-cost class of each cell in `counts` (n_cells, n_classes)."""
        counts = counts * self.class_weights
        return counts.argmax(axis=1) if self.costs is None else (counts @ self.costs).argmin(axis=1)


@dataclass(frozen=True)
class Optimum:
    """The partition that minimizes the sum of cell losses plus `penalty` per cell."""

    tree: SplitTree
    counts: np.ndarray
    """(n_cells, n_classes) total weights."""
    penalty: float
    objective: float


def count_boxes(depths: Iterable[int]) -> int:
    return math.prod((2 << int(depth)) - 1 for depth in depths)


def find_optimal_partitions(
    codes: np.ndarray,
    depths: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    *,
    loss: CellLoss,
    penalties: np.ndarray,
    max_cells: int,
) -> list[Optimum]:
    """Return the optimum for each of the descending `penalties`. `codes` is (n_axes, n_rows).

    An empty cell has no penalty: its split is omitted, so its sibling covers it. An optimum with
    more than `max_cells` is replaced by the previous one, or by a single cell if it is the first.
    """
    sizes = (2 << depths.astype(np.int64)) - 1
    strides = count_boxes(depths) // np.cumprod(sizes)
    counts = np.zeros((count_boxes(depths), len(loss.class_weights)))
    _count_leaf_boxes(
        codes, depths.astype(np.int64), strides, y.astype(np.int64), np.array(weights), counts
    )
    costs = np.empty((0, 0)) if loss.costs is None else loss.costs
    losses, minima = _solve_boxes(
        counts, sizes, strides, loss.class_weights, costs, loss.entropy, penalties
    )
    root = SplitTree(axes=np.array([-1]), starts=np.array([0]), links=np.array([0]))
    optimum = Optimum(root, counts[[0]], float(losses[0]), float(2 * losses[0]))
    optima = []
    for index, penalty in enumerate(penalties.tolist()):
        nodes, boxes = _backtrack(losses, minima[:, index], sizes, strides, penalty, max_cells)
        if len(boxes):
            axes, starts, links = map(np.array, nodes)
            tree = SplitTree(axes=axes, starts=starts, links=links)
            objective = float(losses[boxes].sum()) + penalty * len(boxes)
            optimum = Optimum(tree, counts[boxes], penalty, objective)
        optima.append(optimum)
    return optima


@njit(nogil=True, cache=True)
def _count_leaf_boxes(
    codes: np.ndarray,
    depths: np.ndarray,
    strides: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add each row to its smallest box."""
    for row in range(len(y)):
        box = 0
        for axis in range(len(depths)):
            interval = (1 << depths[axis]) - 1 + (codes[axis, row] >> (MAX_DEPTH - depths[axis]))
            box += interval * strides[axis]
        counts[box, y[row]] += weights[row]


@njit(nogil=True, cache=True)
def _solve_boxes(
    counts: np.ndarray,
    sizes: np.ndarray,
    strides: np.ndarray,
    class_weights: np.ndarray,
    costs: np.ndarray,
    entropy: bool,
    penalties: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each box's loss as one cell, and its minimum objective per penalty (0 if empty).

    `counts` is filled in place for the larger boxes.
    """
    n_boxes, n_classes = counts.shape
    losses, minima = np.zeros(n_boxes), np.zeros((n_boxes, len(penalties)))
    intervals = sizes - 1
    for box in range(n_boxes - 1, -1, -1):
        for axis in range(len(sizes)):
            if 2 * intervals[axis] + 1 < sizes[axis]:
                left = box + (intervals[axis] + 1) * strides[axis]
                for c in range(n_classes):
                    counts[box, c] = counts[left, c] + counts[left + strides[axis], c]
                break
        total = majority = 0.0
        for c in range(n_classes):
            total += counts[box, c] * class_weights[c]
            majority = max(majority, counts[box, c] * class_weights[c])
        if total > 0:
            loss = total - majority
            if entropy:
                loss = 0.0
                for c in range(n_classes):
                    mass = counts[box, c] * class_weights[c]
                    if mass > 0:
                        loss += mass * math.log(total / mass)
            elif len(costs):
                loss = math.inf
                for predicted in range(n_classes):
                    cost = 0.0
                    for c in range(n_classes):
                        cost += counts[box, c] * class_weights[c] * costs[c, predicted]
                    loss = min(loss, cost)
            losses[box] = loss
            for p in range(len(penalties)):
                minima[box, p] = loss + penalties[p]
            # No split can save more than the whole loss.
            for axis in range(len(sizes) if loss > penalties[-1] else 0):
                if 2 * intervals[axis] + 1 < sizes[axis]:
                    left = box + (intervals[axis] + 1) * strides[axis]
                    right = left + strides[axis]
                    for p in range(len(penalties)):
                        minima[box, p] = min(minima[box, p], minima[left, p] + minima[right, p])
        for axis in range(len(sizes) - 1, -1, -1):
            intervals[axis] -= 1
            if intervals[axis] >= 0:
                break
            intervals[axis] = sizes[axis] - 1
    return losses, minima


@njit(nogil=True, cache=True)
def _backtrack(
    losses: np.ndarray,
    minima: np.ndarray,
    sizes: np.ndarray,
    strides: np.ndarray,
    penalty: float,
    max_cells: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the optimum's `SplitTree` arrays and each cell's box; no boxes if over `max_cells`."""
    nodes = np.zeros((3, 2 * max_cells - 1), np.int64)
    boxes, cell_boxes = np.zeros(2 * max_cells - 1, np.int64), np.zeros(max_cells, np.int64)
    node, n_nodes, n_cells = 0, 1, 0
    while node < n_nodes:
        box, best, best_axis, interval = boxes[node], losses[boxes[node]] + penalty, -1, 0
        for axis in range(len(sizes)):
            current = box // strides[axis] % sizes[axis]
            if 2 * current + 1 < sizes[axis]:
                left = box + (current + 1) * strides[axis]
                split = minima[left] + minima[left + strides[axis]]
                if split < best - _TIE_TOLERANCE * penalty:
                    best, best_axis, interval = split, axis, current
        if best_axis < 0:
            nodes[0, node], nodes[2, node], cell_boxes[n_cells] = -1, n_cells, box
            node, n_cells = node + 1, n_cells + 1
            continue
        left = box + (interval + 1) * strides[best_axis]
        right = left + strides[best_axis]
        if minima[left] == 0 or minima[right] == 0:
            boxes[node] = right if minima[left] == 0 else left
            continue
        if n_nodes == len(boxes):
            return nodes, cell_boxes[:0]
        count = 1
        while 2 * count <= interval + 1:
            count *= 2
        middle = (2 * (interval + 1 - count) + 1) * N_CODES // (2 * count)
        nodes[0, node], nodes[1, node], nodes[2, node] = best_axis, middle, n_nodes
        boxes[n_nodes], boxes[n_nodes + 1] = left, right
        node, n_nodes = node + 1, n_nodes + 2
    return nodes[:, :n_nodes], cell_boxes[:n_cells]
