"""Ridge regression on sparse features, by conjugate gradients in the dual.

`LANES` problems (folds or classes) share each pass over the matrix, and all penalties share each
problem's Krylov space (multi-shift CG; Jegerlehner, 1996).
"""

import numpy as np
from numpy import float32, uint64
from scipy.sparse import csr_array

from riskhull.core.jit import njit
from riskhull.core.time_budget import TimeBudget
from riskhull.numerics.simd import LANES, add_scaled_lanes

_TOLERANCE, _MAX_ITERATIONS = 0.02, 60


def solve_dual(
    X: csr_array,
    Y: np.ndarray,
    sqrt_weights: np.ndarray,
    variances: np.ndarray | None,
    penalties: np.ndarray,
    budget: TimeBudget,
) -> np.ndarray:
    """Coefficients (penalties, g, LANES) for centered targets `Y` (n, LANES).

    `sqrt_weights` (n, LANES) is 0 for the rows that a problem excludes. Each coefficient's penalty
    is divided by its `variances` (g, LANES) entry. `penalties` is ascending.
    """

    def to_primal(dual: np.ndarray) -> np.ndarray:
        primal = matmul_transposed_lanes(X, (sqrt_weights * dual).astype(float32))
        return primal if variances is None else np.multiply(primal, variances, out=primal)

    residual = (sqrt_weights * Y).astype(np.float64)
    shifts = (penalties - penalties[0])[:, None]
    solutions, directions = np.zeros((len(shifts), *Y.shape)), np.array([residual] * len(shifts))
    norm = np.einsum("nl,nl->l", residual, residual) + 1e-300
    threshold, alpha, beta = _TOLERANCE**2 * norm + 1e-290, np.ones(LANES), np.zeros(LANES)
    # Each penalty's residual is zeta times that of the smallest penalty.
    zeta = previous_zeta = np.ones((len(shifts), LANES))
    is_active = np.ones(LANES, dtype=bool)
    for iteration in range(_MAX_ITERATIONS):
        # A converged problem is frozen, so that it does not depend on other problems' targets.
        is_active &= norm > threshold
        if not is_active.any() or (iteration > 2 and budget.is_expired):
            break
        image = sqrt_weights * matmul_lanes(X, to_primal(directions[0]))
        image += penalties[0] * directions[0]
        new_alpha = norm / (np.einsum("nl,nl->l", directions[0], image) + 1e-300)
        correction = new_alpha * beta / alpha * (1 - zeta / previous_zeta)
        zeta_ratio = 1 / (1 + shifts * new_alpha + correction)
        solutions += (is_active * new_alpha * zeta_ratio)[:, None] * directions
        residual -= new_alpha * image
        new_norm = np.einsum("nl,nl->l", residual, residual) + 1e-300
        beta, norm, alpha = new_norm / norm, new_norm, new_alpha
        previous_zeta, zeta = zeta, np.maximum(zeta * zeta_ratio, 1e-100)
        directions *= (beta * zeta_ratio**2)[:, None]
        directions += zeta[:, None] * residual
    return np.array([to_primal(solution) for solution in solutions])


def matmul_lanes(X: csr_array, W: np.ndarray) -> np.ndarray:
    """`X @ W`, for `W` (g, LANES) float32."""
    out = np.zeros((X.shape[0], LANES), float32)
    _multiply_csr((X.indptr, X.indices, X.data), W, out, False)
    return out


def matmul_transposed_lanes(X: csr_array, A: np.ndarray) -> np.ndarray:
    """`X.T @ A`, for `A` (n, LANES) float32."""
    out = np.zeros((X.shape[1], LANES), float32)
    _multiply_csr((X.indptr, X.indices, X.data), np.ascontiguousarray(A), out, True)
    return out


@njit(nogil=True, cache=True)
def _multiply_csr(csr: tuple, dense: np.ndarray, out: np.ndarray, transposed: bool) -> None:
    indptr, indices, values = csr
    for row in range(len(indptr) - 1):
        if transposed:
            for j in range(uint64(indptr[row]), uint64(indptr[row + 1])):
                add_scaled_lanes(out, uint64(indices[j]), dense, uint64(row), values[j])
        else:
            for j in range(uint64(indptr[row]), uint64(indptr[row + 1])):
                add_scaled_lanes(out, uint64(row), dense, uint64(indices[j]), values[j])
