"""Ridge regression on text n-grams and on one-hot high-cardinality categories."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array, hstack

from riskhull.core.result import Hyperparameters
from riskhull.learners.base import CandidateTask, TaskResult, cache_per_dataset
from riskhull.learners.features import build_basis, get_indicator_mask, get_role_mask
from riskhull.learners.gram_ridge import estimate_gram_seconds, validate_gram_ridge
from riskhull.learners.target_encoding import count_category_rows, find_sparse_columns
from riskhull.learners.time_features import find_time_features
from riskhull.numerics.piecewise_linear import PiecewiseLinearBasis
from riskhull.numerics.simd import LANES
from riskhull.numerics.sparse_ridge import matmul_lanes, matmul_transposed_lanes, solve_dual
from riskhull.predictors.sparse_linear import SparseLinearPredictor, fold_ngrams
from riskhull.training.data import TrainingData

N_SEGMENTS = 64
MAX_NGRAM_EFFECTS = 16_000_000
"""N-grams times outputs. It bounds the memory of a fit and the size of a model."""
MAX_GRAM_ROWS = 6000

_CATEGORY_SCALE, _BASIS_SCALE = 0.5, 0.3
_PRIOR_ROWS, _MIN_VARIANCE = 10, 0.1
_FREQUENT_FRACTION, _BLOCK_ROWS = 0.05, 512

type _Solution = tuple[np.ndarray, np.ndarray, list[np.ndarray]]
"""The effects (g, c, k) and intercepts (c, k) on all rows, and each split's scores (c, m, k)."""


