"""Nearest neighbors of rows, and the similarity gap that separates duplicates from the rest.

Among independent rows, similarity decays smoothly with the neighbor's rank: a gap after neighbor j,
in units of that decay, has probability exp(-j * gap). Similarity has two measures:

- A record linkage score. Each column adds -log of the fraction of rows that are at least as close,
  so one completely different column, such as a ticket number, costs little.
- The distance in the continuous columns, which best detects slight noise in a few columns.
"""

from dataclasses import dataclass

import numpy as np

from riskhull.core.jit import njit
from riskhull.tables.column import Column

_MAX_DUPLICATES = 24
_N_NEIGHBORS = 64
_N_KNOTS, _MIN_HALF_WIDTH, _MAX_CONTINUOUS_WIDTH = 33, 1e-3, 0.01
_MIN_GAP, _MIN_EVIDENCE = 2.0, 4.0
_MIN_SIMILARITY = 0.45
# Keyed by `by_distance`. With few distinct values or very many columns, noise exceeds the decay.
_MIN_DECAY = {False: 0.5, True: 0.2}


@dataclass(frozen=True)
class Neighbors:
    """The nearest neighbors of some rows, in order."""

    rows: np.ndarray
    nearest: np.ndarray
    similarity: np.ndarray
    """The linkage scores of `nearest`, relative to the row's score with itself."""
    n_duplicates: np.ndarray
    """The number of `nearest` before the row's significant gap; 0 if it has none."""
    evidence: np.ndarray
    """-log of that gap's probability."""


class RowSimilarity:
    """The similarity of `rows[anchors]` to all `rows`."""

    def __init__(self, columns: list[Column], rows: np.ndarray, anchors: np.ndarray) -> None:
        by_column = np.array([_compute_quantiles(column, rows) for column in columns], np.float32)
        quantiles, half_widths = by_column.swapaxes(0, 1)
        is_numeric = [column.storage != "text" for column in columns]
        is_continuous = (half_widths.mean(axis=1) < _MAX_CONTINUOUS_WIDTH) & is_numeric
        self._linkage, self._squared_distances = _compare_rows(
            quantiles.copy(), half_widths.copy(), is_continuous, anchors
        )
        self._rows, self._anchors = rows, anchors

    def find_neighbors(self, *, by_distance: bool) -> Neighbors:
        """Rank by distance, or else by linkage score."""
        anchor_range = np.arange(len(self._anchors))
        n_neighbors = min(_N_NEIGHBORS, len(self._rows) // 2)
        dissimilarity = self._squared_distances.copy() if by_distance else -self._linkage
        dissimilarity[anchor_range, self._anchors] = np.inf
        nearest = np.argpartition(dissimilarity, n_neighbors, axis=1)[:, :n_neighbors]
        order = np.argsort(np.take_along_axis(dissimilarity, nearest, 1), axis=1, kind="stable")
        nearest = np.take_along_axis(nearest, order, 1)
        sorted_scores = np.take_along_axis(dissimilarity, nearest, 1)
        sorted_scores = np.log(sorted_scores + 1e-12) / 2 if by_distance else sorted_scores
        # Hill's estimator of the decay in similarity per unit of log rank.
        decay = np.mean(sorted_scores[:, -1] - sorted_scores[:, n_neighbors // 2 - 1]) / np.log(2)
        max_rank = min(_MAX_DUPLICATES, n_neighbors // 2 - 1)
        nearest = nearest[:, : max_rank + 1]
        self_scores = np.maximum(self._linkage[anchor_range, self._anchors], 1e-6)
        similarity = np.take_along_axis(self._linkage, nearest, 1) / self_scores[:, None]
        gaps = np.diff(sorted_scores[:, : max_rank + 1]) / max(decay, _MIN_DECAY[by_distance])
        evidence = gaps * np.arange(1, max_rank + 1)
        is_similar = np.cumsum(similarity[:, :-1] - _MIN_SIMILARITY, axis=1) > 0
        evidence[~(is_similar & (gaps > _MIN_GAP) & (evidence > _MIN_EVIDENCE))] = 0
        return Neighbors(
            rows=self._rows[self._anchors],
            nearest=self._rows[nearest],
            similarity=similarity,
            n_duplicates=np.where(evidence.any(axis=1), evidence.argmax(axis=1) + 1, 0),
            evidence=evidence.max(axis=1),
        )


def _compute_quantiles(column: Column, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each value's quantile, and half the fraction of rows that would tie with it."""
    values = column.values[rows].astype(np.float64)
    is_missing = ~np.isfinite(values)
    values[is_missing] = values[~is_missing].min(initial=0) - 1
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if column.storage == "text" or len(distinct) < 2:
        # Codes differ by at least 1, so different categories score 0.
        return codes, counts[codes] / len(rows) / 2
    ranks = (np.cumsum(counts) - counts / 2) / len(rows)
    knots = np.unique(np.searchsorted(ranks, np.linspace(ranks[0], ranks[-1], _N_KNOTS)))
    knots = np.minimum(knots, len(ranks) - 1)
    step = np.diff(distinct).min() / 2
    low, quantiles, high = (
        np.interp(distinct + shift, distinct[knots], ranks[knots]) for shift in (-step, 0, step)
    )
    ties = np.where(counts > _MAX_DUPLICATES, counts / len(rows), high - low)
    return quantiles[codes], np.maximum(ties / 2, _MIN_HALF_WIDTH)[codes]


@njit(nogil=True, cache=True, fastmath=True)
def _compare_rows(
    quantiles: np.ndarray, half_widths: np.ndarray, is_continuous: np.ndarray, anchors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return (anchors, rows) linkage scores and squared distances, from (columns, rows) inputs."""
    linkage = np.zeros((len(anchors), quantiles.shape[1]), np.float32)
    squared, one, log_scale = np.zeros_like(linkage), np.float32(1), np.float32(np.log(2) / 2**23)
    # The minimum width bounds a column's score, but must not add to the distance.
    floor = np.float32(1.7 * _MIN_HALF_WIDTH)
    for index, anchor in enumerate(anchors):
        scores, distances = linkage[index], squared[index]
        for column in range(len(quantiles)):
            quantile, width = quantiles[column], half_widths[column]
            anchor_quantile, anchor_width = quantile[anchor], width[anchor]
            weight = np.float32(is_continuous[column])
            for j in range(len(scores)):
                separation = abs(quantile[j] - anchor_quantile) + width[j] + anchor_width
                fraction = np.float32(min(separation, one))
                # A float's bit pattern approximates its scaled logarithm.
                scores[j] += log_scale * np.float32(np.int32(0x3F800000 - fraction.view(np.int32)))
                distances[j] += weight * (fraction - floor) * (fraction - floor)
    return linkage, squared
