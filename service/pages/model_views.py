"""A model's pages, and the work of their forms. They run in a compute process."""

from dataclasses import replace
from typing import Any

from fastapi import Response

from api_schemas.datasets import DatasetQuery
from api_schemas.jobs import BatchRequest, RefitQuery
from api_schemas.models import EvaluateQuery, ForecastQuery, PredictionOptions, UploadQuery
from api_schemas.validation import convert_validation_errors
from riskhull.core.errors import InputError
from riskhull.metrics import Metric
from riskhull.report.bounds import summarize_bounds
from riskhull.report.forecast_plots import build_forecast_plots
from riskhull.report.headline import build_verdict
from service.compute.context import Context
from service.http.downloads import make_download_headers
from service.operations import prediction, submission
from service.operations.datasets import store_dataset
from service.pages import row_prediction
from service.pages.controls import CONTROLS, Control
from service.pages.forms import parse_fields, parse_upload
from service.pages.rendering import PageRenderer
from workers.predictions.files import format_forecast
from workers.storage import responses
from workers.storage.names import NameRegistry
from workers.storage.records import DatasetRecord, JobRecord, ModelRecord

_MAX_REFERENCE_MODELS = 50
_MAX_LISTED_COLUMNS = 400
# A smaller contribution, relative to the largest, is a rounding error.
_RELATIVE_NOISE = 1e-9


def render_tab(
    context: Context,
    renderer: PageRenderer,
    record: ModelRecord,
    tab: str,
    status: int = 200,
    **values: Any,
) -> Response:
    """Render the template `model/TAB.html`. `values` holds the outcome of its form, if any."""
    # Read the record through the store, which fills in the fields that older formats lack.
    record = context.store.get(ModelRecord, record.id, context.owner)
    (summary,) = responses.build_model_summaries(context.store, [record])
    values = {"form": {}, "result": None, "error": None} | values
    if tab == "names":
        values |= _load_name_histories(context, record)
    elif tab == "delete":
        job = context.store.find(JobRecord, record.job_id)
        dataset = context.store.find(DatasetRecord, job.dataset_id or "") if job else None
        values |= {"job": job, "dataset": dataset}
    elif tab == "evaluate":
        values["reference_control"] = _make_reference_control(context, record)
        values["metric_control"] = _make_metric_control(record)
    fitted = context.load_model(record)
    if tab == "predict":
        values["inputs"] = row_prediction.describe_inputs(fitted)
    return renderer.render(
        f"model/{tab}.html",
        status,
        tab=tab,
        model=summary,
        fitted=fitted,
        target=fitted.target.name,
        column_names=fitted.input_names[:_MAX_LISTED_COLUMNS],
        **values,
    )


def _load_name_histories(context: Context, record: ModelRecord) -> dict[str, Any]:
    """Return each current or former name that still exists, and the models in their histories."""
    store, registry = context.store, NameRegistry(context.store)
    names = [
        registry.get(context.owner, name)
        for name in dict.fromkeys([*reversed(record.names), *reversed(record.former_names)])
        if registry.find(store.redis, context.owner, name)
    ]
    ids = {move.model_id.encode() for name in names for move in name.history}
    models = responses.build_model_summaries(store, store.find_all(ModelRecord, ids))
    return {"names": names, "models": {model.id: model for model in models}}


def _make_metric_control(record: ModelRecord) -> Control:
    control = CONTROLS["metric"]
    choices = {
        name: label
        for name, label in control.choices.items()
        if Metric.registry[name].task == record.task
    }
    return replace(control, placeholder="The model's own", choices=choices)


def _make_reference_control(context: Context, record: ModelRecord) -> Control:
    """Offer the latest other models of the same target."""
    records, _ = context.store.list_page(
        ModelRecord, context.owner, cursor=None, limit=_MAX_REFERENCE_MODELS, target=record.target
    )
    choices = {
        other.id: " · ".join(filter(None, (other.name, other.method, other.id[-6:])))
        for other in records
        if other.id != record.id and other.task == record.task
    }
    return replace(CONTROLS["against"], choices=choices)


