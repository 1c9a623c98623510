"""Detection of columns that may give each row's time. It does not use the target."""

import re

import numpy as np

from riskhull.schema.identifiers import split_name_words
from riskhull.schema.schema import Schema
from riskhull.tables.column import Column
from riskhull.tables.column_format import ColumnFormat
from riskhull.tables.table import Table

_BIRTH_NAME = re.compile(r"birth|\b(dob|born)\b")
_TIME_NAME = re.compile(
    r"(^| )(date|datetime|timestamp|ts|time|t|epoch|step|tick|period|at)( (index|idx|no|num|s))?$"
)
_UNIT_NAME = re.compile(r"(year|yr|quarter|month|week|day|hour)( (index|idx|no|num|number|id))?")
# A count that never exceeds its cycle length is a calendar field, not a time.
_CYCLE_LENGTHS = {"quarter": 4, "month": 12, "week": 53, "day": 31, "hour": 24}
_DAYS_PER_YEAR = 366
# Numbers as large as 20240131 or a Unix time are timestamps, not durations.
_MIN_TIMESTAMP = 1e7
_MIN_INCREASING_FRACTION = 0.8
_MIN_SEQUENCE_ROWS = 20
_MAX_MISSING_FRACTION, _MIN_DISTINCT_TIMES = 0.1, 4


def find_time_columns(table: Table, schema: Schema) -> dict[str, np.ndarray]:
    """Return the times in each date column but a birth date, time counter and sequence number.

    A missing time becomes the earliest, so that its row is used only for training.
    """
    times_by_column = {}
    for column in table.columns:
        times = _parse_times(column, schema[column.name].format)
        if times is None and is_sequence_number(column, schema):
            times = schema[column.name].format.parse(column).values
        if times is None or (is_missing := np.isnan(times)).mean() > _MAX_MISSING_FRACTION:
            continue
        if len(np.unique(times[~is_missing][:: 1 + len(times) // 5000])) >= _MIN_DISTINCT_TIMES:
            times_by_column[column.name] = np.where(is_missing, np.nanmin(times), times)
    return times_by_column


def is_sequence_number(column: Column, schema: Schema) -> bool:
    """Whether a feature that is not named like a time holds strictly monotonic integers."""
    column_schema = schema[column.name]
    if column_schema.type != "number" or column_schema.role != "feature":
        return False
    values = column_schema.format.parse(column).values
    steps = np.diff(values)
    is_monotonic = len(steps) >= _MIN_SEQUENCE_ROWS and ((steps > 0).all() or (steps < 0).all())
    return bool(
        is_monotonic
        and not (values % 1).any()
        and _parse_times(column, column_schema.format) is None
    )


def _parse_times(column: Column, column_format: ColumnFormat) -> np.ndarray | None:
    words = split_name_words(column)
    if _BIRTH_NAME.search(words):
        return None
    if column_format.value_type == "date":
        return column_format.parse(column).values
    unit = _UNIT_NAME.fullmatch(words)
    is_number = column_format.value_type in ("number", "integer") and not column_format.unit
    if not (is_number and (unit or _TIME_NAME.search(words))):
        return None
    values = column_format.parse(column).values
    observed = values[~np.isnan(values)]
    if not len(observed):
        return None
    steps = np.diff(observed)
    is_increasing = np.count_nonzero(steps > 0) >= _MIN_INCREASING_FRACTION * np.count_nonzero(
        steps
    )
    if not unit:
        return values if is_increasing or observed.min() >= _MIN_TIMESTAMP else None
    may_be_day_of_year = unit[1] == "day" and not is_increasing
    cycle_length = _DAYS_PER_YEAR if may_be_day_of_year else _CYCLE_LENGTHS.get(unit[1], 0)
    return values if observed.max() > cycle_length else None
