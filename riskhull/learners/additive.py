"""Linear and additive models, with penalties that maximize the evidence."""

from typing import ClassVar, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from riskhull.core.result import Hyperparameters
from riskhull.learners.base import CandidateTask, TaskResult, cache_per_dataset
from riskhull.learners.features import build_basis, get_binary_mask
from riskhull.learners.targets import (
    Transform,
    compute_smearing,
    get_least_squares_target,
    get_training_target,
)
from riskhull.numerics.codes import encode_dense
from riskhull.numerics.eigen import compute_principal_axes
from riskhull.numerics.evidence import fit_by_evidence
from riskhull.numerics.losses import SQUARED, Loss
from riskhull.numerics.piecewise_linear import PiecewiseLinearBasis
from riskhull.predictors.additive import AdditivePredictor
from riskhull.preprocessing.features import Features
from riskhull.training.data import TrainingData

MAX_ROWS = 30_000
"""Enough to determine the few coefficients; longer tables are sampled."""


class AdditiveFit(NamedTuple):
    predictor: AdditivePredictor
    penalties: np.ndarray
    """The L2 penalty of each coefficient."""


class AdditiveTask(CandidateTask):
    """With `n_segments=0` it is a linear model, which extrapolates."""

    family: ClassVar[str] = "additive"

    n_segments: int = 0
    transform: Transform = "none"
    pooling: float = 0.0
    """If positive, each column has its own penalty, shrunk toward the others with this weight."""
    alpha: float | None = None
    """The L2 penalty of all coefficients, or None for penalties that maximize the evidence."""

    def get_hyperparameters(self) -> list[Hyperparameters]:
        (values,) = super().get_hyperparameters()
        if not self.n_segments:
            values["family"] = "linear"
            del values["n_segments"]
        return [values]

    def extrapolates_linearly(self, data: TrainingData) -> bool:
        is_linear = build_basis(data, None, self.n_segments, "none")[1]
        return self.transform == "none" and bool(is_linear.all())

    def estimate_seconds(self, data: TrainingData) -> float:
        n_fits = max(len(self.folds), 1)
        p = len(build_basis(data, None, self.n_segments, "none")[0])
        n_rows, rank = min(self.count_training_rows(data), n_fits * MAX_ROWS), min(p, len(data.y))
        gram_seconds = (2.5 if data.n_classes == 2 else 1) * n_rows * p * (3e-9 + 2e-11 * rank)
        return n_fits * (6e-4 + 2e-10 * rank**3) + gram_seconds

    def fit(self, data: TrainingData) -> TaskResult:
        fits, penalties = [], list[float]()
        for index, split in enumerate(self.get_splits(data)):
            model, split_penalties = self.fit_split(data, index)
            fits.append((model, model.predict(Features.from_dense(data.X[split.validation]))))
            penalties.extend(split_penalties)
        fitted = {"fitted_alpha": float(f"{np.median(penalties):.4g}")} if penalties else {}
        return self.build_result(data, fits).model_copy(update={"fitted_params": fitted})

    def fit_split(self, data: TrainingData, index: int) -> AdditiveFit:
        train = self.get_splits(data)[index].train
        if len(train) > MAX_ROWS:
            train = np.sort(self.create_rng(data, index).choice(train, MAX_ROWS, replace=False))
        clipping = "none" if self.transform == "none" else "padded"
        basis_key = self.get_statistics_fold(data, index), self.n_segments, clipping
        (basis, is_linear), weights = build_basis(data, *basis_key), data.weights[train]
        if data.n_classes == 2 or self.transform == "log link":
            target = get_training_target(data, self.transform)
            Y, loss, link = target.y[None, train], target.loss, target.link
            weights = weights.astype(np.float32)
        else:
            targets, link = get_least_squares_target(data, self.transform)
            Y, loss = np.ascontiguousarray(targets[train].T), Loss(SQUARED)
        Z, axes = basis(data.X, train), None
        groups, types = self._group_penalties(data, basis.feature_indices, is_linear)
        signs = _get_signs(data, basis)
        if len(basis) > len(data.y):
            axes = _compute_row_space(data, *basis_key)
            Z, groups, types = axes.T @ Z, np.zeros(axes.shape[1], np.intp), np.zeros(1, np.intp)
            signs = np.pad(signs[signs != 0], (0, len(Z) - int(np.count_nonzero(signs))))
        max_iter = 25 if loss.kind == SQUARED and len(Z) < 150 else 5
        theta, penalties = fit_by_evidence(
            Z,
            Y,
            weights,
            loss,
            groups,
            types,
            self.pooling,
            max_iter,
            alpha=self.alpha,
            signs=signs,
        )
        if self.transform == "log":
            theta[0, -1] += compute_smearing(link, Y[0], theta[0, :-1] @ Z + theta[0, -1], weights)
        if axes is not None:
            theta = np.column_stack([theta[:, :-1] @ axes.T, theta[:, -1]])
        predictor = AdditivePredictor(basis=basis, members=[np.ascontiguousarray(theta)], link=link)
        return AdditiveFit(predictor, penalties)

    def _group_penalties(
        self, data: TrainingData, features: np.ndarray, is_linear: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each term's penalty group, and each group's type: 0 numeric, 1 binary, 2 segments."""
        types = np.where(is_linear, get_binary_mask(data)[features], 2)
        columns = encode_dense(np.array([feature.column for feature in data.features]))[features]
        labels, groups = np.unique(types + 3 * (self.pooling > 0) * columns, return_inverse=True)
        return groups, labels % 3


def _get_signs(data: TrainingData, basis: PiecewiseLinearBasis) -> np.ndarray:
    """Each coefficient's required sign, or 0. Every basis function is non-decreasing."""
    if data.monotone_constraints is None:
        return np.zeros(len(basis), np.int8)
    return data.monotone_constraints[basis.feature_indices]


@cache_per_dataset
def _compute_row_space(data: TrainingData, *basis_key: object) -> np.ndarray:
    """(p, r) orthonormal axes that span the rows of a design with more columns than rows.

    The first axes are the constrained terms themselves.
    """
    basis = build_basis(data, *basis_key)[0]
    is_free = _get_signs(data, basis) == 0
    free_axes = np.empty((0, 0), np.float32)
    if is_free.any():
        free_axes = compute_principal_axes(basis(data.X)[is_free].T)[1]
    axes = block_diag(np.eye(np.sum(~is_free), dtype=free_axes.dtype), free_axes)
    return axes[np.argsort(np.argsort(is_free, kind="stable"))]
