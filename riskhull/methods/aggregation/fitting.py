"""Fits a grid of SVMs on every split and weights them, on all rows or on local subsets."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import ClassVar

import numpy as np

from riskhull.core.runtime import Runtime
from riskhull.core.serialization import Array, Serializable
from riskhull.ensemble.exponential_weights import fit_exponential_weights
from riskhull.methods.aggregation.grids import CandidateGrid
from riskhull.methods.aggregation.svm import solve_svm_path
from riskhull.metrics import Metric
from riskhull.model_selection.splitters import Split
from riskhull.numerics.kernels import compute_squared_distances, evaluate_kernel
from riskhull.numerics.partition import partition_rows
from riskhull.predictors.kernel import (
    KernelMachine,
    KernelPredictor,
    KernelSpace,
    compute_machine_scores,
)
from riskhull.training.data import TrainingData
from riskhull.training.resources import DataShape, ResourceCost
from riskhull.training.tasks import FitTask

ROWS_PER_PARTITION = 2500
_MAX_KERNEL_BYTES = 200e6
_BLOCK_ROWS = 128
_UNUSED, _TRAIN, _VALIDATION = range(3)


class AggregateConfig(Serializable):
    space: KernelSpace
    grid: CandidateGrid
    temperature: float
    votes: bool
    """Whether candidates contribute the signs of their scores, rather than the scores."""


class Aggregate(Serializable):
    """A grid of M SVMs, fitted on every split and weighted."""

    predictor: KernelPredictor
    weights: Array
    """(M,) the mean over splits."""
    is_solved: Array
    """(M,) whether a candidate was solved on every split within the time budget."""
    scores: Array
    """(M, m, k) on the concatenated validation rows of the splits."""
    cross_fitted: Array
    """(m, k)"""
    holdout_scores: Array
    """(M, s, k)"""
    duality_gap: float


def estimate_aggregate_cost(shape: DataShape, n_candidates: int, n_splits: int) -> ResourceCost:
    n, d, k = shape
    coefficient_bytes = 4 * n_splits * n_candidates * k * n
    return ResourceCost(
        shared_bytes=4 * n * n * _get_kernel_batch_size(n) + 1.5 * coefficient_bytes + 24 * n * d,
        thread_bytes=16 * _BLOCK_ROWS * n + coefficient_bytes / n_splits,
        min_seconds=n * n * (d / 1e10 + (4 + n_splits * k) / 1e9) + coefficient_bytes / 3e8,
    )


def _get_kernel_batch_size(n_rows: int) -> int:
    return int(np.clip(_MAX_KERNEL_BYTES // (4 * n_rows * n_rows), 1, 4))


def _get_holdout_features(data: TrainingData) -> np.ndarray:
    return data.X[:0] if data.holdout is None else data.holdout.dense


def fit_aggregate(data: TrainingData, config: AggregateConfig) -> Aggregate:
    """For a table whose full kernel matrix fits in memory."""
    solver = _GridSolver(data, config)
    solver.solve()
    max_gaps = solver.gaps.max(axis=(0, 3)).ravel()
    is_solved = np.isfinite(max_gaps)
    scores = solver.scores.reshape(len(config.grid), *solver.scores.shape[2:])
    weights, cross_fitted = fit_exponential_weights(
        data, scores, temperature=config.temperature, usable=is_solved
    )
    holdout_scores = solver.compute_holdout_scores()
    # A candidate that is unsolved here may be solved in another subset, and then needs scores.
    scores[~is_solved] = cross_fitted
    holdout_scores[~is_solved] = np.tensordot(weights.mean(axis=0), holdout_scores, 1)
    return Aggregate(
        predictor=solver.make_predictor(weights / len(weights)),
        weights=weights.mean(axis=0),
        is_solved=is_solved,
        scores=scores,
        cross_fitted=cross_fitted,
        holdout_scores=holdout_scores,
        duality_gap=float(max_gaps[is_solved].max()),
    )


class _GridSolver:
    """Solves every candidate on every split. Index `s` is a sigma's position in the grid."""

    def __init__(self, data: TrainingData, config: AggregateConfig) -> None:
        self.data, self.space, self.grid, self.votes = data, config.space, config.grid, config.votes
        self.points = np.asfortranarray(self.space(data.X))
        n, k = data.targets.shape
        shape = len(data.splits), len(self.grid.sigmas), len(self.grid.alphas), k
        self._offsets = np.cumsum([0, *(len(split.validation) for split in data.splits)])
        self._row_weights = data.metric.compute_training_weights(data.y, data.weights)
        self.coefficients = np.zeros((*shape, n), np.float32)
        self.scores = np.zeros((*shape[1:3], self._offsets[-1], k), np.float32)
        self.gaps = np.full(shape, np.inf)
        """Infinite where the time budget expired."""

    def solve(self) -> None:
        runtime, n_sigmas, (n, k) = (
            self.data.runtime,
            len(self.grid.sigmas),
            self.data.targets.shape,
        )
        folds = range(len(self.data.splits))
        # Batches of sigmas keep all threads busy, but under a budget each should finish first.
        batch_size = 1 if runtime.budget.is_limited else _get_kernel_batch_size(n)
        buffers = np.empty((min(batch_size, n_sigmas), n, n), np.float32)
        for first in range(0, n_sigmas, batch_size):
            if first and runtime.budget.is_expired:
                break
            kernels = dict(zip(range(first, n_sigmas), buffers, strict=False))
            runtime.map(partial(self._fill_kernel_rows, kernels), range(0, n, _BLOCK_ROWS))
            runtime.map(partial(self._solve_path, kernels), product(kernels, folds, range(k)))
            runtime.map(partial(self._score_fold, kernels), product(kernels, folds))
            runtime.progress(0.05 + 0.9 * (first + len(kernels)) / n_sigmas, "fitting candidates")

    def _fill_kernel_rows(self, kernels: dict[int, np.ndarray], start: int) -> None:
        block = slice(start, start + _BLOCK_ROWS)
        distances = compute_squared_distances(self.points[block], self.points)
        for s, K in kernels.items():
            evaluate_kernel(self.grid.kernel, self.grid.sigmas[s], distances, K[block])

    def _solve_path(self, kernels: dict[int, np.ndarray], task: tuple[int, int, int]) -> None:
        s, fold, output = task
        train, y = self.data.splits[fold].train, self.data.targets[:, output]
        weights, costs = np.zeros(len(y)), 1 / (2 * np.array(self.grid.alphas))
        weights[train] = self._row_weights[train] / self._row_weights[train].sum()
        coefficients, gaps = solve_svm_path(
            kernels[s], y, weights, costs, budget=self.data.runtime.budget
        )
        self.coefficients[fold, s, : len(gaps), output] = coefficients
        self.gaps[fold, s, : len(gaps), output] = gaps

    def _score_fold(self, kernels: dict[int, np.ndarray], task: tuple[int, int]) -> None:
        s, fold = task
        split, coefficients = self.data.splits[fold], self.coefficients[fold, s]
        is_train = np.isin(np.arange(len(self.points)), split.train)
        scores = self.scores[s, :, self._offsets[fold] : self._offsets[fold + 1]]
        for start in range(0, len(split.validation), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            rows = split.validation[block]
            if self.votes:
                # Stored kernel values have a floor, which would lose the sign of a distant row.
                distances = compute_squared_distances(self.points[rows], self.points)
                distances[:, ~is_train] = np.inf
                scores[:, block] = self._compute_scores(s, distances, coefficients)
            else:
                scores[:, block] = compute_machine_scores(
                    kernels[s][rows], coefficients, votes=False
                )

    def _compute_scores(
        self, s: int, distances: np.ndarray, coefficients: np.ndarray
    ) -> np.ndarray:
        K = evaluate_kernel(self.grid.kernel, self.grid.sigmas[s], distances, relative=self.votes)
        return compute_machine_scores(K, coefficients, votes=self.votes)

    def compute_holdout_scores(self) -> np.ndarray:
        """(M, s, k) from each candidate's mean over splits; votes use the first split only."""
        points = self.space(_get_holdout_features(self.data))
        scores = np.zeros((*self.scores.shape[:2], len(points), self.scores.shape[-1]), np.float32)
        for s in range(len(self.grid.sigmas) if len(points) else 0):
            coefficients = self.coefficients[: 1 if self.votes else None, s].mean(axis=0)
            support = np.flatnonzero(coefficients.any(axis=(0, 1)))
            centers = np.asfortranarray(self.points[support])
            coefficients = np.ascontiguousarray(coefficients[..., support])
            for start in range(0, len(points) if len(support) else 0, _BLOCK_ROWS):
                block = slice(start, start + _BLOCK_ROWS)
                distances = compute_squared_distances(points[block], centers)
                scores[s, :, block] = self._compute_scores(s, distances, coefficients)
        return scores.reshape(len(self.grid), *scores.shape[2:])

    def make_predictor(self, weights: np.ndarray) -> KernelPredictor:
        """The sum of all solutions, with `weights` (splits, M)."""
        weights = weights.reshape(self.gaps.shape[:3]).astype(np.float32)
        is_served = weights > 0
        support = np.flatnonzero(self.coefficients[is_served].any(axis=(0, 1)))
        machines = []
        for s in np.flatnonzero(is_served.any(axis=(0, 2))):
            coefficients = self.coefficients[:, s][is_served[:, s]][..., support]
            machine_weights = weights[:, s][is_served[:, s]]
            if not self.votes:
                # Scores are linear in the coefficients, so one machine replaces them all.
                coefficients = (machine_weights @ coefficients.transpose(2, 0, 1)).T[None]
            machine = KernelMachine.from_coefficients(
                self.grid.kernel,
                self.grid.sigmas[s],
                coefficients,
                machine_weights if self.votes else None,
            )
            machines.append(machine)
        return KernelPredictor.from_centers(self.space, self.points[support], machines)


class LocalAggregateTask(FitTask):
    """Fits and weights the whole grid on one subset of the rows."""

    result_type: ClassVar[type] = Aggregate

    config: AggregateConfig
    rows: Array
    roles: Array
    """(splits, rows) of _UNUSED, _TRAIN or _VALIDATION."""
    weights: Array
    """The rows' training weights, with class weights computed on the whole table."""
    holdout_rows: Array
    index: int
    n_tasks: int

    def run(self, data: TrainingData) -> Aggregate:
        budget = data.runtime.budget.allocate_for_task(
            self.index, self.n_tasks, data.runtime.threads
        )
        splits = [
            Split(np.flatnonzero(roles == _TRAIN), np.flatnonzero(roles == _VALIDATION))
            for roles in self.roles
        ]
        subset = replace(
            data.take(self.rows, splits=splits, runtime=Runtime(threads=1, budget=budget)),
            weights=self.weights,
            # One calibrator serves all subsets, so none may use a metric that fits its own.
            metric=Metric(metric="error_rate"),
            holdout=None if data.holdout is None else data.holdout.take(self.holdout_rows),
        )
        return fit_aggregate(subset, self.config)


def fit_local_aggregates(data: TrainingData, config: AggregateConfig) -> Aggregate:
    """One aggregate per region of a partition. Reported weights are averaged by row count."""
    (n, k), holdout = data.targets.shape, _get_holdout_features(data)
    rng = data.splitter.create_rng("partition")
    partition, subsets = partition_rows(data.X, ROWS_PER_PARTITION, rng)
    holdout_rows, no_rows = partition.assign_rows(holdout), np.arange(0)
    roles = np.full((len(data.splits), n), _UNUSED, np.int8)
    # Each validation row's position in the concatenated scores.
    positions, n_scores = np.empty(roles.shape, np.int32), 0
    for fold, split in enumerate(data.splits):
        roles[fold, split.train], roles[fold, split.validation] = _TRAIN, _VALIDATION
        positions[fold, split.validation] = n_scores + np.arange(len(split.validation))
        n_scores += len(split.validation)
    weights = data.metric.compute_training_weights(data.y, data.weights)
    tasks = [
        LocalAggregateTask(
            config=config,
            rows=subset.rows,
            roles=roles[:, subset.rows],
            weights=weights[subset.rows],
            holdout_rows=holdout_rows.get(subset.region, no_rows) if subset.is_served else no_rows,
            index=index,
            n_tasks=len(subsets),
        )
        for index, subset in enumerate(subsets)
    ]
    fits: list[Aggregate] = data.run_tasks(tasks, stage="fitting local models")

    served = [fit.predictor for fit, subset in zip(fits, subsets, strict=True) if subset.is_served]
    sizes = [len(subset.rows) for subset in subsets]
    merged = Aggregate(
        predictor=KernelPredictor.from_subsets(partition, served),
        weights=np.average([fit.weights for fit in fits], axis=0, weights=sizes),
        is_solved=np.any([fit.is_solved for fit in fits], axis=0),
        scores=np.empty((len(config.grid), n_scores, k), np.float32),
        cross_fitted=np.empty((n_scores, k), np.float32),
        holdout_scores=np.empty((len(config.grid), len(holdout), k), np.float32),
        duality_gap=max(fit.duality_gap for fit in fits),
    )
    # Popping frees each subset's scores once they are copied.
    for task in reversed(tasks):
        fit, indices = fits.pop(), positions[:, task.rows][task.roles == _VALIDATION]
        merged.scores[:, indices], merged.cross_fitted[indices] = fit.scores, fit.cross_fitted
        merged.holdout_scores[:, task.holdout_rows] = fit.holdout_scores
    return merged
