"""Tree inputs that combine two columns: ratios, differences, and statistics of category pairs."""

from functools import cached_property

import numpy as np

from riskhull.core.jit import njit
from riskhull.core.serialization import Array, Serializable
from riskhull.numerics.boosting.prediction import bin_features
from riskhull.preprocessing.features import Features

KEY_MODULUS = 2**31 - 1
KEY_MULTIPLIERS = (1_000_000_007, 433_494_437, 715_827_883)
"""For a cross's first value, its second value and its salt. The weighted sum fits in int64."""


class Operands(Serializable):
    """The values of some dense features in their original units, then some category codes."""

    features: Array
    scales: Array
    offsets: Array
    category_columns: Array

    def __call__(self, features: Features) -> np.ndarray:
        """The (operands, n) float64 values."""
        numbers = features.dense[:, self.features] * self.scales + self.offsets
        codes = features.category_codes.T[self.category_columns]
        return np.ascontiguousarray(np.concatenate([numbers.T, codes]))


class NumberPairs(Serializable):
    """Binned ratios and differences."""

    operands: Array
    """(2, p) indices into `Operands`."""
    is_ratio: Array
    bin_edges: Array
    """(p, 2^j - 1) ascending."""

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The (p, n) bins, from the operands' `values`."""
        combined = _combine_pairs(values.take(self.operands, axis=0), self.is_ratio)
        return bin_features(combined, np.arange(len(self.is_ratio)), self.bin_edges)


class CategoryCrosses(Serializable):
    """Binned counts and target means of pairs of categories or integers, in one lookup table."""

    operands: Array
    """(2, c) indices into `Operands`. A single column is paired with itself."""
    salts: Array
    """(c,) integers that keep the keys of different crosses apart."""
    keys: Array
    """Ascending int32 results of `hash_pairs`."""
    bins: Array
    """(e, keys + 1) uint8. The last column is for unknown keys."""

    @cached_property
    def _arrays(self) -> list[np.ndarray]:
        return [*map(np.ascontiguousarray, (self.operands, self.salts, self.keys, self.bins.T))]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The (e * c, n) bins, from the operands' `values`."""
        return _look_up_crosses(values, *self._arrays)


class Interactions(Serializable):
    """The interactions that one fold's training rows selected."""

    operands: Operands
    pairs: NumberPairs | None
    crosses: CategoryCrosses | None

    def __call__(self, features: Features) -> np.ndarray:
        """The uint8 bins of the pairs and then of the crosses, one row for each input."""
        values = self.operands(features)
        return np.concatenate([part(values) for part in (self.pairs, self.crosses) if part])


def combine_numbers(values: np.ndarray, is_ratio: np.ndarray) -> np.ndarray:
    """The ratio or difference of each pair of `values` (2, p, n). A divisor of 0 counts as 1."""
    return _combine_pairs(np.ascontiguousarray(values), is_ratio).T


def hash_pairs(values: np.ndarray, salt: int) -> np.ndarray:
    """Hash the pairs of `values` (2, n), rounded to integers, to int32 keys."""
    first, second = np.ascontiguousarray(values)
    return _hash_vectors(first, second, salt)


def warm_up() -> None:
    """Compile or load the numba functions, which only a table with interactions reaches."""
    values, operands = np.ones((2, 2)), np.zeros((2, 2), np.intp)
    combine_numbers(values[operands], np.ones(2, bool))
    keys, bins = hash_pairs(values, 0), np.ones((2, 3), np.uint8)
    CategoryCrosses(operands=operands, salts=operands[0], keys=keys, bins=bins)(values)


@njit(nogil=True, cache=True, error_model="numpy")
def _combine_pairs(values: np.ndarray, is_ratio: np.ndarray) -> np.ndarray:
    combined = np.empty((values.shape[2], len(is_ratio)))
    for i in range(len(combined)):
        for j in range(len(is_ratio)):
            left, right = values[0, j, i], values[1, j, i]
            combined[i, j] = left / (right if right else 1.0) if is_ratio[j] else left - right
    return combined


@njit(inline="always")
def _to_residue(value: float) -> np.int64:
    return np.int64(min(max(np.rint(value), -(2.0**62)), 2.0**62)) % KEY_MODULUS


@njit(nogil=True, cache=True)
def _hash_vectors(first: np.ndarray, second: np.ndarray, salt: int) -> np.ndarray:
    keys, (a, b, c) = np.empty(len(first), np.int32), KEY_MULTIPLIERS
    for i in range(len(keys)):
        keys[i] = (a * _to_residue(first[i]) + b * _to_residue(second[i]) + c * salt) % KEY_MODULUS
    return keys


@njit(nogil=True, cache=True)
def _look_up_crosses(
    values: np.ndarray, operands: np.ndarray, salts: np.ndarray, keys: np.ndarray, bins: np.ndarray
) -> np.ndarray:
    """`bins` is (keys + 1, e)."""
    out = np.empty((bins.shape[1] * len(salts), values.shape[1]), np.uint8)
    for j in range(len(salts)):
        row_keys = _hash_vectors(values[operands[0, j]], values[operands[1, j]], salts[j])
        # A branchless binary search of all rows at once, for the last key that is not greater.
        indices, size = np.zeros(len(row_keys), np.uint64), len(keys)
        while size > 1:
            half, size = np.uint64(size // 2), size - size // 2
            for i in range(len(indices)):
                indices[i] += half * np.uint64(keys[indices[i] + half] <= row_keys[i])
        for i in range(len(indices)):
            index = indices[i] if keys[indices[i]] == row_keys[i] else np.uint64(len(keys))
            for e in range(bins.shape[1]):
                out[e * len(salts) + j, i] = bins[index, e]
    return out
