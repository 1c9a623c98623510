"""The kind of each column's parsed values, and the columns that are functions of time."""

import re
from typing import Literal

import numpy as np

from riskhull.preprocessing.encoder import TableEncoder

ColumnKind = Literal["number", "date", "category", "text"]

_TIME_NAME = re.compile(r"(^|[\W_])(year|yr|date|day|week|period|time|timestamp|ts|t)$", re.I)
_DAY_SECONDS = 86_400
_MIN_ROWS_PER_PERIOD = 4
_MAX_PERIODS = 53


def get_column_kinds(encoder: TableEncoder) -> list[ColumnKind]:
    """Parsed dates are seconds since 1970, categories are codes, and texts are strings."""
    types = (encoder.input_schema[name].type for name in encoder.columns)
    return [type_ if type_ in ("date", "category", "text") else "number" for type_ in types]


def is_time_counter(name: str, values: np.ndarray, order: np.ndarray | None) -> bool:
    """Whether `values` increase monotonically with time, as a year or a counter does.

    `order` sorts the rows by time. Without it the row order is used, and since a table may be
    sorted by any column, `name` must then also suggest a time.
    """
    if order is None and not _TIME_NAME.search(name):
        return False
    steps = np.diff(values if order is None else values[order])
    return bool((steps > 0).any() and not (steps < 0).any())


class CalendarFields:
    """Finds the columns that are functions of a date's year, month, week, day or hour."""

    def __init__(self, seconds: np.ndarray) -> None:
        self.is_known = ~np.isnan(seconds)
        seconds = seconds[self.is_known].clip(-1e13, 1e13).astype(np.int64)
        days = (seconds // _DAY_SECONDS).view("datetime64[D]")
        months = days.astype("datetime64[M]")
        thursdays = ((days.view(np.int64) + 3) // 7 * 7).view("datetime64[D]")  # ISO weeks
        fields = [
            months.view(np.int64) // 12,
            months.view(np.int64) % 12,
            (thursdays - thursdays.astype("datetime64[Y]")).view(np.int64) // 7,
            (days - months).view(np.int64),
            days.view(np.int64) % 7,
            seconds // 3600 % 24,
        ]
        self.first_rows = []
        """For each field, each row's index of the first row with the same value."""
        for field in fields:
            _, firsts, codes = np.unique(field, return_index=True, return_inverse=True)
            if 1 < len(firsts) <= min(len(seconds) / _MIN_ROWS_PER_PERIOD, _MAX_PERIODS):
                self.first_rows.append(firsts[codes])

    def determine_column(self, values: np.ndarray) -> bool:
        """Whether `values` are a function of one of the fields."""
        values = values[self.is_known]
        return any((values == values[rows]).all() for rows in self.first_rows)
