"""The `candidates` option: checking a user's list of hyperparameters, and fitting exactly those."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from riskhull.core.errors import InputError
from riskhull.core.result import Hyperparameters
from riskhull.learners.additive import AdditiveTask
from riskhull.learners.base import CandidateTask
from riskhull.learners.boosted_trees import BoostingTask
from riskhull.learners.embedding_ridge import EmbeddingTask
from riskhull.learners.families.base import Family
from riskhull.learners.families.kernels import KernelFamily
from riskhull.learners.families.linear import AdditiveFamily
from riskhull.learners.hyperparameters import create_task, merge_tasks
from riskhull.learners.kernel_ridge import KernelTask
from riskhull.learners.targets import get_default_transform
from riskhull.learners.trend import TrendTask
from riskhull.methods.auto.trials import Trial, TrialLog, run_trials
from riskhull.model_selection.preparation import PreparedTable
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.tables.column import quote
from riskhull.training.data import TrainingData
from riskhull.training.resources import DataShape


def parse_candidates(
    candidates: Sequence[Hyperparameters], external_names: Sequence[str]
) -> dict[int, CandidateTask]:
    """The tasks by index, without the external candidates. Raises `InputError`."""
    tasks = {}
    for index, candidate in enumerate(candidates):
        try:
            if candidate.get("family") != "external":
                tasks[index] = create_task(candidate)
            elif (column := candidate.get("column")) not in external_names:
                raise ValueError(f"`column` must be in `candidate_columns`; got {column!r}")
            elif unknown := sorted(candidate.keys() - {"family", "column", "round"}):
                raise ValueError(f"'external' has no {quote(unknown[0])}. It has only `column`")
        except ValueError as error:
            raise InputError(f"`candidates[{index}]`: {error}.", field="candidates") from None
    return tasks


class TableTraits(NamedTuple):
    """What decides whether a task can be fitted."""

    shape: DataShape
    is_non_negative: bool
    """Whether it is a regression on a target with no negative value and a positive mean."""
    is_quantile: bool
    has_text: bool

    @classmethod
    def from_table(cls, prepared: PreparedTable) -> Self:
        n_classes, y, schema = len(prepared.target.classes), prepared.y, prepared.schema
        n_features = TableEncoder.estimate_feature_count(prepared.table, schema)
        return cls(
            DataShape(len(y), n_features, n_classes if n_classes > 2 else 1),
            is_non_negative=bool(not n_classes and y.min() >= 0 and y.any()),
            is_quantile=prepared.metric.target_quantile is not None,
            has_text=any(schema[name].type == "text" for name in prepared.table.names),
        )

    def find_conflict(self, task: CandidateTask) -> str | None:
        """The reason why `task` cannot be fitted on the table, or None."""
        (values,), (n_rows, n_features, n_outputs) = task.get_hyperparameters(), self.shape
        family, transform = values["family"], values.get("transform", "none")
        if transform != "none" and not self.is_non_negative:
            return f"`transform` {transform!r} needs a regression target that is never negative"
        if (transform == "log" and type(task) not in (AdditiveTask, KernelTask)) or (
            transform == "log link" and isinstance(task, KernelTask)
        ):
            return f"{family!r} does not support the `transform` {transform!r}"
        if isinstance(task, BoostingTask) and task.init_model:
            if n_outputs > 1 or self.is_quantile:
                return f"`init` {values['init']!r} supports neither many classes nor a quantile"
            task = task.init_model
        if isinstance(task, TrendTask) and n_outputs > 1:
            return "'trend' supports only regression and two classes"
        if isinstance(task, EmbeddingTask) and not self.has_text:
            return f"{family!r} needs a column of free text"
        if (
            isinstance(task, AdditiveTask)
            and min(n_rows, n_features) > AdditiveFamily.MAX_GRAM_SIZE
        ):
            return (
                f"{family!r} supports {AdditiveFamily.MAX_GRAM_SIZE:,} features; got {n_features:,}"
            )
        if isinstance(task, KernelTask) and n_rows > KernelFamily.MAX_ROWS:
            return f"{family!r} supports {KernelFamily.MAX_ROWS:,} rows; got {n_rows:,}"
        return None


def run_candidates(data: TrainingData, candidates: Sequence[Hyperparameters]) -> TrialLog:
    """Validate `candidates` on all folds. Under a time budget, only the first is certain to run."""
    tasks = []
    for candidate in candidates:
        task = create_task(candidate)
        if "transform" in type(task).model_fields and not isinstance(task, KernelTask):
            task = create_task({"transform": get_default_transform(data)} | candidate)
        if data.encoded.embeddings.shape[1] or not isinstance(task, EmbeddingTask):
            tasks.append(task)
    folds = tuple(range(len(data.splits)))
    tasks = [task.with_params(is_required=not i) for i, task in enumerate(merge_tasks(tasks))]
    rows = np.concatenate([split.validation for split in data.splits])
    return TrialLog(folds, rows, run_fixed_tasks(data, tasks, folds, (0.05, 0.9)))


def run_fixed_tasks(
    data: TrainingData,
    tasks: Sequence[CandidateTask],
    folds: tuple[int, ...],
    span: tuple[float, float],
) -> list[Trial]:
    """Run tasks that no family of the portfolio proposed."""
    family = Family(configs={}, initial_fraction=0.0)
    return run_trials(data, [(family, task) for task in tasks], folds, span, 1.0)
