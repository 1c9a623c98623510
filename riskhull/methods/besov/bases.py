"""The block layouts of the tensor Daubechies basis and of the pairwise Haar and hat bases."""

import math
from itertools import chain, product

import numpy as np

from riskhull.methods.besov.screening import Effects
from riskhull.predictors.wavelet_basis import (
    COARSE,
    FATHER,
    HAAR,
    HAT,
    LINE,
    MOTHER,
    ONE,
    WaveletBasis,
)

Factor = tuple[int, int, int]
_NO_FACTOR = (0, ONE, 0)

# Hölder exponents of the Daubechies wavelets, by order, rounded down.
REGULARITY = {
    1: 0.0, 2: 0.55, 3: 1.08, 4: 1.61, 5: 1.96, 6: 2.18, 7: 2.46, 8: 2.76, 9: 3.07, 10: 3.36,
}  # fmt: skip


def count_tensor_functions(n_features: int, order: int, levels: int) -> tuple[int, int]:
    """The number of tensor basis functions that are non-zero at a point, and their total."""
    directions, overlap = 2**n_features - 1, 2 * order - 1
    translates = sum((2**j + overlap - 1) ** n_features for j in range(levels))
    coarse = overlap**n_features
    return coarse * (1 + directions * levels), coarse + directions * translates


def make_tensor_basis(n_features: int, order: int, levels: int, smoothness: float) -> WaveletBasis:
    """The isotropic Daubechies basis of the thesis, (3.12)."""
    fathers, *directions = product((FATHER, MOTHER), repeat=n_features)
    layout = [(COARSE, fathers), *product(range(levels), directions)]
    blocks = [
        [(column, shape, max(level, 0)) for column, shape in enumerate(shapes)]
        for level, shapes in layout
    ]
    return WaveletBasis(
        blocks=np.array(blocks),
        levels=np.array([level for level, _ in layout]),
        smoothness=smoothness,
        order=order,
    )


def make_pairwise_basis(
    family: str, effects: Effects, n_rows: int, levels: int | None, smoothness: float
) -> WaveletBasis:
    """A constant, functions of single columns, and their products for the screened pairs."""
    rows_per_column = n_rows / max(len(effects.columns), 1)
    n_levels = levels or int(np.clip(round(math.log2(rows_per_column)), 3, 10))
    factors = {
        column: _make_factors(family, column, n_values, n_levels)
        for column, n_values in zip(effects.columns, effects.n_values, strict=True)
    }
    layout = [(COARSE, _NO_FACTOR, _NO_FACTOR)]
    layout += [(level, factor, _NO_FACTOR) for level, factor in chain(*factors.values())]
    for pair_rank, (first, second) in enumerate(effects.pairs, start=1):
        # A product's cells must still hold several rows, and weaker pairs get coarser ones.
        max_level_sum = max(round(math.log2(n_rows / pair_rank)) - 3, 1)
        layout += [
            (max(level, other_level), factor, other)
            for (level, factor), (other_level, other) in product(factors[first], factors[second])
            if level + other_level <= max_level_sum
        ]
    return WaveletBasis(
        blocks=np.array([block for _, *block in layout]),
        levels=np.array([level for level, *_ in layout]),
        smoothness=smoothness,
    )


def _make_factors(
    family: str, column: int, n_values: int, n_levels: int
) -> list[tuple[int, Factor]]:
    """The (level, factor) pairs of one column."""
    if n_values == 2:
        # Two mid-ranks lie 1/2 apart, so this line is a centred step as high as a Haar function's.
        return [(0, (column, LINE, 1))]
    resolutions = range(min(n_levels, math.ceil(math.log2(n_values)) + 1))
    if family == "haar":
        return [(j, (column, HAAR, j)) for j in resolutions]
    return [(0, (column, LINE, 0)), *((j, (column, HAT, j)) for j in resolutions)]
