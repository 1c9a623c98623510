"""Linear models of the dense features."""

from typing import Literal, Self

import numpy as np

from riskhull.core.serialization import Array
from riskhull.predictors.base import BasePredictor


class LinearPredictor(BasePredictor):
    """`X @ coefficients + intercept`."""

    kind: Literal["linear"] = "linear"
    coefficients: Array
    """(d, k)"""
    intercept: Array
    """(k,)"""

    @classmethod
    def from_constant(cls, scores: np.ndarray, n_features: int) -> Self:
        return cls(coefficients=np.zeros((n_features, len(scores))), intercept=scores)

    def predict_dense(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coefficients + self.intercept
