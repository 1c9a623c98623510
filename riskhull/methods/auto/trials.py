"""Running tasks on the folds and collecting their validation scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from riskhull.learners.base import CandidateTask, TaskResult
from riskhull.learners.families.base import Family
from riskhull.training.data import TrainingData

# A task may use this multiple of its planned fraction of a time budget.
_MAX_OVERRUN = 1.3


@dataclass(frozen=True)
class Trial:
    """One configuration, validated on the selected folds."""

    family: Family
    task: CandidateTask
    results: list[TaskResult]
    scores: np.ndarray
    """(c, m, k), concatenated by fold. NaN for the rows that a pilot trial did not score."""
    work: float
    """In estimated seconds."""


@dataclass(frozen=True)
class TrialLog:
    folds: tuple[int, ...]
    rows: np.ndarray
    """The folds' validation rows, concatenated."""
    trials: list[Trial] = field(default_factory=list)
    pilots: list[Trial] = field(default_factory=list)

    @property
    def scores(self) -> np.ndarray:
        """(M, m, k) for all candidates of `trials`."""
        return np.concatenate([trial.scores for trial in self.trials])

    def split_weights(self, weights: np.ndarray) -> list[np.ndarray]:
        """Split the candidates' `weights` (M,) by trial."""
        return np.split(weights, np.cumsum([len(trial.scores) for trial in self.trials])[:-1])


def run_trials(
    data: TrainingData,
    proposals: Sequence[tuple[Family, CandidateTask]],
    folds: tuple[int, ...],
    span: tuple[float, float],
    time_fraction: float,
) -> list[Trial]:
    """The trials that finish within `time_fraction` of the remaining time."""
    subtasks = [task.split_by_folds(data, folds) for _, task in proposals]
    queue = [part for parts in subtasks for part in parts]
    pending, trials = iter(run_longest_first(data, queue, span, time_fraction)), []
    for (family, task), parts in zip(proposals, subtasks, strict=True):
        results = [next(pending) for _ in parts]
        if not all(result.fold_scores for result in results):
            continue
        by_fold = {
            fold: scores for result in results for fold, scores in result.fold_scores.items()
        }
        c, _, k = next(iter(by_fold.values())).shape
        missing = (np.full((c, len(data.splits[f].validation), k), np.nan, "f") for f in folds)
        scores = np.concatenate([*map(by_fold.get, folds, missing, strict=True)], axis=1)
        if task.is_pilot or np.isfinite(scores).all():
            work = sum(
                part.estimate_seconds(data) * part.estimate_used_fraction(result)
                for part, result in zip(parts, results, strict=True)
            )
            results = [result.model_copy(update={"fold_scores": {}}) for result in results]
            trials.append(Trial(family, task, results, scores, work))
    return trials


def run_longest_first(
    data: TrainingData,
    tasks: Sequence[CandidateTask],
    span: tuple[float, float],
    time_fraction: float,
) -> list[TaskResult]:
    """Run `tasks` by descending cost, which balances the threads; return results in input order."""
    seconds = np.array([task.estimate_seconds(data) for task in tasks])
    order, queue = np.argsort(-seconds, kind="stable"), []
    backlogs = np.cumsum(seconds[order][::-1])[::-1] + seconds.sum() * (1 / time_fraction - 1)
    for index, backlog in zip(order, backlogs, strict=True):
        fraction = min(_MAX_OVERRUN * data.runtime.threads * seconds[index] / backlog, 1.0)
        fraction = fraction if data.runtime.budget.is_limited else 1.0
        queue.append(tasks[index].with_params(time_fraction=fraction))
    results = data.run_tasks(queue, stage="fitting candidates", span=span) if queue else []
    return [results[index] for index in np.argsort(order)]
