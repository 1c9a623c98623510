"""The routes of the pages for signing in, tables and jobs."""

import re
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response

from api_schemas.problems import ProblemError
from service.http.urls import get_route_path
from service.pages import fit_form, forms, model_routes, views
from service.pages.rendering import PageRenderer, redirect_to
from service.runtime import actions, login_sessions
from service.runtime.auth import LOCAL_OWNER, check_same_origin, hash_secret
from service.runtime.session import Session, SessionDep, authenticate_request
from workers.storage.records import DatasetRecord, JobRecord
from workers.storage.responses import build_job_summary

router = APIRouter(include_in_schema=False)

# Restricting the redirect after sign-in to these paths prevents an open redirect.
_LOCAL_PATH = re.compile(r"[\w-]+(/[\w-][\w.-]*)*(\?[!-~]*)?", re.ASCII)
_ANONYMOUS_OWNER = "anonymous"
_MAX_FORM_MB = 1


@router.api_route("/", methods=["GET", "HEAD"])
async def show_start(request: Request) -> Response:
    """Show the start page, or the sign-in form to an unauthenticated visitor."""
    try:
        owner = await authenticate_request(request, None)
    except ProblemError as error:
        if error.kind != "unauthorized":
            raise
        return PageRenderer(request).render("sign_in.html", back="", error=None)
    async with Session(request, owner) as session:
        return await session.run_in_process(
            views.render_start, PageRenderer(request), is_small=True
        )


@router.get("/sign-in")
async def show_sign_in(request: Request) -> Response:
    return redirect_to(request, "")


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    """Exchange an API key for a cookie, and redirect to the page that was requested."""
    check_same_origin(request.headers)
    renderer = PageRenderer(request)
    async with Session(request, _ANONYMOUS_OWNER) as session:
        fields = dict(forms.parse_fields((await session.read_small_body()).to_bytes()))
        # Users often paste the whole `NAME:KEY` entry of RISKHULL_API_KEYS.
        key_digest = hash_secret(fields.get("key", "").strip().rpartition(":")[2])
        back = fields.get("back", "")
        try:
            owner = session.backend.authenticator.authenticate_key(key_digest)
        except ProblemError as error:
            if error.kind != "unauthorized":
                raise
            message = "That is not one of this service's keys. Check that you copied all of it."
            response = renderer.render("sign_in.html", 401, back=back, error=message)
            response.headers.update(error.headers)
            return response
        response = redirect_to(request, back if _LOCAL_PATH.fullmatch(back) else "")
        if owner != LOCAL_OWNER:
            redis = session.store.redis
            token = await session.run_in_thread(login_sessions.create_session, redis, key_digest)
            login_sessions.set_cookie(request, response, token)
        return response


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    check_same_origin(request.headers)
    if token := request.cookies.get(login_sessions.get_cookie_name(request)):
        async with Session(request, _ANONYMOUS_OWNER) as session:
            await session.run_in_thread(login_sessions.delete_session, session.store.redis, token)
    response = redirect_to(request, "")
    login_sessions.set_cookie(request, response, None)
    response.headers["Clear-Site-Data"] = '"cache"'  # The results of forms are cached for Back.
    return response


@router.post("/tables")
async def upload_table(session: SessionDep) -> Response:
    body, content_type = await session.read_body(), session.request.headers.get("content-type", "")
    dataset = await session.run_in_process(views.store_upload, content_type, body=body)
    return redirect_to(session.request, f"tables/{dataset.id}")


@router.get("/tables/{id}")
async def show_table(session: SessionDep, id: str, job: str | None = None) -> Response:
    """Show the fit form, with the choices of the fit `job` if one is given."""
    renderer, dataset = PageRenderer(session.request), await session.get_record(DatasetRecord, id)
    earlier_job = await session.get_record(JobRecord, job) if job else None
    args = renderer, dataset, earlier_job
    return await session.run_in_process(views.render_table, *args, is_small=dataset.is_small)


@router.post("/tables/{id}")
async def fit_table(session: SessionDep, id: str) -> Response:
    body = await session.read_body(_MAX_FORM_MB)
    dataset = await session.get_record(DatasetRecord, id)
    fit = await session.run_in_process(fit_form.parse_fit_form, dataset.id, body=body)
    job = await actions.fit_dataset(session, fit)
    return redirect_to(session.request, f"jobs/{job.id}")


@router.post("/tables/{id}/delete")
async def delete_table(session: SessionDep, id: str) -> Response:
    await actions.delete_dataset(session, id)
    return redirect_to(session.request, "")


@router.get("/jobs")
async def show_jobs(session: SessionDep, query: Annotated[views.ListQuery, Query()]) -> Response:
    renderer = PageRenderer(session.request)
    return await session.run_in_process(views.render_job_list, renderer, query, is_small=True)


@router.get("/jobs/{id}")
async def show_job(session: SessionDep, id: str) -> Response:
    """Show a job's progress, its error or its output."""
    renderer, job = PageRenderer(session.request), await session.get_record(JobRecord, id)
    if job.status != "succeeded":
        return renderer.render("job.html", job=build_job_summary(job))
    if job.kind == "fit":
        return redirect_to(session.request, f"jobs/{job.id}/report")
    return await session.run_in_process(views.render_predictions, renderer, job, is_small=True)


@router.get("/jobs/{id}/report")
async def show_report(session: SessionDep, id: str) -> Response:
    job = await session.get_record(JobRecord, id)
    if (job.kind, job.status) != ("fit", "succeeded"):
        return redirect_to(session.request, f"jobs/{job.id}")
    return await session.run_in_process(views.render_report, PageRenderer(session.request), job)


@router.post("/jobs/{id}/cancel")
async def stop_job(session: SessionDep, id: str) -> Response:
    await actions.cancel_job(session, id)
    return redirect_to(session.request, f"jobs/{id}")


router.include_router(model_routes.router)


async def strip_final_slash(request: Request) -> Response:
    path, query = quote(get_route_path(request.scope).strip("/")), request.url.query
    return redirect_to(request, f"{path}?{query}" if query else path)


for _path in (
    *("/sign-in", "/tables/{id}", "/jobs", "/jobs/{id}", "/jobs/{id}/report"),
    *("/models", "/models/{id}", "/models/{id}/{tab}", "/v1/jobs/{id}/report"),
):
    router.add_api_route(f"{_path}/", strip_final_slash)
