"""Gradient-boosted trees, bagged over the folds."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import TypeAdapter

from riskhull.core.result import Hyperparameters
from riskhull.learners.additive import AdditiveTask
from riskhull.learners.base import CandidateTask, TaskResult
from riskhull.learners.binning import bin_categories, bin_dense_features, count_tree_features
from riskhull.learners.early_stopping import train_jointly
from riskhull.learners.interactions import estimate_search_seconds, find_interactions
from riskhull.learners.targets import Transform, get_training_target
from riskhull.learners.time_features import find_spurious_features, find_time_features
from riskhull.learners.trend import TrendTask
from riskhull.numerics.boosting import Booster, TreeParams
from riskhull.numerics.losses import compute_total_loss, fit_constant
from riskhull.numerics.piecewise_linear import PiecewiseLinearBasis
from riskhull.predictors.boosting import BoostedTrees, BoostingPredictor
from riskhull.training.data import TrainingData


class BoostingTask(CandidateTask):
    family: ClassVar[str] = "boosted trees"
    stops_early: ClassVar[bool] = True
    size_params: ClassVar[tuple[str, ...]] = ("n_estimators", "early_stopping")

    params: TreeParams
    n_estimators: int
    """The maximum number of trees per fold."""
    early_stopping: bool = True
    transform: Transform = "none"
    init_model: AdditiveTask | None = None
    """The model whose residuals the trees fit; by default a constant."""
    init_is_forecast: bool = False
    """Whether `init_model` is fitted as a `TrendTask`. The trees then ignore time features."""
    interactions: bool = False
    """Whether each fold searches for ratios, differences and crosses, as further inputs."""

    def get_hyperparameters(self) -> list[Hyperparameters]:
        (values,), init = super().get_hyperparameters(), self.init_model
        del values["init_model"], values["init_is_forecast"]
        values["init"] = (
            "trend" if init and self.init_is_forecast else "additive" if init else "constant"
        )
        values["init_n_segments"] = init.n_segments if init else 0
        values["init_pooling"] = init.pooling if init else 0.0
        return [values]

    @classmethod
    def from_hyperparameters(cls, values: dict[str, Any]) -> Self:
        task = super().from_hyperparameters(values)
        init = TypeAdapter(Literal["constant", "additive", "trend"]).validate_python(values["init"])
        if init == "constant":
            return task
        model = AdditiveTask(
            n_segments=values["init_n_segments"],
            pooling=values["init_pooling"],
            transform=task.transform,
        )
        return task.with_params(init_model=model, init_is_forecast=init == "trend")

    def extrapolates_linearly(self, data: TrainingData) -> bool:
        return self.init_model is not None and self.init_model.extrapolates_linearly(data)

    def estimate_seconds(self, data: TrainingData) -> float:
        n_rows, n_fits = self.count_training_rows(data), max(len(self.folds), 1)
        params, d, k = self.params, count_tree_features(data), data.targets.shape[1]
        setup_seconds = 1e-3 * n_fits + 2e-9 * n_rows * d
        if self.init_model:
            setup_seconds += self.init_model.with_params(folds=self.folds).estimate_seconds(data)
        if self.interactions:
            setup_seconds += n_fits * estimate_search_seconds(data, n_rows / n_fits)
        m, depth = min(params.max_features, d), params.max_depth
        per_row = 2 + 2.5 * k + 0.25 * depth + params.subsample * depth * (0.8 + 0.22 * m)
        per_fit = 2**depth * m * params.max_bins * 1.6 + 5000
        cache_miss_factor = 1 + n_rows / n_fits / (n_rows / n_fits + 200_000)
        tree_seconds = 0.85e-9 * (n_rows * cache_miss_factor * per_row + n_fits * per_fit)
        return setup_seconds + self.n_estimators * tree_seconds

    def estimate_used_fraction(self, result: TaskResult) -> float:
        n_grown = 1.15 * result.best_iteration + 3 / self.params.learning_rate
        return min(n_grown / self.n_estimators, 1.0)

    def fit(self, data: TrainingData) -> TaskResult:
        budget = data.runtime.budget.allocate_fraction(self.time_fraction)
        batch_size = int(np.clip(round(1.2 / self.params.learning_rate), 2, 30))
        trainers = [_FoldTrainer(self, data, i, batch_size) for i in range(len(self.folds) or 1)]
        max_batches = -(-self.n_estimators // batch_size)
        n_batches = train_jointly(trainers, max_batches, budget)
        n_trees = min(n_batches * batch_size, self.n_estimators)
        result = self.build_result(data, [trainer.export_fit() for trainer in trainers], n_trees)
        return result.model_copy(update={"fitted_params": {"n_estimators": n_trees}})

    def make_refit_task(self, data: TrainingData, results: Sequence[TaskResult]) -> Self | None:
        task = super().make_refit_task(data, results)
        return task and task.with_params(n_estimators=results[-1].best_iteration)


class _FoldTrainer:
    """One split's booster, and the margins of its validation rows."""

    def __init__(self, task: BoostingTask, data: TrainingData, index: int, batch_size: int) -> None:
        split, self._batch_size = task.get_splits(data)[index], batch_size
        train, valid = split.train, split.validation
        self._early_stopping = task.early_stopping
        self._target = target = get_training_target(data, task.transform)
        self._features, self._edges, dense_bins = bin_dense_features(data)
        fold = task.folds[index] if task.folds else None
        self._tables, category_bins = bin_categories(data, fold)
        self._interactions, extra_bins = find_interactions(data, fold, task.interactions)
        y, weights, k = target.y[train], data.weights.astype(np.float32), data.targets.shape[1]
        bins = np.concatenate([dense_bins.take(train, axis=1), category_bins, extra_bins])
        valid_bins = [
            dense_bins.take(valid, axis=1),
            self._tables(data.encoded.category_codes[valid]),
        ]
        if self._interactions:
            valid_bins.append(self._interactions(data.encoded.take(valid)))
        is_ignored = find_spurious_features(data, task.get_statistics_fold(data, index))
        margins = np.empty((k, len(data.y)), np.float32)
        if task.init_model is None:
            self._basis = PiecewiseLinearBasis.create_empty()
            margins[:] = self._init = fit_constant(target.loss, y, weights[train], k)[:, None]
        else:
            init_task = task.init_model.with_params(folds=task.folds)
            if task.init_is_forecast:
                in_sample, served = TrendTask(**dict(init_task)).fit_models(data, index)
                is_ignored = is_ignored | find_time_features(data)
            else:
                in_sample = served = init_task.fit_split(data, index).predictor
            self._basis, self._init = served.basis, served.members[0]
            for model, rows in ((in_sample, train), (served, valid)):
                for block in np.array_split(rows, 1 + len(rows) // 4096):
                    margins[:, block] = model.basis.combine(data.X[block], model.members[0]).T
        bins[np.flatnonzero(is_ignored[self._features])] = 0
        self._bins = np.ascontiguousarray(np.concatenate(valid_bins))
        self._y = target.y[valid]
        self._weights = weights[valid]
        self._margins = margins.take(valid, 1)
        arrays = bins, y, weights[train], margins.take(train, axis=1)
        rng, constraints = task.create_rng(data, index), data.monotone_constraints
        constraints = None if constraints is None else constraints[self._features]
        self._booster = Booster(*arrays, target.loss, task.params, rng, constraints)
        self._remaining_trees = task.n_estimators

    def train_iteration(self) -> float:
        count = min(self._batch_size, self._remaining_trees)
        self._remaining_trees -= count
        self._booster.add_trees(count, self._bins, self._margins)
        if not self._early_stopping:
            return 0.0
        return compute_total_loss(self._target.loss, self._margins, self._y, self._weights)

    def save_checkpoint(self) -> None:
        self._checkpoint = self._booster.batches.copy(), self._margins.copy()

    def export_fit(self) -> tuple[BoostingPredictor, np.ndarray]:
        (batches, margins), link = self._checkpoint, self._target.link
        split_features, split_bins, leaves, scales = map(np.concatenate, zip(*batches, strict=True))
        trees = BoostedTrees(
            tables=self._tables,
            interactions=self._interactions,
            initial_coefficients=self._init,
            split_features=split_features,
            split_bins=split_bins,
            leaves=leaves,
            scales=scales,
        )
        predictor = BoostingPredictor(
            features=self._features,
            bin_edges=self._edges,
            basis=self._basis,
            members=[trees],
            link=link,
        )
        return predictor, link(margins.T[None])
