"""Conformal quantiles of nonconformity scores, marginal or conditional on a label."""

from functools import cached_property
from typing import Self

import numpy as np

from riskhull.core.errors import InputError
from riskhull.core.random import create_rng
from riskhull.core.serialization import Array, Serializable

_MAX_SCORES = 50_000


class ConformalScores(Serializable):
    """Weighted nonconformity scores. In every method, `label=None` selects all of them."""

    scores: Array
    """Ascending."""
    weights: Array
    labels: Array
    """The stratum of each score, such as the row's true class."""

    @classmethod
    def fit(cls, scores: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> Self:
        """Above `_MAX_SCORES`, frequent labels are subsampled and reweighted."""
        if len(scores) > _MAX_SCORES:
            counts = np.bincount(labels)
            rates = np.minimum(_MAX_SCORES / np.count_nonzero(counts) / counts[labels], 1)
            kept = create_rng(0, "kept scores").random(len(scores)) < rates
            scores, weights, labels = scores[kept], (weights / rates)[kept], labels[kept]
        order = np.argsort(scores, kind="stable")
        return cls(
            scores=scores[order],
            weights=weights[order].astype(np.float32),
            labels=labels[order].astype(np.int16),
        )

    def with_scores(self, scores: np.ndarray) -> Self:
        """The same weights and labels, with `scores` in place of `self.scores`."""
        order = np.argsort(scores, kind="stable")
        return type(self)(
            scores=scores[order], weights=self.weights[order], labels=self.labels[order]
        )

    def count_scores(self, label: int | None = None) -> int:
        return len(self._strata[label][0]) if label in self._strata else 0

    def get_quantile(self, level: float, label: int | None = None) -> float | None:
        """An upper bound on a new score with probability `level`; None if scores are too few."""
        if label not in self._strata:
            return None
        scores, cumulative_weights = self._strata[label]
        # The new row counts as one more score, of average weight, that may be the largest.
        target = level * cumulative_weights[-1] * (1 + 1 / len(scores)) - 1e-9
        rank = np.searchsorted(cumulative_weights, target)
        return float(scores[rank]) if rank < len(scores) else None

    def require_quantile(self, level: float, label: int | None = None, suffix: str = "") -> float:
        """`get_quantile`, or an `InputError` in which `suffix` describes the rows of `label`."""
        if (quantile := self.get_quantile(level, label)) is None:
            count = self.count_scores(label)
            raise InputError(
                f"The model has {count} validated rows{suffix}, which support a coverage of at "
                f"most {np.floor(1e5 * count / (count + 1)) / 1e5:g}. "
                "Lower `coverage`, or train on more rows.",
                field="coverage",
            )
        return quantile

    @cached_property
    def _strata(self) -> dict[int | None, tuple[np.ndarray, np.ndarray]]:
        """Each label's scores and cumulative weights."""
        order = np.argsort(self.labels, kind="stable")
        labels, starts = np.unique(self.labels[order], return_index=True)
        indices: dict[int | None, np.ndarray | slice] = {None: slice(None)}
        indices |= zip(labels.tolist(), np.split(order, starts)[1:], strict=True)
        return {
            label: (self.scores[rows], np.cumsum(self.weights[rows], dtype=np.float64))
            for label, rows in indices.items()
        }


def compute_quantile_edges(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Inner edges of up to `n_bins` equal-frequency bins, each at least half its target size."""
    ordered, edges, start = np.sort(values), [], 0
    min_size = len(values) / n_bins / 2
    for edge in ordered[np.arange(1, n_bins) * len(values) // n_bins]:
        end = int(np.searchsorted(ordered, edge, side="right"))
        if min(end - start, len(values) - end) >= min_size:
            edges.append(edge)
            start = end
    return np.array(edges, dtype=np.float64)


def compute_conformal_quantile(scores: np.ndarray, level: float) -> float | None:
    """The split conformal quantile of equally weighted scores, or None if they are too few."""
    rank = max(int(np.ceil(level * (len(scores) + 1) - 1e-9)) - 1, 0)
    return float(np.partition(scores, rank)[rank]) if rank < len(scores) else None
