"""Tree features: one uint8 bin per numeric feature, and a few per category column."""

import numpy as np
from scipy.special import expit

from riskhull.learners.base import cache_per_dataset
from riskhull.learners.features import get_indicator_mask, summarize_features
from riskhull.learners.target_encoding import (
    count_category_rows,
    find_sparse_columns,
    fit_encodings,
)
from riskhull.numerics.boosting import bin_features
from riskhull.predictors.category_tables import CategoryTables
from riskhull.training.data import TrainingData

_MIN_CATEGORY_ROWS, _MAX_CATEGORY_BINS = 10, 31


@cache_per_dataset
def count_tree_features(data: TrainingData) -> int:
    """An estimate, which counts two features per category column."""
    columns = _find_category_columns(data)
    return int(np.sum(~get_indicator_mask(data, columns))) + 2 * len(columns)


def _find_category_columns(data: TrainingData) -> list[int]:
    """The columns that use lookup tables, which are faster than their many indicators."""
    return [column for column, counts in enumerate(count_category_rows(data)) if len(counts) > 2]


@cache_per_dataset
def bin_dense_features(data: TrainingData) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The indices of the binned dense features, their bin edges, and every row's bins."""
    features = np.flatnonzero(~get_indicator_mask(data, _find_category_columns(data)))
    n_edges, sample = 255 if len(features) <= 128 else 63, summarize_features(data, None)
    edges = np.full((len(features), n_edges), np.inf)
    for feature_edges, values in zip(edges, sample.sorted_values[features], strict=True):
        steps = np.flatnonzero(values[1:] > values[:-1])
        if len(steps) > n_edges:
            # Most edges are quantiles. The others are uniform in value or in rank among the unique
            # values, which resolves the tails.
            by_rows = np.linspace(0, len(values) - 1, n_edges * 3 // 4 + 2)[1:-1]
            grid = np.linspace(values[0], values[-1], n_edges // 8 + 2)[1:-1]
            indices = np.searchsorted(steps, np.append(by_rows, np.searchsorted(values, grid) - 1))
            by_rank = np.linspace(0, len(steps) - 1, n_edges // 8).astype(int)
            steps = steps[np.union1d(np.minimum(indices, len(steps) - 1), by_rank)]
        feature_edges[: len(steps)] = values[steps] / 2 + values[steps + 1] / 2
    return features, edges, bin_features(np.ascontiguousarray(data.X), features, edges)


@cache_per_dataset
def bin_categories(data: TrainingData, fold: int | None) -> tuple[CategoryTables, np.ndarray]:
    """Lookup tables by frequency rank and by target encoding, and the training rows' bins."""
    train = np.arange(len(data.y)) if fold is None else data.splits[fold].train
    columns = _find_category_columns(data)
    table_columns, tables, bins = [], [], [np.empty((0, len(train)), np.uint8)]
    for column, encoding in zip(columns, fit_encodings(data, train, columns), strict=True):
        counts, codes = count_category_rows(data)[column], data.encoded.category_codes[:, column]
        codes = codes[train] + 1
        n_frequent = min(int(np.count_nonzero(counts >= _MIN_CATEGORY_ROWS)), _MAX_CATEGORY_BINS)
        ranks = np.append(n_frequent, np.minimum(np.arange(len(counts)), n_frequent)).astype(
            np.uint8
        )
        if column in find_sparse_columns(data):
            by_target, train_bins = map(quantize_encoding, (encoding.table, encoding.cross_fitted))
        else:
            by_target = (
                encoding.table.argsort(axis=1, kind="stable").argsort(axis=1).astype(np.uint8)
            )
            train_bins = by_target[:, codes]
        table_columns += [column] * (1 + len(by_target))
        tables += [ranks, *by_target]
        bins += [ranks[None, codes], train_bins]
    lookup = CategoryTables.from_tables(table_columns, tables, np.uint8)
    return lookup, np.ascontiguousarray(np.concatenate(bins))


def quantize_encoding(values: np.ndarray) -> np.ndarray:
    return (255 * expit(1.2 * values)).astype(np.uint8)
