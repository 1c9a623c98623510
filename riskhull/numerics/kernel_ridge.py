"""Kernel ridge regression with an unpenalized intercept, and closed-form leave-group-out residuals.

With A = K + diag(ridges) and S = A^-1 - u u' / sum(u), u = A^-1 1, the coefficients are S Y, and
leaving out the rows G changes their residuals to (S_GG)^-1 (S Y)_G. For the last rows, A^-1 needs
only the last block of the Cholesky factor.
"""

from dataclasses import dataclass

import numpy as np

from riskhull.numerics import lapack

# Large row weights would otherwise reduce the ridge below float32 rounding error.
_MIN_RIDGE = 2e-3


@dataclass(frozen=True)
class RidgeFit:
    coefficients: np.ndarray
    """(n, k)"""
    intercept: np.ndarray
    """(k,)"""
    u: np.ndarray
    """(n,) A^-1 1."""


def factorize_kernel(K: np.ndarray, ridges: np.ndarray) -> None:
    """Overwrite the upper triangle of `K` with the Cholesky factor of A."""
    K.flat[:: len(K) + 1] += np.maximum(ridges, _MIN_RIDGE).astype(K.dtype)
    lapack.factorize_cholesky(K)


def fit_ridge(factor: np.ndarray, Y: np.ndarray) -> RidgeFit:
    """Fit the first `len(Y)` rows."""
    n = len(Y)
    solution = lapack.solve_cholesky(factor[:n, :n], np.column_stack([Y, np.ones(n)]))
    u = solution[:, -1].astype(np.float64)
    intercept = u @ Y / u.sum()
    return RidgeFit(solution[:, :-1] - np.outer(u, intercept), intercept, u)


def compute_leave_out_residuals(
    factor: np.ndarray, fit: RidgeFit, groups: np.ndarray
) -> np.ndarray:
    """Leave-group-out residuals of the last `len(groups)` rows. Overwrites `factor`."""
    first = len(factor) - len(groups)
    inverse = factor[first:, first:]
    lapack.invert_triangular(inverse)
    u, u_sum, coefficients = fit.u[first:], fit.u.sum(), fit.coefficients[first:]
    diagonal = lapack.compute_upper_row_norms(factor, first) - u**2 / u_sum
    residuals = coefficients / diagonal[:, None]
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.argsort(codes, kind="stable")
    for size in np.unique(sizes[sizes > 1]):
        members = order[sizes[codes[order]] == size].reshape(-1, size)
        rows = np.where(np.arange(len(groups)) >= members[..., None], inverse[members], 0)
        rows = rows.astype(np.float64)
        blocks = rows @ rows.mT - u[members][:, :, None] * u[members][:, None, :] / u_sum
        residuals[members] = np.linalg.solve(blocks, coefficients[members])
    return residuals
