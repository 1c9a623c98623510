"""Mixed rows, which take some columns from a base row and the others from a donor row."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import hstack

from riskhull.preprocessing.encoder import TableEncoder
from riskhull.preprocessing.features import Features

_MAX_BLOCK_VALUES, _MAX_BLOCK_ROWS = 1 << 19, 4096

type MaskFunction = Callable[[slice], np.ndarray]
"""For a block of mixed rows, the (rows, columns) mask of the columns taken from the donor."""


class RowMixer:
    """Mixes encoded rows by input column, so that all features of a column move together."""

    def __init__(self, encoder: TableEncoder, rows: Features) -> None:
        index = {name: j for j, name in enumerate(encoder.columns)}
        self.rows = rows
        # The input column of each dense feature, and of each column of category codes.
        self.dense_columns = np.array([index[feature.column] for feature in encoder.features])
        self.code_columns = np.array([index[name] for name in encoder.category_columns], dtype=int)
        spans = encoder.embedding_spans
        widths = [span.stop - span.start for span in spans.values()]
        self._embedding_columns = np.array([index[name] for name in spans], int).repeat(widths)
        self._ngrams = {index[name]: rows.ngrams[:, s] for name, s in encoder.ngram_spans.items()}

    def score_mixed_rows(
        self,
        score: Callable[[Features], np.ndarray],
        bases: np.ndarray,
        donors: np.ndarray,
        get_mask: MaskFunction,
    ) -> np.ndarray:
        """Apply `score` to each mix of rows `bases[i]` and `donors[i]`, one block at a time."""
        size = int(np.clip(_MAX_BLOCK_VALUES // len(self.dense_columns), 64, _MAX_BLOCK_ROWS))
        blocks = (slice(start, start + size) for start in range(0, len(bases), size))
        return np.concatenate([score(self._mix(bases[b], donors[b], get_mask(b))) for b in blocks])

    def _mix(self, bases: np.ndarray, donors: np.ndarray, mask: np.ndarray) -> Features:
        def mix_values(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
            return np.where(mask.take(columns, axis=1), values[donors], values[bases])

        dense = mix_values(self.rows.dense, self.dense_columns)
        parts = [part[np.where(mask[:, j], donors, bases)] for j, part in self._ngrams.items()]
        ngrams = hstack(parts, format="csr") if parts else Features.from_dense(dense).ngrams
        codes, embeddings = (
            mix_values(self.rows.category_codes, self.code_columns),
            self.rows.embeddings,
        )
        if len(self._embedding_columns):
            embeddings = mix_values(embeddings, self._embedding_columns)
        return Features(dense, codes, ngrams, embeddings)
