"""The Gibbs estimator of Catoni and Audibert's fourth theorem, by nested importance sampling."""

import numpy as np
from scipy.special import logsumexp, softmax

from riskhull.core.jit import njit
from riskhull.core.runtime import Runtime
from riskhull.numerics.ridge import WhitenedDesign

# alpha times the squared scale of the residuals.
_KAPPA = 0.1
_N_SAMPLES = 128
_CAP_QUANTILE = 0.9
_BLOCK_ROWS = 4096
# Factors are at least 1/2, and with losses capped a product of this many cannot overflow.
_PRODUCT_ROWS, _MAX_LOSS = 16, 1e9


def estimate_gibbs_mean(
    design: WhitenedDesign,
    pilot: np.ndarray,
    scale: float,
    rng: np.random.Generator,
    runtime: Runtime,
) -> tuple[np.ndarray, float]:
    """The mean of the Gibbs distribution, and the effective sample size of that estimate."""
    n, d = design.Z.shape
    alpha = _KAPPA / scale**2
    proposal_std = np.sqrt((1 + 1 / np.sqrt(max(d, 10))) / (2 * n * alpha))
    halves = rng.standard_normal((2, _N_SAMPLES // 2, d))
    draws = np.concatenate([halves, -halves], axis=1)
    outer, inner = pilot + proposal_std * draws
    outer_log_ratios, inner_log_ratios = np.sum(draws**2, axis=2) / 2
    sums = compute_log_products(design, outer, inner, alpha, runtime)
    log_weights = outer_log_ratios - logsumexp(sums + inner_log_ratios, axis=1)
    weights = softmax(np.minimum(log_weights, np.quantile(log_weights, _CAP_QUANTILE)))
    return weights @ outer, float(1 / np.sum(weights**2))


def compute_log_products(
    design: WhitenedDesign, outer: np.ndarray, inner: np.ndarray, alpha: float, runtime: Runtime
) -> np.ndarray:
    """-sum_i log(1 - alpha W_i + alpha^2 W_i^2 / 2) with the ridge terms, for each pair (a, b)."""

    def sum_block(start: int) -> np.ndarray:
        Z, y = design.Z[start : start + _BLOCK_ROWS], design.y[start : start + _BLOCK_ROWS, None]
        losses = (
            np.minimum(alpha * (Z @ points.T - y) ** 2, _MAX_LOSS) for points in (outer, inner)
        )
        return _sum_log_factors(*losses)

    n = len(design.y)
    ridge = np.subtract.outer(outer**2 @ design.penalty, inner**2 @ design.penalty)
    return n * alpha * ridge - sum(runtime.map(sum_block, range(0, n, _BLOCK_ROWS)))


@njit(nogil=True, cache=True, fastmath=True)
def _sum_log_factors(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Takes alpha times the losses, (rows, points). Multiplying factors first saves logarithms."""
    sums, product = np.zeros((outer.shape[1], inner.shape[1])), np.empty(inner.shape[1])
    for start in range(0, len(outer), _PRODUCT_ROWS):
        for a in range(outer.shape[1]):
            product[:] = 1
            for i in range(start, min(start + _PRODUCT_ROWS, len(outer))):
                loss, inner_losses = outer[i, a], inner[i]
                for b in range(len(product)):
                    w = loss - inner_losses[b]
                    product[b] *= 1 - w + w * w / 2
            for b in range(len(product)):
                sums[a, b] += np.log(product[b])
    return sums
