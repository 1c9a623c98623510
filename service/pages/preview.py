"""The preview of a stored table: each column's range, first values and likely task.

Like a report, it shows neither free text nor the rare values of a column with many categories.
"""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from riskhull.core.errors import InputError
from riskhull.core.options import Task
from riskhull.methods import DEFAULT_METHOD, METHODS
from riskhull.parsing.dates import format_date
from riskhull.preprocessing.category import is_private
from riskhull.report.formatting import format_amount
from riskhull.schema.target import find_missing_targets
from riskhull.schema.task import infer_task
from riskhull.tables.column import Column, format_list
from riskhull.tables.column_format import TIME_TYPES
from riskhull.tables.inference import infer_format
from riskhull.tables.table import ColumnInfo

N_SAMPLE_ROWS = 5
_MAX_TASK_ROWS = 20_000
_N_EXAMPLES = 3
_RANGE_TYPES = ("number", "integer", "date", *TIME_TYPES)


@dataclass(frozen=True)
class ColumnPreview:
    info: ColumnInfo
    summary: str
    first_values: list[str | None]
    """None is a withheld value."""
    task: Task | None
    """The task that is inferred if this column is the target. None if it cannot be one."""


def preview_column(column: Column, info: ColumnInfo) -> ColumnPreview:
    first_rows = np.arange(min(len(column), N_SAMPLE_ROWS))
    if info.type in ("category", "text"):
        text = column.to_text()
        is_withheld = is_private(text.counts) | (info.type == "text")
        summary = _describe_categories(text, is_withheld)
    else:
        text = column.take(first_rows).to_text()
        is_withheld = np.zeros(len(text.categories), bool)
        summary = f"{info.reading} {_describe_range(column, info)}".strip()
    first_values = [
        "" if code < 0 else None if is_withheld[code] else text.categories[code]
        for code in text.values[first_rows].tolist()
    ]
    return ColumnPreview(info, summary, first_values, _infer_target_task(column))


def _describe_categories(text: Column, is_withheld: np.ndarray) -> str:
    order = np.argsort(-text.counts, kind="stable")
    examples = [text.categories[code] for code in order[~is_withheld[order]][:_N_EXAMPLES]]
    suffix = f", most often {format_list(examples)}" if examples else ""
    return f"{len(text.categories):,} distinct value{'s' * (len(order) != 1)}{suffix}."


def _describe_range(column: Column, info: ColumnInfo) -> str:
    if info.type not in _RANGE_TYPES:
        return ""
    try:
        values = infer_format(column).parse(column).values
    except InputError:
        return ""  # `info.reading` describes the ambiguity.
    if not len(values := values[~np.isnan(values)]):
        return ""
    low, high = (_format_extreme(float(value), info) for value in (values.min(), values.max()))
    return f"From {low} to {high}."


def _format_extreme(value: float, info: ColumnInfo) -> str:
    if info.type == "date":
        return format_date(value)
    if info.type in TIME_TYPES and abs(value) < timedelta.max.total_seconds() / 2:
        return "-" * (value < 0) + str(timedelta(seconds=round(abs(value))))
    # A year has no thousands separator.
    return f"{value:.0f}" if info.type == "integer" and abs(value) < 1e4 else format_amount(value)


def _infer_target_task(column: Column) -> Task | None:
    sample = column.take(np.arange(0, len(column), 1 + len(column) // _MAX_TASK_ROWS))
    try:
        sample = sample.take(np.flatnonzero(~find_missing_targets(sample, None)))
        tasks = METHODS[DEFAULT_METHOD].tasks
        return infer_task(sample, None, DEFAULT_METHOD, tasks, []) if len(sample) else None
    except InputError:
        return None
