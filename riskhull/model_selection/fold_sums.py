"""Sums over each fold's training rows, computed in one pass over the data."""

import operator
from collections.abc import Sequence
from functools import reduce

import numpy as np

from riskhull.model_selection.splitters import Split


class FoldSums:
    """Partitions the rows by the folds that train on them. `rows` lists these subsets."""

    def __init__(self, splits: list[Split], n_rows: int) -> None:
        masks = np.zeros(n_rows, dtype=np.int64)
        for fold, split in enumerate(splits):
            masks[split.train] |= 1 << fold
        self._masks = np.unique(masks)
        self.rows = [np.flatnonzero(masks == mask) for mask in self._masks]

    def sum_training_rows[Sum](self, sums: Sequence[Sum], fold: int | None = None) -> Sum:
        """Add the `sums` of the subsets that `fold` trains on, or of all subsets if it is None."""
        pairs = zip(sums, self._masks, strict=True)
        selected = (value for value, mask in pairs if fold is None or mask >> fold & 1)
        return reduce(operator.add, selected)
