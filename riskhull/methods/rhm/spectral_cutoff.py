"""The risk hull for y = A theta + noise: section 4.1.1, after Cavalier and Golubev.

In the singular basis of A the data are y_k = b_k theta_k + eps xi_k, and the estimate with N terms
is y_k / b_k for k <= N. The noise of term k then has the variance eps^2 / b_k^2.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

# The noise estimate pools the last terms until it has this many degrees of freedom.
_TARGET_DOF = 50
# The significance level at which a term counts as signal. It is divided by the term's noise
# amplification, which is the cost of a false positive.
_SIGNAL_LEVEL = 1e-2
_N_BISECTIONS = 32
_BLOCK_TERMS = 64


@dataclass(frozen=True)
class SingularSystem:
    """An operator's r singular values above rounding level, and the target in their basis."""

    values: np.ndarray
    """(r,) the b_k, largest first."""
    vectors: np.ndarray
    """(r, d) the right singular vectors."""
    projections: np.ndarray
    """(r,) the y_k."""
    residual: float
    """The sum of squares of the target that lies outside the operator's range."""
    n_rows: int

    @classmethod
    def from_operator(cls, A: np.ndarray, y: np.ndarray) -> Self:
        n, d = A.shape
        if n > d + 1:
            # The triangular factor has the same singular system, and only d + 1 rows.
            reduced = np.asarray(np.linalg.qr(np.column_stack([A, y]), mode="r"))
            A, y = reduced[:, :-1], reduced[:, -1]
        left, values, vectors = np.linalg.svd(A, full_matrices=False)
        rank = max(np.count_nonzero(values > values[0] * max(n, d) * np.finfo(float).eps), 1)
        if not values[0]:
            return cls(np.ones(1), np.zeros((1, d)), np.zeros(1), float(y @ y), n)
        projections = y @ left[:, :rank]
        residual = float(np.sum((y - left[:, :rank] @ projections) ** 2))
        return cls(values[:rank], vectors[:rank], projections, residual, n)

    @property
    def residual_dof(self) -> int:
        """The degrees of freedom of `residual`."""
        return self.n_rows - len(self.values)

    def estimate_noise(self) -> tuple[float, int]:
        """eps^2 and its degrees of freedom. Requires `residual_dof` > 0.

        With few degrees of freedom the estimate can be far too low, which admits terms of huge
        variance. So the last terms are pooled with the residual while they pass a t-test for noise.
        """
        total, dof, amplifications = self.residual, self.residual_dof, self.amplifications
        for term in range(len(self.values) - 1, len(self.values) // 2, -1):
            square, level = self.projections[term] ** 2, _SIGNAL_LEVEL / amplifications[term]
            is_signal = square * dof > total * stdtrit(dof, level / 2) ** 2
            if is_signal or dof >= _TARGET_DOF:
                break
            total, dof = total + square, dof + 1
        return float(total / dof), dof

    @property
    def amplifications(self) -> np.ndarray:
        """(r,) each term's noise variance, in units of the first's."""
        return (self.values[0] / self.values) ** 2

    def compute_unbiased_risk(self, variance: float) -> np.ndarray:
        """For N from 1 to r, an estimate of E||estimate - theta||^2 - ||theta||^2."""
        return np.cumsum((2 * variance - self.projections**2) / self.values**2)

    def compute_hull_penalty(self, variance: float, alpha: float) -> np.ndarray:
        """(1 + alpha) U_0(N), for N from 1 to r."""
        thresholds = compute_tail_thresholds(self.amplifications)
        return (1 + alpha) * variance / self.values[0] ** 2 * thresholds

    def compute_estimates(self, sizes: np.ndarray) -> np.ndarray:
        """theta (len(sizes), d), with each of these numbers of terms."""
        kept = np.arange(len(self.values)) < sizes[:, None]
        return np.where(kept, self.projections / self.values, 0) @ self.vectors


def compute_tail_thresholds(variances: np.ndarray) -> np.ndarray:
    """U_0(N): the least t >= 0 with E[eta 1(eta >= t)] <= 1, for each N.

    Here eta is the sum over k <= N of variances_k (xi_k^2 - 1), and the variances rise from 1.
    The relevant tail probabilities soon fall below 1e-6, too small to simulate. But with K
    the cumulant function of eta, that mean has the Laplace transform exp(K(z)) K'(z) / z, which a
    saddle point inverts to within a few per cent, at any depth of the tail.
    """
    thresholds = np.empty(len(variances))
    for start in range(0, len(variances), _BLOCK_TERMS):
        last = np.arange(start, min(start + _BLOCK_TERMS, len(variances)))
        max_variances = variances[last]
        ratios = np.tril(variances[: last[-1] + 1] / max_variances[:, None], start)
        # The saddle point is z = u / (2 max_variances) for some u below 1, and t rises with u.
        low, high = np.full(len(last), -2.0), np.ones(len(last))
        for _ in range(_N_BISECTIONS):
            middle = (low + high) / 2
            t, log_mean = _evaluate_saddle_point(ratios, middle)
            is_too_low = (t < 0) | (log_mean + np.log(max_variances) > 0)
            low, high = np.where(is_too_low, middle, low), np.where(is_too_low, high, middle)
        thresholds[last] = np.maximum(t, 0) * max_variances
    return thresholds


def _evaluate_saddle_point(ratios: np.ndarray, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of variances at most 1: the t whose saddle point is u / 2, and the log mean."""
    denominators = 1 - ratios * u[:, None]
    tilted = ratios / denominators
    cumulant = -np.sum(np.log(denominators) + ratios * u[:, None], axis=1) / 2
    # K'(z) / z is the sum of these, and each adds a chi-squared(2) term to the tilted variable.
    summands = 2 * ratios * tilted
    total = summands.sum(axis=1)
    first = np.sum(summands * 2 * tilted, axis=1) / total
    second = np.sum(summands * 8 * tilted**2, axis=1) / total - first**2
    t = np.sum(tilted - ratios, axis=1) + first
    curvature = 2 * np.sum(tilted**2, axis=1) + second
    return t, cumulant - u * t / 2 + np.log(total) - np.log(2 * np.pi * curvature) / 2
