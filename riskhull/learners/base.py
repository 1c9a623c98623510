"""The interface of a learner: a serializable task whose fields are its configuration."""

import threading
from collections.abc import Callable, Hashable, Sequence
from functools import wraps
from typing import Any, ClassVar, Self

import numpy as np

from riskhull.core.result import Hyperparameters
from riskhull.core.serialization import Array, Serializable
from riskhull.model_selection.splitters import Split
from riskhull.predictors import Predictor
from riskhull.training.data import TrainingData
from riskhull.training.tasks import FitTask

# Early stopping on fewer rows would bias their scores optimistically, so such folds stop jointly.
_MIN_EARLY_STOPPING_ROWS = 1000
# Below this size, folds that determine a refit's iteration count also stop jointly.
_MAX_JOINT_REFIT_ROWS = 50_000


class TaskResult(Serializable):
    """The output of one task, for its c candidates."""

    predictor: Predictor | None = None
    """None if the task was skipped for lack of time. A pilot trial may also omit it."""
    fold_scores: dict[int, Array] = {}  # noqa: RUF012
    """(c, m, k) validation scores by fold. A pilot trial's may be NaN."""
    holdout_scores: Array | None = None
    """(c, s, k)"""
    best_iteration: int = 0
    fitted_params: dict[str, int | float] = {}  # noqa: RUF012
    """Reported with the hyperparameters, as the maximum over the task's results."""


