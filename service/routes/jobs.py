"""Routes that start jobs, wait for them and return their outputs."""

import math
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import HTMLResponse, StreamingResponse
from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse

from api_schemas import jobs as schemas
from api_schemas.problems import ProblemError
from service.http.downloads import make_download_headers
from service.http.json_parser import parse_json
from service.http.prefer import WaitDep, WaitPreference
from service.operations import downloads, reports, responses, submission
from service.routes.openapi import Responses, describe_body, describe_content, describe_errors
from service.routes.parameters import IdempotencyKey, ModelId, RecordId, resolve_idempotency_key
from service.runtime import actions
from service.runtime.session import Session, SessionDep
from workers.predictions.files import MEDIA_TYPES
from workers.queue.webhooks import delete_signing_secret, get_signing_secret
from workers.storage.records import JobRecord, ModelRecord

router = APIRouter(prefix="/v1", tags=["jobs"])

# Below the usual proxy timeout of 60 s, after which the client would not receive the job's id.
_DEFAULT_FIT_WAIT_S = 55
_SUBMIT_RESPONSES: Responses = {
    200: {"model": schemas.Job, "description": "The job finished during the wait."},
    202: {"model": schemas.Job, "description": "The job is unfinished; `Location` is its URL."},
    **describe_errors(413, 507),
}

LastEventId = Annotated[
    str | None,
    Header(alias="Last-Event-ID", description="Sent by a browser when it reconnects."),
]


async def _render_job(session: Session, job: JobRecord) -> Response:
    """Only a succeeded job's result can be large enough to need a compute process."""
    if job.status != "succeeded":
        return responses.make_job_response(session.store, job, session.root_path)
    return await session.run_in_process(responses.get_job, job, is_small=True)


async def _wait_and_render(
    session: Session, job: JobRecord, wait: WaitPreference, default_wait_s: float = 0
) -> Response:
    """The response to a POST, which has submitted the job, gets a `Location` and may be a 202."""
    async with session.cancel_on_disconnect():
        job = await session.backend.watcher.wait_for_job(job, wait.get_timeout_s(default_wait_s))
    response = await _render_job(session, job)
    response.headers.update(wait.make_response_headers(is_finished=job.is_finished))
    if session.request.method == "POST":
        response.status_code = 200 if job.is_finished else 202
        response.headers["Location"] = f"{session.root_url}v1/jobs/{job.id}"
    return response


def _check_succeeded(job: JobRecord, output: str) -> None:
    if job.status != "succeeded":
        detail = f"Only a succeeded job has {output}, and this job's status is `{job.status}`."
        raise ProblemError("conflict", detail)


@router.post("/fit", responses=_SUBMIT_RESPONSES, openapi_extra=describe_body(table=True))
async def fit(
    session: SessionDep,
    query: Annotated[schemas.FitQuery, Query()],
    wait: WaitDep,
    key: IdempotencyKey = None,
) -> Response:
    """Upload a table, start a job on it and wait up to 55 s for the result.

    The query also accepts the method's options, as in `&preset=thesis`.
    """
    body = await session.read_body()
    idempotency, job = await resolve_idempotency_key(session, JobRecord, body, key)
    if job is None:
        job = await session.run_in_process(submission.submit_fit, query, idempotency, body=body)
    return await _wait_and_render(session, job, wait, _DEFAULT_FIT_WAIT_S)


@router.post(
    "/jobs",
    responses=_SUBMIT_RESPONSES | describe_errors(404),
    openapi_extra=describe_body(schemas.JobRequest),
)
async def create_job(session: SessionDep, wait: WaitDep, key: IdempotencyKey = None) -> Response:
    """Start a job on inline rows or on a stored data set."""
    body = await session.read_body(session.settings.max_json_mb)
    idempotency, job = await resolve_idempotency_key(session, JobRecord, body, key)
    if job is None:
        result = await session.run_in_process(submission.submit_json_fit, idempotency, body=body)
        if isinstance(result, schemas.JobRequest):
            result = await actions.fit_dataset(session, result, idempotency)
        job = result
    return await _wait_and_render(session, job, wait)


@router.post(
    "/models/{id}/refit",
    responses=_SUBMIT_RESPONSES | describe_errors(404, 409),
    openapi_extra=describe_body(table=True),
)
async def refit(
    session: SessionDep,
    id: ModelId,
    query: Annotated[schemas.RefitQuery, Query()],
    wait: WaitDep,
    key: IdempotencyKey = None,
) -> Response:
    """Like `/v1/fit`, with the model's target, method and options. Query options override them.

    If the path contains a name and `promote` is set, `name` defaults to that name.
    """
    body = await session.read_body()
    idempotency, job = await resolve_idempotency_key(session, JobRecord, body, key)
    if job is None:
        record = await session.get_model(id)
        if query.promote is not None and query.name is None and id != record.id:
            query.name = id
        args = record, query, idempotency
        job = await session.run_in_process(submission.submit_refit, *args, body=body)
    return await _wait_and_render(session, job, wait, _DEFAULT_FIT_WAIT_S)


