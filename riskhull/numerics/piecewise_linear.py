"""Piecewise-linear basis functions of single features."""

from typing import Self

import numpy as np

from riskhull.core.jit import njit
from riskhull.core.serialization import Array, Serializable
from riskhull.numerics.matmul import matmul_transposed

_BLOCK_ROWS = 128


class PiecewiseLinearBasis(Serializable):
    """p functions `(clip(x, low, high) - center) * scale`, each of one feature x."""

    feature_indices: Array
    """(p,) evaluation is fastest when equal indices are adjacent."""
    parameters: Array
    """(p, 4) low, high, center and scale. Infinite limits give a linear function."""

    @classmethod
    def from_knots(cls, knots: np.ndarray) -> Self:
        """One function from 0 to 1 per segment of `knots` (d, segments + 1), feature by feature.

        The function of a segment of zero width is 0.
        """
        low, high = knots[:, :-1].ravel(), knots[:, 1:].ravel()
        return cls(
            feature_indices=np.repeat(np.arange(len(knots)), knots.shape[1] - 1),
            parameters=np.column_stack([low, high, low, 1 / np.where(high > low, high - low, 1)]),
        )

    @classmethod
    def create_empty(cls) -> Self:
        """A basis without functions, for which `combine` returns the intercepts."""
        return cls(feature_indices=np.empty(0, np.int64), parameters=np.empty((0, 4)))

    def __len__(self) -> int:
        return len(self.feature_indices)

    def __call__(
        self, X: np.ndarray, rows: np.ndarray | None = None, dtype: type = np.float32
    ) -> np.ndarray:
        """The (p, n) values at `X[rows]`, by default at all rows."""
        rows = np.arange(len(X)) if rows is None else rows
        out: np.ndarray = np.empty((len(self), len(rows)), dtype)
        X = np.ascontiguousarray(X)
        write_basis_values(X, rows, self.feature_indices, self.parameters, out)
        return out

    def combine(self, X: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """The (n, c) float64 linear combinations for `coefficients` (c, p + 1), intercept last."""
        values = _evaluate_by_row(np.ascontiguousarray(X), self.feature_indices, self.parameters)
        return matmul_transposed(values, coefficients)


@njit(nogil=True, cache=True)
def write_basis_values(
    X: np.ndarray, rows: np.ndarray, features: np.ndarray, parameters: np.ndarray, out: np.ndarray
) -> None:
    """Write the basis values at `X[rows]` to `out[: len(features)]`."""
    values = np.empty(_BLOCK_ROWS)
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = rows[start : start + _BLOCK_ROWS]
        for j in range(len(features)):
            if j == 0 or features[j] != features[j - 1]:
                for i in range(len(block)):
                    values[i] = X[np.uint64(block[i]), np.uint64(features[j])]
            low, high = parameters[j, 0], parameters[j, 1]
            center, scale = parameters[j, 2], parameters[j, 3]
            for i in range(len(block)):
                out[j, np.uint64(start + i)] = (min(max(values[i], low), high) - center) * scale


@njit(nogil=True, cache=True)
def _evaluate_by_row(X: np.ndarray, features: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    out = np.empty((len(X), len(features) + 1))
    for i in range(len(X)):
        for j in range(len(features)):
            value = min(max(X[i, np.uint64(features[j])], parameters[j, 0]), parameters[j, 1])
            out[i, j] = (value - parameters[j, 2]) * parameters[j, 3]
        out[i, len(features)] = 1
    return out
