"""Boosted trees on binned inputs."""

from functools import cached_property
from typing import Literal

import numpy as np

from riskhull.core.serialization import Array, Serializable
from riskhull.numerics.boosting.prediction import add_tree_predictions, bin_features
from riskhull.numerics.piecewise_linear import PiecewiseLinearBasis
from riskhull.predictors.bagged import BaggedPredictor
from riskhull.predictors.category_tables import CategoryTables
from riskhull.predictors.interactions import Interactions
from riskhull.preprocessing.features import Features


class BinnedTrees(Serializable):
    """One fold's trees, on the binned features, the `tables` bins and the `interactions` bins."""

    tables: CategoryTables
    interactions: Interactions | None = None

    def append_bins(self, shared_bins: np.ndarray, features: Features) -> np.ndarray:
        """The (inputs, n) bins of these trees, given the (d, n) bins of the dense features."""
        parts = [shared_bins]
        if len(self.tables.columns):
            parts.append(self.tables(features.category_codes))
        if self.interactions:
            parts.append(self.interactions(features))
        return np.ascontiguousarray(np.concatenate(parts)) if parts[1:] else shared_bins


class BoostedTrees(BinnedTrees):
    """Complete binary trees, whose leaf values are summed."""

    initial_coefficients: Array
    """(k, p + 1) the initial margins, as coefficients of `BoostingPredictor.basis`."""
    split_features: Array
    """(trees, 2^depth - 1) uint16, or (trees, depth) for symmetric trees."""
    split_bins: Array
    """The same shape, uint8."""
    leaves: Array
    """(trees, k, 2^depth) int8"""
    scales: Array
    """(trees,) the factor that dequantizes `leaves`."""

    def sum_leaves(self, bins: np.ndarray) -> np.ndarray:
        """The (n, k) sums of leaf values for `bins` (d, n)."""
        sums = np.zeros((len(self.initial_coefficients), bins.shape[1]), np.float32)
        add_tree_predictions(
            bins, self.split_features, self.split_bins, self.leaves, self.scales, sums
        )
        return sums.T


class BoostingPredictor(BaggedPredictor):
    """Boosted trees, which may start from an additive model."""

    kind: Literal["boosting"] = "boosting"
    features: Array
    bin_edges: Array
    """A row of ascending edges for each of `features`."""
    basis: PiecewiseLinearBasis
    members: list[BoostedTrees]

    @cached_property
    def _initial_coefficients(self) -> np.ndarray:
        return np.concatenate([member.initial_coefficients for member in self.members])

    def predict_margins(self, features: Features) -> np.ndarray:
        X = np.ascontiguousarray(features.dense)
        margins = self.basis.combine(X, self._initial_coefficients)
        margins = margins.reshape(len(X), len(self.members), margins.shape[1] // len(self.members))
        shared_bins = bin_features(X, self.features, self.bin_edges)
        for index, member in enumerate(self.members):
            margins[:, index] += member.sum_leaves(member.append_bins(shared_bins, features))
        return margins.transpose(1, 0, 2)
