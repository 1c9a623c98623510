"""Row and feature subsampling for one tree."""

import numpy as np
from numpy import float32, int64, uint32, uint64

from riskhull.core.jit import njit
from riskhull.numerics.boosting.histograms import write_pair
from riskhull.numerics.hashing import hash_to_uniform

_IMPORTANCE_DECAY = 0.85
_MAX_SUM = 2.0**30


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def project_gradients(gradients: np.ndarray, hessians: np.ndarray, out: np.ndarray) -> None:
    """Write to `out` (5, n) three projections of k > 1 gradients, their norm, and the hessian."""
    (k, n), (a, b, c, norms, h) = gradients.shape, (out[0], out[1], out[2], out[3], out[4])
    out.fill(0)
    for j in range(k):
        axis = float32(j == 0), float32(j == 1), float32(j == 2)
        (u, v, w), g, hessian = _draw_direction() if k > 3 else axis, gradients[j], hessians[j]
        for i in range(n):
            a[i] += u * g[i]
            h[i] += hessian[i] * float32(1 / min(k, 3))
        for i in range(n):
            b[i] += v * g[i]
            c[i] += w * g[i]
    for i in range(n):
        norms[i] = np.sqrt(a[i] * a[i] + b[i] * b[i] + c[i] * c[i])


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def sample_rows(
    gradients: np.ndarray,
    norms: np.ndarray,
    hessians: np.ndarray,
    subsample: float,
    is_sampled: np.ndarray,
    row_stats: np.ndarray,
    sample: np.ndarray,
) -> tuple[int64, float32]:
    """Write about `subsample` of the row indices to `sample`. Return their count, and the factor
    that converts a hessian to fixed point.

    `row_stats` (words, n) gets each sampled row's `gradients` (1 or 3, n) and hessian, over its
    sampling probability. The sign of `norms` is ignored. `is_sampled` is scratch space.
    """
    n, norm_sum, hessian_sum = len(hessians), float32(1e-20), float32(1e-20)
    for i in range(n):
        norm_sum += abs(norms[i])
        hessian_sum += hessians[i]
    # Half of a row's probability is proportional to its gradient, and half to its hessian.
    per_norm = float32(subsample * n / 2) / norm_sum
    per_hessian = float32(subsample * n / 2) / hessian_sum
    min_probability = float32(1 if subsample >= 1 else subsample / 16)
    # Dividing by those probabilities multiplies a sum by at most 1 + 2 / subsample.
    limit = float32(_MAX_SUM / (1 + 2 / subsample))
    gradient_factor, hessian_factor = limit / norm_sum, limit / hessian_sum
    salt, count = uint32(2**32 * np.random.random()), uint64(0)
    for word in range(len(row_stats)):
        high, low = gradients[word], gradients[2] if word else hessians
        low_factor, out = (
            gradient_factor if word else hessian_factor,
            row_stats[word].view(np.int32),
        )
        for i in range(n):
            p = per_norm * abs(norms[i]) + per_hessian * hessians[i]
            p = min(max(p, min_probability), float32(1))
            is_sampled[i], weight = p > hash_to_uniform(uint32(i), salt), float32(1) / p
            write_pair(out, i, low[i] * low_factor * weight, high[i] * gradient_factor * weight)
    for i in range(n):
        sample[count] = i
        count += uint64(is_sampled[i])
    for word in range(len(row_stats)):
        for i in range(count):
            row_stats[word, i] = row_stats[word, sample[i]]
    return int64(count), hessian_factor


@njit(inline="always")
def _draw_direction() -> tuple[float32, float32, float32]:
    z, angle = 2 * np.random.random() - 1, 2 * np.pi * np.random.random()
    radius = np.sqrt(1 - z * z)
    return float32(z), float32(radius * np.cos(angle)), float32(radius * np.sin(angle))


@njit(nogil=True, cache=True, error_model="numpy")
def sample_features(importances: np.ndarray, out: np.ndarray) -> None:
    """Sample without replacement in proportion to `importances`; infinite ones come first."""
    keys = np.empty(len(importances))
    for j in range(len(keys)):
        exponential = -np.log(1 - np.random.random())
        keys[j] = (
            -exponential if importances[j] == np.inf else exponential / (importances[j] + 0.01)
        )
    for i in range(len(out)):
        best = 0
        for j in range(len(keys)):
            best = j if keys[j] < keys[best] else best
        out[i], keys[best] = best, np.inf


@njit(nogil=True, cache=True, error_model="numpy")
def update_importances(importances: np.ndarray, features: np.ndarray, gains: np.ndarray) -> None:
    """Update the moving average of the sampled features' gains, relative to their mean gain."""
    total = 1e-30
    for gain in gains:
        total += gain
    for i, j in enumerate(features):
        relative_gain = gains[i] * len(gains) / total
        previous = (relative_gain + 1) / 2 if importances[j] == np.inf else importances[j]
        importances[j] = _IMPORTANCE_DECAY * previous + (1 - _IMPORTANCE_DECAY) * relative_gain
