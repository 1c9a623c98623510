"""Subsampling of tables that exceed a fit's limits."""

from dataclasses import replace

import numpy as np

from riskhull.model_selection.preparation import PreparedTable
from riskhull.model_selection.splitters import Splitter

_MIN_ROWS_PER_CLASS = 5


def subsample_rows(
    prepared: PreparedTable, n_rows: int, splitters: list[Splitter]
) -> tuple[np.ndarray, PreparedTable]:
    """Sample about `n_rows` rows that all `splitters` can split. Returns indices and sample.

    Rare classes are oversampled, and weighted down so that their frequencies are preserved.
    """
    y, n_classes = prepared.y, len(prepared.target.classes)
    order = prepared.splitter.create_rng("sampled rows").permutation(len(y))
    is_sampled, class_weights = np.zeros(len(y), dtype=bool), np.ones(n_classes)
    is_sampled[order[:n_rows]] = True
    if n_classes:
        counts = np.bincount(y, minlength=n_classes)
        sampled_counts = np.bincount(y[is_sampled], minlength=n_classes)
        is_rare = sampled_counts < np.minimum(counts, _MIN_ROWS_PER_CLASS)
        rare_rows = order[is_rare[y[order]]]
        for label in np.flatnonzero(is_rare):
            class_rows = rare_rows[y[rare_rows] == label][:_MIN_ROWS_PER_CLASS]
            is_sampled[class_rows] = True
            class_weights[label] = counts[label] / len(class_rows) * n_rows / len(y)
    for splitter in splitters:
        if not splitter.is_iid:
            is_sampled[[[s.train[0], s.validation[0]] for s in splitter.make_folds()]] = True
    rows = np.flatnonzero(is_sampled)
    sample = prepared.take(rows)
    weights = sample.weights * (class_weights[sample.y] if n_classes else 1)
    return rows, replace(sample, weights=weights / weights.mean())
