"""Radial kernels on float32 squared distances."""

from typing import Literal

import numpy as np
from numpy import float32, int32, uint64

from riskhull.core.jit import njit

KernelName = Literal["laplace", "gaussian", "matern32", "matern52"]

# Twice the Matern smoothness nu; 0 selects the Gaussian kernel, which is their limit.
TWO_NU = {"gaussian": 0, "laplace": 1, "matern32": 3, "matern52": 5}
# A larger exponent would give subnormal products, which are many times slower.
MAX_EXPONENT = 50.0
_MEDIAN_SAMPLE_ROWS = 150
# A tile of partial sums fits in the L1 cache.
_TILE_ROWS, _TILE_COLUMNS = 8, 512


def to_points(X: np.ndarray) -> np.ndarray:
    """Convert to float32, clipped so that squared distances are finite. Center `X` first."""
    return np.ascontiguousarray(np.clip(X, -1e14, 1e14), dtype=float32)


def compute_squared_distances(
    A: np.ndarray,
    B: np.ndarray,
    out: np.ndarray | None = None,
    *,
    manhattan: bool = False,
    upper: bool = False,
) -> np.ndarray:
    """(len(A), len(B)) for outputs of `to_points`. Fastest when `B` is in Fortran order.

    With `upper`, entries below the diagonal may be left uninitialized.
    """
    if out is None:
        out = np.empty((len(A), len(B)), dtype=float32)
    _write_distances(np.ascontiguousarray(A), np.ascontiguousarray(B.T), out, manhattan, upper)
    return out


@njit(nogil=True, cache=True, fastmath={"contract"})
def _write_distances(
    A: np.ndarray, B_t: np.ndarray, out: np.ndarray, manhattan: bool, upper: bool
) -> None:
    # Summing differences, unlike |a|^2 + |b|^2 - 2ab, gives equal rows a distance of exactly 0.
    # Features are processed in blocks of 4. With one-hot features most blocks of A are zero, so
    # the distances from a zero block are cached.
    d, n = B_t.shape
    n_blocks, origin = (d + 3) // 4, np.zeros(d, float32)
    sums = np.empty((_TILE_ROWS, _TILE_COLUMNS), float32)
    zero_cache = np.empty((n_blocks, _TILE_COLUMNS), float32)
    zero_blocks = np.empty((_TILE_ROWS, n_blocks), np.uint32)
    n_zero = np.empty(_TILE_ROWS, np.int64)
    for tile in range(0, n, _TILE_COLUMNS):
        is_cached, width = np.zeros(n_blocks, np.bool_), min(_TILE_COLUMNS, n - tile)
        for first in range(0, min(len(A), tile + width) if upper else len(A), _TILE_ROWS):
            rows = A[first : first + _TILE_ROWS]
            # Unsigned indices let the loops vectorize.
            span = uint64(max(first - first % 64 - tile, 0) if upper else 0), uint64(width)
            shift = uint64(tile)
            sums[: len(rows)], n_zero[:] = 0, 0
            for block in range(n_blocks):
                k = 4 * block
                for i, row in enumerate(rows):
                    if k + 4 > d or row[k] or row[k + 1] or row[k + 2] or row[k + 3]:
                        _add_block(sums[i], row, B_t, k, shift, span, manhattan)
                        continue
                    if not is_cached[block]:
                        is_cached[block], zero_cache[block] = True, 0
                        _add_block(zero_cache[block], origin, B_t, k, shift, span, manhattan)
                    zero_blocks[i, n_zero[i]] = block
                    n_zero[i] += 1
            for i in range(len(rows)):
                _add_rows(sums[i], zero_cache, zero_blocks[i, : n_zero[i]], span)
                for j in range(*span):
                    out[first + i, shift + j] = sums[i, j] * sums[i, j] if manhattan else sums[i, j]


@njit(inline="always")
def _add_block(
    sums: np.ndarray,
    row: np.ndarray,
    B_t: np.ndarray,
    k: int,
    shift: uint64,
    span: tuple,
    manhattan: bool,
) -> None:
    if k + 4 > len(row):
        for feature in range(k, len(row)):
            value = row[feature]
            for j in range(span[0], span[1]):
                difference = value - B_t[feature, shift + j]
                sums[j] += abs(difference) if manhattan else difference * difference
        return
    a = row[k], row[k + 1], row[k + 2], row[k + 3]
    for j in range(span[0], span[1]):
        column = shift + j
        b = B_t[k, column], B_t[k + 1, column], B_t[k + 2, column], B_t[k + 3, column]
        sums[j] = _add_differences(sums[j], a, b, manhattan)


