"""The columns and arguments that weight, group, order or split the rows."""

from typing import Any

import numpy as np

from riskhull.core.errors import InputError
from riskhull.core.options import JobOptions
from riskhull.model_selection.duplicates import find_first_occurrences
from riskhull.schema.schema import Schema
from riskhull.tables.column import Column, quote
from riskhull.tables.inference import parse_numbers
from riskhull.tables.sources import as_column
from riskhull.tables.table import Table

MAX_FOLDS = 20
_ROLE_OPTIONS = (
    "weight_column",
    "group_column",
    "time_column",
    "fold_column",
    "holdout_column",
    "exposure_column",
)
_CONFLICTING_OPTIONS = (("fold_column", "time_column"), ("holdout_column", "holdout"))
_HOLDOUT_MARKS = {"true": 1, "yes": 1, "1": 1, "test": 1, "false": 0, "no": 0, "0": 0, "train": 0}


def find_role_columns(table: Table, options: JobOptions, target_name: str) -> dict[str, Column]:
    """Return the columns that options such as `weight_column` name, by option."""
    for first, second in _CONFLICTING_OPTIONS:
        if getattr(options, first) is not None and getattr(options, second):
            raise InputError(
                f"`{first}` {quote(getattr(options, first))} and `{second}` "
                f"{quote(getattr(options, second))} define the same split. Remove one of them.",
                field=first,
            )
    columns = {}
    for option in _ROLE_OPTIONS:
        name = getattr(options, option)
        if name == target_name and table.find(name) is None:
            raise InputError(f"`{option}` cannot be the target, {quote(name)}.", field=option)
        if name is not None:
            columns[option] = table.column(name, field=option)
    return columns


def compute_row_weights(column: Column | None, sample_weight: Any, n_rows: int) -> np.ndarray:
    """Return the product of `sample_weight` and the weight column, each scaled to at most 1."""
    weights = np.ones(n_rows)
    if sample_weight is not None:
        values = np.full(n_rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
        argument = as_column(values, "sample_weight", field="sample_weight")
        if len(argument) != n_rows:
            raise InputError(
                f"`sample_weight` has {len(argument)} entries for {n_rows} rows.",
                field="sample_weight",
            )
        weights *= _parse_weights(argument, "sample_weight")
    if column is not None:
        weights *= _parse_weights(column, "weight_column")
    return weights


def _parse_weights(column: Column, field: str) -> np.ndarray:
    weights = parse_numbers(column).values
    _check_values(weights >= 0, column, field, "a number that is zero or more")
    if len(weights) and not weights.any():
        raise InputError("All weights are zero. Give some rows a positive weight.", field=field)
    return weights / weights.max(initial=0)


def encode_groups(column: Column) -> np.ndarray:
    codes = column.to_text().values
    _check_values(codes >= 0, column, "group_column", "a group")
    return find_first_occurrences(codes)


def parse_exposures(column: Column) -> np.ndarray:
    exposures = parse_numbers(column).values
    _check_values(exposures > 0, column, "exposure_column", "a positive number")
    return exposures


def parse_user_splits(
    columns: dict[str, Column], groups: np.ndarray | None
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return the fold codes and the holdout mask, each None if `columns` lacks its option."""
    folds = is_holdout = None
    if (column := columns.get("holdout_column")) is not None:
        is_holdout = _parse_holdout_mask(column)
        if groups is not None:
            _check_groups_undivided(
                groups, is_holdout, columns, "holdout_column", np.arange(len(column))
            )
    if (column := columns.get("fold_column")) is not None:
        # Holdout rows need no fold.
        is_training = np.ones(len(column), dtype=bool) if is_holdout is None else ~is_holdout
        folds = _encode_folds(column, is_training)
        if groups is not None:
            _check_groups_undivided(
                groups, folds, columns, "fold_column", np.flatnonzero(is_training)
            )
    return folds, is_holdout


def _parse_holdout_mask(column: Column) -> np.ndarray:
    text = column.to_text()
    marks = [_HOLDOUT_MARKS.get(each.casefold(), -1) for each in text.categories]
    values = text.map_categories(marks, missing=-1)
    _check_values(values >= 0, column, "holdout_column", "true or false")
    return values == 1


def _encode_folds(column: Column, is_training: np.ndarray) -> np.ndarray:
    codes = column.to_text().values
    _check_values((codes >= 0) | ~is_training, column, "fold_column", "a fold")
    if not 2 <= (n_folds := len(np.unique(codes[is_training]))) <= MAX_FOLDS:
        remedy = " To keep many groups whole, use `group_column`." if n_folds > 1 else ""
        raise InputError(
            f"`fold_column` requires 2 to {MAX_FOLDS} folds, but {quote(column.name)} has "
            f"{n_folds:,} among the training rows.{remedy}",
            field="fold_column",
        )
    return find_first_occurrences(codes)


def _check_groups_undivided(
    groups: np.ndarray, parts: np.ndarray, columns: dict[str, Column], option: str, rows: np.ndarray
) -> None:
    """Raise `InputError` if `parts`, the split that `option` gives, divides a group of `rows`."""
    is_divided = parts[rows] != parts[rows][find_first_occurrences(groups[rows])]
    if is_divided.any():
        group = columns["group_column"].describe_cell(int(rows[is_divided.argmax()]))
        raise InputError(
            f"`{option}` {quote(columns[option].name)} divides a group of `group_column`: "
            f"{group}. Keep each group on one side, or remove one of the two options.",
            field=option,
        )


def parse_quantity(column: Column, schema: Schema) -> Column:
    """Convert a numeric column that is stored as text, whose codes have no order."""
    column_schema = schema[column.name]
    if column.storage != "text" or column_schema.type != "number":
        return column
    return Column(column.name, "number", column_schema.format.parse(column).values)


def parse_timestamps(column: Column, schema: Schema) -> np.ndarray:
    times = schema[column.name].format.parse(column).values
    _check_values(~np.isnan(times), column, "time_column", "a date or a number")
    return times


def _check_values(is_valid: np.ndarray, column: Column, field: str, expected: str) -> None:
    if not is_valid.all():
        raise InputError(
            f"`{field}` requires {expected} in every row, but {quote(column.name)} holds "
            f"{column.describe_cell(int(is_valid.argmin()))}. Correct the value or remove the row.",
            field=field,
        )
