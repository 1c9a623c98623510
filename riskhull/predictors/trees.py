"""Boosted trees of any shape, as flat node arrays.

No learner fits these, but stored models contain them. `BoostingPredictor` cannot represent them:
it has int8 leaves, binned inputs and no probability link.
"""

from typing import Literal

import numpy as np
import scipy

from riskhull.core.jit import njit
from riskhull.core.serialization import Array, Serializable
from riskhull.numerics.kernels import to_points
from riskhull.predictors.base import BasePredictor

_BLOCK_ROWS = 256


class CategoryInput(Serializable):
    """Decodes a column's dense features to its category index. An unseen category is last."""

    start: int
    stop: int
    """`X[:, start:stop]` are the indicators of the frequent categories."""
    cuts: Array
    """Thresholds on `X[:, stop]` that identify the rare categories; empty if there are none."""
    effects: Array
    """(categories + 1, e) target encodings."""

    def encode(self, X: np.ndarray) -> np.ndarray:
        """(n, 1 + e) the category index and its target encodings."""
        indicators = X[:, self.start : self.stop] > 0
        rare_ranks = np.searchsorted(self.cuts, X[:, self.stop]) if len(self.cuts) else 0
        rare_indices = len(self.effects) - 1 - rare_ranks
        indices = np.where(indicators.any(axis=1), indicators.argmax(axis=1), rare_indices)
        return np.column_stack([indices, self.effects[indices]])


class TreeInputs(Serializable):
    """Maps dense features to the float32 values that the trees split on."""

    numeric_features: Array
    """Indices of the features that are not categorical."""
    origin: Array
    """Subtracted from those features before they are rounded."""
    categories: list[CategoryInput]

    def __call__(self, X: np.ndarray) -> np.ndarray:
        encoded = [category.encode(X) for category in self.categories]
        return to_points(np.hstack([X[:, self.numeric_features] - self.origin, *encoded]))


class NodeArrayPredictor(BasePredictor):
    """`roots`, `outputs` and `depths` have an entry per tree; the next four, one per node."""

    kind: Literal["trees"] = "trees"
    inputs: TreeInputs
    roots: Array
    outputs: Array
    """The score column that each tree adds to."""
    depths: Array
    features: Array
    thresholds: Array
    """A row below the threshold goes to the left child, any other to the node after that."""
    left_children: Array
    """A leaf points to itself and has an infinite threshold."""
    values: Array
    initial_margins: Array
    is_classifier: bool
    """Whether margins are log odds, which are converted to the scores 2p - 1."""
    weight: float = 1.0

    def predict_dense(self, X: np.ndarray) -> np.ndarray:
        margins = np.tile(self.initial_margins, (len(X), 1))
        nodes = self.features, self.thresholds, self.left_children, self.values
        _add_leaf_values(self.inputs(X), self.roots, self.outputs, self.depths, *nodes, margins)
        if self.is_classifier:
            is_binary = margins.shape[1] == 1
            margins = (
                np.tanh(margins / 2) if is_binary else 2 * scipy.special.softmax(margins, 1) - 1
            )
        return self.weight * margins


@njit(nogil=True, cache=True)
def _add_leaf_values(
    inputs: np.ndarray,
    roots: np.ndarray,
    outputs: np.ndarray,
    depths: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    left_children: np.ndarray,
    values: np.ndarray,
    margins: np.ndarray,
) -> None:
    # A block of rows descends one depth at a time, which avoids branch mispredictions.
    nodes = np.empty(_BLOCK_ROWS, np.uint32)
    for start in range(0, len(inputs), _BLOCK_ROWS):
        block = inputs[start : start + _BLOCK_ROWS]
        for tree in range(len(roots)):
            nodes[: len(block)] = roots[tree]
            for _ in range(depths[tree]):
                for i in range(len(block)):
                    node = nodes[i]
                    nodes[i] = left_children[node] + (block[i, features[node]] >= thresholds[node])
            for i in range(len(block)):
                margins[start + i, outputs[tree]] += values[nodes[i]]
