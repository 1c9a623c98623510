"""Kernel ridge regression: exact on a short table, in overlapping partitions on a long one.

One Cholesky factor gives both a local model and its rows' leave-group-out scores.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from riskhull.core.result import Hyperparameters
from riskhull.learners.base import CandidateTask, TaskResult, cache_per_dataset
from riskhull.learners.features import get_binary_mask, summarize_features
from riskhull.learners.targets import Transform, compute_smearing, get_least_squares_target
from riskhull.learners.time_features import find_spurious_features
from riskhull.numerics import kernel_ridge, kernels
from riskhull.numerics.kernel_ridge import RidgeFit
from riskhull.numerics.kernels import KernelName
from riskhull.numerics.metric_learning import learn_metric
from riskhull.numerics.partition import partition_rows
from riskhull.predictors.kernel import CompressedRows, KernelMachine, KernelPredictor, KernelSpace
from riskhull.predictors.ranks import RankTransform
from riskhull.training.data import TrainingData

Inputs = Literal["as encoded", "normal scores", "ranks"]
"""Ranks use the Manhattan distance, whose kernels favor single features, as trees do."""

# Neighbors let a local model resolve a class boundary that runs along its region's edge.
_OVERLAP = 0.7
# Up to this many partitions' rows, one exact fit is no slower than the overlapping local fits.
_MAX_EXACT_PARTITIONS = 2.2
_PILOT_SUBSETS = 3
_MAX_METRIC_DIMENSIONS, _MAX_FULL_METRIC_FEATURES = 64, 150


class Kernel(NamedTuple):
    """`scale` is the inverse bandwidth, in units of the median distance."""

    kernel: KernelName
    scale: float
    ridge: float

    @property
    def sigma(self) -> float:
        return kernels.scale_to_sigma(self.kernel, self.scale, 1.0)


class KernelTask(CandidateTask):
    """Several kernels that share one distance matrix."""

    family: ClassVar[str] = "kernel ridge"
    size_params: ClassVar[tuple[str, ...]] = ("partition_size", "metric_rows")
    candidate_params: ClassVar[tuple[str, ...]] = (*Kernel._fields, "alpha")
    grid_field: ClassVar[str | None] = "kernels"

    kernels: tuple[Kernel, ...]
    inputs: Inputs = "as encoded"
    metric: Literal["fixed", "diagonal", "full"] = "fixed"
    n_iter: int = 0
    """Iterations of metric learning, on a sample of `metric_rows` rows."""
    metric_rows: int = 700
    transform: Transform = "none"
    partition_size: int = 600

    def get_hyperparameters(self) -> list[Hyperparameters]:
        (shared,) = super().get_hyperparameters()
        del shared["kernels"]
        return [
            {"family": self.family, **k._asdict(), "alpha": k.ridge, **shared} for k in self.kernels
        ]

    @classmethod
    def from_hyperparameters(cls, values: dict[str, Any]) -> Self:
        kernel = values["kernel"], values["scale"], values["alpha"]
        return super().from_hyperparameters(values | {"kernels": [kernel]})

    def estimate_seconds(self, data: TrainingData) -> float:
        (n, d), sample = data.X.shape, min(len(data.y), self.metric_rows)
        n_fits, size = estimate_local_fits(n, self.partition_size)
        width = d if self.metric == "fixed" else min(d, _MAX_METRIC_DIMENSIONS)
        n_scored = sum(len(data.splits[fold].validation) for fold in self.folds) / n_fits
        partitioning = (n_fits - 1) * n * (1e-8 + 5e-10 * width)
        per_kernel = 4.5e-12 * (size**3 + n_scored**3) + 2e-9 * size**2 + 1e-4
        per_fit = len(self.kernels) * per_kernel + 2.5e-11 * size**2 * width + 1e-8 * n + 5e-4
        fitting = (min(n_fits, _PILOT_SUBSETS) if self.is_pilot else n_fits) * per_fit
        learning = self.n_iter * (4.5e-12 * sample**3 + (2e-9 + 4e-11 * d) * sample**2 + 5e-4)
        embedding = (1e-6 + 2e-8 * d) * n * (0.5 if self.is_pilot else 1)
        return 1e-3 + partitioning + fitting + learning + embedding

    def split_by_folds(self, data: TrainingData, folds: Sequence[int]) -> list[Self]:
        """A learned metric depends on its rows' targets, so it can validate only other rows."""
        count = 1 if self.metric == "fixed" else 3 if len(data.y) < 1000 else 2
        count = min(count, len(folds)) if data.splitter.allows_leave_one_out else len(folds)
        batches = np.array_split(folds, count)[-1 if self.is_pilot else 0 :]
        return [self.with_params(folds=tuple(batch.tolist())) for batch in batches]

    def make_refit_task(self, data: TrainingData, results: Sequence[TaskResult]) -> Self | None:
        """On a short table, the metric improves if it is learned from all rows."""
        if self.metric != "fixed" and len(data.y) < 2 * self.metric_rows:
            return self.with_params(folds=())
        return super().make_refit_task(data, results)

    def select_served_results(
        self, data: TrainingData, results: Sequence[TaskResult]
    ) -> Sequence[TaskResult]:
        """The last fit's rows include those of every other fit."""
        return results[-1:]

    def build_predictor(
        self, predictors: Sequence[KernelPredictor], weights: np.ndarray
    ) -> KernelPredictor:
        machines = [
            machine.model_copy(update={"link": machine.link.apply_weight(float(weight))})
            for machine, weight in zip(predictors[0].machines, weights, strict=True)
            if weight
        ]
        return KernelPredictor(**predictors[0].get_fields() | {"machines": machines})

    def fit(self, data: TrainingData) -> TaskResult:
        """If the splitter allows it, fit all rows and score validation rows by leaving them out."""
        splits, n, rng = self.get_splits(data), len(data.y), self.create_rng(data)
        valid = np.concatenate([split.validation for split in splits])
        counts = np.bincount(np.concatenate([split.train for split in splits]), minlength=n)
        train = np.flatnonzero(counts == len(splits))
        leaves_out = data.splitter.allows_leave_one_out
        Y, link = get_least_squares_target(data, self.transform)
        space = self._fit_space(data, np.sort(rng.permutation(train)[: self.metric_rows]), Y)
        P, groups = space(_compress_rows(data)()), data.splitter.get_group_indices()
        is_scored = np.zeros(n, dtype=bool)
        is_scored[valid] = leaves_out
        if self.transform == "log" and not self.folds:
            is_scored[::3] = True  # The smearing correction needs out-of-sample margins.
        rows = np.arange(n) if leaves_out else train
        is_exact = estimate_local_fits(len(rows), self.partition_size)[0] == 1
        partition, subsets = partition_rows(
            P[rows],
            len(rows) if is_exact else self.partition_size,
            rng,
            overlap=_OVERLAP,
            groups=groups[rows],
            max_subsets=_PILOT_SUBSETS if self.is_pilot else None,
        )
        margins, centers, fits = np.full((len(self.kernels), *Y.shape), np.nan), [], []
        for subset in subsets:
            members = rows[subset.rows]
            scored = members[is_scored[members]]
            local = np.concatenate([rows[subset.neighbors], members[~is_scored[members]], scored])
            arrays = P[local], Y[local], data.weights[local], groups[scored]
            local_fits, residuals = self._fit_subset(*arrays, manhattan=space.manhattan)
            margins[:, scored] = Y[scored] - residuals
            if subset.is_served:
                centers.append(local)
                fits.append(local_fits)
        scored = np.flatnonzero(np.isfinite(margins[0, :, 0]))
        y, weights = Y[scored, 0], data.weights[scored]
        shifts = [compute_smearing(link, y, row, weights) for row in margins[:, scored, 0]]
        margins += np.reshape(shifts, (-1, 1, 1))

        def apply_link(kernel_margins: np.ndarray) -> np.ndarray:
            return np.array([link(values[None]) for values in kernel_margins], dtype=np.float32)

        model = holdout = None
        if not self.is_pilot:
            model = KernelPredictor(
                rows=_compress_rows(data),
                space=space,
                partition=partition,
                centers=np.concatenate(centers).astype(np.min_scalar_type(n)),
                offsets=np.cumsum([0, *map(len, centers)]),
                machines=[
                    KernelMachine(
                        kernel=kernel.kernel,
                        sigma=kernel.sigma,
                        coefficients=np.hstack([fit[i].coefficients.T for fit in fits], dtype="f"),
                        intercepts=np.array([fit[i].intercept for fit in fits]) + shifts[i],
                        link=link,
                    )
                    for i, kernel in enumerate(self.kernels)
                ],
            )
            if not leaves_out and len(valid):
                margins[:, valid] = model.predict_margins(data.X[valid])
            if data.holdout is not None:
                holdout = apply_link(model.predict_margins(data.holdout.dense))
            model = KernelPredictor(**model.get_fields())  # Releases the cached centers.
        scores = {fold: apply_link(margins[:, data.splits[fold].validation]) for fold in self.folds}
        return TaskResult(predictor=model, fold_scores=scores, holdout_scores=holdout)

    def _fit_subset(
        self, P: np.ndarray, Y: np.ndarray, weights: np.ndarray, groups: np.ndarray, manhattan: bool
    ) -> tuple[list[RidgeFit], np.ndarray]:
        """Each kernel's fit, and its leave-group-out residuals for the last `len(groups)` rows."""
        P = np.asfortranarray(P)
        squared = kernels.compute_squared_distances(P, P, manhattan=manhattan, upper=True)
        K, fits = np.empty_like(squared), []
        residuals = np.empty((len(self.kernels), len(groups), Y.shape[1]))
        for index, kernel in enumerate(self.kernels):
            # The widest Gaussian kernels can be numerically singular at their ridge.
            for factor in (1, 30, 1000):
                kernels.evaluate_kernel(kernel.kernel, kernel.sigma, squared, K, upper=True)
                ridges = factor * kernel.ridge / weights + (factor - 1) * 1e-3
                with suppress(np.linalg.LinAlgError):
                    kernel_ridge.factorize_kernel(K, ridges)
                    break
            fits.append(kernel_ridge.fit_ridge(K, Y))
            if len(groups):
                residuals[index] = kernel_ridge.compute_leave_out_residuals(K, fits[-1], groups)
        return fits, residuals

    def _fit_space(self, data: TrainingData, rows: np.ndarray, Y: np.ndarray) -> KernelSpace:
        """A space with a median distance of 1, whose metric is learned from `rows`."""
        space = _build_base_space(data, self.get_statistics_fold(data, 0), self.inputs)
        manhattan = space.manhattan
        if self.metric != "fixed" and len(rows) > 1:
            P, weights = space(data.X[rows]), data.weights[rows]
            full = self.metric == "full" and P.shape[1] <= _MAX_FULL_METRIC_FEATURES
            metric = learn_metric(
                P, Y[rows], weights, full=full, manhattan=manhattan, n_iter=self.n_iter
            )
            if full:
                metric = metric[:, -_MAX_METRIC_DIMENSIONS:].T * space.metric
                space = space.model_copy(update={"metric": np.ascontiguousarray(metric, "f")})
            else:
                importances = metric * P.std(axis=0) ** (2 if manhattan else 1)
                kept = np.sort(np.argsort(-importances, kind="stable")[:_MAX_METRIC_DIMENSIONS])
                ranks = space.ranks
                space = KernelSpace(
                    features=kept,
                    limits=space.limits[:, kept],
                    ranks=ranks and RankTransform(knots=ranks.knots[kept], ranks=ranks.ranks[kept]),
                    metric=(metric * space.metric)[kept].astype(np.float32),
                    manhattan=manhattan,
                )
        sample = space(data.X[:: 1 + len(data.y) // 150])
        median = kernels.compute_median_distance(sample, manhattan=manhattan)
        return space.model_copy(update={"metric": space.metric / np.float32(median)})


def estimate_local_fits(n_rows: int, partition_size: int) -> tuple[int, int]:
    """The number of local fits, and the rows of each including neighbors."""
    if n_rows <= _MAX_EXACT_PARTITIONS * partition_size:
        return 1, n_rows
    count = -(-n_rows // partition_size)
    return count, round(n_rows / count * (1 + _OVERLAP))


@cache_per_dataset
def _compress_rows(data: TrainingData) -> CompressedRows:
    return CompressedRows.compress(data.X, get_binary_mask(data))


@cache_per_dataset
def _build_base_space(data: TrainingData, fold: int | None, inputs: Inputs) -> KernelSpace:
    values, ranks = summarize_features(data, fold).sorted_values, None
    medians = values[None, :, values.shape[1] // 2]
    if inputs != "as encoded":
        ranks = RankTransform.fit(values.T, 65 if len(values) <= 100 else 17)
        scores = ndtri(ranks.ranks) if inputs == "normal scores" else ranks.ranks * 12**0.5
        # Indicators keep their unit step, however rare the category is.
        scores = np.where(get_binary_mask(data)[:, None], ranks.knots, scores)
        ranks = RankTransform(knots=ranks.knots, ranks=scores)
        medians = ranks(medians)
    return KernelSpace(
        features=np.arange(len(values)),
        limits=np.array([values[:, 0], values[:, -1], medians[0]]),
        ranks=ranks,
        metric=(~find_spurious_features(data, fold)).astype(np.float32),
        manhattan=inputs == "ranks",
    )
