"""Health checks, Prometheus metrics and the Swagger UI page."""

from pathlib import Path

import fastapi_offline
from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from api_schemas.base import Health
from service.routes.openapi import describe_content, describe_errors
from service.runtime.session import SessionDep

router = APIRouter(tags=["health"])
swagger_files = StaticFiles(directory=Path(fastapi_offline.__file__).with_name("static"))
_DOCS_PAGE = Path(__file__).with_name("docs.html").read_text("utf-8")


@router.get("/healthz")
async def check_health() -> Health:
    """Succeeds whenever the API process is alive. Needs no key."""
    return Health(status="ok")


@router.get("/readyz", responses=describe_errors(503))
async def check_readiness(request: Request) -> Health:
    """Succeeds when Redis, the blob store and a general worker are available. Needs no key."""
    await request.app.state.backend.job_probe.require_ready()
    return Health(status="ready")


@router.get(
    "/metrics",
    response_class=Response,
    responses=describe_content("text/plain") | describe_errors(401, 422, 429, 503),
)
async def get_metrics(session: SessionDep) -> Response:
    """Get the Prometheus metrics of requests, jobs and workers."""
    text = await session.run_in_thread(generate_latest, session.backend.metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_LATEST)


@router.get("/docs", include_in_schema=False)
async def show_docs() -> Response:
    """Swagger UI, with bundled assets and relative URLs that work under any path prefix."""
    return HTMLResponse(_DOCS_PAGE)
