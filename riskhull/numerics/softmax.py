"""Multinomial logistic regression with lower-bounded slopes that all classes share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

_BIAS_PRECISION = 4.0
_MAX_LOGITS = 300_000
_MAX_ITERATIONS, _TOLERANCE = 25, 0.02


@dataclass(frozen=True)
class SoftmaxFit:
    """A row's logits are its features (k, p) times `slopes`, plus the class `biases`."""

    slopes: np.ndarray
    biases: np.ndarray


class _BinaryLikelihood:
    """One logit per row. The parameters are the slopes, then both biases."""

    def __init__(self, F: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        self.design = np.empty((F.shape[2] + 2, len(F)))
        self.design[:-2], self.design[-2], self.design[-1] = F[:, 0].T, -1, 1
        self.targets, self.weights = targets[1], weights

    def compute_loss(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        logits = theta @ self.design
        odds = np.exp(-np.abs(logits))
        losses = np.maximum(logits, 0) + np.log1p(odds) - self.targets * logits
        return float(self.weights @ losses), np.where(logits > 0, 1, odds) / (1 + odds)

    def compute_row_gradients(self, probabilities: np.ndarray) -> np.ndarray:
        return self.design * ((probabilities - self.targets) * self.weights)

    def compute_derivatives(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaled = self.design * np.sqrt(self.weights * probabilities * (1 - probabilities))
        return self.design @ ((probabilities - self.targets) * self.weights), scaled @ scaled.T


class _MulticlassLikelihood:
    """One logit per row and class. Rows are on the last axis, which is fastest."""

    def __init__(self, F: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        self.F = np.ascontiguousarray(F.T, dtype=np.float64)
        self.flat, self.targets, self.weights = self.F.reshape(len(self.F), -1), targets, weights

    def compute_loss(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        p = len(self.F)
        logits = (theta[:p] @ self.flat).reshape(self.targets.shape) + theta[p:, None]
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        total = odds.sum(axis=0)
        losses = np.log(total) - np.einsum("kn,kn->n", self.targets, logits)
        return float(self.weights @ losses), odds / total

    def compute_row_gradients(self, probabilities: np.ndarray) -> np.ndarray:
        return self._backpropagate((probabilities - self.targets) * self.weights)

    def compute_derivatives(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mass = probabilities * self.weights
        d_logits = mass - self.targets * self.weights
        gradient = np.concatenate([self.flat @ d_logits.ravel(), d_logits.sum(axis=1)])
        scaled, cross = self.flat * np.sqrt(mass).ravel(), np.einsum("pkn,kn->pk", self.F, mass)
        second_moment = np.block([[scaled @ scaled.T, cross], [cross.T, np.diag(mass.sum(axis=1))]])
        means = self._backpropagate(probabilities) * np.sqrt(self.weights)
        return gradient, second_moment - means @ means.T

    def _backpropagate(self, d_logits: np.ndarray) -> np.ndarray:
        """Convert derivatives by the logits (k, n) to derivatives by the parameters."""
        return np.vstack([np.einsum("pkn,kn->pn", self.F, d_logits), d_logits])


def fit_softmax(
    get_features: Callable[[slice], np.ndarray],
    y: np.ndarray,
    weights: np.ndarray,
    blocks: np.ndarray,
    *,
    precision: np.ndarray,
    initial_slopes: float | np.ndarray,
    min_slopes: float | np.ndarray,
    fit_biases: bool = True,
) -> tuple[SoftmaxFit, list[SoftmaxFit]]:
    """The fit on all rows (a strided sample, if many), and the fit without each block index >= 0.

    `get_features` returns (n, k, p) for a slice of rows; k = 1 means class 1 against class 0.
    `precision` is that of a normal prior on the p slopes.
    """
    k, p = get_features(slice(1)).shape[1], len(precision)
    n_classes, n_blocks = max(k, 2), blocks.max() + 1
    sample = slice(None, None, -(-len(y) * n_classes // _MAX_LOGITS))
    y, weights, blocks = y[sample], weights[sample], blocks[sample]
    # Platt's label smoothing keeps the slopes finite when the classes are separable.
    smoothing = 1 / (len(y) + 2)
    targets = (y == np.arange(n_classes)[:, None]) * (1 - smoothing) + smoothing / n_classes
    likelihood_type = _BinaryLikelihood if k == 1 else _MulticlassLikelihood
    likelihood = likelihood_type(get_features(sample), targets, weights)
    prior = np.diag(np.full(p + n_classes, _BIAS_PRECISION))
    prior[:p, :p] = precision
    biases = slice(p, p + n_classes if fit_biases else p)

    def compute_objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
        loss, probabilities = likelihood.compute_loss(theta)
        return loss + float(theta @ prior @ theta) / 2, probabilities

    def compute_newton_step(gradient: np.ndarray, hessian: np.ndarray) -> np.ndarray:
        """The step to the minimum of the quadratic model, subject to the lower bounds."""
        system = np.column_stack([hessian + prior, gradient + prior @ theta])
        remaining = system[:, [*range(p), -1]]
        # The biases are unconstrained, so they are eliminated before the slower constrained solve.
        eliminated = np.linalg.solve(system[biases, biases], remaining[biases])
        reduced = remaining[:p] - system[:p, biases] @ eliminated
        L, slack = np.linalg.cholesky(reduced[:, :p]), theta[:p] - min_slopes
        rhs, step = L.T @ slack - np.linalg.solve(L, reduced[:, p]), np.zeros_like(theta)
        step[:p] = nnls(L.T, rhs, maxiter=50 * len(theta))[0] - slack
        step[biases] = -eliminated @ np.append(step[:p], 1)
        return step

    theta = np.append(np.full(p, initial_slopes), np.zeros(n_classes))
    value, probabilities = compute_objective(theta)
    for _ in range(_MAX_ITERATIONS):
        gradient, hessian = likelihood.compute_derivatives(probabilities)
        step = compute_newton_step(gradient, hessian)
        while (trial := compute_objective(theta + step))[0] > value and np.abs(step).max() > 1e-6:
            step /= 2
        theta, decrease, (value, probabilities) = theta + step, value - trial[0], trial
        if decrease < _TOLERANCE:
            break

    solutions = [theta]
    if n_blocks:
        # Each leave-block-out fit is one Newton step from the full fit, with its hessian rescaled.
        masks = (blocks != np.arange(n_blocks)[:, None]).astype(np.float64)
        gradients = masks @ likelihood.compute_row_gradients(probabilities).T
        for gradient, fraction in zip(gradients, masks @ weights / weights.sum(), strict=True):
            solutions.append(theta + compute_newton_step(gradient, fraction * hessian))
    full_fit, *block_fits = (SoftmaxFit(np.maximum(s[:p], min_slopes), s[p:]) for s in solutions)
    return full_fit, block_fits
