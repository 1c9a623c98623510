"""Eigendecompositions truncated at rounding error."""

import numpy as np

from riskhull.core.jit import njit

# The smallest eigenvalue that is kept, relative to the largest, by item size in bytes.
_RELATIVE_TOLERANCE = {4: 1e-6, 8: 1e-13}


@njit(nogil=True, cache=True)
def _call_eigh(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # NumPy's version upcasts float32, at three times the cost, and SciPy's holds the GIL.
    return np.linalg.eigh(matrix)


def compute_eigenpairs(
    matrix: np.ndarray, *, magnitude: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Descending eigenvalues (r,) and eigenvectors (p, r) of a positive semi-definite matrix.

    Pass `magnitude` if `matrix` is a difference of terms of that size.
    """
    if not matrix.size:
        return np.zeros(0), matrix
    values, vectors = _call_eigh(np.ascontiguousarray(matrix))
    threshold = _RELATIVE_TOLERANCE[matrix.itemsize] * max(values[-1], magnitude)
    kept = np.flatnonzero(values > threshold)[::-1]
    return values[kept].astype(np.float64), vectors[:, kept]


def compute_principal_axes(F: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenpairs of F'F, computed from the smaller of F'F and FF'."""
    if F.shape[1] <= len(F):
        return compute_eigenpairs(F.T @ F)
    values, vectors = compute_eigenpairs(F @ F.T)
    return values, F.T @ (vectors / np.sqrt(values).astype(F.dtype))
