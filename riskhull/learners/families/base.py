"""The interface of a family, which sizes its configurations to fit one round's budget."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from riskhull.learners import portfolio
from riskhull.learners.base import CandidateTask
from riskhull.learners.binning import count_tree_features
from riskhull.learners.portfolio import Config, ConfigTable, Context, Tag
from riskhull.learners.targets import compute_skewness
from riskhull.training.data import TrainingData
from riskhull.training.resources import DataShape, ResourceCost

_MIN_PILOT_ROWS = 800
_MIN_SKEWNESS = 0.5
_MIN_BUDGET_SECONDS, _BUDGET_GROWTH = 1e-3, 1.5

type TaskFilter = Callable[[CandidateTask], bool]


class TrialSummary(NamedTuple):
    """A finished task, its mean best iteration, and its candidates' weights in the blend."""

    task: Any
    best_iteration: float
    weights: np.ndarray


@dataclass(frozen=True)
class RoundBudget:
    """The estimated seconds of work that one family may propose in one round."""

    data: TrainingData
    seconds: float
    round_index: int
    folds: tuple[int, ...]
    history: tuple[TrialSummary, ...] = ()
    """The family's earlier trials."""
    is_required: bool = False
    """Whether the fit has no other model, so that the family must propose a full trial."""
    is_last_round: bool = False
    """Whether no round can follow, so that exploratory trials would be wasted."""
    accepts: TaskFilter | None = None
    """Restricts the tasks that may be proposed."""

    @property
    def has_pilot_rows(self) -> bool:
        """Whether one fold has enough rows to reject a candidate."""
        return len(self.data.splits[self.folds[-1]].validation) >= _MIN_PILOT_ROWS

    @property
    def allows_pilot(self) -> bool:
        """Whether a pilot trial may be the family's only one in this round."""
        is_optional = not (self.round_index or self.is_required or self.is_last_round)
        return is_optional and self.has_pilot_rows

    @property
    def is_only_round(self) -> bool:
        """Whether the fit has one round, and another family already supplies its model."""
        return self.is_last_round and not (self.round_index or self.is_required)

    def estimate_seconds(self, task: CandidateTask) -> float:
        """The work of `task` on all folds."""
        parts = task.split_by_folds(self.data, self.folds)
        return sum(part.estimate_seconds(self.data) for part in parts)

    def select_untried[Task: CandidateTask](self, tasks: Iterable[Task]) -> list[Task]:
        tried = [task.get_configuration() for task, *_ in self.history if not task.is_pilot]
        return [t for t in filter(self.accepts, tasks) if t.get_configuration() not in tried]

    def select_affordable[Task: CandidateTask](self, tasks: Iterable[Task]) -> list[Task]:
        """Take tasks in order, skipping those that exceed the remaining seconds."""
        remaining, selected = self.seconds, []
        for task in tasks:
            if (seconds := self.estimate_seconds(task)) <= remaining:
                selected.append(task)
                remaining -= seconds
        return selected


@dataclass(frozen=True, eq=False)
class Family:
    """A learner's configurations, and the policy that turns them into tasks."""

    configs: ConfigTable
    initial_fraction: float
    """Its budget in the first round, as a fraction of that round's target work."""

    def supports(self, shape: DataShape) -> bool:
        return True

    def estimate_cost(self, shape: DataShape) -> ResourceCost:
        """Its memory, and the time of its simplest model."""
        raise NotImplementedError

    def propose_tasks(self, data: TrainingData, budget: RoundBudget) -> Sequence[CandidateTask]:
        """The tasks for one round, without folds."""
        raise NotImplementedError

    def propose_accepted_tasks(
        self, budget: RoundBudget, max_seconds: float
    ) -> list[CandidateTask]:
        """Filter `propose_tasks`. The budget grows, up to `max_seconds`, until it covers a task."""
        while True:
            tasks = list(filter(budget.accepts, self.propose_tasks(budget.data, budget)))
            if tasks or budget.seconds >= max_seconds:
                return tasks
            seconds = max(_BUDGET_GROWTH * budget.seconds, _MIN_BUDGET_SECONDS)
            budget = replace(budget, seconds=min(seconds, max_seconds))

    def resolve_configs(self, data: TrainingData, budget: RoundBudget) -> dict[str, Config]:
        traits: dict[Tag, bool] = {
            "regression": data.is_regression,
            "skewed": compute_skewness(data) > _MIN_SKEWNESS,
            "squared_loss": data.metric.training_loss == "squared",
            "interpolation": not data.splitter.extrapolates,
        }
        tags = frozenset(tag for tag, holds in traits.items() if holds)
        n_rows, n_outputs = data.targets.shape
        context = Context(n_rows, count_tree_features(data), n_outputs, budget.round_index, tags)
        return portfolio.resolve_configs(self.configs, context)


def get_shape(data: TrainingData) -> DataShape:
    return DataShape(len(data.y), data.X.shape[1], data.targets.shape[1])
