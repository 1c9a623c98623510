"""Lookup tables from category codes to predictor inputs, such as target encodings."""

from typing import Self

import numpy as np

from riskhull.core.jit import njit
from riskhull.core.serialization import Array, Serializable


class CategoryTables(Serializable):
    """e concatenated tables. The first and last entry of each is the value for unknown codes."""

    columns: Array
    """(e,) each table's column in `Features.category_codes`."""
    offsets: Array
    """(e + 1,) the boundaries of the tables in `values`."""
    values: Array

    @classmethod
    def from_tables(cls, columns: list[int], tables: list[np.ndarray], dtype: type) -> Self:
        """Each of `tables` has the value for unseen categories, then one value per category."""
        padded = [np.append(table, table[0]) for table in tables]
        return cls(
            columns=np.array(columns, dtype=np.intp),
            offsets=np.cumsum([0, *map(len, padded)]),
            values=np.concatenate([np.empty(0), *padded]).astype(dtype),
        )

    def __call__(self, category_codes: np.ndarray) -> np.ndarray:
        """The (e, n) table values."""
        codes = np.ascontiguousarray(category_codes.T)
        return self.values.take(_compute_indices(codes, self.columns, self.offsets))


@njit(nogil=True, cache=True)
def _compute_indices(codes: np.ndarray, columns: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    indices = np.empty((len(columns), codes.shape[1]), np.intp)
    for j in range(len(columns)):
        start, last, column = offsets[j] + 1, offsets[j + 1] - 1, codes[columns[j]]
        for i in range(len(column)):
            indices[j, i] = min(start + column[i], last)
    return indices
