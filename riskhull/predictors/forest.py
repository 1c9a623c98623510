"""Forests of extremely randomized trees, on binned inputs."""

from functools import cached_property
from typing import Literal

import numpy as np

from riskhull.core.jit import njit
from riskhull.core.serialization import Array
from riskhull.numerics.boosting.prediction import bin_features
from riskhull.numerics.extra_trees import LEAF
from riskhull.predictors.bagged import BaggedPredictor
from riskhull.predictors.boosting import BinnedTrees
from riskhull.preprocessing.features import Features


class Forest(BinnedTrees):
    """Trees of any shape, whose leaf values are averaged."""

    roots: Array
    """(trees,) the index of each tree's first node. Its nodes follow in breadth-first order."""
    split_features: Array
    """(nodes,) uint16, `LEAF` for a leaf."""
    split_bins: Array
    """(nodes,) uint8. A row with a higher bin goes to the node after the left child."""
    leaves: Array
    """(leaves, k) float16 mean targets, or uint8 probabilities times 255, in node order."""
    smoothing: float | None
    """For classes, the margin is the logarithm of the mean probability plus this value."""

    @cached_property
    def links(self) -> np.ndarray:
        """(nodes,) a split's left child, or a leaf's index into `leaves`."""
        is_leaf = self.split_features == LEAF
        n_leaves = np.cumsum(is_leaf, dtype=np.uint32)
        sizes = np.diff(self.roots, append=len(is_leaf))
        tree_indices = np.repeat(np.arange(len(sizes), dtype=np.uint32), sizes)
        n_splits = np.arange(1, len(is_leaf) + 1, dtype=np.uint32) - n_leaves
        return np.where(is_leaf, n_leaves - 1, 2 * n_splits + tree_indices - 1)

    @cached_property
    def _leaves(self) -> np.ndarray:
        return self.leaves.astype(np.float32)

    def predict_margins(self, shared_bins: np.ndarray, features: Features) -> np.ndarray:
        """The (n, k) margins, given the (d, n) bins of the dense features."""
        bins = np.ascontiguousarray(self.append_bins(shared_bins, features).T)
        nodes = self.roots, self.split_features, self.split_bins, self.links, self._leaves
        means = _sum_leaves(bins, *nodes) / len(self.roots)
        if self.smoothing is None:
            return means
        margins = np.log(means / 255 + self.smoothing)
        if margins.shape[1] == 1:
            margins -= np.log(1 - means / 255 + self.smoothing)
        return margins


class ForestPredictor(BaggedPredictor):
    kind: Literal["forest"] = "forest"
    features: Array
    bin_edges: Array
    """A row of ascending edges for each of `features`."""
    members: list[Forest]

    def predict_margins(self, features: Features) -> np.ndarray:
        bins = bin_features(np.ascontiguousarray(features.dense), self.features, self.bin_edges)
        return np.array([member.predict_margins(bins, features) for member in self.members])


@njit(nogil=True, cache=True)
def _sum_leaves(
    bins: np.ndarray,
    roots: np.ndarray,
    split_features: np.ndarray,
    split_bins: np.ndarray,
    links: np.ndarray,
    leaves: np.ndarray,
) -> np.ndarray:
    """The (n, k) sums of the `leaves` that the rows of `bins` (n, d) reach from `roots`."""
    sums = np.zeros((len(bins), leaves.shape[1]))
    nodes, active = np.empty(len(roots), np.uint32), np.empty(len(roots), np.uint32)
    for i in range(len(bins)):
        row, n_active = bins[i], np.uint64(0)
        for tree in range(len(roots)):
            nodes[tree], active[n_active] = roots[tree], tree
            n_active += np.uint64(split_features[nodes[tree]] != LEAF)
        # All trees descend one level at a time, without branches, so that their loads overlap.
        while n_active:
            n_previous, n_active = n_active, np.uint64(0)
            for index in range(n_previous):
                node = nodes[active[index]]
                child = np.uint32(links[node] + (row[split_features[node]] > split_bins[node]))
                nodes[active[index]], active[n_active] = child, active[index]
                n_active += np.uint64(split_features[child] != LEAF)
        for node in nodes:
            for c in range(leaves.shape[1]):
                sums[i, c] += leaves[links[node], c]
    return sums
