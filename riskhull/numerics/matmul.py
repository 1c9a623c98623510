"""Matrix products in which, unlike in BLAS, a row's rounding does not depend on the batch."""

import numpy as np
from numpy import uint64

from riskhull.core.jit import njit


@njit(nogil=True, cache=True, fastmath={"contract"})
def apply_affine(A: np.ndarray, W: np.ndarray) -> np.ndarray:
    """A @ W[:-1] + W[-1] in float32, for A (n, p) and W (p + 1, q) with a small q."""
    (n, p), q = A.shape, uint64(W.shape[1])
    out = np.empty((n, W.shape[1]), np.float32)
    for i in range(n):
        row, total = A[i], out[i]
        for c in range(q):
            total[c] = W[p, c]
        for j in range(0, p - 3, 4):
            a0, a1, a2, a3 = row[j], row[j + 1], row[j + 2], row[j + 3]
            j0, j1, j2, j3 = uint64(j), uint64(j + 1), uint64(j + 2), uint64(j + 3)
            for c in range(q):
                total[c] += a0 * W[j0, c] + a1 * W[j1, c] + a2 * W[j2, c] + a3 * W[j3, c]
        for j in range(p - p % 4, p):
            for c in range(q):
                total[c] += row[j] * W[j, c]
    return out


@njit(nogil=True, cache=True, fastmath=True)
def matmul_transposed(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """A @ B.T, optimized for a B with few rows."""
    out = np.empty((len(A), len(B)), A.dtype)
    for i in range(len(A)):
        for j in range(len(B)):
            total = A.dtype.type(0)
            for c in range(A.shape[1]):
                total += A[i, c] * B[j, c]
            out[i, j] = total
    return out
