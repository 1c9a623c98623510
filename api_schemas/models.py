"""Schemas of fitted models and of prediction, evaluation and drift requests."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from api_schemas.base import (
    FilteredPageQuery,
    JobStatus,
    Lineage,
    Page,
    Records,
    Rows,
    UsedOptions,
    Values,
)
from riskhull.core import result
from riskhull.core.limits import MAX_HORIZON
from riskhull.core.options import Confidence, JobOptions, MetricName, Task
from riskhull.core.result import Estimate, Label
from riskhull.inspection import drift_result
from riskhull.io.options import ReadOptions

KeptColumns = Annotated[
    list[str] | None, Field(description="Input columns to copy into the output, such as an id.")
]


class _ModelState(BaseModel):
    id: str = Field(description="The model's id.")
    created_at: datetime = Field(description="Creation time.")
    job_id: str = Field(description="The job that holds its diagnostics.")
    method: str = Field(description="The method's name.")
    task: Task = Field(description="Classification or regression.")
    n_bytes: int = Field(description="Size of the model file in bytes.")
    target: str | None = Field(None, description="The name of the target column.")
    name: str | None = Field(None, description="The latest of `names`.")
    names: list[str] = Field([], description="The names currently assigned to it.")
    risk_estimate: Estimate | None = Field(None, description="Estimated score on new rows.")
    report_url: str | None = Field(None, description="Report path; null if the job is deleted.")


class ModelSummary(Lineage, _ModelState):
    """A fitted model."""


class ModelInfo(ModelSummary):
    """A fitted model, with its inputs and outputs."""

    feature_names: list[str] = Field(description="The column order of `X`.")
    classes: list[Label] | None = Field(description="The labels, for classification.")
    stores_training_rows: bool = Field(
        description="Whether it has kernel members, which hold encoded training rows."
    )
    export_formats: list[str] = Field(description="The values of `format` that `export` takes.")
    request: UsedOptions = None


class ModelPage(Page):
    """A page of models."""

    items: list[ModelSummary] = Field(description="Newest first.")


class PredictRequest(BaseModel):
    """Set exactly one of `X` and `records`."""

    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"X": [[5, "red"]]}]})

    X: Rows | None = Field(None, description="Rows, with values in training column order.")
    records: Records | None = Field(
        None, description="Rows as objects, matched by column name. Extra names are ignored."
    )


class EvaluateRequest(PredictRequest):
    """Set `X` and `y`, or `records` that include the target."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"X": [[4.2, "red"], [5.7, "blue"]], "y": ["no", "yes"]}]}
    )

    y: Values | None = Field(None, description="The true target of each row.")


class UploadQuery(ReadOptions):
    """Read options, for a route that takes no other parameters."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class PredictionOptions(BaseModel):
    """Options that add to or change a prediction."""

    coverage: float | None = Field(
        None, gt=0, lt=1, description="Adds prediction sets or intervals with this coverage."
    )
    by_class: bool | None = Field(
        None,
        description="Whether sets reach the coverage within each class. By default, they do so "
        "in every class that has enough calibration rows.",
    )
    threshold: float | None = Field(
        None,
        ge=0,
        le=1,
        description="For two classes, the minimum probability that predicts the positive class.",
    )
    explain: bool = Field(False, description="Adds each column's contribution to each prediction.")

    def to_predict_kwargs(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in PredictionOptions.model_fields}


class PredictQuery(UploadQuery, PredictionOptions):
    """Read options and prediction options."""

    keep: KeptColumns = None


class ForecastQuery(UploadQuery):
    """Read options and forecast options."""

    horizon: int | None = Field(
        None, ge=1, le=MAX_HORIZON, description="Periods ahead. Defaults to the fit's horizon."
    )
    coverage: float = Field(0.9, gt=0, lt=1, description="The coverage of `low` and `high`.")


class ExportQuery(BaseModel):
    """Export options."""

    model_config = ConfigDict(extra="forbid")

    format: Literal["riskhull", "onnx"] = Field(
        "riskhull", description="One of the model's `export_formats`."
    )


class _EvaluateOptions(BaseModel):
    confidence: Confidence = JobOptions.confidence
    metric: MetricName | None = Field(None, description="Defaults to the model's own metric.")
    by: list[str] | None = Field(None, description="Columns by whose values to report the error.")
    against: str | None = Field(None, description="The id or name of a model to compare with.")
    against_column: str | None = Field(
        None, description="A column that holds your own predictions, to compare with."
    )


class EvaluateQuery(UploadQuery, _EvaluateOptions):
    """Read options and evaluation options."""


class ModelPageQuery(FilteredPageQuery):
    """Filters for the model list."""

    name: str | None = Field(None, description="Only models that this name has pointed at.")
    target: str | None = Field(None, description="Only models that predict this column.")
    status: JobStatus | None = Field(None, description="Every model counts as `succeeded`.")


class Prediction(result.Prediction):
    """A model's predictions."""

    model_id: str = Field(description="The model that made the predictions.")
    rows: list[int] | None = Field(
        None, description="Each prediction's row number, if blank or total rows were skipped."
    )
    kept: dict[str, list[Any]] | None = Field(None, description="The `keep` columns, by name.")


class Forecast(result.Forecast):
    """A model's forecasts."""

    model_id: str = Field(description="The model that made the forecasts.")


class Evaluation(result.Evaluation):
    """A model's score on labelled rows."""

    model_id: str = Field(description="The model that was scored.")
    against_model_id: str | None = Field(None, description="The model that `against` resolved to.")


class Drift(drift_result.Drift):
    """A test of whether rows have drifted from a model's training rows."""

    model_id: str = Field(description="The model whose training rows they were tested against.")
