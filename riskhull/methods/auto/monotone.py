"""The `monotone` option: from directions of columns to constraints on features."""

from typing import NoReturn

import numpy as np

from riskhull.core.errors import InputError
from riskhull.core.result import Notice
from riskhull.model_selection.preparation import PreparedTable
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.preprocessing.numeric import NumberTransformer
from riskhull.schema.schema import Schema
from riskhull.tables.column import quote
from riskhull.tables.column_format import NUMERIC_TYPES
from riskhull.tables.table import Table
from riskhull.training.data import TrainingData

MONOTONE_FAMILIES = ("boosted trees", "linear", "additive", "trend", "external")
"""The families that can keep a constraint exactly. An external column is a separate input."""


def resolve_directions(table: Table, schema: Schema, monotone: dict[str, int]) -> dict[str, int]:
    """The non-zero directions by the table's column names. Raises `InputError` if invalid."""
    directions: dict[str, int] = {}
    for requested, direction in monotone.items():
        name = table.column(requested, field="monotone").name
        value_type = schema[name].format.value_type
        if name in directions:
            _reject(f"names {quote(name)} twice")
        if direction and schema[name].role in ("metadata", "candidate"):
            _reject(f"names {quote(name)}, which another option excludes from the features")
        if direction and value_type not in (*NUMERIC_TYPES, "duration"):
            _reject(f"needs a column of numbers, but {quote(name)} has the type `{value_type}`")
        directions[name] = direction
    return {name: direction for name, direction in directions.items() if direction}


def check_task(prepared: PreparedTable) -> None:
    if (n_classes := len(prepared.target.classes)) > 2:
        _reject(f"applies to regression and two classes, but the target has {n_classes} classes")


def _reject(reason: str) -> NoReturn:
    raise InputError(f"`monotone` {reason}.", field="monotone")


def disable_unseen_sentinels(encoder: TableEncoder, directions: dict[str, int]) -> TableEncoder:
    """A new value such as 99999 must stay a number, because missing values have no order."""
    transformers = [
        each.model_copy(update={"detects_sentinels": False})
        if each.column in directions and isinstance(each, NumberTransformer)
        else each
        for each in encoder.transformers
    ]
    return TableEncoder(**dict(encoder) | {"transformers": transformers})


def build_constraints(
    data: TrainingData, prepared: PreparedTable, directions: dict[str, int], positive: int | None
) -> tuple[np.ndarray, list[Notice]]:
    """`TrainingData.monotone_constraints`, and a notice of the class if `positive` is inferred."""
    signs = [directions.get(f.column, 0) * (f.role == "number") for f in data.features]
    notices = []
    if not data.is_regression and positive is None:
        # In a balanced table the rarer class is arbitrary, so a label that means true comes first.
        true_index = prepared.target.get_class_index(True)
        positive = true_index if true_index >= 0 else data.metric.positive or 0
        message = (
            "`monotone` constrains the probability of the class "
            f"{quote(prepared.target.classes[positive])}. `positive_class` overrides that."
        )
        notices.append(Notice(code="monotone_class", message=message))
    return np.array(signs, np.int8) * np.int8(-1 if positive == 0 else 1), notices
