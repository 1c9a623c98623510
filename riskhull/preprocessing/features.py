"""Encoded rows: the input of every learner and predictor."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from riskhull.core.serialization import Array, SparseArray


@dataclass(frozen=True)
class Features:
    """n rows in several representations. `dense` alone is sufficient for every method."""

    dense: Array
    """(n, d) finite float64, described by `TableEncoder.features`."""
    category_codes: Array
    """(n, c) int32 codes of `TableEncoder.category_columns` by descending frequency; -1 if unseen.
    A training row counts towards that order, so a learner must treat the codes as nominal, and
    the code of a category that no other row has like -1."""
    ngrams: SparseArray
    """(n, g) TF-IDF weights of the text columns, laid out by `TableEncoder.ngram_spans`."""
    embeddings: Array = field(default_factory=lambda: np.empty((0, 0), np.float16))
    """(n, e) float16 pretrained embeddings of the text columns, laid out by
    `TableEncoder.embedding_spans`; (0, 0) without any."""

    @classmethod
    def from_dense(cls, dense: np.ndarray) -> Features:
        return cls(dense, np.empty((len(dense), 0), np.int32), make_empty_ngrams(len(dense)))

    def __len__(self) -> int:
        return len(self.dense)

    def take(self, rows: np.ndarray | slice) -> Features:
        dense = self.dense[rows]
        # Indexing a sparse matrix has a fixed cost that is significant in small fits.
        ngrams = self.ngrams[rows] if self.ngrams.shape[1] else make_empty_ngrams(len(dense))
        embeddings = self.embeddings[rows] if self.embeddings.shape[1] else self.embeddings
        return Features(dense, self.category_codes[rows], ngrams, embeddings)


@lru_cache(maxsize=8)
def make_empty_ngrams(n_rows: int) -> csr_array:
    """Cached, because creating a sparse matrix takes longer than encoding a row."""
    return csr_array((n_rows, 0), dtype=np.float32)