class CandidateTask(FitTask):
    """Fits one or more candidates that share computation, on some folds or on all rows."""

    result_type = TaskResult
    family: ClassVar[str]
    stops_early: ClassVar[bool] = False
    """Whether it can return a model whenever its time budget expires."""
    size_params: ClassVar[tuple[str, ...]] = ()
    """The hyperparameters that set the amount of work, and do not identify a configuration."""
    candidate_params: ClassVar[tuple[str, ...]] = ()
    """The hyperparameters in which the candidates of one task differ."""
    grid_field: ClassVar[str | None] = None
    """The tuple field that has an entry for each candidate, if a task can have several."""

    random_state: int = 0
    """Distinguishes repeats of a configuration. It is combined with the job's seed."""
    round_index: int = 0
    is_pilot: bool = False
    """Whether it scores only some rows, to test whether its family deserves more work."""
    is_required: bool = True
    """Whether it runs even if the time budget has expired."""
    folds: tuple[int, ...] = ()
    """Empty for the fit on all rows."""
    time_fraction: float = 1.0
    """The fraction of the remaining time budget that it may use."""

    def get_hyperparameters(self) -> list[Hyperparameters]:
        """Each candidate's complete hyperparameters: the subclass's fields, `params` flattened."""
        values: dict[str, Any] = {"family": self.family}
        for name, value in self:
            if name not in CandidateTask.model_fields:
                values |= value._asdict() if name == "params" else {name: value}
        return [values | {"random_state": self.random_state}]

    @classmethod
    def from_hyperparameters(cls, values: dict[str, Any]) -> Self:
        """The inverse of `get_hyperparameters`, for one candidate."""
        fields = {name: value for name, value in values.items() if name in cls.model_fields}
        if params := cls.model_fields.get("params"):
            params_type: Any = params.annotation
            fields["params"] = params_type(*(values[name] for name in params_type._fields))
        return cls(**fields)

    def get_configuration(self, *excluded: str) -> list[Hyperparameters]:
        """The hyperparameters without `size_params` and `excluded`."""
        excluded += self.size_params
        return [
            {name: value for name, value in candidate.items() if name not in excluded}
            for candidate in self.get_hyperparameters()
        ]

    def estimate_seconds(self, data: TrainingData) -> float:
        """The run time on one typical core without early stopping. Must be deterministic."""
        raise NotImplementedError

    def estimate_used_fraction(self, result: TaskResult) -> float:
        """The fraction of `estimate_seconds` that was used before early stopping."""
        return 1.0

    def fit(self, data: TrainingData) -> TaskResult:
        """Fit, and score the folds' validation rows and the holdout rows."""
        raise NotImplementedError

    def run(self, data: TrainingData) -> TaskResult:
        min_seconds = self.estimate_seconds(data) * (0.25 if self.stops_early else 1)
        has_time = data.runtime.budget.remaining_seconds > min_seconds
        return self.fit(data) if self.is_required or has_time else TaskResult()

    def extrapolates_linearly(self, data: TrainingData) -> bool:
        """Whether its predictions continue linearly outside the training range."""
        return False

    def with_params(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def split_by_folds(self, data: TrainingData, folds: Sequence[int]) -> list[Self]:
        """The tasks that together validate `folds`."""
        folds = folds[-1:] if self.is_pilot else folds
        min_rows = min(len(data.splits[fold].validation) for fold in folds)
        if min_rows < _MIN_EARLY_STOPPING_ROWS or (
            data.splitter.requires_refit and len(data.y) < _MAX_JOINT_REFIT_ROWS
        ):
            return [self.with_params(folds=tuple(folds))]
        return [self.with_params(folds=(fold,)) for fold in folds]

    def make_refit_task(self, data: TrainingData, results: Sequence[TaskResult]) -> Self | None:
        """The task that fits the served model on all rows, or None to serve the fold models."""
        return self.with_params(folds=()) if data.splitter.requires_refit else None

    def select_served_results(
        self, data: TrainingData, results: Sequence[TaskResult]
    ) -> Sequence[TaskResult]:
        """The results whose mean is the candidate."""
        return data.splitter.select_served_fits(results)

    def build_predictor(self, predictors: Sequence[Any], weights: np.ndarray) -> Predictor:
        """The sum of the candidates with these `weights`, each averaged over `predictors`."""
        return predictors[0].merge_members(predictors[1:], float(weights[0]))

    def get_splits(self, data: TrainingData) -> list[Split]:
        rows = np.arange(len(data.y))
        return [data.splits[fold] for fold in self.folds] or [Split(rows, rows[:0])]

    def count_training_rows(self, data: TrainingData) -> int:
        return sum(len(data.splits[fold].train) for fold in self.folds) or len(data.y)

    def get_statistics_fold(self, data: TrainingData, index: int) -> int | None:
        """The fold whose training rows give feature statistics to split `index`; None for all rows.

        If the served model has to extrapolate, a fold model must not see the range of later rows.
        """
        return self.folds[index] if self.folds and not data.splitter.allows_leave_one_out else None

    def create_rng(self, data: TrainingData, index: int = 0) -> np.random.Generator:
        """An independent stream for each configuration and split `index`.

        A candidate gets the same stream when it is fitted alone, or with fewer iterations.
        """
        fold = self.folds[index] + 1 if self.folds else 0
        return data.splitter.create_rng(
            str(self.get_configuration(*self.candidate_params)[0]), fold
        )

    def build_result(
        self, data: TrainingData, fits: Sequence[tuple[Any, np.ndarray]], best_iteration: int = 0
    ) -> TaskResult:
        """The result of one candidate, from each split's predictor and (m, k) validation scores."""
        predictors, scores = zip(*fits, strict=True)
        predictor = self.build_predictor(data.splitter.select_served_fits(predictors), np.ones(1))
        holdout = None if self.is_pilot else data.holdout
        return TaskResult(
            predictor=predictor,
            fold_scores={f: s[None].astype("f") for f, s in zip(self.folds, scores, strict=False)},
            holdout_scores=None if holdout is None else predictor.predict(holdout)[None],
            best_iteration=best_iteration,
        )


def cache_per_dataset[Value](compute: Callable[..., Value]) -> Callable[..., Value]:
    """Cache `compute(data, *keys)` on `data`, so that concurrent tasks evaluate it once."""

    @wraps(compute)
    def get_cached(data: TrainingData, *keys: Hashable) -> Value:
        cache = vars(data).setdefault("_cache", {})
        lock, values = cache.setdefault((compute, *keys), (threading.Lock(), []))
        with lock:
            if not values:
                values.append(compute(data, *keys))
        return values[0]

    return get_cached
