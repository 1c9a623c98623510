"""All number columns of an encoder as one matrix, so that a wide row needs few Python calls."""

from collections.abc import Iterator, Sequence

import numpy as np

from riskhull.preprocessing.base import ColumnTransformer
from riskhull.preprocessing.numeric import NumberTransformer
from riskhull.tables.column import Column
from riskhull.tables.column_format import ColumnFormat

_MAX_BLOCK_VALUES, _MIN_BLOCK_ROWS = 1 << 17, 1024


class NumberColumns:
    """Handles the common case, in which a number is its own parsed value and its own feature.

    Each method returns the indices of the columns that still need their transformer.
    """

    def __init__(self, transformers: Sequence[ColumnTransformer], spans: dict[str, slice]) -> None:
        numbers = {j: t for j, t in enumerate(transformers) if isinstance(t, NumberTransformer)}
        self._indices = list(numbers)
        self._is_other = np.array([j not in numbers for j in range(len(transformers))], bool)
        self._is_number = ~self._is_other
        self._features = np.array([spans[each.column].start for each in numbers.values()], np.intp)
        ranges = [each.training_range for each in numbers.values()]
        self._low, self._high = np.reshape(ranges, (-1, 2)).T[:, :, None]

    def find_columns_to_parse(
        self, columns: Sequence[Column], formats: Sequence[ColumnFormat], n_rows: int
    ) -> list[int]:
        """A typed number within its training range is neither missing nor a sentinel."""
        is_pending, nan = self._is_other.copy(), np.full(n_rows, np.nan)
        vectors = [
            nan
            if (column := columns[j]).storage == "text"
            or (column.inferred_decimal and formats[j].conflicts_with(column))
            else column.values
            for j in self._indices
        ]
        for _, block in _iter_blocks(vectors, range(n_rows)):
            is_pending[self._is_number] |= ~((block >= self._low) & (block <= self._high)).all(1)
        return is_pending.nonzero()[0].tolist()

    def write_features(self, values: Sequence[np.ndarray], rows: range, X: np.ndarray) -> list[int]:
        """Copy the `rows` of the parsed `values` to `X`. A missing value remains to be imputed."""
        is_pending = self._is_other.copy()
        for start, block in _iter_blocks([*map(values.__getitem__, self._indices)], rows):
            X[start : start + block.shape[1], self._features] = block.T
            is_pending[self._is_number] |= np.isnan(block).any(1)
        return is_pending.nonzero()[0].tolist()


def _iter_blocks(vectors: list[np.ndarray], rows: range) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each block's offset in `rows`, and its (len(vectors), n) float64 values."""
    if not vectors:
        return
    size = max(_MAX_BLOCK_VALUES // len(vectors), _MIN_BLOCK_ROWS)
    for start in range(0, len(rows), size):
        block, parts = rows[start : start + size], vectors
        if len(block) < len(vectors[0]):
            parts = [vector[block.start : block.stop] for vector in vectors]
        yield start, np.concatenate(parts, dtype=np.float64).reshape(len(vectors), -1)
