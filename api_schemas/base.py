"""Types that the schemas of several resources share."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from riskhull.core.result import Scalar

# `service.http.json_parser` validates these, because pydantic is too slow on many rows.
Rows = SkipValidation[list[list[Scalar]]]
Records = SkipValidation[list[dict[str, Scalar]]]
Values = SkipValidation[list[Scalar]]

Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,64}$")]
JobStatus = Literal["queued", "running", "succeeded", "failed", "canceled"]
PromotionPolicy = Literal["always", "if_better"]
Tags = Annotated[
    dict[
        Annotated[str, Field(min_length=1, max_length=128)], Annotated[str, Field(max_length=1_000)]
    ],
    Field(max_length=64),
]
TAGS_DESCRIPTION = "Your own labels, as strings by key. Lists filter by them."

_DEFAULT_PAGE_SIZE = 100


class PageQuery(BaseModel):
    """Pagination parameters."""

    model_config = ConfigDict(extra="forbid")

    limit: int = Field(_DEFAULT_PAGE_SIZE, ge=1, le=1000, description="Maximum number of items.")
    cursor: Id | None = Field(None, description="The `next_cursor` of the previous page.")

    @property
    def is_small(self) -> bool:
        return self.limit <= _DEFAULT_PAGE_SIZE


class FilteredPageQuery(PageQuery):
    """Pagination parameters, and the filters that jobs and models share."""

    tag: list[Annotated[str, Field(pattern=":")]] | None = Field(
        None, description="`KEY:VALUE`. Only items with this tag, or with all if it is repeated."
    )
    search: str | None = Field(
        None,
        max_length=200,
        description="Only items with each of these words in their id, target, method, file name, "
        "names or tags.",
    )


class Lineage(BaseModel):
    """The origin of a job or a model. Fields that its release did not record are null."""

    tags: dict[str, str] = Field({}, description="The job's `tags`.")
    filename: str | None = Field(None, description="The data set's `filename`.")
    n_rows: int | None = Field(None, description="Number of rows in the job's table.")
    dataset_sha256: str | None = Field(
        None, description="The SHA-256 of the table's file, or of the parsed inline rows."
    )
    riskhull_version: str | None = Field(None, description="The version that ran the job.")


UsedOptions = Annotated[
    dict[str, Any] | None,
    Field(description="Every job, method and read option, with the value that was used."),
]


class Page(BaseModel):
    next_cursor: str | None = Field(description="Cursor of the next page; null on the last page.")


class Health(BaseModel):
    """The result of a health check."""

    status: str = Field(description="`ok` when alive, `ready` when it can also run jobs.")
