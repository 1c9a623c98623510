"""The predictor of the `besov` method."""

from typing import Literal

import numpy as np

from riskhull.core.serialization import Array, Serializable
from riskhull.predictors.base import BasePredictor
from riskhull.predictors.ranks import RankTransform
from riskhull.predictors.wavelet_basis import WaveletBasis

_MAX_MATRIX_ENTRIES = 1_000_000


class WaveletSum(Serializable):
    """A linear combination of some functions of one basis."""

    basis: WaveletBasis
    functions: Array
    """(m,) indices into the basis."""
    coefficients: Array
    """(m, k)"""

    @classmethod
    def from_nonzero(
        cls, basis: WaveletBasis, functions: np.ndarray, coefficients: np.ndarray
    ) -> WaveletSum:
        """Drop the functions and blocks whose coefficients are all zero."""
        used = coefficients.any(axis=1)
        basis, functions = basis.select_functions(functions[used])
        return cls(basis=basis, functions=functions, coefficients=coefficients[used])

    def evaluate(self, points: np.ndarray) -> np.ndarray:
        """The (n, k) values at `points` of the unit cube."""
        step = max(_MAX_MATRIX_ENTRIES // max(self.basis.widths.sum(), 1), 1)
        scores = np.empty((len(points), self.coefficients.shape[1]))
        for start in range(0, len(points), step):
            matrix = self.basis.build_matrix(points[start : start + step])
            scores[start : start + step] = matrix[:, self.functions] @ self.coefficients
        return scores


def clip_scores(scores: np.ndarray) -> np.ndarray:
    """Clip to [-1, 1], which never raises the hinge loss. A small tanh term breaks ties."""
    return np.clip(scores, -1, 1) + 0.05 * np.tanh(scores / 4)


class WaveletPredictor(BasePredictor):
    """The mean of several wavelet sums of the features' ranks."""

    kind: Literal["wavelet"] = "wavelet"
    ranks: RankTransform
    sums: list[WaveletSum]

    def predict_dense(self, X: np.ndarray) -> np.ndarray:
        points = self.ranks(X)
        total = sum(clip_scores(wavelet_sum.evaluate(points)) for wavelet_sum in self.sums)
        return np.asarray(total) / len(self.sums)
