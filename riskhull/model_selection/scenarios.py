"""Detection of scenarios: the kinds of new row that a table suggests, each with its splitter."""

from dataclasses import dataclass, replace

import numpy as np

from riskhull.core.options import JobOptions
from riskhull.core.result import ScenarioName
from riskhull.model_selection.dependence import measure_dependence
from riskhull.model_selection.duplicates import make_grouping_notice, merge_groups
from riskhull.model_selection.entities import encode_entities, find_entity_columns, has_entity_name
from riskhull.model_selection.near_duplicates import find_near_duplicates
from riskhull.model_selection.preparation import PreparedTable
from riskhull.model_selection.splitters import Splitter
from riskhull.model_selection.time_columns import find_time_columns

_MAX_TESTED_COLUMNS = 3


@dataclass(frozen=True)
class Scenario:
    """A kind of new row, and the splitter whose validation rows simulate it."""

    name: ScenarioName
    column: str | None
    splitter: Splitter

    def take(self, rows: np.ndarray) -> Scenario:
        return replace(self, splitter=self.splitter.take(rows))


def get_requested_scenario(prepared: PreparedTable, options: JobOptions) -> Scenario:
    names = prepared.schema.role_columns
    if options.time_column is not None:
        return Scenario("later_rows", names["time_column"], prepared.splitter)
    splitter = prepared.splitter
    if prepared.folds is not None:
        splitter = splitter.with_folds(prepared.folds)
    if options.group_column is not None:
        return Scenario("new_groups", names["group_column"], splitter)
    return Scenario("like_training", None, splitter)


def detect_scenarios(
    prepared: PreparedTable, options: JobOptions
) -> tuple[PreparedTable, list[Scenario]]:
    """Return the updated rows, and the requested scenario followed by the detected ones.

    Detection changes the splits, and leaves each column's type as it is. The exception is an
    integer under a name such as `store`, which becomes a category like one under `store_id`.
    """
    is_given = options.time_column is not None or options.fold_column is not None
    if options.validation == "random" or is_given:
        return prepared, [get_requested_scenario(prepared, options)]
    # The user's own predictions would explain any dependence, and would resemble duplicates.
    candidates = [each.name for each in prepared.schema.columns if each.role == "candidate"]
    searched = replace(prepared, table=prepared.table.without(candidates))
    new_groups = None if options.group_column else _detect_new_groups(searched)
    later_rows = _detect_later_rows(searched)
    if new_groups is not None and (name := new_groups.column) is not None:
        if prepared.schema[name].type == "number" and has_entity_name(prepared.table.column(name)):
            prepared = _convert_to_category(prepared, name)
    elif options.group_column is None and options.repeated_rows != "independent":
        prepared, clusters = _group_near_duplicates(prepared)
        # Rows that are close in time form clusters too, and `later_rows` already separates them.
        new_groups = None if later_rows else clusters
    detected = [scenario for scenario in (new_groups, later_rows) if scenario]
    if prepared.is_holdout is not None:
        training_rows = np.flatnonzero(~prepared.is_holdout)
        detected = [
            s for s in detected if len(training_rows) and s.take(training_rows).splitter.can_split
        ]
    return prepared, [get_requested_scenario(prepared, options), *detected]


def _convert_to_category(prepared: PreparedTable, name: str) -> PreparedTable:
    columns = [
        replace(column, categorical=True) if column.name == name else column
        for column in prepared.table.columns
    ]
    table, schema = prepared.table.with_columns(columns), prepared.schema.with_category(name)
    return replace(prepared, table=table, schema=schema)


def _detect_new_groups(prepared: PreparedTable) -> Scenario | None:
    rng = prepared.splitter.create_rng("entities")
    best, best_score = None, 0.0
    candidates = find_entity_columns(prepared.table, prepared.schema, rng)
    for column, may_be_measurement in candidates[:_MAX_TESTED_COLUMNS]:
        keys = encode_entities(column)
        if not (splitter := _add_groups(prepared.splitter, keys)).can_split:
            continue
        if may_be_measurement:
            values = prepared.schema[column.name].format.parse(column).values
            keys = np.unique(values, return_inverse=True, equal_nan=False)[1]
        score = measure_dependence(
            prepared, column.name, keys, ordered=False, may_be_measurement=may_be_measurement
        )
        if score > best_score:
            best, best_score = Scenario("new_groups", column.name, splitter), score
    return best


def _detect_later_rows(prepared: PreparedTable) -> Scenario | None:
    times_by_column = find_time_columns(prepared.table, prepared.schema)
    best, best_score = None, 0.0
    for name, times in list(times_by_column.items())[:_MAX_TESTED_COLUMNS]:
        splitter = prepared.splitter.with_times(times)
        if not splitter.can_split:
            # If all groups start together, later rows belong to known groups, as in a panel.
            splitter = splitter.with_groups(None)
        if splitter.can_split:
            score = measure_dependence(prepared, name, times, ordered=True)
            if score > best_score:
                best, best_score = Scenario("later_rows", name, splitter), score
    return best


def _group_near_duplicates(prepared: PreparedTable) -> tuple[PreparedTable, Scenario | None]:
    """Group true duplicates. Clusters are entities without an id, and get their own scenario."""
    duplicates = None if prepared.has_natural_duplicates else find_near_duplicates(prepared)
    if duplicates is None:
        return prepared, None
    splitter = _add_groups(prepared.splitter, duplicates.codes)
    if not splitter.can_split:
        return prepared, None
    if duplicates.are_clusters:
        return prepared, Scenario("new_groups", None, splitter)
    notice = make_grouping_notice(splitter.n_rows - splitter.n_groups, "copies or near copies")
    notices = [*(each for each in prepared.notices if each.code != notice.code), notice]
    return replace(prepared, splitter=splitter, repeated_rows="grouped", notices=notices), None


def _add_groups(splitter: Splitter, codes: np.ndarray) -> Splitter:
    return splitter.with_groups(merge_groups(splitter.groups, codes))
