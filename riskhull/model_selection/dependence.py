"""A permutation test for correlated errors within an entity, or among rows close in time.

A cheap model is fitted without the column under test. Under the null hypothesis its residuals are
exchangeable along that column, so the test controls the false positive rate.
"""

import numpy as np

from riskhull.model_selection.preparation import PreparedTable
from riskhull.numerics import kernel_ridge
from riskhull.numerics.codes import encode_dense
from riskhull.numerics.kernels import (
    compute_median_distance,
    compute_squared_distances,
    evaluate_kernel,
    to_points,
)
from riskhull.preprocessing.encoder import TableEncoder

_MIN_ROWS, _MAX_ROWS, _SAMPLE_BLOCK_ROWS = 20, 1000, 8
_N_PERMUTATIONS, _ALPHA = 199, 0.01
_MAX_CLASSES = 3
# The fractions of variance that same-block rows must explain. Targets can be correlated through
# the other columns, so they require more than residuals.
_MIN_EXPLAINED_TARGET, _MIN_EXPLAINED_RESIDUAL = 0.15, 0.015
# A model can memorize a weaker effect of an entity, because it has the entity's id.
_MIN_EXPLAINED_BY_ENTITY = 0.04
# Inverse bandwidths and penalties. The wide kernel cannot memorize entities by their attributes.
_KERNELS = ((0.1, 0.05), (1.5, 0.1))
_MAX_STANDARDIZED_RESIDUAL = 3.0
# The correlation between adjacent values of a column, relative to that within a value, is about 0
# for an id and about 1 for a measurement.
_MAX_ADJACENT_RATIO = 0.5


