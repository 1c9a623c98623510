"""Compares methods on the same splits, and serves the best with a selection-corrected estimate."""

import time
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from riskhull.core.errors import InputError
from riskhull.core.options import JOB_OPTION_NAMES, Task, get_option_fields
from riskhull.core.runtime import Runtime
from riskhull.diagnostics.assessment import assess_selection
from riskhull.diagnostics.leaderboard import MethodResult, rank_methods
from riskhull.methods.registry import METHODS
from riskhull.model_selection.preparation import PreparedTable
from riskhull.pipeline.estimator import Estimator
from riskhull.pipeline.method import MethodFit
from riskhull.tables.column import format_list, quote
from riskhull.training.data import TrainingData
from riskhull.training.resources import DataShape, ResourceCost
from riskhull.training.selection import Selection
from riskhull.training.tasks import FitTask

MAX_METHODS = 12
# From this size, one method's tasks keep all workers busy, so methods run sequentially.
_MIN_SEQUENTIAL_ROWS = 100_000


def create_method(spec: dict[str, Any], options: dict[str, Any]) -> Estimator:
    """Create the method that `spec` names, with its options and the job's `options`."""
    method_options = dict(spec)
    if (name := method_options.pop("name", None)) not in METHODS:
        raise InputError(
            f"There is no method {quote(name)}. The methods are {format_list(list(METHODS))}.",
            field="methods",
        )
    valid_names = get_option_fields(METHODS[name]).keys() - JOB_OPTION_NAMES
    if unknown := sorted(method_options.keys() - valid_names):
        raise InputError(
            f"`{name}` has no option {format_list(unknown)} of its own. Options that all methods "
            "take are given once, for the whole job.",
            field="methods",
        )
    return METHODS[name](**method_options, **options)


@dataclass(frozen=True)
class TimedSelection:
    selection: Selection
    seconds: float


def _time_selection(method: Estimator, data: TrainingData, runtime: Runtime) -> TimedSelection:
    started = time.monotonic()
    selection = method.select_candidates(replace(data, runtime=runtime))
    return TimedSelection(selection, time.monotonic() - started)


class SelectByMethod(FitTask):
    """Runs one method's whole selection."""

    result_type: ClassVar[type] = TimedSelection
    recipe: dict[str, Any]

    def run(self, data: TrainingData) -> TimedSelection:
        """Run the method's own tasks on this machine only."""
        method = create_method(self.recipe["specs"][0], self.recipe["options"])
        local_runtime = Runtime(data.runtime.threads, data.runtime.memory_mb)
        return _time_selection(method.resolve_options(), data, local_runtime)


@dataclass(kw_only=True, repr=False, eq=False)
class MethodComparison(Estimator):
    """Validates several methods on the same rows and splits, and serves the best.

    `result_.leaderboard` says how far each is behind, and which are tied with the best.
    """

    name: ClassVar[str] = "comparison"
    tasks: ClassVar[tuple[Task, ...]] = ("classification", "regression")

    methods: Annotated[
        Annotated[list[Any], Field(min_length=2, max_length=MAX_METHODS)] | None,
        Field(
            description="The methods: names, estimators, or specs such as "
            "`{'name': 'rhm', 'kernel': 'gaussian'}`."
        ),
    ] = None

    def resolve_options(self) -> Self:
        """Return a validated copy whose `methods` are specs."""
        resolved = super().resolve_options()
        if resolved.methods is None:
            raise InputError("`methods` must name the methods to compare.", field="methods")
        resolved.methods = [_to_spec(method) for method in resolved.methods]
        if incomparable := [m.name for m in resolved.get_members() if not m.is_comparable()]:
            raise InputError(
                f"With these options, `{incomparable[0]}` solves a different problem than the "
                "other methods. Fit it on its own.",
                field="methods",
            )
        return resolved

    def get_members(self) -> list[Estimator]:
        """Create the compared methods, with the job's options."""
        options = {name: getattr(self, name) for name in JOB_OPTION_NAMES}
        return [create_method(spec, options).resolve_options() for spec in self.methods or ()]

    def get_recipe(self) -> dict[str, Any]:
        """Return the members' specs and their shared options."""
        members = self.resolve_options().get_members()
        return super().get_recipe() | {"specs": [m.get_recipe()["specs"][0] for m in members]}

    def get_most_restrictive_method(self) -> Estimator:
        """Return the member with the minimum number of supported tasks."""
        members = sorted(self.get_members(), key=lambda method: len(method.tasks))
        if conflicting := [m for m in members if not set(m.tasks) >= set(members[0].tasks)]:
            raise InputError(
                f"`{members[0].name}` does {members[0].tasks[0]} only, and `{conflicting[0].name}` "
                f"{conflicting[0].tasks[0]} only, so they cannot be compared.",
                field="methods",
            )
        return members[0]

    def check_fit(self, prepared: PreparedTable) -> None:
        """Check every member."""
        for method in self.get_members():
            method.check_metric(prepared)
            method.check_fit(prepared)

    def get_max_rows(self) -> int:
        """Return the minimum of the members' limits."""
        return min(method.get_max_rows() for method in self.get_members())

    def estimate_cost(self, shape: DataShape) -> ResourceCost:
        """Add the members' costs, since they may run concurrently."""
        costs = [method.estimate_cost(shape) for method in self.get_members()]
        combine = sum if shape.n_rows < _MIN_SEQUENTIAL_ROWS else max
        return ResourceCost(
            shared_bytes=sum(cost.shared_bytes for cost in costs),
            thread_bytes=combine(cost.thread_bytes for cost in costs),
            min_seconds=sum(cost.min_seconds for cost in costs),
        )

    def fit_scenario(self, data: TrainingData, training: PreparedTable) -> MethodFit:
        """Return the best member's fit, with an estimate that is corrected for the selection."""
        members, classes = self.get_members(), training.target.classes
        selections = self._run_members(members, data)
        results = [
            MethodResult(
                spec=method.get_recipe()["specs"][0],
                rows=timed.selection.out_of_fold.rows,
                assessment=assess_selection(data, timed.selection, training.y, classes),
                seconds=timed.seconds,
            )
            for method, timed in zip(members, selections, strict=True)
        ]
        ranking = rank_methods(results, data.metric, data.confidence)
        selection = selections[ranking.best_index].selection
        out_of_fold = selection.out_of_fold.take(ranking.shared_indices)
        selection = replace(selection, out_of_fold=out_of_fold)
        name = members[ranking.best_index].name
        return MethodFit(name, selection, ranking.assessment, ranking.leaderboard)

    def _run_members(self, members: list[Estimator], data: TrainingData) -> list[TimedSelection]:
        runtime, count = data.runtime, len(members)
        if len(data.y) < _MIN_SEQUENTIAL_ROWS and not runtime.budget.is_limited:
            tasks = [SelectByMethod(recipe=method.get_recipe()) for method in members]
            return data.run_tasks(tasks, stage="comparing methods")
        return [
            _time_selection(method, data, runtime.allocate_for_task(index, count))
            for index, method in enumerate(members)
        ]


def _to_spec(method: Any) -> dict[str, Any]:
    if isinstance(method, Estimator):
        recipe = method.get_recipe()
        return recipe["specs"][0] | recipe["options"]
    return dict(method) if isinstance(method, dict) else {"name": method}
