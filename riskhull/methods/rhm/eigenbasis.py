"""Kernel eigenfunctions, and the sequence model of the targets on all rows or on a split."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import batched, product
from typing import ClassVar

import numpy as np
from scipy.linalg import solve_triangular

from riskhull.core.serialization import Array, Serializable
from riskhull.methods.landmarks import Landmarks
from riskhull.model_selection.fold_sums import FoldSums
from riskhull.numerics.eigen import compute_eigenpairs, compute_principal_axes
from riskhull.numerics.kernels import KernelName
from riskhull.numerics.nystrom import BLOCK_ROWS, KernelFeatures, compute_kernel_matrix
from riskhull.predictors.kernel import KernelSpace
from riskhull.training.data import TrainingData
from riskhull.training.tasks import FitTask

# A larger table is processed in blocks, and its eigenfunctions are kept at a sample of rows only.
MAX_IN_MEMORY_ROWS = 20_000
_SAMPLE_ROWS = 10_000
_STAGE = "decomposing kernels"
# Above float32 rounding error, for an eigenfunction that is non-zero only on validation rows.
_JITTER = 1e-5


class Moments(Serializable):
    """Weighted sums, over some rows, of products of p functions."""

    gram: Array
    """(q, q) among the first q of them."""
    cross: Array
    """(p, k + 1) with the targets and with the constant 1."""

    def __add__(self, other: Moments) -> Moments:
        return Moments(gram=self.gram + other.gram, cross=self.cross + other.cross)

    def rotate(self, axes: np.ndarray) -> Moments:
        return Moments(gram=axes.T @ self.gram @ axes, cross=axes.T @ self.cross)


def _compute_moments(
    data: TrainingData, evaluate: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, rank: int
) -> Moments:
    """`evaluate(rows)` gives the functions at `rows`, times the square roots of their weights."""
    if len(rows) > BLOCK_ROWS:
        # Pairwise summation keeps float32 sums accurate.
        halves = np.split(rows, [len(rows) // 2])
        first, second = (_compute_moments(data, evaluate, half, rank) for half in halves)
        return first + second
    F, sqrt_weights = evaluate(rows), _get_sqrt_weights(data, rows)
    targets = np.hstack([data.targets[rows] * sqrt_weights, sqrt_weights])
    return Moments(gram=F[:, :rank].T @ F[:, :rank], cross=F.T @ targets)


def _get_sqrt_weights(data: TrainingData, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    return np.sqrt(data.weights[rows]).astype(np.float32)[:, None]


class NystromMomentsTask(FitTask):
    """Sums one bandwidth's Nystrom features over some rows of a large table."""

    result_type: ClassVar[type] = Moments

    space: KernelSpace
    kernel: KernelName
    sigma: float
    centers: Array
    mapping: Array
    rows: Array

    def run(self, data: TrainingData) -> Moments:
        features = KernelFeatures(
            self.kernel, self.sigma, self.centers, self.mapping, triangular=True
        )

        def evaluate(rows: np.ndarray) -> np.ndarray:
            return features(self.space(data.X[rows])) * _get_sqrt_weights(data, rows)

        return _compute_moments(data, evaluate, self.rows, len(self.centers))


@dataclass(frozen=True)
class Eigenbasis:
    """One bandwidth's eigenfunctions."""

    features: KernelFeatures
    """The r eigenfunctions, orthonormal in the weighted mean over all rows."""
    eigenvalues: np.ndarray
    """(r,) the eigenvalues of K / n."""
    functions: np.ndarray
    """(s, r) the eigenfunctions at the sample rows, times the square roots of their weights."""
    cross: np.ndarray
    """`Moments.cross` over all rows."""
    by_split: list[Moments]
    """Over each split's training rows."""


