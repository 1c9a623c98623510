"""The Open Inference Protocol. The middleware renders its errors in that protocol's format."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from api_schemas import inference as schemas
from api_schemas.problems import ProblemError, make_field_error
from service.operations import inference
from service.routes.openapi import Responses, describe_body
from service.routes.parameters import ModelId
from service.runtime.session import Session, SessionDep
from workers.storage.records import ModelRecord

_MAX_BODY_MB = 16
_ERROR_RESPONSES: Responses = {
    "4XX": {"model": schemas.InferenceError, "description": "The request was rejected."},
    503: {"model": schemas.InferenceError, "description": "The service is not ready."},
}

router = APIRouter(prefix="/v2", tags=["inference"], responses=_ERROR_RESPONSES)


ModelVersion = Annotated[
    str, Path(description="The id of a model that the name points at or has pointed at.")
]


async def _resolve_version(session: Session, id_or_name: str, version: str) -> ModelRecord:
    record = await session.get_record(ModelRecord, version)
    if id_or_name not in (record.id, *record.names, *record.former_names):
        raise ProblemError("not-found", "This model has no such version.")
    return record


async def _run_inference(session: Session, id_or_name: str, version: str | None) -> Response:
    limit_mb, headers = min(_MAX_BODY_MB, session.settings.max_json_mb), session.request.headers
    body = await session.read_body(limit_mb)
    if "inference-header-content-length" in headers:
        detail = "Binary tensors are not supported. Send JSON, with `binary_data=False`."
        raise make_field_error("", detail)
    if version is None:
        record = await session.get_model(id_or_name)
    else:
        record = await _resolve_version(session, id_or_name, version)
    encoding = headers.get("content-encoding", "")
    args, is_small = (record, id_or_name, encoding, limit_mb), body.is_small and not encoding
    return await session.run_in_process(
        inference.run_inference, *args, body=body, is_small=is_small
    )


@router.get("")
async def server_metadata(session: SessionDep, request: Request) -> schemas.ServerMetadata:
    """Get the server's name and version."""
    return schemas.ServerMetadata(name="riskhull", version=request.app.version, extensions=[])


@router.get("/health/live")
async def server_live() -> schemas.ServerLive:
    """Equivalent to `/healthz`. Needs no key."""
    return schemas.ServerLive(live=True)


@router.get("/health/ready")
async def server_ready(request: Request) -> schemas.Ready:
    """Succeeds when models can be loaded, even without workers. Needs no key."""
    await request.app.state.backend.prediction_probe.require_ready()
    return schemas.Ready(ready=True)


@router.get("/models/{id}", response_model=schemas.ModelMetadata)
async def model_metadata(session: SessionDep, id: ModelId) -> Response:
    """List a model's inputs and outputs."""
    record = await session.get_model(id)
    return await session.run_in_process(inference.describe_model, record, id, is_small=True)


@router.get("/models/{id}/ready")
async def model_ready(session: SessionDep, id: ModelId) -> schemas.ModelReady:
    """Succeeds if the model exists."""
    await session.get_model(id)
    return schemas.ModelReady(name=id, ready=True)


@router.post(
    "/models/{id}/infer",
    response_model=schemas.InferenceResponse,
    openapi_extra=describe_body(schemas.InferenceRequest),
)
async def infer(session: SessionDep, id: ModelId) -> Response:
    """Predict from tensors."""
    return await _run_inference(session, id, None)


@router.get("/models/{id}/versions/{version}", response_model=schemas.ModelMetadata)
async def version_metadata(session: SessionDep, id: ModelId, version: ModelVersion) -> Response:
    """List the inputs and outputs of one version."""
    record = await _resolve_version(session, id, version)
    return await session.run_in_process(inference.describe_model, record, id, is_small=True)


@router.get("/models/{id}/versions/{version}/ready")
async def version_ready(
    session: SessionDep, id: ModelId, version: ModelVersion
) -> schemas.ModelReady:
    """Succeeds if the version exists."""
    await _resolve_version(session, id, version)
    return schemas.ModelReady(name=id, ready=True)


@router.post(
    "/models/{id}/versions/{version}/infer",
    response_model=schemas.InferenceResponse,
    openapi_extra=describe_body(schemas.InferenceRequest),
)
async def infer_version(session: SessionDep, id: ModelId, version: ModelVersion) -> Response:
    """Predict from tensors with one version."""
    return await _run_inference(session, id, version)
