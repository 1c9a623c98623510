"""Two-sample tests that stay valid for very small counts."""

import numpy as np
import scipy
from numpy.typing import ArrayLike


def compute_excess_p_value(
    hits: ArrayLike, n: ArrayLike, others: ArrayLike, m: ArrayLike
) -> np.ndarray:
    """The p-value for the proportion `hits / n` exceeding `others / m`.

    Fisher's one-sided exact test, with a geometric series as a close upper bound on the tail.
    Counts may be fractional.
    """
    a, n, c, m = (np.asarray(count, dtype=np.float64) for count in (hits, n, others, m))
    b, d = np.maximum(n - a, 0), np.maximum(m - c, 0)
    gammaln = scipy.special.gammaln
    margins = gammaln(n + 1) + gammaln(m + 1) + gammaln(a + c + 1) + gammaln(b + d + 1)
    entries = gammaln(a + 1) + gammaln(b + 1) + gammaln(c + 1) + gammaln(d + 1)
    ratio = b * c / ((a + 1) * (d + 1))
    tail = np.exp(margins - entries - gammaln(n + m + 1)) / np.maximum(1 - ratio, 1e-12)
    return np.where(a * m > c * n, np.minimum(tail, 1), 1.0)


def compute_proportion_p_value(
    hits: ArrayLike, n: ArrayLike, others: ArrayLike, m: ArrayLike
) -> np.ndarray:
    """The two-sided form of `compute_excess_p_value`."""
    one_sided = np.minimum(
        compute_excess_p_value(hits, n, others, m), compute_excess_p_value(others, m, hits, n)
    )
    return np.minimum(2 * one_sided, 1)


def compute_rank_sum_p_value(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The rank-sum test, from two samples' counts in the same ordered bins (..., bins).

    Bernstein's term widens the normal tail, which is too thin when a few rows have extreme ranks.
    """
    pooled = first + second
    n, total = first.sum(axis=-1), pooled.sum(axis=-1)
    ranks = (np.cumsum(pooled, axis=-1) - pooled / 2) / np.maximum(total, 1e-9)[..., None] - 0.5
    distance = np.abs((first * ranks).sum(axis=-1))
    variance = (pooled * ranks**2).sum(axis=-1) * n * (total - n)
    variance /= np.maximum(total * (total - 1), 1e-9)
    return 2 * scipy.special.ndtr(-distance / np.sqrt(variance + distance / 6 + 1e-12))