@router.post(
    "/models/{id}/batch",
    responses=_SUBMIT_RESPONSES | describe_errors(404, 409),
    openapi_extra=describe_body(schemas.BatchRequest),
)
async def predict_dataset(
    session: SessionDep, id: ModelId, wait: WaitDep, key: IdempotencyKey = None
) -> Response:
    """Start a job that predicts every row of a stored data set into a file."""
    body = await session.read_small_body()
    idempotency, job = await resolve_idempotency_key(session, JobRecord, body, key)
    if job is None:
        request = parse_json(body.to_bytes(), schemas.BatchRequest)
        job = await actions.predict_dataset(session, id, request, idempotency)
    return await _wait_and_render(session, job, wait)


@router.get("/jobs", response_model=schemas.JobPage)
async def list_jobs(
    session: SessionDep, query: Annotated[schemas.JobPageQuery, Query()]
) -> Response:
    """List your jobs, newest first, without their results."""
    return await session.run_in_process(responses.list_jobs, query, is_small=query.is_small)


@router.get("/jobs/{id}", response_model=schemas.Job, responses=describe_errors(404))
async def get_job(session: SessionDep, id: RecordId, wait: WaitDep) -> Response:
    """Get a job, with its result if it has succeeded."""
    return await _wait_and_render(session, await session.get_record(JobRecord, id), wait)


@router.get(
    "/jobs/{id}/events",
    response_class=Response,
    responses={
        200: {"content": {"text/event-stream": {}}},
        204: {"description": "The client has already received the job's final event."},
        **describe_errors(404),
    },
)
async def follow_job(session: SessionDep, id: RecordId, last_id: LastEventId = None) -> Response:
    """Stream the job as server-sent events, one for each change, until it finishes.

    An event's name and id are the job's status, and its data is the job.
    """
    initial_job = await session.get_record(JobRecord, id)
    if initial_job.is_finished and last_id == initial_job.status:
        # A 204 is the only way to stop an EventSource from reconnecting.
        return Response(status_code=204)

    async def generate_events() -> AsyncIterator[Any]:
        previous_job = None
        async for job in session.backend.watcher.watch_job(initial_job, math.inf):
            if job == previous_job:
                yield KEEPALIVE_COMMENT
                continue
            response, previous_job = await _render_job(session, job), job
            yield f"event: {job.status}\nid: {job.status}\ndata: "
            if isinstance(response, StreamingResponse):
                async for chunk in response.body_iterator:
                    yield chunk
            else:
                yield response.body
            yield "\n\n"

    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return EventSourceResponse(generate_events(), headers=headers)


@router.get("/jobs/{id}/report", response_class=HTMLResponse, responses=describe_errors(404, 409))
async def get_report(session: SessionDep, id: RecordId) -> Response:
    """Get the report of a succeeded fit as one self-contained HTML page."""
    job = await session.get_record(JobRecord, id)
    if job.kind == "predict":
        detail = f"A prediction job has no report. See `report_url` in /v1/models/{job.model_id}."
        raise ProblemError("conflict", detail)
    _check_succeeded(job, "a report")
    return await session.run_in_process(reports.render_standalone_report, job, session.root_url)


@router.get(
    "/jobs/{id}/predictions",
    response_class=Response,
    responses=describe_content(*MEDIA_TYPES.values()) | describe_errors(404, 409),
)
async def download_predictions(session: SessionDep, id: RecordId) -> Response:
    """Download a batch job's predictions, or a fit's out-of-fold ones, as CSV or Parquet."""
    job = await session.get_record(JobRecord, id)
    _check_succeeded(job, "predictions")
    file_format = session.negotiate_format(MEDIA_TYPES)
    blob = job.parquet_blob if file_format == "parquet" else job.predictions_blob
    if blob in job.blobs:
        response = await session.stream_download(job, blob, MEDIA_TYPES[file_format])
    elif job.kind == "fit" and job.has_predictions:
        response = await session.run_in_process(downloads.convert_out_of_fold_to_parquet, job)
    else:
        detail = "This job is from an earlier release, which stored no such file. Run it again."
        raise ProblemError("conflict", detail)
    model = await session.backend.reader.find_record(ModelRecord, str(job.model_id))
    suffix = "out-of-fold" if job.kind == "fit" else "predictions"
    file_name = f"{model.file_stem if model else job.id}-{suffix}.{file_format}"
    response.headers.update(make_download_headers(file_name, str(job.model_id)))
    response.headers["Vary"] = "Accept"
    return response


@router.post("/jobs/{id}/cancel", response_model=schemas.Job, responses=describe_errors(404, 409))
async def cancel_job(session: SessionDep, id: RecordId) -> Response:
    """Cancel a queued or running job. This is idempotent."""
    return await _render_job(session, await actions.cancel_job(session, id))


@router.delete("/jobs/{id}", status_code=204, responses=describe_errors(404))
async def delete_job(session: SessionDep, id: RecordId) -> None:
    """Delete a job and its result, cancelling it if needed. Its model and data set are kept."""
    await actions.delete_job(session, id)


@router.get("/webhook-secret")
async def get_secret(session: SessionDep, response: Response) -> schemas.WebhookSecret:
    """Get the secret that signs your webhooks. Each key has its own."""
    response.headers["Cache-Control"] = "no-store"
    secret = await session.run_in_thread(get_signing_secret, session.store, session.owner)
    return schemas.WebhookSecret(secret=secret)


@router.delete("/webhook-secret", status_code=204)
async def delete_secret(session: SessionDep) -> None:
    """Revoke your webhook secret. A new one is generated on the next use."""
    await session.run_in_thread(delete_signing_secret, session.store, session.owner)
