"""Named columns of equal length."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from riskhull.core.errors import InputError
from riskhull.core.result import Notice
from riskhull.parsing.normalization import normalize_text
from riskhull.tables.column import Column, format_list, quote
from riskhull.tables.column_format import ColumnFormat, ValueType
from riskhull.tables.free_text import is_free_text
from riskhull.tables.inference import infer_format, infer_type, is_missing


class ColumnInfo(BaseModel):
    """How one column was read."""

    name: str = Field(description="The column's name.")
    type: Literal[ValueType, "text"] = Field(description="The inferred type of its values.")
    missing: int = Field(description="The number of cells that are empty or `N/A`, `?` or similar.")
    reading: str = Field(description="A description of how it was parsed, with any ambiguity.")


class Table:
    """Named columns of equal length, as returned by `riskhull.read_table`.

    Estimators and `Model.predict` take a table as `X`.

    Parameters
    ----------
    columns : sequence of Column
        Their names must be unique.
    n_rows : int, optional
        Needed only if there is no column.
    notices : sequence of Notice
        What the reader skipped or assumed.
    sparse : bool
        Whether a column such as `x7` that the table lacks is all zeros, as in LIBSVM.
    read_options : dict, optional
        The options that the reader was given or detected.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        *,
        n_rows: int | None = None,
        notices: Sequence[Notice] = (),
        sparse: bool = False,
        read_options: dict[str, Any] | None = None,
    ) -> None:
        self.columns = list(columns)
        self.names = [column.name for column in columns]
        self.n_rows = len(columns[0]) if columns else n_rows or 0
        self.notices = list(notices)
        self.sparse = sparse
        self.read_options = dict(read_options or {})
        self._by_name = dict(zip(self.names, columns, strict=True))
        if len(self._by_name) < len(columns):
            check_unique_names(self.names)

    def __len__(self) -> int:
        return self.n_rows

    @property
    def row_numbers(self) -> np.ndarray:
        """Each row's number in its file, from 1 below the header. Skipped lines are counted."""
        source_rows = self.columns[0].source_rows if self.columns else None
        return (np.arange(self.n_rows) if source_rows is None else source_rows) + 1

    def with_source_rows(self, source_rows: np.ndarray) -> Table:
        """Return a table whose `row_numbers` are the increasing `source_rows` plus 1."""
        if not len(source_rows) or source_rows[-1] == self.n_rows - 1:
            return self
        return self.with_columns([replace(c, source_rows=source_rows) for c in self.columns])

    @cached_property
    def _by_normalized_name(self) -> dict[str, Column | None]:
        columns_by_key: dict[str, Column | None] = {}
        for column in self.columns:
            key = normalize_text(column.name)
            columns_by_key[key] = None if key in columns_by_key else column
        return columns_by_key

    def find(self, name: str) -> Column | None:
        """Return the column `name`, or else the only one that differs by case and spacing."""
        column = self._by_name.get(name)
        if column is None and self.sparse and re.fullmatch(r"x\d+", name):
            return Column(name, "number", np.zeros(self.n_rows))
        return self._by_normalized_name.get(normalize_text(name)) if column is None else column

    def column(self, name: str, *, field: str = "X") -> Column:
        """Like `find`, but raise an `InputError` for `field` if there is no such column."""
        column = self.find(name)
        if column is not None:
            return column
        by_key = {normalize_text(other[:100]): other for other in self.names}
        nearest = difflib.get_close_matches(normalize_text(name[:100]), by_key, n=1, cutoff=0.6)
        hint = f" Did you mean {quote(by_key[nearest[0]])}?" if nearest else ""
        hint += f" Its columns are {format_list(self.names)}."
        raise InputError(f"The table has no column {quote(name)}.{hint}", field=field)

    def with_columns(self, columns: Sequence[Column]) -> Table:
        """Return a table of `columns`, with the same rows and notices."""
        return Table(
            columns,
            n_rows=self.n_rows,
            notices=self.notices,
            sparse=self.sparse,
            read_options=self.read_options,
        )

    def take(self, rows: np.ndarray) -> Table:
        """Select rows.

        Parameters
        ----------
        rows : array-like
            Zero-based indices, or a boolean mask with one entry for each row.
        """
        rows = np.asarray(rows)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        table = self.with_columns([column.take(rows) for column in self.columns])
        table.n_rows = len(rows)
        return table

    def without(self, names: Iterable[str]) -> Table:
        """Drop columns.

        Parameters
        ----------
        names : iterable of str
            Their exact names.
        """
        dropped = set(names)
        return self.with_columns([c for c in self.columns if c.name not in dropped])

    def split_target(self, name: str) -> tuple[Table, Column]:
        """Return the other columns and the target, to pass to `fit` as `X` and `y`.

        Parameters
        ----------
        name : str
            The name of the target column.
        """
        target = self.column(name, field="target")
        return self.without([target.name]), target

    def describe(self) -> list[ColumnInfo]:
        """Describe how each column was read: its type, missing count and example values."""
        return [_describe_column(column) for column in self.columns]


def check_unique_names(names: Sequence[str]) -> None:
    """Raise an `InputError` for the first duplicate name."""
    first_numbers: dict[str, int] = {}
    for number, name in enumerate(names, 1):
        if first_numbers.setdefault(name, number) != number:
            raise InputError(
                f"Columns {first_numbers[name]} and {number} have the same name, {quote(name)}. "
                "Rename or remove the duplicate.",
                field="X",
            )


_TYPE_DESCRIPTIONS = {
    "number": "Numbers",
    "integer": "Whole numbers",
    "boolean": "True or false",
    "date": "Dates",
    "time": "Times of day",
    "duration": "Durations",
    "empty": "No values",
    "nested": "Lists or objects, which training can only ignore",
}


def _describe_column(column: Column) -> ColumnInfo:
    value_type = infer_type(column)
    if value_type == "category":
        text = column.to_text()
        missing = len(text) - int(text.counts.sum())
        reading = (
            f"{len(text.categories):,} distinct values, such as {format_list(text.categories[:3])}."
        )
        if is_free_text(column):
            reading = f"Text with {reading}"
            return ColumnInfo(name=column.name, type="text", missing=missing, reading=reading)
    else:
        missing = 0 if value_type == "nested" else int(np.count_nonzero(is_missing(column)))
        try:
            column_format = infer_format(column)
            value_type, reading = column_format.value_type, _describe_format(column, column_format)
        except InputError as error:
            reading = str(error)
    return ColumnInfo(name=column.name, type=value_type, missing=missing, reading=reading)


def _describe_format(column: Column, column_format: ColumnFormat) -> str:
    """Raise `InputError` if the column's format is ambiguous."""
    description = _TYPE_DESCRIPTIONS[column_format.value_type]
    if column_format.value_type == "number" and column_format.decimal_separator == ",":
        description += " with a decimal comma"
    if column_format.date_order:
        description += f" with the {column_format.date_order.replace('_', ' ')}"
    if column_format.unit:
        description += f" in {quote(column_format.unit.strip())}"
    if column.storage == "text" and len(invalid_rows := column_format.parse(column).invalid_rows):
        example = column.describe_cell(invalid_rows[0])
        description += f", but for {len(invalid_rows):,} cell(s) such as {example}"
    return description + "."