class SparseTask(CandidateTask):
    """One task fits all folds and the served model, which share their passes over the data."""

    family: ClassVar[str] = "sparse linear"
    stops_early: ClassVar[bool] = True
    size_params: ClassVar[tuple[str, ...]] = ("min_alpha",)
    grid_field: ClassVar[str | None] = "ridges"

    ridges: tuple[float, ...]
    adaptive: bool = False
    """Whether features that are marginally associated with the target are penalized less."""
    min_alpha: float | None = None
    """The smallest penalty of the solved path, which sets the number of solver iterations."""

    def get_hyperparameters(self) -> list[Hyperparameters]:
        (shared,) = super().get_hyperparameters()
        del shared["ridges"]
        if len(self.ridges) > 1:
            shared["min_alpha"] = self.min_alpha or self.ridges[0]
        return [{"family": self.family, "ridge": r, "alpha": r, **shared} for r in self.ridges]

    @classmethod
    def from_hyperparameters(cls, values: dict[str, Any]) -> Self:
        return super().from_hyperparameters(values | {"ridges": [values["alpha"]]})

    def estimate_seconds(self, data: TrainingData) -> float:
        return min(self._estimate_iterative_seconds(data), self._estimate_direct_seconds(data))

    def _estimate_iterative_seconds(self, data: TrainingData) -> float:
        (n, k), n_basis = data.targets.shape, len(_build_layout(data)[1])
        n_entries = data.encoded.ngrams.nnz + 4 * _count_ngram_columns(data) + n * (n_basis + 100)
        return -(-(len(self.folds) + 1) * k // LANES) * n_entries * 8e-8

    def _estimate_direct_seconds(self, data: TrainingData) -> float:
        """It assumes three penalties, so that a candidate's solver is the same without siblings."""
        (n, k), ngrams = data.targets.shape, data.encoded.ngrams
        if self.adaptive or n > MAX_GRAM_ROWS or not ngrams.shape[1]:
            return np.inf
        n_entries = ngrams.nnz + n * len(_build_layout(data)[1])
        product_seconds = n_entries * (n + 3 * k) * 2e-10
        return product_seconds + 3 * estimate_gram_seconds(data, len(self.folds))

    def split_by_folds(self, data: TrainingData, folds: Sequence[int]) -> list[Self]:
        return [self.with_params(folds=tuple(folds))]

    def make_refit_task(self, data: TrainingData, results: Sequence[TaskResult]) -> None:
        return None

    def build_predictor(
        self, predictors: Sequence[SparseLinearPredictor], weights: np.ndarray
    ) -> SparseLinearPredictor:
        model = predictors[0]  # Its outputs are the candidates' scores, side by side.
        mixing = np.kron(weights[:, None], np.eye(len(model.coefficients) // len(weights))).astype(
            "f"
        )
        mixed = {
            "ngram_effects": (model.ngram_effects @ mixing).astype(np.float16),
            "category_effects": (model.category_effects @ mixing).astype(np.float16),
            "coefficients": mixing.T @ model.coefficients,
        }
        return SparseLinearPredictor(**model.get_fields() | mixed)

    def fit(self, data: TrainingData) -> TaskResult:
        is_direct = self._estimate_direct_seconds(data) < self._estimate_iterative_seconds(data)
        solve = self._solve_directly if is_direct else self._solve_iteratively
        effects, intercepts, scores = solve(data, _build_design(data))
        model = _export_model(data, effects.reshape(len(effects), -1), intercepts.ravel())
        holdout = None
        if data.holdout is not None:
            holdout = model.predict(data.holdout).reshape(-1, *intercepts.shape).transpose(1, 0, 2)
        fold_scores = dict(zip(self.folds, scores, strict=True))
        return TaskResult(predictor=model, fold_scores=fold_scores, holdout_scores=holdout)

    def _solve_directly(self, data: TrainingData, X: csr_array) -> _Solution:
        gram, splits = _compute_gram(X), self.get_splits(data)
        fits = [validate_gram_ridge(data, gram, ridge, splits) for ridge in self.ridges]
        duals = np.hstack([fit.coefficients for fit, _ in fits], dtype=np.float32)
        effects = (X.T @ duals).reshape(X.shape[1], len(fits), -1)
        scores = [*map(np.array, zip(*(scores for _, scores in fits), strict=True))]
        return effects, np.array([fit.intercept for fit, _ in fits]), scores

    def _solve_iteratively(self, data: TrainingData, X: csr_array) -> _Solution:
        n, k = data.targets.shape
        splits = self.get_splits(data)
        c = len(self.ridges)
        budget = data.runtime.budget.allocate_fraction(self.time_fraction)
        trains = [*(split.train for split in splits), np.arange(n)]
        scores = [np.empty((c, len(split.validation), k), np.float32) for split in splits]
        effects, intercepts = np.empty((X.shape[1], c, k), np.float32), np.empty((c, k))
        problems = [(fit, output) for output in range(k) for fit in range(len(trains))]
        for start in range(0, len(problems), LANES):
            lanes = problems[start : start + LANES]
            weights, Y = np.zeros((2, n, LANES))
            for lane, (fit, output) in enumerate(lanes):
                weights[trains[fit], lane] = data.weights[trains[fit]]
                Y[:, lane] = data.targets[:, output]
            mass = weights.sum(axis=0) + 1e-300
            means = np.sum(weights * Y, axis=0) / mass
            Y -= means
            variances = _compute_prior_variances(X, Y, weights) if self.adaptive else None
            limit = budget.allocate_for_task(start // LANES, -(-len(problems) // LANES))
            path = np.array(self.ridges)
            if self.min_alpha and self.min_alpha < path[0]:
                path = np.append(self.min_alpha, path)
            solutions = solve_dual(X, Y, np.sqrt(weights), variances, path, limit)[-c:]
            for index, W in enumerate(solutions):
                fitted = matmul_lanes(X, W)
                biases = means - np.sum(weights * fitted, axis=0) / mass
                for lane, (fit, output) in enumerate(lanes):
                    if fit < len(splits):
                        rows = splits[fit].validation
                        scores[fit][index, :, output] = fitted[rows, lane] + biases[lane]
                    else:
                        effects[:, index, output] = W[:, lane]
                        intercepts[index, output] = biases[lane]
        return effects, intercepts, scores


def _compute_gram(X: csr_array) -> np.ndarray:
    """`X @ X.T` as a dense matrix. The frequent columns are multiplied by BLAS."""
    is_frequent = np.bincount(X.indices, minlength=X.shape[1]) > _FREQUENT_FRACTION * X.shape[0]
    frequent, rare = X[:, is_frequent].toarray(), X[:, ~is_frequent]
    gram, transposed = frequent @ frequent.T, rare.T.tocsr()
    for start in range(0, len(gram), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        gram[block] += (rare[block] @ transposed).toarray()
    return gram


def _count_ngram_columns(data: TrainingData) -> int:
    return min(data.encoded.ngrams.shape[1], MAX_NGRAM_EFFECTS // data.targets.shape[1])


def _compute_prior_variances(X: csr_array, Y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(g, LANES) from the mean target where each feature occurs, as in Wang and Manning's NBSVM."""
    magnitudes = csr_array((np.abs(X.data), X.indices, X.indptr), shape=X.shape)
    mass = matmul_transposed_lanes(magnitudes, weights.astype(np.float32))
    sums = matmul_transposed_lanes(X, (weights * Y).astype(np.float32))
    strength = np.abs(sums) / (mass + _PRIOR_ROWS * magnitudes.data.mean())
    mean = np.einsum("gl,gl->l", strength, mass) / (mass.sum(axis=0) + 1e-30)
    return (_MIN_VARIANCE + (1 - _MIN_VARIANCE) * strength / (mean + 1e-30)).astype(np.float32)


@cache_per_dataset
def _build_layout(data: TrainingData) -> tuple[np.ndarray, PiecewiseLinearBasis]:
    """The offsets of the sparse columns' categories, and the basis of the other features."""
    columns = find_sparse_columns(data)
    offsets = np.cumsum([0, *(len(count_category_rows(data)[column]) for column in columns)])
    excluded = (
        get_indicator_mask(data, columns) | get_role_mask(data, "text") | find_time_features(data)
    )
    # All folds share the basis, so it may use only rows that the first fold may use.
    fold = None if data.splitter.allows_leave_one_out else 0
    basis = build_basis(data, fold, N_SEGMENTS, "outliers")[0]
    kept = ~excluded[basis.feature_indices]
    features = basis.feature_indices[kept]
    parameters = basis.parameters[kept] * [1, 1, 1, _BASIS_SCALE]
    # Indicators are not centered, so that they stay sparse.
    parameters[get_role_mask(data, "indicator", "missing_indicator")[features], 2] = 0
    return offsets, PiecewiseLinearBasis(feature_indices=features, parameters=parameters)


@cache_per_dataset
def _build_design(data: TrainingData) -> csr_array:
    """The n-grams, the one-hot categories and the basis values."""
    (offsets, basis), n = _build_layout(data), len(data.y)
    codes = data.encoded.category_codes[:, find_sparse_columns(data)]
    values = np.float32(_CATEGORY_SCALE) * (codes >= 0)
    indices = np.maximum(codes, 0) + offsets[:-1]
    indptr = np.arange(n + 1) * codes.shape[1]
    one_hot = csr_array((values.ravel(), indices.ravel(), indptr), shape=(n, offsets[-1]))
    ngrams = fold_ngrams(data.encoded.ngrams, _count_ngram_columns(data))
    X = hstack([ngrams, one_hot, csr_array(basis(data.X).T)], "csr", np.float32)
    X.indices, X.indptr = (array.astype(np.int32, copy=False) for array in (X.indices, X.indptr))
    return X


def _export_model(
    data: TrainingData, effects: np.ndarray, biases: np.ndarray
) -> SparseLinearPredictor:
    offsets, basis = _build_layout(data)
    sections = np.cumsum([_count_ngram_columns(data), offsets[-1]])
    ngram_effects, category_effects, slopes = np.split(effects, sections)
    # With a power of two, one candidate's rounding does not depend on the other candidates.
    scale = float(np.exp2(np.ceil(np.log2(np.abs(effects).max(initial=1e-20) / 1000))))
    return SparseLinearPredictor(
        ngram_effects=(ngram_effects / scale).astype(np.float16),
        category_columns=np.array(find_sparse_columns(data), dtype=np.intp),
        category_offsets=offsets,
        category_effects=(category_effects * (_CATEGORY_SCALE / scale)).astype(np.float16),
        effect_scale=scale,
        basis=basis,
        coefficients=np.ascontiguousarray(np.column_stack([slopes.T, biases]), float),
    )
