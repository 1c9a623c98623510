"""In-place calls to SciPy's LAPACK that release the GIL, which SciPy's Python wrappers hold."""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from numba.extending import get_cython_function_address

from riskhull.core.jit import njit


@cache
def _get_routine(name: str, n_arguments: int) -> Callable[..., None]:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


def _call_routine(name: str, flags: str, matrix: np.ndarray, *rhs: np.ndarray) -> None:
    """LAPACK is column-major, so its lower triangle is the upper one of a C-order matrix."""
    arrays, info = (matrix, *rhs), ctypes.c_int()
    arguments: list[object] = [flag.encode() for flag in flags]
    arguments += [ctypes.byref(ctypes.c_int(len(array))) for array in arrays]
    for array in arrays:
        assert array.dtype == matrix.dtype
        leading_dimension = max(array.strides[0] // array.itemsize, len(matrix))
        arguments += [array.ctypes.data, ctypes.byref(ctypes.c_int(leading_dimension))]
    name = ("s" if matrix.dtype == np.float32 else "d") + name
    _get_routine(name, len(arguments) + 1)(*arguments, ctypes.byref(info))
    if info.value:
        raise np.linalg.LinAlgError(f"LAPACK routine {name} failed with info={info.value}.")


def factorize_cholesky(matrix: np.ndarray) -> None:
    """Overwrite the upper triangle with U, where U'U = `matrix`. The lower one is not read."""
    _call_routine("potrf", "L", matrix)


def solve_cholesky(factor: np.ndarray, rhs: np.ndarray) -> np.ndarray:
    """(U'U)^-1 `rhs`, for a factor U or a leading block of one."""
    columns = np.array(rhs.T, dtype=factor.dtype, order="C")
    _call_routine("potrs", "L", factor, columns)
    return columns.T


def invert_triangular(factor: np.ndarray) -> None:
    """Overwrite a factor U, or a trailing block of one, with its inverse."""
    _call_routine("trtri", "LN", factor)


@njit(nogil=True, cache=True, fastmath=True)
def compute_upper_row_norms(matrix: np.ndarray, first: int) -> np.ndarray:
    """Squared norms of the upper triangle's rows from `first` on; for U^-1, diag((U'U)^-1)."""
    norms = np.empty(len(matrix) - first)
    for i in range(first, len(matrix)):
        row, total = matrix[i, i:], 0.0
        for j in range(len(row)):
            total += np.float64(row[j]) ** 2
        norms[i - first] = total
    return norms
