"""TF-IDF weights of a column's n-grams, and their principal components."""

from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from riskhull.core.jit import njit
from riskhull.core.serialization import Array, Serializable
from riskhull.preprocessing.ngrams import N_BUCKETS, WORD_BUCKETS
from riskhull.preprocessing.sparse_product import multiply_sparse

# Character n-grams match inflections and typos, but at full weight they dilute the words.
_CHARACTER_NORM = 0.5
_MAX_SVD_NGRAMS, _MAX_SVD_ROWS = 4096, 20_000
_MIN_DOCUMENT_COUNT = 4
_OVERSAMPLES, _POWER_ITERATIONS = 8, 2


class Vocabulary(Serializable):
    """The document counts of all training n-grams.

    There is no minimum count. With one, a validation row would help its own n-grams to reach it,
    which a new row cannot do, and validation would be optimistic.
    """

    buckets: Array
    counts: Array
    """The number of training rows that contain each bucket."""
    n_rows: int

    @classmethod
    def fit(cls, counts: csr_array, text_counts: np.ndarray) -> Self:
        """`counts` has a row for each distinct text, which occurs in `text_counts` rows."""
        entry_counts = np.repeat(text_counts, np.diff(counts.indptr))
        totals = np.bincount(counts.indices, entry_counts, N_BUCKETS).astype(np.int32)
        buckets = np.flatnonzero(totals).astype(np.int32)
        return cls(buckets=buckets, counts=totals[buckets], n_rows=text_counts.sum())

    @cached_property
    def _lookup(self) -> tuple[np.ndarray, np.ndarray]:
        """Each bucket's index or -1, and the IDF for each count of other rows with an n-gram."""
        index = np.full(N_BUCKETS, -1, dtype=np.int32)
        index[self.buckets] = np.arange(len(self.buckets))
        other_counts = np.arange(self.counts.max(initial=0) + 1)
        return index, (1 + np.log((self.n_rows + 2) / (other_counts + 2))).astype(np.float32)

    def transform(self, counts: csr_array, is_training_text: np.ndarray) -> csr_array:
        """Return (n_texts, n_ngrams) weights. A training text is left out of its own IDF."""
        arrays = counts.data, counts.indices.astype(np.int32, copy=False), counts.indptr
        weighted = _compute_weights(*arrays, *self._lookup, self.counts, is_training_text)
        return csr_array(weighted, shape=(counts.shape[0], len(self.buckets)))


@njit(nogil=True, cache=True)
def _compute_weights(
    counts: np.ndarray,
    buckets: np.ndarray,
    indptr: np.ndarray,
    index: np.ndarray,
    idf: np.ndarray,
    document_counts: np.ndarray,
    is_training_text: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    weights, columns = np.empty(len(counts), np.float32), np.empty(len(counts), np.int32)
    new_indptr, size = np.zeros_like(indptr), 0
    for text in range(len(indptr) - 1):
        word_squares, char_squares, words_end = 0.0, 0.0, size
        for entry in range(indptr[text], indptr[text + 1]):
            column = index[buckets[entry]]
            # Unknown n-grams count towards the norm, as a training row's unique ones do.
            weight = idf[document_counts[column] - is_training_text[text] if column >= 0 else 0]
            if counts[entry] > 1:
                weight *= np.float32(1) + np.log(counts[entry])
            if column >= 0:
                weights[size], columns[size] = weight, column
                size += 1
            if buckets[entry] < WORD_BUCKETS:
                word_squares, words_end = word_squares + weight * weight, size
            else:
                char_squares += weight * weight
        for entry in range(new_indptr[text], size):
            squares = word_squares if entry < words_end else char_squares / _CHARACTER_NORM**2
            weights[entry] /= np.sqrt(squares)
        new_indptr[text + 1] = size
    return weights[:size], columns[:size], new_indptr


class LatentSemanticAnalysis(Serializable):
    """The principal components of the most frequent n-grams."""

    ngrams: Array
    """(m,) indices into the vocabulary."""
    mean: Array
    directions: Array
    """(m, k), orthonormal."""
    sums_of_squares: Array
    """(k,) the training rows' variation along each direction."""

    @classmethod
    def fit(cls, weights: csr_array, document_counts: np.ndarray, max_components: int) -> Self:
        """Fit by randomized SVD, on the n-grams with the highest `document_counts`."""
        n_rows = weights.shape[0]
        ngrams = np.argsort(-document_counts, kind="stable")[:_MAX_SVD_NGRAMS]
        ngrams = np.sort(ngrams[document_counts[ngrams] >= _MIN_DOCUMENT_COUNT]).astype(np.int32)
        X = weights[:: n_rows // _MAX_SVD_ROWS + 1][:, ngrams]
        mean = X.mean(axis=0).astype(np.float32)
        size = min(max_components + _OVERSAMPLES, *X.shape)
        basis = np.random.default_rng(0).standard_normal((len(ngrams), size), dtype=np.float32)
        for _ in range(_POWER_ITERATIONS + 1):
            basis = np.linalg.qr(X.T @ (X @ basis - mean @ basis))[0]
        scores = (X @ basis - mean @ basis).astype(np.float64)
        sums_of_squares, rotation = np.linalg.eigh(scores.T @ scores)
        kept = np.flatnonzero(sums_of_squares > 1e-6 * X.shape[0])[::-1][:max_components]
        return cls(
            ngrams=ngrams,
            mean=mean,
            directions=(basis @ rotation[:, kept]).astype(np.float32),
            sums_of_squares=sums_of_squares[kept] * n_rows / X.shape[0],
        )

    @cached_property
    def _origin(self) -> np.ndarray:
        return self.mean.astype(np.float64) @ self.directions

    @cached_property
    def _lookup(self) -> tuple[np.ndarray, np.ndarray]:
        """Each n-gram's index in `ngrams` or -1, and `directions` with `mean` as a last column."""
        indices = np.full(self.ngrams.max(initial=0) + 2, -1, dtype=np.int32)
        indices[self.ngrams] = np.arange(len(self.ngrams))
        return indices, np.ascontiguousarray(np.column_stack([self.directions, self.mean]))

    def transform(self, weights: csr_array, is_training_text: np.ndarray) -> np.ndarray:
        """Return (n_texts, k) scores."""
        index, matrix = self._lookup
        pattern = index.take(weights.indices, mode="clip"), weights.indptr
        products = multiply_sparse(weights.data, *pattern, matrix)
        scores = products[:, :-1] - self._origin
        if is_training_text.any():
            # Each direction is a weighted sum of the training rows: remove a row's own term.
            ones = np.ones((len(matrix), 1), np.float32)
            squares = multiply_sparse(np.square(weights.data), *pattern, ones)[:, 0]
            squared_norms = squares - 2 * products[:, -1] + self.mean @ self.mean
            leverage = (is_training_text * squared_norms)[:, None] / self.sums_of_squares
            scores *= np.maximum(1 - leverage, 0)
        return scores