def measure_dependence(
    prepared: PreparedTable,
    column: str,
    keys: np.ndarray,
    *,
    ordered: bool,
    may_be_measurement: bool = False,
) -> float:
    """Return the z-score of the error correlation within equal `keys`, or 0 if not significant.

    If the keys are `ordered`, the correlation is measured within blocks of adjacent keys. With
    `may_be_measurement`, the keys must sort like the column's values, and an effect that is smooth
    in that order gives 0.
    """
    rng = prepared.splitter.create_rng("probe")
    rows = _sample_adjacent_rows(prepared, keys, ordered, rng)
    n_rows = len(rows)
    if n_rows < _MIN_ROWS:
        return 0.0
    series = _compute_residual_series(prepared.take(rows), column)
    if ordered:
        block_sizes = [size for size in (2, 8, 32, 128) if size < n_rows // 4] + [n_rows // 4]
        blockings = [np.arange(0, n_rows, size) for size in block_sizes]
    else:
        blockings = [np.unique(keys[rows], return_index=True)[1]]
    # The first order is the observed one.
    orders = np.tile(np.arange(n_rows), (1 + _N_PERMUTATIONS, 1))
    rng.permuted(orders[1:], axis=1, out=orders[1:])
    permuted = series[:, orders]
    # Shape (blockings, series, orders).
    between = np.array([_sum_squares_between(permuted, starts) for starts in blockings])
    excess = between - between[..., 1:].mean(axis=2, keepdims=True)
    z_scores = excess / np.maximum(between[..., 1:].std(axis=2, keepdims=True), 1e-3)
    is_target = np.arange(len(series)) < len(series) // (1 + len(_KERNELS))
    min_target = _MIN_EXPLAINED_TARGET if ordered else _MIN_EXPLAINED_BY_ENTITY
    min_explained = np.where(is_target, min_target, _MIN_EXPLAINED_RESIDUAL)
    correlations = excess[..., 0] / (n_rows - np.array([[len(starts)] for starts in blockings]))
    explained = correlations if ordered else _compute_explained_variance(correlations, keys)
    if may_be_measurement:
        strongest = np.where(explained > min_explained, z_scores[..., 0], 0).argmax()
        adjacent = _correlate_adjacent_blocks(series[strongest], blockings[0])
        if adjacent > _MAX_ADJACENT_RATIO * correlations[0, strongest]:
            return 0.0
    observed = z_scores[..., 0][explained > min_explained].max(initial=0)
    n_as_extreme = np.sum(z_scores[..., 1:].max(axis=(0, 1)) >= observed)
    return float(observed) if (1 + n_as_extreme) / (1 + _N_PERMUTATIONS) <= _ALPHA else 0.0


def _compute_explained_variance(correlations: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return the R squared of the best linear prediction from the other rows of a row's group."""
    n_others, counts = np.unique(np.bincount(keys)[keys] - 1, return_counts=True)
    rho = np.clip(correlations, 0, 0.99)[..., None]
    return rho**2 * n_others / (1 + (n_others - 1) * rho) @ counts / len(keys)


def _correlate_adjacent_blocks(values: np.ndarray, block_starts: np.ndarray) -> float:
    """Return the correlation of standardized `values` between rows of consecutive blocks."""
    roots = np.sqrt(np.diff(block_starts, append=len(values)))
    scaled_means = np.add.reduceat(values, block_starts) / roots
    return float(scaled_means[1:] @ scaled_means[:-1] / max(float(roots[1:] @ roots[:-1]), 1))


def _sum_squares_between(values: np.ndarray, block_starts: np.ndarray) -> np.ndarray:
    sizes = np.diff(block_starts, append=values.shape[-1])
    return np.sum(np.add.reduceat(values, block_starts, axis=-1) ** 2 / sizes, axis=-1)


def _sample_adjacent_rows(
    prepared: PreparedTable, keys: np.ndarray, ordered: bool, rng: np.random.Generator
) -> np.ndarray:
    """Return row indices sorted by key, sampled in blocks so that neighbors stay adjacent."""
    rows = rng.permutation(len(keys))
    if not prepared.splitter.is_iid:
        # Dependence within existing groups is already handled, so keep one row per group and key.
        pairs = prepared.splitter.get_group_indices()[rows] * len(keys) + encode_dense(keys)[rows]
        rows = rng.permutation(rows[np.unique(pairs, return_index=True)[1]])
    if not ordered:
        rows = rows[np.bincount(keys[rows])[keys[rows]] > 1]
    rows = rows[np.argsort(keys[rows], kind="stable")]
    if len(rows) <= _MAX_ROWS:
        return rows
    size = _SAMPLE_BLOCK_ROWS
    starts = size * np.sort(rng.choice(len(rows) // size, _MAX_ROWS // size, replace=False))
    return rows[(starts[:, None] + np.arange(size)).ravel()]


def _find_excluded_columns(sample: PreparedTable, column: str) -> list[str]:
    """Return `column`, the text columns, and the categories that are nested in `column`.

    Through a nested category, such as store and brand within store, the model would learn the
    effect under test.
    """
    codes, excluded = encode_dense(sample.table.column(column).values), [column]
    for other in sample.table.columns:
        column_type, n_categories = sample.schema[other.name].type, len(other.categories)
        if column_type == "text":
            excluded.append(other.name)
        elif column_type == "category" and n_categories > codes.max() + 1:
            pairs = (other.values * np.int64(len(codes)) + codes)[other.values >= 0]
            if len(np.unique(pairs)) == n_categories:
                excluded.append(other.name)
    return excluded


def _compute_residual_series(sample: PreparedTable, column: str) -> np.ndarray:
    """Return standardized (n_series, n_rows): targets, leave-one-out residuals, residual sizes."""
    if n_classes := len(sample.target.classes):
        by_frequency = np.argsort(-np.bincount(sample.y), kind="stable")
        classes = by_frequency[: _MAX_CLASSES if n_classes > 2 else 1]
        Y = (sample.y[:, None] == classes).astype(np.float64)
    else:
        Y = sample.y[:, None] / (np.abs(sample.y).max() or 1)
    Y = Y - Y.mean(axis=0)
    table = sample.table.without(_find_excluded_columns(sample, column))
    encoder = TableEncoder.fit(table, sample.schema, standardize=True)
    points = to_points(encoder.parse_training(table).transform().dense)
    squared_distances = compute_squared_distances(points, points, upper=True)
    median_distance = compute_median_distance(points)
    parts = [Y]
    for scale, penalty in _KERNELS:
        K = evaluate_kernel("laplace", scale / median_distance, squared_distances, upper=True)
        kernel_ridge.factorize_kernel(K, np.full(len(K), penalty))
        fit = kernel_ridge.fit_ridge(K, Y)
        parts.append(kernel_ridge.compute_leave_out_residuals(K, fit, np.arange(len(K))))
    series = np.hstack([*parts, np.abs(parts[-1]).sum(axis=1, keepdims=True)]).T
    series -= series.mean(axis=1, keepdims=True)
    series /= np.maximum(series.std(axis=1, keepdims=True), 1e-30)
    return series.clip(-_MAX_STANDARDIZED_RESIDUAL, _MAX_STANDARDIZED_RESIDUAL).astype(np.float32)
