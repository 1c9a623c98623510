"""Target encoding of categories, for trees and networks.

A fold's tables use only its training rows. A training row's own encoding is cross-fitted on the
other blocks of training rows, so it depends on neither its own target nor its group's.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from riskhull.core.jit import njit
from riskhull.learners.base import cache_per_dataset
from riskhull.numerics.codes import assign_random_blocks
from riskhull.training.data import TrainingData

_N_BLOCKS, _MAX_OUTPUTS = 16, 3
_HIGH_CARDINALITY = 64
_MIN_PRIOR_ROWS, _MAX_PRIOR_ROWS = 0.5, 50.0
_MIN_FREQUENT_ROWS, _MAX_RARE_FRACTION, _MAX_DENSE_CATEGORIES = 30, 0.05, 32


@dataclass(frozen=True)
class TargetEncoding:
    """One column's shrunken means of e outputs, scaled to unit root mean square."""

    table: np.ndarray
    """(e, categories + 1), with the unseen category first."""
    cross_fitted: np.ndarray
    """(e, training rows)"""


@cache_per_dataset
def count_category_rows(data: TrainingData) -> list[np.ndarray]:
    """For each category column, the row count of each category."""
    return [np.bincount(codes + 1)[1:] for codes in data.encoded.category_codes.T]


def has_high_cardinality(data: TrainingData) -> bool:
    return any(len(counts) > _HIGH_CARDINALITY for counts in count_category_rows(data))


@cache_per_dataset
def find_sparse_columns(data: TrainingData) -> list[int]:
    """The category columns with many categories, or with many rows in rare ones."""
    return [
        column
        for column, counts in enumerate(count_category_rows(data))
        if len(counts) > 2
        and (
            np.count_nonzero(counts) > _MAX_DENSE_CATEGORIES
            or counts[counts < _MIN_FREQUENT_ROWS].sum() > _MAX_RARE_FRACTION * len(data.y)
        )
    ]


def fit_encodings(
    data: TrainingData, train: np.ndarray, columns: list[int]
) -> list[TargetEncoding]:
    """Encode the category `columns` by the targets of the `train` rows."""
    if not columns:
        return []
    codes, counts = data.encoded.category_codes, count_category_rows(data)
    inputs = ((codes[:, column][train] + 1, len(counts[column]) + 1) for column in columns)
    return encode_categories(data, train, inputs)


def encode_categories(
    data: TrainingData, train: np.ndarray, inputs: Iterable[tuple[np.ndarray, int]]
) -> list[TargetEncoding]:
    """Each of `inputs` has the `train` rows' int32 codes, with 0 for unseen, and the table size."""
    weights, blocks = data.weights[train], _assign_blocks(data)[train]
    residuals = np.ascontiguousarray((data.targets[train] - data.compute_mean_target(train)).T)
    encodings = []
    for codes, size in inputs:
        outputs = residuals
        if len(outputs) > _MAX_OUTPUTS:
            sums = np.array([np.bincount(codes, weights * output, size) for output in outputs])
            explained = sums**2 @ (1 / (np.bincount(codes, weights, size) + 1))
            outputs = outputs[np.sort(np.argsort(-explained)[:_MAX_OUTPUTS])]
        table, cross_fitted = np.empty((len(outputs), size)), np.empty(outputs.shape, np.float32)
        for index, output in enumerate(outputs):
            _write_encoding(codes, blocks, output, weights, table[index], cross_fitted[index])
        encodings.append(TargetEncoding(table, cross_fitted))
    return encodings


def count_other_block_rows(data: TrainingData, train: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each `train` row, the number of rows that its cross-fitted encoding is based on."""
    block_codes = _N_BLOCKS * codes + _assign_blocks(data)[train]
    return np.bincount(codes)[codes] - np.bincount(block_codes)[block_codes]


@cache_per_dataset
def _assign_blocks(data: TrainingData) -> np.ndarray:
    return assign_random_blocks(data.splitter.get_group_indices(), _N_BLOCKS)


@njit(nogil=True, cache=True, error_model="numpy")
def _write_encoding(
    codes: np.ndarray,
    blocks: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
    cross_fitted: np.ndarray,
) -> None:
    n, size = len(codes), len(table)
    # The last column is the total over all blocks.
    sums, mass = np.zeros((size, _N_BLOCKS + 1)), np.zeros((size, _N_BLOCKS + 1))
    total = 0.0
    for i in range(n):
        if codes[i]:
            for block in (blocks[i], _N_BLOCKS):
                sums[codes[i], block] += weights[i] * residuals[i]
                mass[codes[i], block] += weights[i]
        total += weights[i] * residuals[i] ** 2
    n_seen, explained, squared_mass = 0, 0.0, 0.0
    for code in range(size):
        if mass[code, -1] > 0:
            n_seen, squared_mass = n_seen + 1, squared_mass + mass[code, -1] ** 2
            explained += sums[code, -1] ** 2 / mass[code, -1]
    # The prior's weight is the within-category variance over the between-category variance.
    within = max(total - explained, 0.0) / max(n - n_seen, 1)
    between = (explained - (n_seen - 1) * within) / max(n - squared_mass / n, 1.0)
    prior = min(max(within / max(between, 1e-30), _MIN_PRIOR_ROWS), _MAX_PRIOR_ROWS)
    squares = 0.0
    for i in range(n):
        code, block = codes[i], blocks[i]
        other_mass = max(mass[code, -1] - mass[code, block], 0.0)
        cross_fitted[i] = (sums[code, -1] - sums[code, block]) / (other_mass + prior)
        squares += cross_fitted[i] ** 2
    scale = np.sqrt(n / squares) if squares > 1e-20 * n else 0.0
    for i in range(n):
        cross_fitted[i] *= scale
    for code in range(size):
        table[code] = scale * sums[code, -1] / (mass[code, -1] + prior)
