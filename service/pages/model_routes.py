"""The routes of the model list and of a model's pages."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from api_schemas.problems import ProblemError, make_field_error
from service.pages import forms, model_views, views
from service.pages.rendering import PageRenderer, redirect_to
from service.runtime import actions
from service.runtime.session import Session, SessionDep
from workers.storage.records import DatasetRecord, JobRecord

router = APIRouter(include_in_schema=False)

_TABS = ("forecast", "evaluate", "drift", "retrain", "names", "export", "delete")
_MAX_ROW_FORM_MB = 1


async def _render_tab(session: Session, id_or_name: str, tab: str) -> Response:
    args = PageRenderer(session.request), await session.get_model(id_or_name), tab
    return await session.run_in_process(model_views.render_tab, *args, is_small=True)


async def _run_upload[T](session: Session, function: Callable[..., T], *args: Any) -> T:
    """Run `function(context, body, content_type, *args)` on a multipart form."""
    body, content_type = await session.read_body(), session.request.headers.get("content-type", "")
    return await session.run_in_process(function, content_type, *args, body=body, is_small=False)


async def _render_upload(
    session: Session, id_or_name: str, view: Callable[..., Response]
) -> Response:
    args = PageRenderer(session.request), await session.get_model(id_or_name)
    return await _run_upload(session, view, *args)


async def _read_fields(session: Session) -> dict[str, str]:
    return dict(forms.parse_fields((await session.read_small_body()).to_bytes()))


@router.get("/models")
async def show_models(session: SessionDep, query: Annotated[views.ListQuery, Query()]) -> Response:
    renderer = PageRenderer(session.request)
    return await session.run_in_process(views.render_model_list, renderer, query, is_small=True)


@router.get("/models/{id}")
async def show_model(session: SessionDep, id: str) -> Response:
    return await _render_tab(session, id, "predict")


@router.get("/models/{id}/{tab}")
async def show_model_tab(session: SessionDep, id: str, tab: str) -> Response:
    if tab not in _TABS:
        raise ProblemError("not-found", "A model has no such page.")
    return await _render_tab(session, id, tab)


@router.post("/models/{id}")
async def predict_row(session: SessionDep, id: str) -> Response:
    body = await session.read_body(_MAX_ROW_FORM_MB)
    args = PageRenderer(session.request), await session.get_model(id)
    return await session.run_in_process(model_views.predict_row, *args, body=body, is_small=False)


@router.post("/models/{id}/batch")
async def predict_file(session: SessionDep, id: str) -> Response:
    """Store the uploaded file and start a batch job on it. A rejected file is deleted."""
    record = await session.get_model(id)
    request = await _run_upload(session, model_views.store_batch_upload, record)
    try:
        job = await actions.predict_dataset(session, record.id, request)
    except ProblemError:
        await actions.delete_dataset(session, request.dataset_id)
        raise
    return redirect_to(session.request, f"jobs/{job.id}")


@router.post("/models/{id}/forecast")
async def forecast_from_form(session: SessionDep, id: str) -> Response:
    return await _render_upload(session, id, model_views.forecast_series)


@router.post("/models/{id}/evaluate")
async def evaluate_file(session: SessionDep, id: str) -> Response:
    return await _render_upload(session, id, model_views.evaluate_model)


@router.post("/models/{id}/drift")
async def measure_file_drift(session: SessionDep, id: str) -> Response:
    return await _render_upload(session, id, model_views.measure_drift)


@router.post("/models/{id}/retrain")
async def retrain_on_file(session: SessionDep, id: str) -> Response:
    job = await _run_upload(session, model_views.retrain_model, await session.get_model(id))
    return redirect_to(session.request, f"jobs/{job.id}")


@router.post("/models/{id}/names")
async def change_name(session: SessionDep, id: str) -> Response:
    """Point `name` at this model, which is also how to roll back, or delete the name `remove`."""
    fields, record = await _read_fields(session), await session.get_model(id)
    if (name := fields.get("remove")) is None:
        await actions.assign_name(session, fields.get("name", "").strip(), record.id)
    elif name in record.names:
        await actions.delete_name(session, name)
    else:
        raise ProblemError("conflict", "That name no longer points at this model, so it was kept.")
    return redirect_to(session.request, f"models/{record.id}/names")


@router.post("/models/{id}/delete")
async def delete_model_and_job(session: SessionDep, id: str) -> Response:
    """Delete a model and its job and, if the form has `table`, the job's data set."""
    fields, record = await _read_fields(session), await session.get_model(id)
    if fields.get("confirm") != record.id:
        raise make_field_error("/confirm", "Tick the box to confirm the deletion.")
    job = await session.run_in_thread(session.store.find, JobRecord, record.job_id)
    # The model goes first: if a name or a job still needs it, nothing is deleted.
    await actions.delete_model(session, record.id)
    if job is not None:
        await actions.delete_job(session, job.id)
        if "table" in fields and job.dataset_id is not None:
            await _delete_table(session, job.dataset_id)
    return redirect_to(session.request, "models")


async def _delete_table(session: Session, dataset_id: str) -> None:
    try:
        await session.run_in_thread(session.store.delete, DatasetRecord, dataset_id)
    except ProblemError as error:
        detail = f"The model and its job were deleted, but not the table. {error.problem.detail}"
        raise ProblemError(error.kind, detail) from None
