"""Ridge regression on pretrained text embeddings and on random features of them."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from riskhull.core.random import create_rng
from riskhull.learners.base import CandidateTask, TaskResult, cache_per_dataset
from riskhull.learners.gram_ridge import estimate_gram_seconds, validate_gram_ridge
from riskhull.numerics import lapack
from riskhull.predictors.embedding_ridge import EmbeddingFeatureMap, EmbeddingPredictor
from riskhull.training.data import TrainingData

MAX_ROWS, MAX_RANDOM_FEATURES = 20_000, 2048

# Least squares masks some of many classes, unless it has enough nonlinear features for each.
_MIN_RANDOM_FEATURES, _FEATURES_PER_OUTPUT = 512, 32
_MAX_DUAL_RATIO = 1.5  # Of rows to features.
_BLOCK_ROWS = 2048


class EmbeddingTask(CandidateTask):
    """One task fits all folds and the served model, which share their Gram matrix."""

    family: ClassVar[str] = "text embedding"

    alpha: float

    def estimate_seconds(self, data: TrainingData) -> float:
        (n, k), e, p = data.targets.shape, data.encoded.embeddings.shape[1], _count_features(data)
        seconds = 3 * n * p * (2 * e + 2 * k + 100) * 2e-11
        if n <= _MAX_DUAL_RATIO * p:
            return seconds + n**2 * p * 2e-11 + estimate_gram_seconds(data, len(self.folds))
        return seconds + p**2 * (2 * min(n, MAX_ROWS) + (len(self.folds) + 1) * (p / 3 + k)) * 2e-11

    def split_by_folds(self, data: TrainingData, folds: Sequence[int]) -> list[Self]:
        return [self.with_params(folds=tuple(folds))]

    def make_refit_task(self, data: TrainingData, results: Sequence[TaskResult]) -> None:
        return None

    def build_predictor(
        self, predictors: Sequence[EmbeddingPredictor], weights: np.ndarray
    ) -> EmbeddingPredictor:
        model, weight = predictors[0], float(weights[0])
        scaled = {name: weight * getattr(model, name) for name in ("coefficients", "intercept")}
        return model.model_copy(update=scaled)

    def fit(self, data: TrainingData) -> TaskResult:
        is_dual = len(data.y) <= _MAX_DUAL_RATIO * _count_features(data)
        model, scores = self._fit_dual(data) if is_dual else self._fit_primal(data)
        return TaskResult(
            predictor=model,
            fold_scores={f: s[None].astype("f") for f, s in zip(self.folds, scores, strict=False)},
            holdout_scores=None if data.holdout is None else model.predict(data.holdout)[None],
        )

    def _fit_dual(self, data: TrainingData) -> tuple[EmbeddingPredictor, list[np.ndarray]]:
        feature_map = _build_feature_map(data)
        F = feature_map.transform(data.encoded.embeddings)
        F -= (means := F.mean(axis=0))
        fit, scores = validate_gram_ridge(data, F @ F.T, self.alpha, self.get_splits(data))
        coefficients = F.T @ fit.coefficients.astype(np.float32)
        intercept = fit.intercept - means @ coefficients
        model = EmbeddingPredictor(
            feature_map=feature_map, coefficients=coefficients, intercept=intercept
        )
        return model, scores

    def _fit_primal(self, data: TrainingData) -> tuple[EmbeddingPredictor, list[np.ndarray]]:
        """A fold's moments are those of all rows, minus those of the rows that it excludes."""
        feature_map, embeddings = _build_feature_map(data), data.encoded.embeddings
        sample = np.sort(data.splitter.create_rng("embedded").permutation(len(data.y))[:MAX_ROWS])
        means = feature_map.transform(embeddings[sample[:: 1 + len(sample) // 512]]).mean(axis=0)

        def compute_moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            size = len(means) + 1  # The last feature is the constant.
            gram = np.zeros((size, size), np.float32)
            products = np.zeros((size, data.targets.shape[1]), np.float32)
            for block in np.array_split(rows, 1 + len(rows) // _BLOCK_ROWS):
                roots = np.sqrt(data.weights[block, None]).astype(np.float32)
                F = np.hstack([(feature_map.transform(embeddings[block]) - means) * roots, roots])
                gram += F.T @ F
                products += F.T @ (roots * data.targets[block].astype(np.float32))
            return gram, products

        def solve_moments(gram: np.ndarray, products: np.ndarray) -> EmbeddingPredictor:
            gram[np.diag_indices(len(gram))] += np.append(np.full(len(means), self.alpha), 0.01)
            lapack.factorize_cholesky(gram)
            solution = lapack.solve_cholesky(gram, products)
            coefficients = np.ascontiguousarray(solution[:-1])
            intercept = solution[-1].astype(np.float64) - means @ coefficients
            return EmbeddingPredictor(
                feature_map=feature_map, coefficients=coefficients, intercept=intercept
            )

        (gram, products), scores = compute_moments(sample), []
        for split in self.get_splits(data):
            excluded_gram, excluded_products = compute_moments(np.setdiff1d(sample, split.train))
            model = solve_moments(gram - excluded_gram, products - excluded_products)
            combined = feature_map.combine(embeddings[split.validation], model.coefficients)
            scores.append(combined + model.intercept)
        return solve_moments(gram, products), scores


def _count_features(data: TrainingData) -> int:
    n_random = _FEATURES_PER_OUTPUT * data.targets.shape[1]
    n_random = min(max(n_random, _MIN_RANDOM_FEATURES), MAX_RANDOM_FEATURES)
    return data.encoded.embeddings.shape[1] + n_random


@cache_per_dataset
def _build_feature_map(data: TrainingData) -> EmbeddingFeatureMap:
    """Orthogonal directions give a lower approximation error than independent ones."""
    embeddings, rng = data.encoded.embeddings, create_rng(0, "embedding directions")
    e = embeddings.shape[1]
    n_random = _count_features(data) - e
    sizes = np.diff([*range(0, n_random, e), n_random])
    directions = np.hstack([np.linalg.qr(rng.standard_normal((e, s), "f"))[0] for s in sizes])
    unit = np.abs(directions).max() / 127
    # The absolute values then have twice the total variance of the embeddings.
    scale = unit * np.sqrt(2 * e / (n_random * (1 - 2 / np.pi)))
    sample = embeddings[:: 1 + len(embeddings) // 4096].astype(np.float32)
    return EmbeddingFeatureMap(
        input_scale=max(float(sample.var(axis=0).sum()), 1e-4) ** -0.5,
        mean=embeddings.mean(axis=0, dtype=np.float64).astype(np.float32),
        directions=np.rint(directions / unit).astype(np.int8),
        scale=float(scale),
    )
