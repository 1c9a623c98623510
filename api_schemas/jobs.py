"""Schemas of job requests, statuses and results."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from api_schemas.base import (
    TAGS_DESCRIPTION,
    FilteredPageQuery,
    Id,
    JobStatus,
    Lineage,
    Page,
    PromotionPolicy,
    Rows,
    Tags,
    UsedOptions,
    Values,
)
from api_schemas.datasets import SourceOptions
from api_schemas.methods import METHOD_SCHEMAS, MethodName, MethodSpec
from api_schemas.models import KeptColumns, PredictionOptions
from api_schemas.problems import Problem
from api_schemas.query import as_json_text
from riskhull.core.options import OPTIONS_CONFIG, JobOptions, get_option_fields
from riskhull.core.result import Comparison, Estimate, FitResult, Notice
from riskhull.methods import DEFAULT_METHOD
from riskhull.methods.comparison import MAX_METHODS

_EXAMPLE_ROWS = [[round(4 + 0.1 * row, 1), ("red", "blue", None)[row % 3]] for row in range(20)]
_EXAMPLE_REQUEST: dict[str, Any] = {
    "data": {
        "X": _EXAMPLE_ROWS,
        "y": ["no"] * 10 + ["yes"] * 10,
        "feature_names": ["length", "colour"],
    },
    "seed": 0,
}

WebhookUrl = Annotated[
    Annotated[str, Field(max_length=2_000)] | None,
    Field(description="Receives the finished job in a POST. The operator must allow its host."),
]

_MethodSpecs = Annotated[list[MethodSpec], Field(min_length=1, max_length=MAX_METHODS)]
CommonOptions: Any = create_model(
    "CommonOptions", __config__=OPTIONS_CONFIG, **get_option_fields(JobOptions)
)


class CompletionOptions(BaseModel):
    """The options of a fit job that do not affect its model."""

    tags: Tags | None = Field(None, description=TAGS_DESCRIPTION)
    name: str | None = Field(None, description="A name to assign to the model on success.")
    promote: PromotionPolicy | None = Field(
        None,
        description="`always`, or `if_better` to reassign the name only if the new model wins a "
        "paired test. Defaults to `always`.",
    )
    webhook_url: WebhookUrl = None


class InlineData(BaseModel):
    """Training rows sent with the job."""

    model_config = OPTIONS_CONFIG

    X: Rows = Field(description="The rows, all of one length; null is a missing value.")
    y: Values = Field(description="The target of each row.")
    feature_names: list[str] | None = Field(
        None, description="Column names. Defaults to x0, x1 and so on."
    )


class JobRequest(CompletionOptions, CommonOptions):
    """Set either `data`, or `dataset_id` with `target`."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE_REQUEST]})

    data: InlineData | None = Field(None, description="The training rows.")
    dataset_id: Id | None = Field(None, description="A stored table to train on.")
    target: str | None = Field(None, description="The data set's column to predict.")
    method: MethodSpec = Field(
        default_factory=lambda: METHOD_SCHEMAS[DEFAULT_METHOD](name=DEFAULT_METHOD),
        description=f"The method and its options. Defaults to `{DEFAULT_METHOD}`.",
    )
    methods: _MethodSpecs | None = Field(
        None, description="Methods to compare, instead of `method`. The best is served."
    )


def _redeclare_as_json_text(schema: type[BaseModel], name: str) -> tuple[Any, Any]:
    field = schema.model_fields[name]
    description = f"{field.description} An object is JSON text."
    return as_json_text(field.annotation), Field(None, description=description)


# Job options redeclared as strings, because a query has no objects or typed values.
_QueryStringOptions: Any = create_model(
    "QueryStringOptions",
    tags=_redeclare_as_json_text(CompletionOptions, "tags"),
    costs=_redeclare_as_json_text(CommonOptions, "costs"),
    class_weight=_redeclare_as_json_text(CommonOptions, "class_weight"),
    positive_class=(
        str | None,
        Field(None, description=CommonOptions.model_fields["positive_class"].description),
    ),
)


class _FitTarget(BaseModel):
    target: str = Field(description="The column to predict.", examples=["label"])
    method: Annotated[list[MethodName], Field(max_length=MAX_METHODS)] | None = Field(
        None, description=f"Defaults to `{DEFAULT_METHOD}`. Repeat it to compare several."
    )


class FitQuery(SourceOptions, _QueryStringOptions, CompletionOptions, CommonOptions, _FitTarget):
    """Undeclared parameters are treated as method options."""

    model_config = ConfigDict(extra="allow")


# No defaults: generated clients and /docs would send them, and override the model's options.
_OVERRIDES: dict[str, Any] = {
    name: (kind, None) for name, (kind, _) in get_option_fields(JobOptions).items()
}
_Overrides: Any = create_model("Overrides", **_OVERRIDES)


