"""Multilayer perceptrons."""

from functools import cached_property
from typing import Literal

import numpy as np

from riskhull.core.serialization import Array, Serializable
from riskhull.numerics.mlp import predict_margins
from riskhull.numerics.piecewise_linear import PiecewiseLinearBasis
from riskhull.predictors.bagged import BaggedPredictor
from riskhull.predictors.category_tables import CategoryTables
from riskhull.preprocessing.features import Features


class Perceptron(Serializable):
    """One fold's network. Its inputs are the basis values followed by the `tables` values."""

    tables: CategoryTables
    layers: list[Array]
    """Two hidden layers and the output, each (inputs + 1, units) with the biases last."""

    @cached_property
    def _layers(self) -> tuple[np.ndarray, ...]:
        first, second, last = (np.asarray(layer, dtype=np.float32) for layer in self.layers)
        return tuple(map(np.ascontiguousarray, (first, second, last[:-1].T, last[-1])))

    def predict_margins(self, inputs: np.ndarray, category_codes: np.ndarray) -> np.ndarray:
        """The (n, k) margins, from the basis values `inputs` (n, p)."""
        if len(self.tables.columns):
            inputs = np.hstack([inputs, self.tables(category_codes).T], dtype=np.float32)
        return predict_margins(np.ascontiguousarray(inputs), *self._layers)


class NetworkPredictor(BaggedPredictor):
    """Perceptrons on piecewise linear inputs."""

    kind: Literal["network"] = "network"
    basis: PiecewiseLinearBasis
    members: list[Perceptron]

    def predict_margins(self, features: Features) -> np.ndarray:
        inputs = np.ascontiguousarray(self.basis(features.dense).T)
        codes = features.category_codes
        return np.array([member.predict_margins(inputs, codes) for member in self.members])
