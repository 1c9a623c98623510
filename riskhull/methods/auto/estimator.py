"""The `Auto` estimator and its options."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from riskhull.core.errors import InputError
from riskhull.core.options import MAX_GRID, Task
from riskhull.core.result import Hyperparameters, Notice
from riskhull.core.runtime import Runtime
from riskhull.ensemble.stacking import fit_stacking_weights
from riskhull.learners.base import CandidateTask
from riskhull.learners.families import DEFAULT_FAMILIES
from riskhull.learners.hyperparameters import DEFAULT_TASKS, FamilyName
from riskhull.learners.targets import get_default_transform
from riskhull.methods.auto import candidate_columns as external
from riskhull.methods.auto.blend import blend_trials
from riskhull.methods.auto.candidates import (
    TableTraits,
    parse_candidates,
    run_candidates,
    run_fixed_tasks,
)
from riskhull.methods.auto.forecast import select_forecast
from riskhull.methods.auto.monotone import (
    MONOTONE_FAMILIES,
    build_constraints,
    check_task,
    disable_unseen_sentinels,
    resolve_directions,
)
from riskhull.methods.auto.presets import PresetName
from riskhull.methods.auto.scheduler import run_rounds
from riskhull.methods.auto.trials import TrialLog
from riskhull.model_selection.preparation import PreparedTable
from riskhull.model_selection.splitters import KFold, Split, Splitter
from riskhull.pipeline.estimator import Estimator
from riskhull.pipeline.forecast_data import ForecastData, ForecastSelection
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.schema.schema import Schema
from riskhull.tables.column import format_list, quote
from riskhull.tables.table import Table
from riskhull.training.data import TrainingData
from riskhull.training.resources import DataShape, ResourceCost
from riskhull.training.selection import Selection

# From this size the training fraction matters little, and four folds divide evenly among cores.
_LONG_TABLE_ROWS = 2500
# On a long table `fast` fits two folds, each with at least this many validation rows.
_FAST_FOLD_ROWS = 1000
_TIGHT_SECONDS_PER_ROW, _AMPLE_SECONDS_PER_ROW = 3e-5, 1e-3
_TYPICAL_CANDIDATES = 10
# A forecast cannot honor these, so with any of them a table of series is an ordinary table.
_NO_FORECAST_OPTIONS = (
    "holdout",
    "fold_column",
    "holdout_column",
    "exposure_column",
    "families",
    "candidates",
    "candidate_columns",
    "monotone",
)
_MAX_CANDIDATES = 200
_SKIP_CAUSES = "the time budget expired, the fit diverged, or its input features are absent"
_ADDITIVE_FAMILIES = frozenset({"linear", "additive", "trend"})


@dataclass(kw_only=True, repr=False, eq=False)
class Auto(Estimator):
    """A blend of boosted trees, neural networks, kernel machines, linear and additive models."""

    name: ClassVar[str] = "auto"
    tasks: ClassVar[tuple[Task, ...]] = ("classification", "regression")

    preset: Annotated[
        PresetName,
        Field(
            description="The amount of work. `fast` does about a quarter of `balanced`, and `best` "
            "up to 28 times as much. The result does not depend on the clock."
        ),
    ] = "balanced"
    families: Annotated[
        Annotated[list[FamilyName], Field(min_length=1)] | None,
        Field(description="The families to use. All when absent."),
    ] = None
    candidates: Annotated[
        Annotated[list[Hyperparameters], Field(min_length=1, max_length=_MAX_CANDIDATES)] | None,
        Field(
            description="The only candidates to fit: `hyperparameters` objects, as "
            "`result.weights` gives them. Each needs a `family`."
        ),
    ] = None
    candidate_columns: Annotated[
        Annotated[list[str], Field(max_length=MAX_GRID)] | None,
        Field(
            description="Columns of out-of-fold predictions from your own models: numbers, the "
            "positive class's probability, or the prefix of `NAME_LABEL` columns. They form the "
            "family `external`, and must be sent at prediction."
        ),
    ] = None
    monotone: Annotated[
        dict[str, Literal[-1, 0, 1]] | None,
        Field(
            description="By column, 1 if the value or the positive class's probability may only "
            "rise with it, and -1 if it may only fall."
        ),
    ] = None

    def resolve_options(self) -> Self:
        resolved = super().resolve_options()
        resolved._check_families()
        return resolved

    def _check_families(self) -> None:
        parse_candidates(self.candidates or (), self.candidate_columns or ())
        if "external" in (self.families or ()) and not self.candidate_columns:
            message = "`families` names 'external', which requires `candidate_columns`."
            raise InputError(message, field="families")
        fixed = [candidate["family"] for candidate in self.candidates or ()]
        if self.families and (
            others := [f for f in fixed if f not in (*self.families, "external")]
        ):
            message = f"`candidates` has the family {others[0]!r}, which `families` excludes."
            raise InputError(message, field="candidates")
        unsupported = [f for f in fixed or self.families or () if f not in MONOTONE_FAMILIES]
        if self._is_constrained and unsupported:
            raise InputError(
                f"The family {unsupported[0]!r} cannot keep `monotone`. Those that can are "
                f"{format_list(MONOTONE_FAMILIES)}.",
                field="candidates" if fixed else "families",
            )

    @property
    def _is_constrained(self) -> bool:
        return any((self.monotone or {}).values())

    @property
    def _is_additive(self) -> bool:
        """Whether the user asked for a model that shape functions describe."""
        return bool(self.families) and _ADDITIVE_FAMILIES.issuperset(self.families or ())

    def is_comparable(self) -> bool:
        return not (self.candidate_columns or self.monotone)

    def assign_roles(self, table: Table, schema: Schema) -> Schema:
        """Mark the candidate columns, and keep a constrained column a number."""
        changes = {}
        for name in self.candidate_columns or ():
            for column in external.find_columns(table, name):
                if column.name in schema.role_columns.values():
                    message = (
                        f"`candidate_columns` names {quote(column.name)}, as another option does."
                    )
                    raise InputError(message, field="candidate_columns")
                changes[column.name] = {"type": "number", "role": "candidate"}
        if changes and (exposure := schema.role_columns.get("exposure_column")) in table.names:
            changes[exposure] = {"type": "number", "role": "candidate"}  # It divides their values.
        schema = _update_schema(schema, changes)
        names = resolve_directions(table, schema, dict(self.monotone or {}))
        numeric = [name for name in names if schema[name].type != "duration"]
        return _update_schema(schema, {n: {"type": "number", "role": "feature"} for n in numeric})

    def check_fit(self, prepared: PreparedTable) -> None:
        if self.candidate_columns:
            external.check_values(prepared, self.candidate_columns)
        if self._is_constrained:
            check_task(prepared)
        if not (self.candidates or self.families):
            return
        traits = TableTraits.from_table(prepared)
        for index, task in parse_candidates(
            self.candidates or (), self.candidate_columns or ()
        ).items():
            if reason := traits.find_conflict(task):
                raise InputError(f"`candidates[{index}]`: {reason}.", field="candidates")
        for name in self._get_learned_families():
            if reason := traits.find_conflict(DEFAULT_TASKS[name]):
                raise InputError(f"`families`: {reason}.", field="families")

    def fit_encoder(self, prepared: PreparedTable, splits: list[Split]) -> TableEncoder:
        if not (self.candidate_columns or self.monotone):
            return super().fit_encoder(prepared, splits)
        # The detection of groups may have retyped a constrained column.
        schema = self.assign_roles(prepared.table, prepared.schema)
        table = prepared.table.without(external.get_input_names(prepared))
        encoder = super().fit_encoder(replace(prepared, table=table, schema=schema), splits)
        encoder = disable_unseen_sentinels(encoder, self._get_directions(prepared))
        return external.append_transformers(encoder, prepared)

    def _get_directions(self, prepared: PreparedTable) -> dict[str, int]:
        return resolve_directions(prepared.table, prepared.schema, dict(self.monotone or {}))

    def get_max_rows(self) -> int:
        return 2_000_000

    def estimate_cost(self, shape: DataShape) -> ResourceCost:
        """Shared memory adds up over the families, while a thread runs one family at a time."""
        costs = [
            family.estimate_cost(shape) for family in DEFAULT_FAMILIES if family.supports(shape)
        ]
        n_candidates = max(len(self.candidates or ()), _TYPICAL_CANDIDATES)
        score_bytes = 12 * n_candidates * shape.n_rows * shape.n_outputs
        return ResourceCost(
            shared_bytes=score_bytes + 50 * shape.n_rows + sum(cost.shared_bytes for cost in costs),
            thread_bytes=max(cost.thread_bytes for cost in costs),
            min_seconds=costs[0].min_seconds,
        )

    def make_splits(self, splitter: Splitter) -> list[Split]:
        n_folds, n_fitted = 5 if splitter.n_rows < _LONG_TABLE_ROWS else 4, None
        is_tight = (self.time_budget_s or math.inf) < _TIGHT_SECONDS_PER_ROW * splitter.n_rows
        if is_tight and not self.candidates:
            n_folds = 12  # Only some will be fitted, so each should train on nearly all rows.
        elif (self.time_budget_s or 0) > _AMPLE_SECONDS_PER_ROW * (splitter.n_rows + 5000):
            n_folds = 10
        elif self.preset == "best":
            n_folds *= 2
        elif self.preset == "fast" and splitter.n_rows >= 4 * _FAST_FOLD_ROWS:
            n_folds = min(splitter.n_rows // _FAST_FOLD_ROWS, 12)
            # The user's own folds and windows in time are not exchangeable, so all are kept.
            n_fitted = 2 if isinstance(splitter, KFold) else None
        # Forward folds are fewer, since each must span a realistic forecast horizon.
        return splitter.make_folds(n_folds, n_forward_folds=3)[:n_fitted]

    def get_forecast_conflict(self) -> str | None:
        if self.validation == "random":
            return "validation"
        return next((name for name in _NO_FORECAST_OPTIONS if getattr(self, name)), None)

    def get_auxiliary_method(self) -> Auto:
        # A request with `horizon` is about the future, so the other scenarios get little work.
        return replace(self, preset="fast") if self.horizon and self.preset == "balanced" else self

    def select_forecast(self, data: ForecastData, runtime: Runtime) -> ForecastSelection:
        method = self.get_auxiliary_method() if data.depends_on_time else self
        return select_forecast(data, method.select_candidates, runtime)

    def select_candidates(self, data: TrainingData) -> Selection:
        return self._blend_trials(data, self._run_learners(data))

    def reads_table(self) -> bool:
        return bool(self.candidate_columns or self.monotone)

    def select_for_table(self, data: TrainingData, training: PreparedTable) -> Selection:
        positive = None if self.positive_class is None else data.metric.positive
        names, directions = self.candidate_columns or [], self._get_directions(training)
        learner_data = external.drop_candidate_features(data, training) if names else data
        tasks, notices = external.create_tasks(data, training, names, positive)
        if directions:
            constraints, more = build_constraints(learner_data, training, directions, positive)
            learner_data = replace(learner_data, monotone_constraints=constraints)
            notices += more
        log = self._run_learners(learner_data)
        if tasks:
            trials = run_fixed_tasks(data, tasks, log.folds, (0.9, 0.9))
            if (reference := _compute_reference_scores(learner_data, log)) is not None:
                scores = {name: trial.scores[0] for name, trial in zip(names, trials, strict=True)}
                notices += external.report_in_sample_columns(data, log.rows, scores, reference)
            log.trials.extend(trials)
        selection = self._blend_trials(learner_data, log)
        return replace(
            selection, monotone_columns=[*directions], notices=selection.notices + notices
        )

    def _run_learners(self, data: TrainingData) -> TrialLog:
        families = self._get_learned_families()
        if not data.features or (self.families and not families):
            return run_candidates(data, [])
        if self.candidates:
            return run_candidates(data, self._get_fixed_candidates())
        if not (families or self._is_constrained):
            return run_rounds(data, DEFAULT_FAMILIES, self.preset)
        transform = get_default_transform(data)

        def accepts(task: CandidateTask) -> bool:
            values = task.get_hyperparameters()[0]
            # A sum of models with different links would not be additive.
            has_other_link = self._is_additive and values.get("transform") != transform
            return values["family"] in (families or MONOTONE_FAMILIES) and not has_other_link

        log = run_rounds(data, DEFAULT_FAMILIES, self.preset, accepts)
        if log.trials:
            return log
        # The portfolio proposes some families only for certain tables, such as `trend` for time.
        return run_candidates(data, [{"family": name} for name in families])

    def _get_learned_families(self) -> list[str]:
        return [name for name in self.families or () if name != "external"]

    def _get_fixed_candidates(self) -> list[Hyperparameters]:
        return [each for each in self.candidates or () if each["family"] != "external"]

    def _blend_trials(self, data: TrainingData, log: TrialLog) -> Selection:
        if not log.trials:
            option = "candidates" if self.candidates else "families"
            message = f"None of `{option}` could be fitted: {_SKIP_CAUSES}."
            raise InputError(message, field=option)
        selection, notices = blend_trials(data, log), []
        n_fitted = sum(each["family"] != "external" for each in selection.candidates)
        if (n_skipped := len(self._get_fixed_candidates()) - n_fitted) > 0:
            message = f"{n_skipped} of `candidates` could not be fitted: {_SKIP_CAUSES}."
            notices.append(Notice(code="candidates_skipped", message=message))
        is_monotone = self._is_constrained or self._is_additive
        return replace(selection, is_monotone=is_monotone, notices=notices)


def _compute_reference_scores(data: TrainingData, log: TrialLog) -> np.ndarray | None:
    """Out-of-fold scores that no external model influenced, or None without features."""
    if not log.trials and data.features:
        log = run_candidates(data, [{"family": "boosted trees", "early_stopping": True}])
    if not log.trials:
        return None
    return np.tensordot(fit_stacking_weights(data, log.rows, log.scores), log.scores, 1)


def _update_schema(schema: Schema, changes: dict[str, dict[str, str]]) -> Schema:
    if not changes:
        return schema
    columns = [column.model_copy(update=changes.get(column.name)) for column in schema.columns]
    return Schema(**dict(schema) | {"columns": columns})
