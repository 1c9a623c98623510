"""A few synthetic rows that represent the training table in explanations."""

from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array, hstack, vstack

from riskhull.core.serialization import Array, Serializable, SparseArray
from riskhull.inspection.column_kinds import ColumnKind
from riskhull.preprocessing.encoder import ParsedRows, TableEncoder
from riskhull.preprocessing.features import Features

_ROWS_RANGE, _MAX_VALUES = (8, 64), 1536
_MAX_CANDIDATES = 384
_CORRELATION_STEPS = 3
# A number averages at least this many rows, and a row's columns come from this many neighbors.
_MIN_STRATUM_ROWS, _N_NEIGHBORS = 3, 4
_MAX_MEAN_NGRAMS = 512
_HOUR_SECONDS = 3600


class MeanText(Serializable):
    """The mean features of a text column, which represent it without storing any text."""

    dense: Array
    ngrams: SparseArray
    """(1, g), of which only the largest weights are kept."""
    embedding: Array

    @classmethod
    def fit(cls, features: Features, encoder: TableEncoder, column: str) -> Self:
        weights = features.ngrams[:, encoder.ngram_spans.get(column, slice(0))].mean(axis=0)
        weights[np.argsort(-np.abs(weights), kind="stable")[_MAX_MEAN_NGRAMS:]] = 0
        dense = features.dense[:, encoder.spans[column]].mean(axis=0)
        embedding = np.empty(0)
        if span := encoder.embedding_spans.get(column):
            embedding = features.embeddings[:, span].mean(axis=0, dtype=np.float32)
        ngrams = csr_array(weights[None].astype(np.float32))
        return cls(dense=dense, ngrams=ngrams, embedding=embedding)


