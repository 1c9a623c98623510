"""A sparse matrix product without the fixed cost of SciPy's, which dominates for one text."""

import numpy as np

from riskhull.core.jit import njit


@njit(nogil=True, cache=True)
def multiply_sparse(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, matrix: np.ndarray
) -> np.ndarray:
    """`csr_array((data, indices, indptr)) @ matrix` in float32. A negative index is skipped."""
    product = np.zeros((len(indptr) - 1, matrix.shape[1]), np.float32)
    for row in range(len(product)):
        total = product[row]
        for entry in range(indptr[row], indptr[row + 1]):
            if indices[entry] >= 0:
                weight, vector = data[entry], matrix[indices[entry]]
                for column in range(len(total)):
                    total[column] += weight * np.float32(vector[column])
    return product
