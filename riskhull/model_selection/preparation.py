"""Validation of a fit's inputs: from X, y and the options to rows, a schema and a splitter."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from riskhull.core.errors import InputError
from riskhull.core.options import JobOptions, Task
from riskhull.core.result import Notice
from riskhull.metrics import Metric, create_metric, implies_classification, implies_regression
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.model_selection.duplicates import (
    Duplicates,
    classify_duplicates,
    find_equal_rows,
    merge_groups,
)
from riskhull.model_selection.exposure import (
    check_exposure_metric,
    compute_exposure_weights,
    convert_to_totals,
)
from riskhull.model_selection.leakage import detect_leakage
from riskhull.model_selection.role_columns import (
    compute_row_weights,
    encode_groups,
    find_role_columns,
    parse_exposures,
    parse_timestamps,
    parse_user_splits,
)
from riskhull.model_selection.series_detection import SeriesTable, detect_series
from riskhull.model_selection.splitters import Splitter, create_splitter
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.schema.schema import Schema, infer_schema
from riskhull.schema.target import (
    Target,
    find_missing_targets,
    make_dropped_rows_notice,
    make_missing_target_notices,
    to_target_column,
)
from riskhull.schema.task import fit_target, infer_task
from riskhull.tables.column import Column, format_list
from riskhull.tables.sources import as_table
from riskhull.tables.table import Table

MIN_ROWS = 4
# Smaller weights, relative to the largest, would underflow in float32 solvers.
_MIN_RELATIVE_WEIGHT = 1e-12


@dataclass(frozen=True)
class PreparedTable:
    """The rows that have a target and a positive weight."""

    table: Table
    """The feature columns, identifiers and candidate columns."""
    schema: Schema
    row_indices: np.ndarray
    """Each row's index in X."""
    input_names: list[str]
    """All of X's columns, in order."""
    target: Target
    y: np.ndarray
    """Class indices, or values in the user's units."""
    metric: Metric
    weights: np.ndarray
    """Positive, with mean 1."""
    splitter: Splitter
    repeated_rows: Literal["independent", "grouped"]
    has_natural_duplicates: bool
    notices: list[Notice]
    series: SeriesTable | None = None
    """The same rows as time series, if they are to be forecast."""
    exposures: np.ndarray | None = None
    """With these, `y` is a rate per unit of exposure, and `weights` include the exposure."""
    folds: np.ndarray | None = None
    """The codes of `fold_column`, which `splitter` ignores."""
    is_holdout: np.ndarray | None = None
    segment_columns: tuple[Column, ...] = ()
    """These keep all rows of X."""

    def take(self, rows: np.ndarray) -> PreparedTable:
        arrays = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        arrays["weights"] = arrays["weights"] / arrays["weights"].mean()
        return replace(
            self,
            table=self.table.take(rows),
            splitter=self.splitter.take(rows),
            series=None,
            **arrays,
        )

    def make_evaluation_set(self) -> EvaluationSet:
        """Return all rows, with their original targets and the user's own weights."""
        truth = self.splitter.make_evaluation_set(np.arange(len(self.y)), self.y, self.weights)
        if self.exposures is None:
            return truth
        return convert_to_totals(truth, self.exposures, self.metric)