def predict_row(
    context: Context, body: bytes, renderer: PageRenderer, record: ModelRecord
) -> Response:
    model, form = context.load_model(record), dict(parse_fields(body))
    coverage = row_prediction.get_default_coverage(model)
    options = PredictionOptions(coverage=coverage, explain=model.profile is not None)
    try:
        row = row_prediction.make_row(model, form)
        result = prediction.predict_table(context, record, row, options)
    except InputError as error:
        return render_tab(context, renderer, record, "predict", 422, form=form, error=str(error))
    probabilities = zip(model.classes, (result.probabilities or [[]])[0], strict=True)
    effects = (result.contributions or [{}])[0]
    noise = _RELATIVE_NOISE * max(map(abs, [*effects.values(), *(result.base or [0])]))
    contributions = (pair for pair in effects.items() if abs(pair[1]) > noise)
    return render_tab(
        context,
        renderer,
        record,
        "predict",
        form=form,
        result=result,
        coverage=coverage,
        decision=row_prediction.describe_decision(model, result),
        probabilities=sorted(probabilities, key=lambda pair: -pair[1]),
        contributions=sorted(contributions, key=lambda pair: -abs(pair[1])),
    )


def store_batch_upload(
    context: Context, body: bytes, content_type: str, record: ModelRecord
) -> BatchRequest:
    """Store the form's file as a data set, and return the request that predicts it."""
    upload = parse_upload(body, content_type)
    fields = upload.fields
    options = {name: fields.pop(name) for name in BatchRequest.model_fields if name in fields}
    options["coverage"] = row_prediction.get_default_coverage(context.load_model(record))
    with convert_validation_errors():
        request = BatchRequest.model_validate(options | {"dataset_id": "pending"})
    dataset = store_dataset(context, upload.require_file(), upload.parse_query(DatasetQuery), None)
    return request.model_copy(update={"dataset_id": dataset.id})


def retrain_model(
    context: Context, body: bytes, content_type: str, record: ModelRecord
) -> JobRecord:
    upload = parse_upload(body, content_type)
    if "name" not in upload.fields:
        upload.fields.pop("promote", None)
    query = upload.parse_query(RefitQuery)
    return submission.submit_refit(context, upload.require_file(), record, query, None)


def evaluate_model(
    context: Context, body: bytes, content_type: str, renderer: PageRenderer, record: ModelRecord
) -> Response:
    upload = parse_upload(body, content_type)
    file, query, reference = upload.require_file(), upload.parse_query(EvaluateQuery), None
    if query.against is not None:
        reference = NameRegistry(context.store).resolve(context.owner, query.against)
    result = prediction.evaluate_rows(context, file, record, reference, query, False)
    is_forecast = context.load_model(record).forecaster is not None
    return render_tab(
        context,
        renderer,
        record,
        "evaluate",
        result=result,
        filename=upload.filename,
        confidence=query.confidence,
        verdict=build_verdict(result.risk_estimate, result.baseline, is_forecast=is_forecast),
        bound_summaries=summarize_bounds(result.bounds, record.task),
    )


def measure_drift(
    context: Context, body: bytes, content_type: str, renderer: PageRenderer, record: ModelRecord
) -> Response:
    upload = parse_upload(body, content_type)
    file, query = upload.require_file(), upload.parse_query(UploadQuery)
    result = prediction.measure_row_drift(context, file, record, query, False)
    return render_tab(context, renderer, record, "drift", result=result, filename=upload.filename)


def forecast_series(
    context: Context, body: bytes, content_type: str, renderer: PageRenderer, record: ModelRecord
) -> Response:
    """Render the forecast or, if the form has the field `download`, return it as CSV."""
    upload = parse_upload(body, content_type)
    is_download = upload.fields.pop("download", None) is not None
    query = upload.parse_query(ForecastQuery)
    result = prediction.forecast_rows(context, upload.file, record, query, False)
    if is_download:
        headers = make_download_headers(f"{record.file_stem}-forecast.csv", record.id)
        return Response(format_forecast(result, "csv"), headers=headers, media_type="text/csv")
    plots = build_forecast_plots(result, context.load_model(record).target.name)
    return render_tab(
        context, renderer, record, "forecast", result=result, plots=plots, form=upload.fields
    )
