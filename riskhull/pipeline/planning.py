"""Validates a fit's inputs, splits off the holdout, and sizes the fit to its memory and time."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from riskhull.core.limits import MB, TooLargeError
from riskhull.core.result import Notice
from riskhull.core.runtime import Runtime
from riskhull.model_selection.holdout import select_holdout
from riskhull.model_selection.preparation import PreparedTable, check_usable_features, prepare_table
from riskhull.model_selection.scenarios import Scenario, detect_scenarios, get_requested_scenario
from riskhull.model_selection.splitters import Split
from riskhull.pipeline.forecast_data import estimate_forecast_bytes
from riskhull.pipeline.method import Method
from riskhull.pipeline.text_cost import TextCost
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.schema.schema import Schema
from riskhull.training.resources import DataShape

# Includes the loaded libraries, the compiled code and the text embeddings.
_INTERPRETER_BYTES = 270 * MB
# A smaller sample would represent the table poorly, so the fit is rejected instead.
_MIN_SAMPLE_FRACTION, _MIN_SAMPLE_ROWS = 0.25, 250
_SHRINK_FACTOR = 0.85
# For the scenarios that serve past rows and new series. The forecast itself uses every row.
_MAX_ROWS_BESIDE_FORECAST, _MAX_ROWS_BESIDE_HORIZON = 200_000, 4000
# The simplest model may use this fraction of a time budget. The rest allows for slow machines.
_PLANNED_TIME_FRACTION = 0.5


class ResourcePlan(NamedTuple):
    n_rows: int
    threads: int
    memory_mb: int
    """The estimated peak for `n_rows` and `threads`."""
    notice_code: str
    limit_description: str

    def make_sampling_notice(self, n_sampled_rows: int, n_total_rows: int) -> Notice:
        message = (
            f"{self.limit_description} restricted the fit to a random sample of "
            f"{n_sampled_rows:,} of the {n_total_rows:,} rows."
        )
        return Notice(code=self.notice_code, message=message)


@dataclass(frozen=True)
class FitPlan:
    prepared: PreparedTable
    scenarios: list[Scenario]
    """The requested scenario, followed by any detected ones. The last is the strictest."""
    holdout_split: Split | None
    resources: ResourcePlan
    depends_on_time: bool
    """Whether detection found that rows close in time have similar errors."""

    @property
    def memory_mb(self) -> int:
        return self.resources.memory_mb


def make_plan(
    method: Method,
    X: Any,
    y: Any,
    sample_weight: Any,
    runtime: Runtime,
    *,
    detect: bool,
    schema: Schema | None = None,
) -> FitPlan:
    """Plan a fit of `method`, whose options are resolved.

    `detect` runs the search for groups and time, which is too slow for validating a request.
    """
    restrictive = method.get_most_restrictive_method()
    name, tasks = restrictive.name, restrictive.tasks
    given = prepare_table(
        X,
        y,
        sample_weight=sample_weight,
        options=method,
        method=name,
        tasks=tasks,
        forecast_conflict=method.get_forecast_conflict(),
        known_schema=schema,
        assign_roles=method.assign_roles,
    )
    if given.series:
        # The forecast takes over these columns, and reports no bound on a holdout.
        method = replace(
            method, time_column=None, group_column=None, holdout=0, repeated_rows="independent"
        )
    check_usable_features(given.table, given.schema)
    method.check_metric(given)
    method.check_fit(given)
    if detect:
        prepared, scenarios = detect_scenarios(given, method)
    else:
        prepared, scenarios = given, [get_requested_scenario(given, method)]
    depends_on_time = any(scenario.name == "later_rows" for scenario in scenarios)
    if given.series:
        scenarios = [scenario for scenario in scenarios if scenario.name != "later_rows"]
    split = select_holdout(prepared, scenarios, method)
    resources = _plan_resources(method, given, len(split.validation) if split else 0, runtime)
    return FitPlan(prepared, scenarios, split, resources, depends_on_time)


def _plan_resources(
    method: Method, prepared: PreparedTable, n_holdout_rows: int, runtime: Runtime
) -> ResourcePlan:
    """Reduce threads before rows. The number of rows never depends on the number of threads."""
    table, n_classes = prepared.table, len(prepared.target.classes)
    n_features = TableEncoder.estimate_feature_count(table, prepared.schema)
    n_outputs = n_classes if n_classes > 2 else 1
    input_bytes = 8 * (table.n_rows + n_holdout_rows) * (len(prepared.input_names) + 6)
    max_rows, text_cost = (
        method.get_max_rows(),
        TextCost.from_table(table, prepared.schema, n_outputs),
    )
    if prepared.series:
        input_bytes += estimate_forecast_bytes(prepared, prepared.series)
        max_rows = _MAX_ROWS_BESIDE_HORIZON if method.horizon else _MAX_ROWS_BESIDE_FORECAST

    def estimate_seconds(n_rows: int) -> float:
        cost = method.estimate_cost(DataShape(n_rows, n_features, n_outputs))
        # The holdout is sampled along with the training rows.
        text_seconds = text_cost.estimate_seconds(n_rows + min(n_holdout_rows, n_rows))
        return (
            cost.min_seconds + text_seconds + n_rows * (1e-8 * n_features + 3e-7 * n_outputs + 1e-6)
        )

    def estimate_mb(n_rows: int, threads: int = 1) -> int:
        cost = method.estimate_cost(DataShape(n_rows, n_features, n_outputs))
        n_copied_columns = len(table.columns) if n_holdout_rows or n_rows < table.n_rows else 0
        encoded_bytes = 8 * n_rows * (n_features + n_copied_columns + 8 * n_outputs + 16)
        shared_bytes = _INTERPRETER_BYTES + input_bytes + encoded_bytes + cost.shared_bytes
        shared_bytes += text_cost.estimate_bytes(n_rows)
        return math.ceil((shared_bytes + threads * cost.thread_bytes) / MB)

    n_rows, threads = min(table.n_rows, max_rows), runtime.threads
    code, limit = "rows_sampled", "The method's row limit"
    max_seconds = _PLANNED_TIME_FRACTION * (method.time_budget_s or math.inf)
    while n_rows > _MIN_SAMPLE_ROWS and estimate_seconds(n_rows) > max_seconds:
        n_rows = int(n_rows * _SHRINK_FACTOR)
        code, limit = "time_budget", "The time budget"
    requested_rows = n_rows
    while estimate_mb(n_rows) > runtime.memory_mb:
        n_rows = int(n_rows * _SHRINK_FACTOR)
        code, limit = "rows_sampled", f"The memory limit of {runtime.memory_mb:,} MB"
        if n_rows < max(_MIN_SAMPLE_FRACTION * requested_rows, _MIN_SAMPLE_ROWS):
            raise TooLargeError(
                f"This fit needs about {estimate_mb(requested_rows):,} MB, and the limit is "
                f"{runtime.memory_mb:,} MB. Send fewer rows or columns, or raise the limit.",
                field="X",
            )
    while estimate_mb(n_rows, threads) > runtime.memory_mb:
        threads -= 1
    return ResourcePlan(n_rows, threads, estimate_mb(n_rows, threads), code, limit)