def prepare_table(
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    options: JobOptions,
    method: str,
    tasks: tuple[Task, ...],
    forecast_conflict: str | None = "method",
    known_schema: Schema | None = None,
    assign_roles: Callable[[Table, Schema], Schema] = lambda _, schema: schema,
) -> PreparedTable:
    """Raise `InputError` for any invalid input that can be detected without fitting.

    `forecast_conflict` names an option that rules out a forecast, or is None. `known_schema` is
    that of an earlier fit, and `assign_roles` applies the method's own options to the schema.
    """
    inputs, y_column = _read_inputs(X, y, method)
    notices = list(inputs.notices)
    role_columns = find_role_columns(inputs, options, y_column.name)
    if known_schema is not None and options.ignore:
        options = replace(options, ignore=[name for name in options.ignore if inputs.find(name)])
    table = _apply_column_options(inputs, y_column.name, options)
    segment_columns = [
        y_column if name == y_column.name else inputs.column(name, field="segment_columns")
        for name in dict.fromkeys(options.segment_columns or ())
    ]
    if y_column.name in (options.categorical or ()) and inputs.find(y_column.name) is None:
        y_column = replace(y_column, categorical=True)
    weights = compute_row_weights(role_columns.get("weight_column"), sample_weight, inputs.n_rows)

    rows = _find_usable_rows(y_column, weights, options.task, notices)
    if len(rows) < inputs.n_rows:
        table, y_column, weights = table.take(rows), y_column.take(rows), weights[rows]
        role_columns = {option: column.take(rows) for option, column in role_columns.items()}
    weights = np.maximum(weights / weights.max(), _MIN_RELATIVE_WEIGHT)
    weights /= weights.mean()

    schema = assign_roles(table, infer_schema(table, role_columns, known_schema))
    task = infer_task(
        y_column,
        options.task,
        method,
        tasks,
        notices,
        prefer_regression=implies_regression(options),
        prefer_classification=implies_classification(options),
    )
    target, encoded = fit_target(y_column, task, notices)

    metric = create_metric(options, target, encoded, weights)
    exposures = None
    if (exposure_column := role_columns.get("exposure_column")) is not None:
        check_exposure_metric(metric, exposure_column.name)
        exposures = parse_exposures(exposure_column)
        encoded, weights = (
            encoded / exposures,
            weights * compute_exposure_weights(exposures, metric),
        )
        weights = weights / weights.mean()
    conflict = "task" if target.classes else forecast_conflict
    if series := detect_series(table, schema, options, metric, conflict):
        schema = series.update_schema(schema)
        role_columns = {option: role_columns[option] for option in schema.role_columns}
        # The other scenarios have no naive forecast to scale errors by.
        metric = metric.as_metric("mae") if metric.needs_naive_errors else metric
    table = table.without(each.name for each in schema.columns if each.role == "metadata")
    if not table.columns:
        raise InputError(
            "No column is left to predict from: each is named in `ignore`, or in an option such "
            "as `weight_column` or `group_column`.",
            field="ignore" if options.ignore else next(iter(role_columns)),
        )

    group_column, time_column = role_columns.get("group_column"), role_columns.get("time_column")
    groups = None if group_column is None else encode_groups(group_column)
    times = None if time_column is None else parse_timestamps(time_column, schema)
    folds, is_holdout = parse_user_splits(role_columns, groups)
    duplicates = Duplicates()
    if series is None:
        duplicates = _detect_duplicates(table, schema, times, y_column, options, notices)
    if duplicates.groups is not None:
        groups = merge_groups(groups, duplicates.groups)
    labels = encoded if target.classes else None
    splitter = create_splitter(len(rows), options.seed, labels=labels, groups=groups, times=times)
    _check_splittable(splitter, options)
    schema, leakage_notices = detect_leakage(table, schema, encoded, regression=not target.classes)
    return PreparedTable(
        table=table,
        schema=schema,
        row_indices=rows,
        input_names=inputs.names,
        target=target,
        y=encoded,
        metric=metric,
        weights=weights,
        splitter=splitter,
        repeated_rows=options.repeated_rows
        or ("independent" if duplicates.groups is None else "grouped"),
        has_natural_duplicates=duplicates.are_natural,
        notices=notices + leakage_notices,
        series=series,
        exposures=exposures,
        folds=folds,
        is_holdout=is_holdout,
        segment_columns=tuple(segment_columns),
    )


