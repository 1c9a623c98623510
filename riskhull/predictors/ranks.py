"""The quantile transform of kernel and wavelet predictors."""

import numpy as np

from riskhull.core.jit import njit
from riskhull.core.serialization import Array, Serializable

_N_KNOTS, _BLOCK_ROWS = 129, 64


class RankTransform(Serializable):
    """Maps each feature into [0, 1] by its training ranks, linearly between quantiles."""

    knots: Array
    """(d, q) ascending values."""
    ranks: Array
    """(d, q) their mid-ranks; tied knots share one."""

    @classmethod
    def fit(cls, X: np.ndarray, n_knots: int = _N_KNOTS) -> RankTransform:
        sorted_columns = np.sort(X.T, axis=1)
        n = len(X)
        knots = np.ascontiguousarray(
            sorted_columns[:, np.linspace(0, n - 1, min(n, n_knots)).round().astype(int)]
        )
        doubled_ranks = [
            np.searchsorted(column, values, "left") + np.searchsorted(column, values, "right")
            for column, values in zip(sorted_columns, knots, strict=True)
        ]
        return cls(knots=knots, ranks=np.array(doubled_ranks).reshape(knots.shape) / (2 * n))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return _interpolate(np.ascontiguousarray(X), self.knots, self.ranks)


@njit(nogil=True, cache=True, error_model="numpy")
def _interpolate(X: np.ndarray, knots: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    out, last = np.empty(X.shape), np.uint64(knots.shape[1] - 1)
    indices = np.empty(_BLOCK_ROWS, np.uint64)
    for start in range(0, len(X), _BLOCK_ROWS):
        block = X[start : start + _BLOCK_ROWS]
        for k in range(X.shape[1]):
            # Branch-free binary search, over all rows of the block, for the last knot <= x.
            values, knot_ranks, size = knots[k], ranks[k], knots.shape[1]
            indices.fill(0)
            while size > 1:
                half, size = np.uint64(size // 2), size - size // 2
                for i in range(len(block)):
                    indices[i] += half * np.uint64(values[indices[i] + half] <= block[i, k])
            for i in range(len(block)):
                below, above = indices[i], min(indices[i] + np.uint64(1), last)
                step, width = max(block[i, k] - values[below], 0.0), values[above] - values[below]
                fraction = step / width if width > 0 else 0.0
                rank_width = knot_ranks[above] - knot_ranks[below]
                out[start + i, k] = knot_ranks[below] + fraction * rank_width
    return out