@dataclass(frozen=True)
class KernelDecomposer:
    """Computes the eigenbasis for each bandwidth."""

    data: TrainingData
    landmarks: Landmarks
    split_rank: int
    """The number of eigenfunctions in each split's Gram matrix."""

    @cached_property
    def sample(self) -> np.ndarray:
        """The rows at which eigenfunctions are kept: all rows of a small table."""
        if len(self.data.y) <= MAX_IN_MEMORY_ROWS:
            return np.arange(len(self.data.y))
        return np.sort(self.landmarks.order[-_SAMPLE_ROWS:])

    @cached_property
    def _folds(self) -> FoldSums:
        return FoldSums(self.data.splits, len(self.data.y))

    def compute_bases(self, rank: int) -> list[Eigenbasis]:
        """Exact if `rank` is the number of rows."""
        runtime, landmarks, folds = self.data.runtime, self.landmarks, self._folds.rows
        runtime.progress(0.05, _STAGE)
        if len(self.data.y) == len(self.sample):
            return runtime.map(partial(self._decompose_in_memory, rank=rank), landmarks.sigmas)
        feature_maps = runtime.map(
            lambda sigma: landmarks.make_nystrom_features(sigma, rank), landmarks.sigmas
        )
        tasks = [
            NystromMomentsTask(
                space=landmarks.space,
                kernel=features.kernel,
                sigma=features.sigma,
                centers=features.centers,
                mapping=features.mapping,
                rows=rows,
            )
            for features, rows in product(feature_maps, folds)
        ]
        sums = self.data.run_tasks(tasks, stage=_STAGE, span=(0.05, 0.8))
        pairs = zip(feature_maps, batched(sums, len(folds), strict=True), strict=True)
        return runtime.map(lambda pair: self._decompose_from_moments(*pair), pairs)

    def _decompose_in_memory(self, sigma: float, rank: int) -> Eigenbasis:
        if rank == len(self.data.y):
            features, eigenvalues, functions = self._decompose_exactly(sigma)
        else:
            nystrom = self.landmarks.make_nystrom_features(sigma, rank)
            F = nystrom(self.landmarks.points)
            F *= _get_sqrt_weights(self.data)
            eigenvalues, axes = self._compute_axes(F.T @ F)
            features, functions = nystrom.combine_features(axes), F @ axes
            del F  # As large as `functions`.
        evaluate, folds = functions.__getitem__, self._folds.rows
        sums = [_compute_moments(self.data, evaluate, rows, self.split_rank) for rows in folds]
        total, *by_split = self._combine_folds(sums)
        return Eigenbasis(features, eigenvalues, functions, total.cross, by_split)

    def _decompose_exactly(self, sigma: float) -> tuple[KernelFeatures, np.ndarray, np.ndarray]:
        kernel, points = self.landmarks.kernel, self.landmarks.points
        sqrt_weights = _get_sqrt_weights(self.data)
        K = compute_kernel_matrix(kernel, sigma, points, points)
        if self.data.is_weighted:
            K *= sqrt_weights * sqrt_weights.T
        eigenvalues, functions = compute_eigenpairs(K)
        functions = np.multiply(functions, len(K) ** 0.5, order="C")
        mapping = functions * sqrt_weights / eigenvalues.astype(np.float32)
        return KernelFeatures(kernel, sigma, points, mapping), eigenvalues / len(K), functions

    def _decompose_from_moments(
        self, features: KernelFeatures, sums: tuple[Moments, ...]
    ) -> Eigenbasis:
        total, *by_split = self._combine_folds(list(sums))
        eigenvalues, axes = self._compute_axes(total.gram)
        eigenfunctions = features.combine_features(axes)
        functions = eigenfunctions(self.landmarks.points[self.sample])
        functions *= _get_sqrt_weights(self.data, self.sample)
        by_split = [moments.rotate(axes) for moments in by_split]
        return Eigenbasis(eigenfunctions, eigenvalues, functions, axes.T @ total.cross, by_split)

    def _compute_axes(self, gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Eigenvalues, and the combinations of features that are the eigenfunctions."""
        eigenvalues, axes = compute_eigenpairs(gram / len(self.data.y))
        return eigenvalues, axes / np.sqrt(eigenvalues).astype(np.float32)

    def _combine_folds(self, sums: list[Moments]) -> list[Moments]:
        """From the moments of each fold: those of all rows, then of each split's training rows."""
        return [
            self._folds.sum_training_rows(sums, fold)
            for fold in (None, *range(len(self.data.splits)))
        ]


@dataclass(frozen=True)
class TargetSummary:
    """The targets of one set of training rows."""

    total_weight: float
    """The sum of the weights, which replaces n."""
    n_distinct: int
    """Copies of a row count once."""
    intercept: np.ndarray
    """(k,) zero for classification."""
    mean_square: float
    """The mean square of the targets about the intercept."""
    sample_positions: np.ndarray
    """Positions of these rows in the decomposer's sample. The arrays below are in this order."""
    sample_fraction: float
    targets: np.ndarray
    weights: np.ndarray
    copies: np.ndarray

    @classmethod
    def from_rows(
        cls, data: TrainingData, rows: np.ndarray, sample: np.ndarray, copies: np.ndarray
    ) -> TargetSummary:
        targets, weights = data.targets[rows], data.weights[rows]
        total_weight = float(weights.sum())
        # With an intercept, a row far from all others would get the majority class rather than
        # the class of its nearest neighbors.
        intercept = np.zeros(targets.shape[1])
        if data.is_regression:
            intercept = weights @ targets / total_weight
        sample_positions = np.flatnonzero(np.isin(sample, rows, kind="table"))
        sampled_rows = sample[sample_positions]
        return cls(
            total_weight=total_weight,
            n_distinct=round(np.sum(1 / copies[rows])),
            intercept=intercept,
            mean_square=float(np.mean(weights @ (targets - intercept) ** 2) / total_weight),
            sample_positions=sample_positions,
            sample_fraction=len(sampled_rows) / len(rows),
            targets=data.targets[sampled_rows] - intercept,
            weights=data.weights[sampled_rows],
            copies=copies[sampled_rows],
        )

    def compute_inner_products(self, cross: np.ndarray) -> np.ndarray:
        """The mean product of each function with the centred targets, from `Moments.cross`."""
        return (cross[:, :-1] - cross[:, -1:] * self.intercept) / self.total_weight


def count_copies(data: TrainingData) -> np.ndarray:
    """For each row, the number of identical rows in its group. They share one noise value."""
    if data.splitter.groups is None:
        return np.ones(len(data.y))
    table = np.ascontiguousarray(np.column_stack([data.splitter.groups, data.y, data.X]))
    rows = table.view(np.dtype((np.void, table.strides[0]))).ravel()
    _, index, counts = np.unique(rows, return_inverse=True, return_counts=True)
    return counts[index].astype(np.float64)


@dataclass(frozen=True)
class SequenceModel:
    """The targets as coefficients y_k = theta_k + eps xi_k on eigenfunctions."""

    basis: Eigenbasis
    rows: TargetSummary
    eigenvalues: np.ndarray
    coefficients: np.ndarray
    """(r, k) the y_k of (4.11)."""
    to_basis: Callable[[np.ndarray], np.ndarray] | None = None
    """Rewrites combinations (r, c) of its own functions in the basis, where the two differ."""

    @classmethod
    def from_basis(cls, basis: Eigenbasis, rows: TargetSummary) -> SequenceModel:
        """The model of all rows, on which the basis is already orthonormal."""
        return cls(basis, rows, basis.eigenvalues, rows.compute_inner_products(basis.cross))

    @classmethod
    def from_downdate(cls, basis: Eigenbasis, rows: TargetSummary, sums: Moments) -> SequenceModel:
        """The basis, orthonormalized in its own order on a split's training rows.

        Its first N terms give exactly the least-squares fit on the first N eigenfunctions. That
        ranks bandwidths well, but extrapolates badly when N is large.
        """
        rank = len(sums.gram)
        gram = (sums.gram / rows.total_weight + _JITTER * np.eye(rank)) / (1 + _JITTER)
        solve = partial(solve_triangular, np.linalg.cholesky(gram), lower=True, check_finite=False)
        coefficients = solve(rows.compute_inner_products(sums.cross[:rank]))
        return cls(basis, rows, basis.eigenvalues[:rank], coefficients, partial(solve, trans="T"))

    @classmethod
    def from_refit(
        cls, basis: Eigenbasis, rows: TargetSummary, sums: Moments, rank: int
    ) -> SequenceModel:
        """The eigenfunctions of a split's training rows, for the kernel truncated at `rank`."""
        scales = np.sqrt(basis.eigenvalues[:rank] / rows.total_weight).astype(np.float32)
        if rank <= len(sums.gram):
            gram = sums.gram[:rank, :rank] * np.outer(scales, scales)
            eigenvalues, axes = compute_eigenpairs(gram)
        else:
            functions = basis.functions[rows.sample_positions, :rank] * scales
            eigenvalues, axes = compute_principal_axes(functions)
        if not len(eigenvalues):
            # The leading terms vanish on these rows, so that only the intercept is left.
            eigenvalues, axes = np.ones(1), np.zeros((rank, 1))
        rotation = scales[:, None] * axes * np.sqrt(rows.total_weight / eigenvalues)
        coefficients = rotation.T @ rows.compute_inner_products(sums.cross[:rank])
        return cls(basis, rows, eigenvalues, coefficients, partial(np.matmul, rotation))

    @property
    def squares(self) -> np.ndarray:
        """(r,) y_k^2; averaged over classes, which share one criterion."""
        return np.mean(self.coefficients**2, axis=1)

    def express_in_basis(self, combinations: np.ndarray) -> np.ndarray:
        """Combinations of its own functions, as combinations of the basis's."""
        return combinations if self.to_basis is None else self.to_basis(combinations)

    def evaluate_at_sample(self, combinations: np.ndarray) -> np.ndarray:
        """Combinations (r, c) of its functions at its sampled rows, times sqrt(weights)."""
        combinations = self.express_in_basis(combinations).astype(np.float32)
        values = self.basis.functions[:, : len(combinations)] @ combinations
        return values[self.rows.sample_positions]

    def compute_vectors(self, profile: np.ndarray | None = None) -> np.ndarray:
        """(s, r) its functions at its sampled rows as unit columns, times sqrt(`profile`)."""
        vectors = self.basis.functions
        if self.to_basis is not None:
            vectors = self.evaluate_at_sample(np.eye(len(self.eigenvalues)))
        vectors = vectors / np.float32(np.sqrt(self.rows.total_weight * self.rows.sample_fraction))
        if profile is not None:
            vectors *= np.sqrt(profile).astype(np.float32)[:, None]
        return vectors