def check_usable_features(table: Table, schema: Schema) -> None:
    """Raise `InputError` if every column is an identifier, constant or empty."""
    for column in table.columns:
        # Almost every table has a column that varies in its first rows, which avoids the fit.
        column.require_single_values()
        values = column.to_text().values if column.storage == "text" else column.values
        if (
            schema[column.name].role in ("feature", "candidate")
            and len(np.unique(values[:1000])) > 1
        ):
            return
    encoder = TableEncoder.fit(table, schema, standardize=False)
    if not encoder.columns:
        causes = " ".join(each.message for each in encoder.notices if each.code == "column_dropped")
        raise InputError(
            f"No column is left to predict from. {causes} Add a column that describes the rows.",
            field="X",
        )


def _read_inputs(X: Any, y: Any, method: str) -> tuple[Table, Column]:
    # scikit-learn's estimator checks match the wording of these errors.
    if y is None:
        raise InputError(
            f"`{method}` requires y to be passed, but the target y is None.", field="y"
        )
    table = as_table(X)
    y_column = to_target_column(table, y)
    _check_row_count(table.n_rows, "in the table", field="X")
    if not table.columns:
        raise InputError(
            f"The table has 0 feature(s) (shape=({table.n_rows}, 0)) while a minimum of 1 is "
            "required. Add a column beside the target.",
            field="X",
        )
    return table, y_column


def _check_row_count(n_rows: int, qualifier: str, *, field: str) -> None:
    if n_rows < MIN_ROWS:
        phrase = {0: "are no rows", 1: "is only one row"}.get(n_rows, f"are only {n_rows} rows")
        raise InputError(
            f"There {phrase} {qualifier} (n_samples={n_rows}). Fitting and validation require at "
            f"least {MIN_ROWS}.",
            field=field,
        )


def _apply_column_options(table: Table, target_name: str, options: JobOptions) -> Table:
    """Drop the columns in `ignore`, and mark those in `categorical` and `text`."""

    def resolve_names(option: str) -> set[str]:
        return {
            table.column(name, field=option).name
            for name in getattr(options, option) or ()
            if table.find(name) or name != target_name
        }

    ignored, categorical, text = map(resolve_names, ("ignore", "categorical", "text"))
    if both := sorted(categorical & text):
        raise InputError(f"`text` and `categorical` both name {format_list(both)}.", field="text")
    columns = [
        replace(column, categorical=column.name in categorical, free_text=column.name in text)
        if column.name in categorical or column.name in text
        else column
        for column in table.columns
        if column.name not in ignored
    ]
    return Table(columns, n_rows=table.n_rows)


def _find_usable_rows(
    y: Column, weights: np.ndarray, task: Task | None, notices: list[Notice]
) -> np.ndarray:
    is_missing = find_missing_targets(y, task)
    notices += make_missing_target_notices(y, is_missing)
    if not weights.all():
        notices.append(make_dropped_rows_notice(weights == 0, "zero_weights", "a weight of zero"))
    rows = np.flatnonzero(~is_missing & (weights > 0))
    _check_row_count(len(rows), "with a target and a positive weight", field="y")
    return rows


def _detect_duplicates(
    table: Table,
    schema: Schema,
    times: np.ndarray | None,
    y: Column,
    options: JobOptions,
    notices: list[Notice],
) -> Duplicates:
    if options.repeated_rows == "independent":
        return Duplicates()
    columns = [column for column in table.columns if schema[column.name].role == "feature"]
    if times is not None:
        # Equal features at different times are different observations.
        columns.append(Column("", "date", times))
    codes = find_equal_rows(columns)
    if codes is None or options.repeated_rows == "grouped":
        return Duplicates(codes)
    return classify_duplicates(codes, columns, y, notices)


def _check_splittable(splitter: Splitter, options: JobOptions) -> None:
    if splitter.can_split:
        return
    if options.time_column is None:
        field = "repeated_rows" if options.group_column is None else "group_column"
        required = "at least two groups, and the training rows form only one"
    elif splitter.groups is None:
        field, required = "time_column", "at least two distinct times"
    else:
        field, required = "time_column", "groups that start at two or more distinct times"
    raise InputError(
        f"`{field}` leaves no rows to validate on: it requires {required}.", field=field
    )
