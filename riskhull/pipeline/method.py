"""The interface that a method implements, and that the pipeline calls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from riskhull.core.options import JOB_OPTION_NAMES, JobOptions, Task, validate_options
from riskhull.core.result import LeaderboardEntry
from riskhull.core.runtime import Runtime
from riskhull.diagnostics.assessment import Assessment, assess_selection
from riskhull.metrics import require_supported_metric
from riskhull.model_selection.preparation import PreparedTable
from riskhull.model_selection.splitters import Split, Splitter
from riskhull.pipeline.forecast_data import ForecastData, ForecastSelection
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.schema.schema import Schema
from riskhull.tables.table import Table
from riskhull.training.data import TrainingData
from riskhull.training.resources import DataShape, ResourceCost
from riskhull.training.selection import Selection


@dataclass(frozen=True)
class MethodFit:
    """A method's selection for one scenario, with its diagnostics."""

    method: str
    selection: Selection
    assessment: Assessment
    leaderboard: list[LeaderboardEntry] | None = None


class Method(JobOptions):
    """A subclass must define `name`, `tasks`, `select_candidates` and `estimate_cost`."""

    registry: ClassVar[dict[str, type[Method]]] = {}
    """The methods that error messages may suggest, by name. `methods.registry` fills it."""
    name: ClassVar[str]
    tasks: ClassVar[tuple[Task, ...]]
    metrics: ClassVar[tuple[str, ...] | None] = None
    """The metrics that it can select by, or None for all."""
    warm_up_options: ClassVar[tuple[dict[str, Any], ...]] = ({},)
    """Sets of options whose fits together run all of the method's compiled code."""

    def select_candidates(self, data: TrainingData) -> Selection:
        """Fit, validate and weight the candidates."""
        raise NotImplementedError

    def estimate_cost(self, shape: DataShape) -> ResourceCost:
        """Estimate the memory and the time that data of this shape needs."""
        raise NotImplementedError

    def get_forecast_conflict(self) -> str | None:
        """Return the option that rules out a forecast, or None if `select_forecast` can run."""
        return "method"

    def select_forecast(self, data: ForecastData, runtime: Runtime) -> ForecastSelection:
        """Fit, backtest and weight the candidates of a forecast."""
        raise NotImplementedError

    def get_auxiliary_method(self) -> Method:
        """Return the method for the scenarios beside a forecast: past rows and new series."""
        return self

    def get_max_rows(self) -> int:
        """Return the number of rows above which the table is subsampled, with a notice."""
        return 1_000_000

    def get_recipe(self) -> dict[str, Any]:
        """Return the `specs` and `options` from which `make_estimator` recreates this object."""
        options = validate_options(self)
        changed = {k: v for k, v in options.items() if v != getattr(type(self), k)}
        job_options = {k: changed.pop(k) for k in list(changed) if k in JOB_OPTION_NAMES}
        return {"specs": [{"name": self.name, **changed}], "options": job_options}

    def resolve_options(self) -> Self:
        """Return a validated copy, with defaults that depend on other options filled in."""
        return replace(self, **validate_options(self))

    def get_members(self) -> Sequence[Method]:
        """Return the methods that it runs."""
        return [self]

    def infer_defaults(self, prepared: PreparedTable) -> dict[str, Any]:
        """Return the values of its options whose defaults depend on other options or the table."""
        return {}

    def is_standardized(self) -> bool:
        """Return whether numeric columns are standardized."""
        return self.standardize is not False

    def get_most_restrictive_method(self) -> Method:
        """Return the method whose `tasks` limit those of this one."""
        return self

    def is_comparable(self) -> bool:
        """Return whether it can run on the features and splits that a comparison shares."""
        return True

    def assign_roles(self, table: Table, schema: Schema) -> Schema:
        """Return `schema` with the types and roles that the method's own options require."""
        return schema

    def check_metric(self, prepared: PreparedTable) -> None:
        """Raise `InputError` if the method cannot select by the job's metric."""
        task = prepared.target.task
        supported = {name: m.metrics for name, m in self.registry.items() if task in m.tasks}
        require_supported_metric(prepared.metric, self.name, supported | {self.name: self.metrics})

    def check_fit(self, prepared: PreparedTable) -> None:
        """Raise `InputError` if the options conflict with each other or with the table."""

    def make_splits(self, splitter: Splitter) -> list[Split]:
        """Return the splits to validate on."""
        return splitter.make_folds()

    def fit_encoder(self, prepared: PreparedTable, splits: list[Split]) -> TableEncoder:
        """Fit the transformation from the table to the method's features."""
        return TableEncoder.fit(prepared.table, prepared.schema, standardize=self.is_standardized())

    def reads_table(self) -> bool:
        """Return whether fitting or assembly needs the table's values after they are encoded."""
        return True

    def select_for_table(self, data: TrainingData, training: PreparedTable) -> Selection:
        """Call `select_candidates`. Override it for options that name columns or classes."""
        return self.select_candidates(data)

    def fit_scenario(self, data: TrainingData, training: PreparedTable) -> MethodFit:
        """Select candidates on one scenario's data, and assess the selection."""
        selection = self.select_for_table(data, training)
        assessment = assess_selection(data, selection, training.y, training.target.classes)
        return MethodFit(self.name, selection, assessment)