@njit(inline="always")
def _add_differences(total: float32, a: tuple, b: tuple, manhattan: bool) -> float32:
    e0, e1, e2, e3 = a[0] - b[0], a[1] - b[1], a[2] - b[2], a[3] - b[3]
    if manhattan:
        return total + abs(e0) + abs(e1) + abs(e2) + abs(e3)
    return total + e0 * e0 + e1 * e1 + e2 * e2 + e3 * e3


@njit(inline="always")
def _add_rows(sums: np.ndarray, table: np.ndarray, rows: np.ndarray, span: tuple) -> None:
    for k in range(0, len(rows) - 3, 4):
        r0, r1, r2, r3 = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
        for j in range(span[0], span[1]):
            sums[j] += (table[r0, j] + table[r1, j]) + (table[r2, j] + table[r3, j])
    for row in rows[len(rows) - len(rows) % 4 :]:
        for j in range(span[0], span[1]):
            sums[j] += table[row, j]


def compute_median_distance(P: np.ndarray, *, manhattan: bool = False) -> float:
    """The median distance between unequal rows of a strided sample, or 1 if all are equal."""
    sample = P[:: -(-len(P) // _MEDIAN_SAMPLE_ROWS)]
    squared = compute_squared_distances(sample[::3], sample, manhattan=manhattan)
    squared = squared[squared > 0]
    middle = len(squared) // 2
    return float(np.sqrt(np.partition(squared, middle)[middle])) if len(squared) else 1.0


def scale_to_sigma(kernel: KernelName, scale: float, median: float) -> float:
    """The inverse bandwidth at which the exponent at the `median` distance grows as `scale`."""
    return float((np.sqrt(scale) if kernel == "gaussian" else scale) / median)


def evaluate_kernel(
    kernel: KernelName,
    sigma: float,
    squared: np.ndarray,
    out: np.ndarray | None = None,
    *,
    relative: bool = False,
    upper: bool = False,
) -> np.ndarray:
    """The kernel values for `squared` distances; `out` may be `squared` itself.

    `relative` rescales each row so that its maximum cannot underflow. This preserves the sign of a
    score far from all training rows, which is sufficient for voting.
    """
    squared = np.ascontiguousarray(squared)
    if out is None:
        out = np.empty_like(squared)
    two_nu = TWO_NU[kernel]
    rate = float32(min(sigma * two_nu**0.5 if two_nu else sigma**2, 1e30))
    nearest = squared.min(axis=1) if relative else np.zeros(len(squared), dtype=squared.dtype)
    _write_kernel_values(two_nu, rate, squared, nearest, out, upper)
    return out


@njit(nogil=True, cache=True, fastmath={"contract"})
def _write_kernel_values(
    two_nu: int,
    rate: float32,
    squared: np.ndarray,
    nearest: np.ndarray,
    out: np.ndarray,
    upper: bool,
) -> None:
    one, cap = float32(1), float32(MAX_EXPONENT)
    linear, quadratic = float32(two_nu > 1), float32(1 / 3 if two_nu == 5 else 0)
    exponents = np.empty(squared.shape[1], float32)
    for i in range(len(squared)):
        start = i if upper else 0
        source, row = squared[i, start:], out[i, start:]
        shift = np.sqrt(nearest[i]) if two_nu else nearest[i]
        for j in range(len(row)):
            exponent = rate * ((np.sqrt(source[j]) if two_nu else source[j]) - shift)
            exponents[j] = exponent if exponent < cap else cap
        for j in range(len(row)):
            t = exponents[j]
            row[j] = (one + t * (linear + t * quadratic)) * exp_negative(t)


@njit(inline="always")
def exp_negative(t: float32) -> float32:
    """exp(-t) for |t| <= 80, to float32 accuracy. Unlike the C library's, it vectorizes."""
    # numba widens integer arithmetic to int64, whose conversion to float does not vectorize.
    power = int32(int32(t * float32(1.4426950408889634) + float32(128.5)) - 128)
    # ln 2 is split into two constants so that the remainder is exact.
    r = float32(power) * float32(0.693359375) - t
    r -= float32(power) * float32(2.1219444005469057e-4)
    series = float32(1 / 720) + r * float32(1 / 5040)
    series = float32(1 / 24) + r * (float32(1 / 120) + r * series)
    series = float32(1 / 2) + r * (float32(1 / 6) + r * series)
    series = float32(1) + r * (float32(1) + r * series)
    return series * int32((127 - power) << 23).view(float32)
