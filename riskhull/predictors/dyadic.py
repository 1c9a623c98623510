"""The predictor of the `dyadic` method: a tree of dyadic splits with constant leaf scores."""

from typing import Literal

import numpy as np

from riskhull.core.jit import njit
from riskhull.core.serialization import Array, Serializable
from riskhull.predictors.base import BasePredictor

MAX_DEPTH = 8
N_CODES = 1 << MAX_DEPTH
"""An axis maps a row to a code below this. Each bit, highest first, selects a dyadic half."""
# An unseen value of a two-category column is encoded in (0, 0.5], and counts as the majority.
INDICATOR_THRESHOLD = 0.75


class NumericAxis(Serializable):
    """One feature, divided into intervals."""

    kind: Literal["number"] = "number"
    feature: int
    cuts: Array
    """(N_CODES - 1,) the ascending lower bounds of codes 1 and up, in the column's units."""
    thresholds: Array
    """`cuts` on the feature's scale."""

    def encode(self, X: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return find_codes(self.thresholds, np.array(X[rows, self.feature]))


class CategoryAxis(Serializable):
    """Mutually exclusive indicator features, such as those of a categorical column."""

    kind: Literal["levels"] = "levels"
    feature: int
    """The index of the first indicator. The others are adjacent."""
    category_codes: Array
    """Each indicator's code. A row without any has the code 0."""

    def encode(self, X: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        is_set = X[:, self.feature : self.feature + len(self.category_codes)] > INDICATOR_THRESHOLD
        return (is_set[rows] @ self.category_codes).astype(np.uint8)


Axis = NumericAxis | CategoryAxis


class SplitTree(Serializable):
    """Node arrays in topological order. A cell is a region with one prediction."""

    axes: Array
    """The axis that each node splits, or -1 at a leaf."""
    starts: Array
    """The smallest code that goes to the second child."""
    links: Array
    """The index of the first of two adjacent children or, at a leaf, of its cell."""

    def find_cells(self, codes: np.ndarray) -> np.ndarray:
        """Each row's cell, from the codes (axes, n)."""
        return _traverse_tree(codes, self.axes, self.starts, self.links)

    def get_regions(self, n_axes: int) -> np.ndarray:
        """A (cells, axes, N_CODES) mask of each cell's codes. Leaves may share a cell."""
        regions = np.zeros((self.links[self.axes < 0].max() + 1, n_axes, N_CODES), dtype=bool)
        stack = [(0, np.ones((n_axes, N_CODES), dtype=bool))]
        while stack:
            node, region = stack.pop()
            axis, start, link = self.axes[node], self.starts[node], self.links[node]
            if axis < 0:
                regions[link] |= region
                continue
            first, second = region.copy(), region.copy()
            first[axis, start:] = second[axis, :start] = False
            stack += [(link, first), (link + 1, second)]
        return regions


class DyadicPredictor(BasePredictor):
    """Scores that are constant on each cell."""

    kind: Literal["dyadic"] = "dyadic"
    axes: list[Axis]
    tree: SplitTree
    cell_scores: Array
    """(cells, k)"""

    def find_cells(self, X: np.ndarray) -> np.ndarray:
        """The cell of each row of dense features."""
        return self.tree.find_cells(encode_axes(self.axes, X, slice(None)))

    def predict_dense(self, X: np.ndarray) -> np.ndarray:
        return self.cell_scores[self.find_cells(X)]


def encode_axes(axes: list[Axis], X: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    """The (axes, rows) codes of `X[rows]`."""
    n_rows = len(X[rows, :0])
    return np.array([axis.encode(X, rows) for axis in axes], np.uint8).reshape(len(axes), n_rows)


@njit(nogil=True, cache=True)
def find_codes(thresholds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, count the N_CODES - 1 ascending `thresholds` that are not above it."""
    codes = np.empty(len(values), np.uint8)
    for row in range(len(values)):
        code = 0
        for bit in range(MAX_DEPTH - 1, -1, -1):
            code += (values[row] >= thresholds[code + (1 << bit) - 1]) << bit
        codes[row] = code
    return codes


@njit(nogil=True, cache=True)
def _traverse_tree(
    codes: np.ndarray, axes: np.ndarray, starts: np.ndarray, links: np.ndarray
) -> np.ndarray:
    cells = np.empty(codes.shape[1], np.int64)
    for row in range(len(cells)):
        node = 0
        while axes[node] >= 0:
            node = links[node] + (codes[axes[node], row] >= starts[node])
        cells[row] = links[node]
    return cells
