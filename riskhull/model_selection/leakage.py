"""Detection of columns that almost determine the target."""

import numpy as np

from riskhull.core.result import Notice
from riskhull.model_selection.role_columns import parse_quantity
from riskhull.model_selection.time_columns import is_sequence_number
from riskhull.schema.schema import Schema
from riskhull.tables.column import Column, format_list
from riskhull.tables.table import Table

_MIN_ROWS, _SAMPLE_SIZE = 20, 256
# The target's total variation along a leaking column, relative to that in random order.
_MAX_RELATIVE_VARIATION = 0.04
_MIN_ID_LINEARITY, _MIN_ROWS_FOR_IDS = 0.99, 100


def detect_leakage(
    table: Table, schema: Schema, y: np.ndarray, *, regression: bool
) -> tuple[Schema, list[Notice]]:
    """Report the columns that determine the target, or mark them as row ids in the schema.

    Ids that were assigned after sorting by class determine it in this table alone.
    """
    names = _find_leaking_columns(table, schema, y, regression)
    # A numeric target, or a short table, may follow a sorted measurement such as a dose or an age.
    may_have_ids = not regression and table.n_rows >= _MIN_ROWS_FOR_IDS
    row_ids = [name for name in names if may_have_ids and _is_row_id(table.column(name), schema)]
    if row_ids:
        columns = [
            each.model_copy(update={"role": "identifier"}) if each.name in row_ids else each
            for each in schema.columns
        ]
        schema = Schema(columns=columns, role_columns=schema.role_columns)
    if not (names := [name for name in names if name not in row_ids]):
        return schema, []
    message = (
        f"The target can be predicted almost exactly from {format_list(names)}. If that is known "
        "only after the outcome, the error estimate is optimistic: name it in `ignore`."
    )
    return schema, [Notice(code="possible_leakage", message=message)]


def _is_row_id(column: Column, schema: Schema) -> bool:
    """Ids grow at a constant rate, unlike the sorted values of most measurements."""
    if not is_sequence_number(column, schema):
        return False
    values = schema[column.name].format.parse(column).values
    return bool(abs(np.corrcoef(values, np.arange(len(values)))[0, 1]) > _MIN_ID_LINEARITY)


def _find_leaking_columns(
    table: Table, schema: Schema, y: np.ndarray, regression: bool
) -> list[str]:
    """Return the columns along which the target, in sorted order, hardly changes between rows."""
    if table.n_rows < _MIN_ROWS or len(table.columns) < 2:
        return []
    rows = _sample_rows(y, regression)
    columns = [parse_quantity(column.take(rows), schema) for column in table.columns]
    values = np.array([column.values for column in columns], dtype=np.float64)
    # A stable sort leaves ties in the sample's random order, which is independent of the target.
    order = np.argsort(values, axis=1, kind="stable")
    distinct, ranks = np.unique(y[rows], return_inverse=True)
    steps = np.abs(np.diff(np.vstack([ranks[order], ranks]), axis=1))
    *variations, baseline = (steps if regression else steps > 0).sum(axis=1) - (len(distinct) - 1)
    if baseline < _MIN_ROWS / 4:
        return []
    return [
        column.name
        for column, variation in zip(table.columns, variations, strict=True)
        if variation <= _MAX_RELATIVE_VARIATION * baseline
        and schema[column.name].role == "feature"
        # Text codes have no order and only their ties count, so most values must repeat.
        and (schema[column.name].type == "number" or 2 * len(column.categories) <= len(column))
    ]


def _sample_rows(y: np.ndarray, regression: bool) -> np.ndarray:
    """Return row indices in random order, with the classes approximately balanced."""
    rng = np.random.default_rng(0)
    keys = rng.random(len(y))
    if not regression:
        keys *= np.bincount(y)[y]
    n_rows = min(_SAMPLE_SIZE, len(y))
    return rng.permutation(np.sort(np.argpartition(keys, n_rows - 1)[:n_rows]))
