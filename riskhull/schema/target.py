"""The target column: its task, its classes, and its missing values."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from riskhull.core.errors import InputError
from riskhull.core.options import Task
from riskhull.core.result import Label, Notice
from riskhull.core.serialization import Serializable
from riskhull.parsing.normalization import CategoryIndex, find_canonical_spellings
from riskhull.parsing.numbers import format_number
from riskhull.parsing.sentinels import find_sentinels
from riskhull.tables.column import Column, quote
from riskhull.tables.column_format import NUMERIC_TYPES, TIME_TYPES, ColumnFormat
from riskhull.tables.inference import infer_numeric_format, infer_type, is_missing
from riskhull.tables.sources import as_column
from riskhull.tables.table import Table

MAX_INTEGER_CLASSES = 20
"""Up to this many distinct integers may be class labels."""

_NA_TOKENS = ("NA", "na", "N.A.", "n.a.", "N.A", "n.a")
# Beside these labels, NA is North America or Namibia.
_REGIONS = {"EU", "EUR", "EMEA", "APAC", "APJ", "LATAM", "AMER", "MEA", "ANZ", "ASIA", "ROW", "US"}
_REGIONS |= {"AF", "AS", "OC", "SA", "UK", "GB", "ZA", "DE", "FR"}


class Target(Serializable):
    """Encodes target values as floats or class indices, and decodes class indices to labels."""

    task: Task
    name: str
    classes: list[Label]
    """Sorted, with the types that the user gave; empty for regression."""
    spellings: dict[str, str] = Field(default_factory=dict)
    """Maps each alternative spelling in the training data to its class."""
    format: ColumnFormat = ColumnFormat()
    """The format of a regression target."""

    @classmethod
    def fit(cls, column: Column, task: Task) -> Target:
        """`column` must have no missing values."""
        if task == "regression":
            return cls(task=task, name=column.name, classes=[], format=infer_numeric_format(column))
        if column.storage not in ("text", "date"):
            label_type = {"boolean": bool, "integer": int, "number": float}[column.storage]
            classes = [label_type(value) for value in np.unique(column.values).tolist()]
            return cls(task=task, name=column.name, classes=classes)
        text = column.to_text()
        counts = dict(zip(text.categories, text.counts.tolist(), strict=True))
        labels = find_canonical_spellings(counts)
        spellings = {spelling: label for spelling, label in labels.items() if spelling != label}
        classes = sorted(set(labels.values()))
        return cls(task=task, name=column.name, classes=classes, spellings=spellings)

    @cached_property
    def _class_index(self) -> CategoryIndex:
        return CategoryIndex(texts=[_format_label(label) for label in self.classes])

    def get_class_index(self, label: Label) -> int:
        """Return the index of the class that `label` spells, or -1."""
        text = _format_label(label)
        return self._class_index.find(self.spellings.get(text, text))

    def encode(self, column: Column) -> np.ndarray:
        """Return float values, or class indices with -1 for an unseen label."""
        if self.task == "classification":
            text = replace(column, verbatim=True).to_text()
            return text.map_categories([*map(self.get_class_index, text.categories)], missing=-1)
        values = self.format.parse(column).values
        if len(invalid_rows := np.flatnonzero(np.isnan(values))):
            raise InputError(
                f"The target {quote(column.name)} holds {column.describe_cell(invalid_rows[0])}, "
                "but regression requires finite numbers. Correct that value or leave it empty.",
                field="y",
            )
        return values

    def decode(self, indices: Iterable[int]) -> list[Label]:
        return [self.classes[index] for index in np.asarray(indices).tolist()]

    def find_missing(self, column: Column) -> np.ndarray:
        """Return a mask of the missing targets, which must be dropped before `encode`."""
        if not self.classes:
            return find_missing_targets(column, self.task, self.format)
        labels = self._class_index.texts
        text = column if column.storage == "text" else column.to_text()
        is_label = text.map_categories(
            [level in labels for level in text.categories], missing=False
        )
        plain = replace(column, verbatim=False)
        return (find_missing_targets(plain, self.task) | _is_na_token(plain.to_text())) & ~is_label

    def select_labelled_rows(self, table: Table, y: Any) -> tuple[Table, np.ndarray, list[Notice]]:
        """Return the rows that have a target, their encoded targets, and notices."""
        column = to_target_column(table, y)
        missing = self.find_missing(column)
        if missing.all():
            raise InputError(f"No row has a value for the target {quote(self.name)}.", field="y")
        notices = make_missing_target_notices(column, missing)
        if missing.any():
            table, column = table.take(~missing), column.take(np.flatnonzero(~missing))
        encoded = self.encode(column)
        if self.classes and (is_unseen := encoded < 0).any():
            message = (
                f"{is_unseen.sum():,} row(s) have a label that is not in the training data, such "
                f"as {column.describe_cell(int(is_unseen.argmax()))}. They count as errors."
            )
            notices.append(Notice(code="unseen_label", message=message))
        return table, encoded, notices


def to_target_column(table: Table, y: Any) -> Column:
    """Convert `y` to a column with one value for each row of `table`."""
    column = as_column(y)
    column.require_single_values("y")
    if len(column) != table.n_rows:
        raise InputError(
            f"X has {table.n_rows:,} rows and y has {len(column):,}: inconsistent numbers of "
            "samples. Give one target for each row.",
            field="y",
        )
    if column is not y and column.storage == "text" and infer_type(column) == "category":
        # scikit-learn's scorers compare predictions with every string in `y`.
        return replace(column, verbatim=True)
    return replace(column, spellings=()) if column.spellings else column


def make_dropped_rows_notice(is_dropped: np.ndarray, code: str, cause: str) -> Notice:
    count, first_row = np.count_nonzero(is_dropped), is_dropped.argmax() + 1
    message = f"{count:,} row(s) with {cause} were dropped; the first is row {first_row}."
    return Notice(code=code, message=message)


def make_missing_target_notices(column: Column, missing: np.ndarray) -> list[Notice]:
    """`missing` is the mask from `find_missing_targets`."""
    if not missing.any():
        return []
    notices = [make_dropped_rows_notice(missing, "empty_targets", "an empty target")]
    if len(sentinel_rows := np.flatnonzero(missing & ~is_missing(column))):
        message = (
            "Outlying targets that match a missing-value code were treated as missing: "
            f"{column.describe_cells(sentinel_rows)}."
        )
        notices.append(Notice(code="placeholder_values", message=message))
    return notices


def find_missing_targets(
    column: Column, task: Task | None, column_format: ColumnFormat | None = None
) -> np.ndarray:
    """Return a mask of the targets that are missing, or are a sentinel such as -999."""
    value_type = infer_type(column) if column.storage == "text" else column.storage
    has_many_values = len(column.categories) > MAX_INTEGER_CLASSES
    is_quantity = has_many_values and value_type in NUMERIC_TYPES + TIME_TYPES
    if column.storage != "text" or task == "regression" or (task is None and is_quantity):
        missing = is_missing(column)
    else:
        text = column.to_text()
        missing = (
            (text.values < 0) if text.verbatim or _has_region_codes(text) else _is_na_token(text)
        )
    if value_type not in ("number", "integer") or column.categorical:
        return missing
    values = (column_format or infer_numeric_format(column)).parse(column).values
    sentinels = find_sentinels(values[~np.isnan(values)])
    if sentinels and task != "regression" and len(np.unique(values)) <= MAX_INTEGER_CLASSES:
        # Among class labels, 99 is often a real class.
        sentinels = [value for value in sentinels if not -99 < value < 999]
    return missing | np.isin(values, sentinels)


def _is_na_token(text: Column) -> np.ndarray:
    # SAS and Stata write a missing value as `.`, which is a label only beside other punctuation.
    has_punctuation = any(
        each != "." and not any(map(str.isalnum, each)) for each in text.categories
    )
    tokens = _NA_TOKENS if has_punctuation else (*_NA_TOKENS, ".")
    return text.map_categories([level in tokens for level in text.categories], missing=True)


def _has_region_codes(text: Column) -> bool:
    labels = [level for level in text.categories if level not in _NA_TOKENS]
    n_country_codes = sum(len(label) == 2 and label.isupper() for label in labels)
    return not _REGIONS.isdisjoint(labels) or n_country_codes >= max(3, 0.8 * len(labels))


def _format_label(label: Label) -> str:
    if isinstance(label, bool):
        return "true" if label else "false"
    return label if isinstance(label, str) else format_number(label)
