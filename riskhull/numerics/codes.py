"""Integer codes for groups of rows."""

import numpy as np


def encode_dense(values: np.ndarray) -> np.ndarray:
    """Replace each value with its rank among the distinct values, starting at 0."""
    if values.dtype.kind == "i" and len(values) and 0 <= values.min() <= values.max() < len(values):
        return (np.cumsum(np.bincount(values) > 0) - 1)[values]  # Counting avoids a sort.
    return np.unique(values, return_inverse=True)[1]


def assign_random_blocks(groups: np.ndarray, n_blocks: int) -> np.ndarray:
    """Return a random block index for each row. Rows of one group share a block.

    Blocks are used for cross-fitting. Leave-one-out would be pessimistic there, because removing
    a row tips every near tie against that row.
    """
    codes = encode_dense(groups)
    return np.random.default_rng(0).permutation(codes.max() + 1)[codes] % n_blocks