class Background(Serializable):
    """Rows that match each column's distribution and, approximately, their dependence."""

    numbers: Array
    """(columns, rows) the parsed values; zeros for a text column."""
    mean_texts: dict[str, MeanText] = Field(default_factory=dict)
    texts: dict[str, list[str]] = Field(default_factory=dict)
    """Only format 2 has these in place of `mean_texts`."""
    has_training_rows: bool = True
    """True only in format 2, whose rows were selected from the training rows."""

    @classmethod
    def fit(cls, sample: ParsedRows, kinds: list[ColumnKind]) -> Self:
        """`sample` holds training rows in random order."""
        if not kinds:
            return cls(numbers=np.zeros((0, 1)), has_training_rows=False)
        size = int(np.clip(_MAX_VALUES // len(kinds), *_ROWS_RANGE))
        size = min(size, max(len(sample) // _MIN_STRATUM_ROWS, 1))
        encoder = sample.encoder
        features = sample.take(np.arange(min(len(sample), _MAX_CANDIDATES))).transform()
        neighbors = _select_neighborhoods(_scale_features(features.dense, encoder), size)
        numbers, mean_texts = np.zeros((len(kinds), size)), {}
        for j, (kind, name) in enumerate(zip(kinds, encoder.columns, strict=True)):
            if kind == "text":
                mean_texts[name] = MeanText.fit(features, encoder, name)
            else:
                numbers[j] = sample.values[j][neighbors[j % len(neighbors)]]
            if kind == "date":
                numbers[j] = np.floor(numbers[j] / _HOUR_SECONDS) * _HOUR_SECONDS
        # Evenly spaced dates could all fall on one weekday, so dates are not stratified.
        for kind in ("number", "category"):
            if columns := [j for j in range(len(kinds)) if kinds[j] == kind]:
                values = np.array([sample.values[j] for j in columns], dtype=np.float64)
                strata = _stratify(values, size, averaged=kind == "number")
                numbers[columns] = _match_ranks(strata, numbers[columns])
                if kind == "number" and 1 < len(columns) <= size // 2:
                    numbers[columns] = _match_correlations(numbers[columns], strata, values)
        return cls(numbers=numbers, mean_texts=mean_texts, has_training_rows=False)

    def __len__(self) -> int:
        return self.numbers.shape[1]

    def encode_with_row(
        self, row: ParsedRows, encoder: TableEncoder
    ) -> tuple[Features, np.ndarray]:
        """The features of these rows and then of `row`, and the (rows, columns) mask of the values
        that differ from `row`'s. `encoder` is that of a scenario."""
        size, values = len(self), []
        inputs = zip(row.encoder.transformers, self.numbers, row.values, strict=True)
        for transformer, column, value in inputs:
            if value.dtype == object:
                column = np.array(self.texts.get(transformer.column, [""] * size), object)
            elif transformer.has_categories:
                column = column.astype(np.int32)
            values.append(np.concatenate([column, value]))
        stacked = replace(row, values=values, rows=range(size + 1)).with_encoder(encoder)
        differs = np.array([_find_differences(each[:-1], each[-1]) for each in stacked.values]).T
        features = stacked.transform()
        ngrams = {name: features.ngrams[:, span] for name, span in encoder.ngram_spans.items()}
        for name in self.mean_texts.keys() & encoder.columns:
            differs[:, encoder.columns.index(name)] = True
            features.dense[:size, encoder.spans[name]] = self.mean_texts[name].dense
            if name in encoder.category_columns:
                features.category_codes[:size, encoder.category_columns.index(name)] = -1
            if span := encoder.embedding_spans.get(name):
                features.embeddings[:size, span] = self.mean_texts[name].embedding
            if name in ngrams:
                means = self.mean_texts[name].ngrams[np.zeros(size, np.intp)]
                ngrams[name] = vstack([means, ngrams[name][size:]], format="csr")
        if ngrams:
            features = replace(features, ngrams=hstack([*ngrams.values()], format="csr"))
        return features, differs


def _find_differences(values: np.ndarray, value: float | str) -> np.ndarray:
    """`values != value`, where NaN equals NaN."""
    return values != value if value == value else values == values


def _scale_features(dense: np.ndarray, encoder: TableEncoder) -> np.ndarray:
    """Centered features with total variance 1, divided equally among the input columns."""
    dense = dense - dense.mean(axis=0)
    dense /= np.maximum(np.abs(dense).max(axis=0), 1e-300)
    spans = list(encoder.spans.values())
    variances = np.add.reduceat(dense.var(axis=0), [span.start for span in spans])
    scales = np.sqrt(np.maximum(variances, 1e-12) * len(spans))
    return (dense / scales.repeat([span.stop - span.start for span in spans])).astype(np.float32)


def _select_neighborhoods(points: np.ndarray, size: int) -> np.ndarray:
    """The (neighbors, size) indices of the points nearest to each of `size` representative ones.

    Those are chosen by kernel herding, which greedily minimizes their discrepancy from `points`.
    """
    norms = np.einsum("nd,nd->n", points, points)
    kernel = np.exp(points @ points.T - norms / 2 - norms[:, None] / 2)
    target, covered, chosen = kernel.mean(axis=0), np.full(len(points), 0.5), []
    for count in range(1, size + 1):
        chosen.append(int(np.argmax(target - covered / count)))
        covered += kernel[chosen[-1]]
        covered[chosen[-1]] = np.inf
    return np.argsort(-kernel[chosen], axis=1, kind="stable")[:, :_N_NEIGHBORS].T


def _stratify(values: np.ndarray, size: int, *, averaged: bool) -> np.ndarray:
    """For each row of `values`, the ascending medians or means of `size` equal strata."""
    ordered, n = np.sort(values, axis=1), values.shape[1]
    starts, remainders = np.divmod(np.arange(size) * n, size)
    medians = ordered[:, (2 * np.arange(size) + 1) * n // (2 * size)]
    if not averaged:
        return medians
    # A value on the boundary of two strata is split between them, which preserves the mean.
    overlaps = np.where(remainders > 0, ordered[:, starts] * remainders / size, 0)
    sums = np.add.reduceat(ordered, starts, axis=1) - overlaps + np.roll(overlaps, -1, axis=1)
    lasts = ((np.arange(size) + 1) * n - 1) // size
    means = (sums * size / n).clip(ordered[:, starts], ordered[:, lasts])
    return np.where(np.isnan(means), medians, means)


def _match_ranks(strata: np.ndarray, guide: np.ndarray) -> np.ndarray:
    """Permute each row of `strata` to have the ranks of the same row of `guide`."""
    ranks = np.argsort(np.argsort(guide, axis=1, kind="stable"), axis=1)
    return np.take_along_axis(strata, ranks, axis=1)


def _match_correlations(numbers: np.ndarray, strata: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Permute `numbers` towards the correlations of `values` (Iman and Conover, 1982)."""

    def standardize(Z: np.ndarray) -> np.ndarray:
        Z = np.where(np.isnan(Z), np.nan_to_num(strata[:, [strata.shape[1] // 2]]), Z)
        Z = Z - Z.mean(axis=1, keepdims=True)
        return Z / np.maximum(np.linalg.norm(Z, axis=1, keepdims=True), 1e-300)

    def power_correlations(power: float, Z: np.ndarray) -> np.ndarray:
        variances, axes = np.linalg.eigh(Z @ Z.T)
        return axes * np.maximum(variances, 1e-3) ** power @ axes.T

    target_root = power_correlations(0.5, standardize(values))
    for _ in range(_CORRELATION_STEPS):
        Z = standardize(numbers)
        guide = target_root @ power_correlations(-0.5, Z) @ Z
        numbers = _match_ranks(strata, np.where(np.isnan(numbers), np.nan, guide))
    return numbers