class RefitQuery(SourceOptions, _QueryStringOptions, _Overrides, CompletionOptions):
    """Options for a refit. Omitted options keep the model's values."""

    model_config = OPTIONS_CONFIG


class BatchRequest(PredictionOptions):
    """Predictions for every row of a stored table."""

    model_config = OPTIONS_CONFIG | ConfigDict(
        json_schema_extra={"examples": [{"dataset_id": "DATASET_ID", "coverage": 0.8}]}
    )

    dataset_id: Id = Field(description="The table. Its columns are matched by name.")
    keep: KeptColumns = None
    row_numbers: bool = Field(
        False, description="Adds the column `row` to the CSV file. `keep` implies it."
    )
    output_url: str | None = Field(
        None,
        max_length=2_000,
        description="`s3://BUCKET/KEY` that also receives the file: Parquet if it ends with "
        "`.parquet`, and otherwise CSV. The operator must allow its prefix.",
    )
    tags: Tags | None = Field(None, description=TAGS_DESCRIPTION)
    webhook_url: WebhookUrl = None


class JobPageQuery(FilteredPageQuery):
    """Filters for the job list."""

    name: str | None = Field(None, description="Only jobs that were given this name.")
    target: str | None = Field(None, description="Only jobs whose model predicts this column.")
    status: JobStatus | None = Field(None, description="Only jobs with this status.")


class WebhookSecret(BaseModel):
    """The webhook signing secret of an API key."""

    secret: str = Field(description="Pass it to a Standard Webhooks library to verify a delivery.")


class Progress(BaseModel):
    """A job's progress."""

    fraction: float = Field(description="The completed fraction, from 0 to 1.")
    stage: str = Field(description="The current stage.")


class Timing(BaseModel):
    """A job's queue time and run time."""

    queued_s: float = Field(description="Seconds from acceptance until its last attempt started.")
    fit_s: float = Field(description="Seconds spent on fitting and diagnostics.")


class NameDecision(BaseModel):
    """Whether a job assigned its name to the new model."""

    name: str = Field(description="The name that the job was given.")
    promoted: bool = Field(description="Whether the name was assigned to the new model.")
    reason: str = Field(description="The reason for the decision.")
    previous_model_id: str | None = Field(description="The name's model before the job.")
    comparison: Comparison | None = Field(description="Any paired test against that model.")


class JobResult(FitResult):
    """The selected model and its estimated performance."""

    model_id: str = Field(description="The model to predict with.")
    timing: Timing = Field(description="Queue time and run time.")
    promotion: NameDecision | None = Field(None, description="Present if the job had a `name`.")


class PredictionFile(BaseModel):
    """The output file of a prediction job."""

    url: str = Field(description="The path of the file, which has one row for each input row.")
    output_url: str | None = Field(None, description="The S3 object that the file was copied to.")
    model_id: str | None = Field(None, description="The model that made the predictions.")
    n_rows: int = Field(description="Number of rows, excluding the header.")
    n_bytes: int = Field(description="Size of the CSV file in bytes.")
    notices: list[Notice] = Field(description="Unseen categories, imputed values and so on.")


class _JobState(BaseModel):
    id: str = Field(description="The job's id.")
    status: JobStatus = Field(description="`succeeded`, `failed` and `canceled` are final.")
    kind: Literal["fit", "predict"] = Field(description="Whether it fits a model or uses one.")
    method: str = Field(description="The method's name.")
    dataset_id: str | None = Field(description="Its data set; null for inline rows.")
    model_id: str | None = Field(description="The model that it uses, or that it has fitted.")
    target: str | None = Field(None, description="The column that the model predicts.")
    name: str | None = Field(None, description="The name that the job was given for its model.")
    risk_estimate: Estimate | None = Field(None, description="The score, once a fit has succeeded.")
    report_url: str | None = Field(None, description="The report path of a succeeded fit.")
    progress: Progress = Field(description="The job's progress.")
    attempts: int = Field(description="Attempts started; more than 1 if a process died.")
    created_at: datetime = Field(description="Submission time.")
    started_at: datetime | None = Field(description="Start time of the last attempt.")
    finished_at: datetime | None = Field(description="Time of the final status.")
    error: Problem | None = Field(description="Why it failed.")


class JobSummary(Lineage, _JobState):
    """A job, without its result."""


class Job(JobSummary):
    """A job. Responses, events and webhooks all carry this object."""

    request: UsedOptions = None
    result: JobResult | None = Field(description="Present once a fit has succeeded.")
    predictions: PredictionFile | None = Field(
        description="Present once a prediction job has succeeded."
    )


class JobPage(Page):
    """A page of jobs."""

    items: list[JobSummary] = Field(description="Newest first.")
