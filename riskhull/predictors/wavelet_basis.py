"""A basis as a list of blocks, and its sparse matrix at given points.

A block is a tensor product of factors, and holds all translates of that product. A factor is one
shape along one column at one resolution j, that is, dilated by 2^-j.
"""

from functools import cache
from typing import Self

import numpy as np
import pywt
from scipy.sparse import csc_array

from riskhull.core.jit import njit
from riskhull.core.serialization import Array, Serializable

# A factor's shape. Only the last two are Daubechies functions, whose translates overlap.
ONE, LINE, HAAR, HAT, FATHER, MOTHER = range(6)
COLUMN, SHAPE, RESOLUTION = range(3)
# The level of the block that the Besov norm treats separately.
COARSE = -1

_TABLE_DEPTH = 10


class WaveletBasis(Serializable):
    """Functions on the unit cube, in blocks of translates."""

    blocks: Array
    """(blocks, factors, 3): each factor's column, shape and resolution."""
    levels: Array
    """(blocks,)"""
    smoothness: float
    """Functions of level j are divided by 2^(j smoothness), so the norm needs no weights."""
    order: int = 1
    """Vanishing moments of the Daubechies shapes."""
    spin: Array | None = None
    """(2, d): the scale and the shift that map each column to the grid."""

    @property
    def overlap(self) -> int:
        """How many translates of a Daubechies shape cover a point."""
        return 2 * self.order - 1

    @property
    def sizes(self) -> np.ndarray:
        """The number of functions in each block."""
        shapes, cells = self.blocks[..., SHAPE], 1 << self.blocks[..., RESOLUTION]
        boundary_counts = np.where(shapes >= FATHER, self.overlap - 1, 0)
        return np.where(shapes <= LINE, 1, cells + boundary_counts).prod(axis=1)

    @property
    def widths(self) -> np.ndarray:
        """The number of each block's functions that are nonzero at a point."""
        return self.overlap ** (self.blocks[..., SHAPE] >= FATHER).sum(axis=1)

    @property
    def gains(self) -> np.ndarray:
        """Each block's factor, which decays with its level at the rate `smoothness`."""
        return 2.0 ** (-self.smoothness * np.maximum(self.levels, 0))

    def apply_random_spin(self, rng: np.random.Generator, n_columns: int) -> Self:
        """The same basis on a grid that is stretched up to twofold and shifted, at random."""
        scales = 2 ** -rng.random(n_columns)
        return self.model_copy(
            update={"spin": np.array([scales, (1 - scales) * rng.random(n_columns)])}
        )

    def find_blocks(self, functions: np.ndarray) -> np.ndarray:
        """The block that holds each of these functions."""
        return np.searchsorted(np.cumsum(self.sizes), functions, side="right")

    def select_functions(self, functions: np.ndarray) -> tuple[Self, np.ndarray]:
        """Only the blocks that hold these functions, and the functions' indices there."""
        used, position = np.unique(self.find_blocks(functions), return_inverse=True)
        dropped = np.cumsum(self.sizes)[used] - np.cumsum(self.sizes[used])
        basis = self.model_copy(update={"blocks": self.blocks[used], "levels": self.levels[used]})
        return basis, functions - dropped[position]

    def build_matrix(self, points: np.ndarray) -> csc_array:
        """Every function at points (n, d) of the unit cube, (n, functions)."""
        spin = np.repeat([[1.0], [0.0]], points.shape[1], 1) if self.spin is None else self.spin
        sizes = self.sizes
        entries = _evaluate_blocks(
            np.ascontiguousarray(points.T),
            spin,
            self.blocks,
            sizes,
            self.widths,
            self.gains,
            get_daubechies_tables(self.order),
        )
        return csc_array(entries, shape=(len(points), sizes.sum()))


@cache
def get_daubechies_tables(order: int) -> np.ndarray:
    """The father and mother wavelets on a midpoint grid, (2, steps in a unit, overlap)."""
    father, mother, _ = pywt.Wavelet(f"db{order}").wavefun(level=_TABLE_DEPTH)
    steps, overlap = 1 << _TABLE_DEPTH, 2 * order - 1
    samples = np.array([father, mother])[:, 1 : steps * overlap + 1]
    return np.ascontiguousarray(samples.reshape(2, overlap, steps).transpose(0, 2, 1))


@njit(nogil=True, cache=True)
def _evaluate_blocks(
    columns: np.ndarray,
    spin: np.ndarray,
    blocks: np.ndarray,
    sizes: np.ndarray,
    widths: np.ndarray,
    gains: np.ndarray,
    tables: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n = columns.shape[1]
    data, rows = np.empty(n * widths.sum()), np.empty(n * widths.sum(), np.int32)
    starts = np.zeros(sizes.sum() + 1, np.int32)
    first = 0
    for b in range(len(blocks)):
        keys, values = np.zeros((widths[b], n), np.int32), np.full((widths[b], n), gains[b])
        n_filled = 1
        for column, shape, resolution in blocks[b]:
            if shape != ONE:
                x, scale, shift = columns[column], spin[0, column], spin[1, column]
                _multiply_factor(
                    keys, values, n_filled, x, scale, shift, shape, 1 << resolution, tables
                )
                n_filled *= tables.shape[2] if shape >= FATHER else 1
        # A counting sort by function turns the block into compressed columns.
        for key in keys.ravel():
            starts[first + key + 1] += 1
        for k in range(first, first + sizes[b]):
            starts[k + 1] += starts[k]
        next_slots = starts[first : first + sizes[b]].copy()
        for i in range(n):
            for slot in range(n_filled):
                position = next_slots[keys[slot, i]]
                next_slots[keys[slot, i]] = position + 1
                data[position], rows[position] = values[slot, i], i
        first += sizes[b]
    return data, rows, starts


@njit(nogil=True, cache=True)
def _multiply_factor(
    keys: np.ndarray,
    values: np.ndarray,
    n_filled: int,
    x: np.ndarray,
    scale: float,
    shift: float,
    shape: int,
    cells: int,
    tables: np.ndarray,
) -> None:
    """Multiply the first `n_filled` products at each point by each translate of a factor."""
    steps, overlap = tables.shape[1:]
    for i in range(len(x)):
        position = min(shift + scale * x[i], 1 - 1e-12) * cells
        cell = int(position)
        fraction = position - cell
        if shape == LINE:
            values[0, i] *= (2 * x[i] - 1) * cells
        elif shape <= HAT:
            keys[0, i] = keys[0, i] * cells + cell
            haar, hat = (1.0 if fraction < 0.5 else -1.0), 1 - abs(2 * fraction - 1)
            values[0, i] *= haar if shape == HAAR else hat
        else:
            for translate in range(overlap - 1, -1, -1):
                value = tables[shape - FATHER, int(fraction * steps), translate]
                for slot in range(n_filled):
                    key = keys[slot, i] * (cells + overlap - 1) + cell + overlap - 1 - translate
                    keys[translate * n_filled + slot, i] = key
                    values[translate * n_filled + slot, i] = values[slot, i] * value
