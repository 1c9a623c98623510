"""The schema of a table. It is inferred once, stored in the model, and applied to every request."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Literal

from pydantic import Field

from riskhull.core.serialization import Serializable
from riskhull.schema.identifiers import is_entity_number, is_identifier
from riskhull.tables.column import Column
from riskhull.tables.column_format import TIME_TYPES, ColumnFormat
from riskhull.tables.free_text import is_free_text
from riskhull.tables.inference import infer_format
from riskhull.tables.table import Table

ColumnType = Literal["number", "category", "text", "date", "time", "duration", "empty", "nested"]


class ColumnSchema(Serializable):
    name: str
    type: ColumnType
    """Selects the transformer. It can differ from `format.value_type`: the integers of
    `patient_id` are a category."""
    format: ColumnFormat
    role: Literal["feature", "identifier", "metadata", "candidate"] = "feature"
    """A `metadata` column only weights, groups or orders the rows. A `candidate` column holds
    the predictions of the user's own model."""


class Schema(Serializable):
    """The schemas of all columns that are not ignored. Index it by column name."""

    columns: list[ColumnSchema]
    role_columns: dict[str, str] = Field(default_factory=dict)
    """The column that each of `weight_column`, `group_column` and `time_column` names."""

    @cached_property
    def _columns_by_name(self) -> dict[str, ColumnSchema]:
        return {column.name: column for column in self.columns}

    def __getitem__(self, name: str) -> ColumnSchema:
        return self._columns_by_name[name]

    def with_category(self, name: str) -> Schema:
        """Return a copy in which the column `name` is a categorical feature."""
        changed = self[name].model_copy(update={"type": "category", "role": "feature"})
        columns = [changed if column.name == name else column for column in self.columns]
        return Schema(columns=columns, role_columns=self.role_columns)


def infer_schema(
    table: Table, role_columns: Mapping[str, Column] | None = None, known: Schema | None = None
) -> Schema:
    """Infer each column's type, format and role, without the target.

    `role_columns` maps an option such as `group_column` to its column, which need not be in
    `table`. A column of the `known` schema keeps its type and format, unless it was empty or its
    declaration changed. Raises `InputError` if a date order or a decimal separator is ambiguous.
    """
    role_columns = role_columns or {}
    schemas: dict[str, ColumnSchema] = {}
    names = {option: column.name for option, column in role_columns.items()}
    changed = {name for _, name in names.items() ^ known.role_columns.items()} if known else set()
    reused = {
        each.name: each
        for each in (known.columns if known else ())
        if each.name not in changed and each.type not in ("empty", "nested")
    }
    for option, column in role_columns.items():
        declared = replace(column, categorical=option in ("group_column", "fold_column"))
        schema = _infer_column(declared, reused.get(column.name), option == "time_column")
        # A date `time_column` is also a feature, because its trend and calendar are predictive.
        is_dated = option == "time_column" and schema.type == "date"
        update = {"role": "metadata"}
        if is_dated and column.name in table.names and column.name not in schemas:
            update = {"type": _get_declared_type(table.column(column.name)) or "date"}
        schemas[column.name] = schema.model_copy(update=update)
    for column in table.columns:
        if column.name not in schemas:
            schemas[column.name] = _infer_column(column, reused.get(column.name))
    return Schema(columns=list(schemas.values()), role_columns=names)


def _get_declared_type(column: Column) -> ColumnType | None:
    return "text" if column.free_text else "category" if column.categorical else None


def _infer_column(
    column: Column, known: ColumnSchema | None, is_time: bool = False
) -> ColumnSchema:
    if known and not _get_declared_type(column):
        if known.role != "identifier" and known.type in ("number", "date", *TIME_TYPES):
            known.format.parse_or_reject(column)  # It would otherwise be dropped as constant.
        # The caller assigns the other roles, from its options.
        return known if known.role == "identifier" else known.model_copy(update={"role": "feature"})
    column_format = infer_format(column, is_time=is_time)
    column_format.check_date_order(column)
    column_type: ColumnType
    match column_format.value_type:
        case "category":
            column_type = "text" if is_free_text(column) else "category"
        case "number" | "integer" | "boolean":
            column_type = "category" if is_entity_number(column, column_format) else "number"
        case value_type:
            column_type = value_type
    is_id = column_type != "text" and is_identifier(column, column_format)
    return ColumnSchema(
        name=column.name,
        type=column_type,
        format=column_format,
        role="identifier" if is_id else "feature",
    )
