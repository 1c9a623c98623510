"""Schemas of data sets, which are stored tables."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from api_schemas.base import Page, Records
from riskhull.core.result import Notice
from riskhull.io.options import ReadOptions
from riskhull.tables.table import ColumnInfo

_EXAMPLE: dict[str, Any] = {
    "records": [
        {"length": 4 + i / 10, "colour": ("red", "blue")[i % 2], "label": ("no", "yes")[i // 10]}
        for i in range(20)
    ]
}


class RecordTable(BaseModel, json_schema_extra={"examples": [_EXAMPLE]}):
    """A table as JSON."""

    records: Records = Field(description="One object for each row; null is a missing value.")


class SourceOptions(ReadOptions):
    """The parameters of a request that stores a table."""

    filename: str | None = Field(
        None, max_length=255, description="The file's name, which its jobs and models show."
    )


class DatasetQuery(SourceOptions):
    """The parameters of a new data set."""

    model_config = ConfigDict(extra="forbid")

    url: str | None = Field(
        None,
        max_length=2_000,
        description="`s3://BUCKET/KEY` of an object to read instead of the body. The operator "
        "must allow its prefix.",
    )


class DatasetSummary(BaseModel):
    """A stored table."""

    id: str = Field(description="The `dataset_id` to use in a job.")
    created_at: datetime = Field(description="Upload time.")
    n_rows: int = Field(description="Number of rows, excluding the header.")
    n_columns: int = Field(description="Number of columns.")
    n_bytes: int = Field(description="Storage size in bytes.")
    filename: str | None = Field(None, description="The file's name, if one was given.")
    sha256: str | None = Field(None, description="The SHA-256 of the file, in hexadecimal.")


class Dataset(DatasetSummary):
    """A stored table, with its column types."""

    columns: list[ColumnInfo] = Field(description="How each column was parsed.")
    notices: list[Notice] = Field(description="What the parser skipped or assumed.")


class DatasetPage(Page):
    """A page of data sets."""

    items: list[DatasetSummary] = Field(description="Newest first.")
