"""Routes that use and manage fitted models."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from api_schemas import models as schemas
from api_schemas.models import EvaluateQuery, ModelPageQuery, PredictQuery, UploadQuery
from service.http.downloads import make_download_headers
from service.http.query import parse_query
from service.operations import downloads, prediction, responses
from service.routes.openapi import describe_body, describe_content, describe_errors, describe_query
from service.routes.parameters import ModelId
from service.runtime import actions
from service.runtime.session import Session, SessionDep
from workers.predictions.files import MEDIA_TYPES

router = APIRouter(prefix="/v1/models", tags=["models"])

# Explaining a row costs far more than predicting it.
_SMALL_EXPLAIN_BODY_BYTES = 2**10


def _has_json_type(session: Session) -> bool:
    content_type = session.request.headers.get("content-type", "")
    return content_type.lstrip().lower().startswith("application/json")


async def _parse_predict_query(request: Request) -> PredictQuery:
    """FastAPI's parsing of this many parameters would take a fifth of a small prediction's time."""
    return parse_query(request, PredictQuery)


@router.post(
    "/{id}/predict",
    response_model=schemas.Prediction,
    responses=describe_content(*MEDIA_TYPES.values()) | describe_errors(404, 409, 413),
    openapi_extra=describe_body(schemas.PredictRequest, table=True) | describe_query(PredictQuery),
)
async def predict(
    session: SessionDep, id: ModelId, query: Annotated[PredictQuery, Depends(_parse_predict_query)]
) -> Response:
    """Predict synchronously, without the queue. `Accept` selects JSON, CSV or Parquet."""
    body, record = await session.read_body(), await session.get_model(id)
    is_small = body.is_small and not (query.explain and body.n_bytes > _SMALL_EXPLAIN_BODY_BYTES)
    args = (
        record,
        query,
        _has_json_type(session),
        session.negotiate_format(prediction.RESPONSE_TYPES),
    )
    return await session.run_in_process(
        prediction.predict_rows, *args, body=body, is_small=is_small
    )


@router.post(
    "/{id}/forecast",
    response_model=schemas.Forecast,
    responses=describe_content(*MEDIA_TYPES.values()) | describe_errors(404, 409, 413),
    openapi_extra=describe_body(schemas.PredictRequest, table=True, required=False),
)
async def forecast(
    session: SessionDep, id: ModelId, query: Annotated[schemas.ForecastQuery, Query()]
) -> Response:
    """Forecast the next periods of every series. `Accept` selects JSON, CSV or Parquet.

    The body is optional. Rows with a target extend the history for this call, and rows without
    one give future covariates.
    """
    body, record = await session.read_body(), await session.get_model(id)
    response_format = session.negotiate_format(prediction.RESPONSE_TYPES)
    args = response_format, record, query, _has_json_type(session)
    # The work grows with the number of series, however small the body is.
    return await session.run_in_process(
        prediction.respond_with_forecast, *args, body=body, is_small=False
    )


@router.post(
    "/{id}/evaluate",
    response_model=schemas.Evaluation,
    responses=describe_errors(404, 409, 413),
    openapi_extra=describe_body(schemas.EvaluateRequest, table=True),
)
async def evaluate(
    session: SessionDep, id: ModelId, query: Annotated[EvaluateQuery, Query()]
) -> Response:
    """Score the model on labelled rows that it was not trained on, and bound its error.

    With `against` or `against_column`, also run a paired test against that reference.
    """
    body, record = await session.read_body(), await session.get_model(id)
    reference = None if query.against is None else await session.get_model(query.against)
    args = record, reference, query, _has_json_type(session)
    return await session.run_in_process(
        responses.respond_with_json, prediction.evaluate_rows, *args, body=body
    )


@router.post(
    "/{id}/drift",
    response_model=schemas.Drift,
    responses=describe_errors(404, 409, 413),
    openapi_extra=describe_body(schemas.PredictRequest, table=True),
)
async def measure_drift(
    session: SessionDep, id: ModelId, query: Annotated[UploadQuery, Query()]
) -> Response:
    """Test whether rows have drifted from the model's training rows. They need no labels."""
    body = await session.read_body()
    args = await session.get_model(id), query, _has_json_type(session)
    return await session.run_in_process(
        responses.respond_with_json, prediction.measure_row_drift, *args, body=body
    )


@router.get("", response_model=schemas.ModelPage)
async def list_models(session: SessionDep, query: Annotated[ModelPageQuery, Query()]) -> Response:
    """List your models, newest first."""
    return await session.run_in_process(responses.list_models, query, is_small=query.is_small)


@router.get("/{id}", response_model=schemas.ModelInfo, responses=describe_errors(404, 409))
async def get_model(session: SessionDep, id: ModelId) -> Response:
    """Get a model's columns and classes."""
    record = await session.get_model(id)
    return await session.run_in_process(responses.get_model, record, is_small=True)


@router.get(
    "/{id}/export",
    response_class=Response,
    responses=describe_content("application/octet-stream") | describe_errors(404, 409),
)
async def export_model(
    session: SessionDep, id: ModelId, query: Annotated[schemas.ExportQuery, Query()]
) -> Response:
    """Download the model as a file that `riskhull.load` opens, or as ONNX."""
    record = await session.get_model(id)
    if query.format == "onnx":
        response = await session.run_in_process(downloads.export_onnx, record)
    else:
        response = await session.stream_download(record, record.blob, "application/octet-stream")
        response.headers["Content-Length"] = str(record.n_bytes)
    response.headers.update(make_download_headers(f"{record.file_stem}.{query.format}", record.id))
    return response


@router.delete("/{id}", status_code=204, responses=describe_errors(404, 409))
async def delete_model(session: SessionDep, id: ModelId) -> None:
    """Delete a model, unless a name or an unfinished job needs it. Running predictions finish."""
    await actions.delete_model(session, id)
