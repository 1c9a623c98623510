"""A linear model of text embeddings and of random nonlinear features of them."""

from functools import cached_property
from typing import Literal

import numpy as np

from riskhull.core.serialization import Array, Serializable
from riskhull.predictors.base import BasePredictor
from riskhull.preprocessing.features import Features

_BLOCK_ROWS = 1024


class EmbeddingFeatureMap(Serializable):
    """Centered embeddings, followed by the absolute values of their random projections.

    Together they approximate an arc-cosine kernel, without storing any training row.
    """

    mean: Array
    """(e,)"""
    input_scale: float
    """Gives the centered embeddings a mean squared norm of 1."""
    directions: Array
    """(e, r) int8"""
    scale: float
    """The factor on the absolute values."""

    @cached_property
    def _projection(self) -> np.ndarray:
        return self.directions * np.float32(self.scale)

    def transform(self, embeddings: np.ndarray) -> np.ndarray:
        """The (n, e + r) float32 features."""
        centered = embeddings.astype(np.float32) - self.mean
        centered *= np.float32(self.input_scale)
        return np.hstack([centered, np.abs(centered @ self._projection)])

    def combine(self, embeddings: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """`transform(embeddings) @ coefficients`, in blocks of rows."""
        blocks = np.array_split(embeddings, 1 + len(embeddings) // _BLOCK_ROWS)
        return np.concatenate([self.transform(block) @ coefficients for block in blocks])


class EmbeddingPredictor(BasePredictor):
    """`feature_map.transform(embeddings) @ coefficients + intercept`."""

    kind: Literal["embedding"] = "embedding"
    feature_map: EmbeddingFeatureMap
    coefficients: Array
    """(e + r, k) float32"""
    intercept: Array
    """(k,)"""

    @property
    def uses_embeddings(self) -> bool:
        return True

    def predict(self, features: Features) -> np.ndarray:
        return self.feature_map.combine(features.embeddings, self.coefficients) + self.intercept
