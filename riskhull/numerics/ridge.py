"""Ridge regression for all penalties from one eigendecomposition, on any subset of the rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from riskhull.numerics.eigen import compute_eigenpairs, compute_principal_axes


@dataclass(frozen=True)
class RidgeDesign:
    """A weighted regression in unweighted form: rows are scaled by their weight's square root."""

    A: np.ndarray
    """(n, 1 + p) the constant, then the centered features."""
    y: np.ndarray
    means: np.ndarray
    row_space: np.ndarray | None
    """(d, p) if d > n, the orthonormal axes that the features are projected on."""

    @classmethod
    def from_features(cls, F: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Self:
        sqrt_weights, row_space = np.sqrt(weights / weights.mean()), None
        means = np.einsum("i,ij->j", weights / weights.sum(), F)
        A = np.empty((len(F), 1 + F.shape[1]))
        A[:, 0] = 1
        np.subtract(F, means, out=A[:, 1:])
        if F.shape[1] > len(F):
            row_space = compute_principal_axes(A[:, 1:])[1]
            A = np.column_stack([A[:, 0], A[:, 1:] @ row_space])
        A *= sqrt_weights[:, None]
        return cls(A, y * sqrt_weights, means, row_space)

    @cached_property
    def gram(self) -> np.ndarray:
        return self.A.T @ self.A

    def compute_axes(self, row_mask: np.ndarray) -> PrincipalAxes:
        """The principal axes of the rows where `row_mask` is true."""
        excluded = self.A[~row_mask]
        gram, n = self.gram - excluded.T @ excluded, int(row_mask.sum())
        shift = gram[0, 1:] / gram[0, 0]
        covariance = (gram[1:, 1:] - np.outer(shift, gram[0, 1:])) / n
        # Centering a constant column leaves a rounding error proportional to its mean.
        magnitude = np.trace(self.gram[1:, 1:]) / n + 1e-13 * self.means @ self.means
        values, vectors = compute_eigenpairs(covariance, magnitude=magnitude)
        basis = np.zeros((len(gram), 1 + len(values)))
        basis[0, 0], basis[0, 1:], basis[1:, 1:] = 1, -shift @ vectors, vectors
        return PrincipalAxes(basis, np.append(gram[0, 0] / n, values), row_mask, n)

    def to_feature_coefficients(self, theta: np.ndarray) -> tuple[np.ndarray, float]:
        """Convert `theta` (1 + p,) on `A` to coefficients (d,) on the features and an intercept."""
        slopes = theta[1:] if self.row_space is None else self.row_space @ theta[1:]
        return slopes, float(theta[0] - slopes @ self.means)


@dataclass(frozen=True)
class PrincipalAxes:
    """The constant and r principal axes, which are orthogonal on the rows of `row_mask`."""

    basis: np.ndarray
    """(1 + p, 1 + r) as linear combinations of the design's columns."""
    values: np.ndarray
    """(1 + r,) the mean square along each axis."""
    row_mask: np.ndarray
    n: int

    def compute_penalized_eigenvalues(self, lambdas: np.ndarray) -> np.ndarray:
        """The (1 + r, M) eigenvalues of Q + lambda I, with an unpenalized intercept."""
        return self.values[:, None] + np.outer(np.arange(len(self.values)) > 0, lambdas)

    def compute_effective_dimensions(self, lambdas: np.ndarray) -> np.ndarray:
        """The (M,) effective dimensions D, including the intercept."""
        return np.sum(self.values[:, None] / self.compute_penalized_eigenvalues(lambdas), axis=0)

    def project_targets(self, design: RidgeDesign, targets: np.ndarray) -> np.ndarray:
        """(1 + r, M) mean products with `targets` (M, n), which must be 0 outside `row_mask`."""
        return self.basis.T @ (targets @ design.A).T / self.n

    def solve_ridge(self, design: RidgeDesign, lambdas: np.ndarray) -> np.ndarray:
        """The (1 + r, M) ridge coefficients on the axes."""
        projections = self.project_targets(design, (design.y * self.row_mask)[None])
        return projections / self.compute_penalized_eigenvalues(lambdas)


@dataclass(frozen=True)
class WhitenedDesign:
    """All rows, in coordinates where Z'Z / n + diag(penalty) is the identity."""

    Z: np.ndarray
    y: np.ndarray
    penalty: np.ndarray
    """The ridge term is `penalty @ coordinates**2`."""
    roots: np.ndarray
    """Square roots of the penalized eigenvalues; coordinates are axis coefficients times these."""

    @classmethod
    def from_design(cls, design: RidgeDesign, axes: PrincipalAxes, penalty: float) -> Self:
        eigenvalues = axes.compute_penalized_eigenvalues(np.array([penalty]))[:, 0]
        roots = np.sqrt(eigenvalues)
        return cls(design.A @ (axes.basis / roots), design.y, 1 - axes.values / eigenvalues, roots)

    @cached_property
    def leverages(self) -> np.ndarray:
        """(n,) squared row norms, whose mean is the effective dimension."""
        return np.einsum("ij,ij->i", self.Z, self.Z)

    def compute_residuals(self, points: np.ndarray) -> np.ndarray:
        """(M, n) predictions minus targets, at `points` (M, 1 + r)."""
        residuals = points @ self.Z.T
        residuals -= self.y
        return residuals
