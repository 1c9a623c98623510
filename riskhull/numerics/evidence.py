"""Penalized generalized linear models whose penalties maximize the evidence (MacKay, 1992).

Newton steps on the coefficients alternate with updates of one penalty per coefficient group.
No validation rows are used, so validation scores are not biased by the choice of penalties.
"""

from contextlib import suppress

import numpy as np
from scipy.optimize import nnls

from riskhull.numerics import lapack
from riskhull.numerics.losses import (
    LOGISTIC,
    SQUARED,
    Loss,
    compute_gradients,
    compute_total_loss,
    fit_constant,
)

_MIN_PENALTY_PER_ROW, _MAX_PENALTY_PER_ROW = 1e-11, 1e4
_BLOCK_ROWS = 2048
_HESSIAN_UPDATE_ITERATIONS = (0, 1, 3, 6)
_CONSTRAINED_STEPS, _FIXED_PENALTY_STEPS = 4, 12


def fit_by_evidence(
    Z: np.ndarray,
    Y: np.ndarray,
    weights: np.ndarray,
    loss: Loss,
    groups: np.ndarray,
    group_types: np.ndarray,
    pooling: float,
    max_iter: int,
    *,
    alpha: float | None = None,
    signs: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients (k, p + 1), intercept last, and penalties (p,), for `Z` (p, n) and `Y` (k, n).

    Only the squared loss supports k > 1. Features with equal `groups` (p,) share a penalty. Each
    penalty is shrunk toward that of its `group_types` entry, with the weight of `pooling`
    well-determined coefficients. `alpha` fixes all penalties instead. For k = 1, non-zero `signs`
    (p,) constrain the coefficients; the penalties are those of the unconstrained fit.
    """
    (p, n), k = Z.shape, len(Y)
    penalties, theta = np.full(len(group_types), alpha or 0.3 * p), np.zeros((k, p + 1))
    theta[:, -1] = [fit_constant(loss, y, weights, 1)[0] for y in Y]
    if not p:
        return theta, penalties[groups]
    signs = np.zeros(p + 1) if signs is None else np.append(signs, 0)

    def update_penalties(factor: np.ndarray, squared_error: float | None) -> np.ndarray:
        """MacKay's update; overwrites `factor`. Without `squared_error` the dispersion is 1."""
        lapack.invert_triangular(factor)
        variances, n_groups = lapack.compute_upper_row_norms(factor, 0)[:-1], len(group_types)
        dof = np.bincount(groups, np.maximum(1 - penalties[groups] * variances, 1e-9), n_groups)
        noise = 1.0
        if squared_error is not None:
            noise = max(squared_error, 1e-30) / max(n - 1 - dof.sum(), 0.5)
        squares = np.bincount(groups, np.mean(theta[:, :-1] ** 2, axis=0), n_groups)
        pooled = np.bincount(group_types, squares) / np.maximum(
            np.bincount(group_types, dof), 1e-30
        )
        updated = noise * (dof + pooling) / (squares + pooling * pooled[group_types] + 1e-30)
        return np.clip(updated, _MIN_PENALTY_PER_ROW * n, _MAX_PENALTY_PER_ROW * n)

    if loss.kind == SQUARED:
        moments = _compute_gram(Z, weights, Y, np.float64)
        gram, cross = moments[: p + 1, : p + 1], moments[: p + 1, p + 1 :]
        total = np.trace(moments[p + 1 :, p + 1 :])
        for iteration in range(max_iter + 1):
            factor = _factorize_penalized(gram, penalties[groups])
            theta = lapack.solve_cholesky(factor, cross).T
            if iteration == max_iter or alpha:
                break
            error = max(total - np.sum(theta * (2 * cross.T - theta @ gram)), 1e-14 * total)
            previous, penalties = penalties, update_penalties(factor, error / k)
            if np.abs(np.log(penalties / previous)).max() < 0.1:
                break
        if signs.any():
            factor = _factorize_penalized(gram, penalties[groups])
            theta = _project_onto_signs(lapack.solve_cholesky(factor, cross).T, factor, signs)
        return theta, penalties[groups]

    def compute_margins(point: np.ndarray) -> np.ndarray:
        return point[:, :-1].astype(np.float32) @ Z + np.float32(point[0, -1])

    def compute_objective(point: np.ndarray, margins: np.ndarray) -> float:
        penalty = penalties[groups] @ point[0, :-1] ** 2 / 2
        return compute_total_loss(loss, margins, Y[0], weights) + penalty

    gradients, hessians = np.empty((1, n), np.float32), np.empty((1, n), np.float32)
    margins, penalties = compute_margins(theta), penalties if alpha else penalties / 4
    max_iter = _FIXED_PENALTY_STEPS if alpha else max_iter
    for iteration in range(max_iter + 1 + _CONSTRAINED_STEPS * bool(signs.any())):
        compute_gradients(loss, margins, Y[0], weights, gradients, hessians)
        if iteration in _HESSIAN_UPDATE_ITERATIONS or iteration == max_iter + 2:
            gram = _compute_gram(Z, hessians[0], Y[:0], np.float32)
        factor = _factorize_penalized(gram, penalties[groups])
        gradient = np.append(Z @ gradients[0] - penalties[groups] * theta[0, :-1], gradients.sum())
        target = theta + lapack.solve_cholesky(factor, gradient[:, None]).T
        if iteration > max_iter:
            target = _project_onto_signs(target, factor, signs)
        # The first constrained step is taken in full, so that all later points are feasible.
        objective = np.inf if iteration == max_iter + 1 else compute_objective(theta, margins)
        for step_size in (1, 0.5, 0.2, 0.05):
            point = (1 - step_size) * theta + step_size * target
            if compute_objective(point, new_margins := compute_margins(point)) <= objective:
                theta, margins = point, new_margins
                break
        if 0 < iteration < max_iter and not alpha:
            pearson = float(n * np.sum(gradients**2 / weights) / hessians.sum())
            penalties = update_penalties(factor, None if loss.kind == LOGISTIC else pearson)
    return theta, penalties[groups]


def _project_onto_signs(theta: np.ndarray, factor: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The nearest point to `theta` (1, p + 1) with `signs`, in the metric of a factorized hessian.

    The dual problem is a non-negative least squares fit of one multiplier per constraint.
    """
    (indices,) = np.nonzero(signs)
    normals = np.diag(signs.astype(float))[:, indices]
    directions = lapack.solve_cholesky(factor, normals)
    eigenvalues, vectors = np.linalg.eigh(normals.T @ directions)
    roots = np.sqrt(np.maximum(eigenvalues, 1e-14 * eigenvalues[-1]))
    slack = theta[0] @ normals
    multipliers, _ = nnls((vectors * roots).T, -(slack @ vectors) / roots, maxiter=30 * len(roots))
    projected = theta + directions @ multipliers
    return np.where(signs * projected < 0, 0, projected)  # Removes the rounding error.


def _compute_gram(Z: np.ndarray, weights: np.ndarray, Y: np.ndarray, dtype: type) -> np.ndarray:
    """The weighted Gram matrix of the features, the constant and the targets."""
    p, size = len(Z), len(Z) + 1 + len(Y)
    gram = np.zeros((size, size))
    for start in range(0, Z.shape[1], _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        sqrt_weights = np.sqrt(weights[block], dtype=dtype)
        A: np.ndarray = np.empty((size, len(sqrt_weights)), dtype)
        np.multiply(Z[:, block], sqrt_weights, out=A[:p])
        A[p], A[p + 1 :] = sqrt_weights, Y[:, block] * sqrt_weights
        gram += A @ A.T
    # The jitter exceeds the rounding error, which could make the matrix indefinite.
    gram.flat[:: size + 1] *= 1 + 100 * np.finfo(dtype).eps
    return gram


def _factorize_penalized(gram: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    for jitter in (0, 1e-6, 1e-3, 1):
        factor = gram.copy()
        factor.flat[:: len(gram) + 1] += np.append(penalties, 1e-9) + jitter * gram.diagonal()
        with suppress(np.linalg.LinAlgError):
            lapack.factorize_cholesky(factor)
            break
    return factor
