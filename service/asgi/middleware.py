"""Handling common to all requests: id, path prefix, host check, errors, logging and metrics."""

import asyncio
import re
import secrets
import time

from fastapi import Request, Response
from fastapi.routing import iter_route_contexts
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api_schemas.inference import InferenceError
from api_schemas.problems import MEDIA_TYPE
from service.http.errors import convert_exception
from service.http.urls import get_route_path, set_root_path
from service.pages.rendering import prefers_html, render_error_page
from service.routes import inference
from service.runtime.auth import check_local_request
from service.runtime.body import IDLE_TIMEOUT_S
from workers.logs import log_event, request_id

# nginx's status for a disconnected client. It appears only in logs and metrics.
_CLIENT_CLOSED_REQUEST = 499
_VALID_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_PROBE_ROUTES = {"check_health", "check_readiness", "get_metrics", "server_live", "server_ready"}
_SECURITY_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"cross-origin-resource-policy", b"same-origin"),
]


async def handle_exception(request: Request, exception: Exception) -> Response:
    """Render HTML for a browser, the inference protocol's error under /v2, or problem JSON."""
    if isinstance(exception, ClientDisconnect):
        return Response(status_code=_CLIENT_CLOSED_REQUEST)
    error = convert_exception(exception, request.app.state.backend.settings)
    if error.kind == "method-not-allowed":
        error.headers["Allow"] = _list_allowed_methods(request)
    if prefers_html(request):
        return render_error_page(request, error)
    problem = error.problem
    if f"{get_route_path(request.scope)}/".startswith(f"{inference.router.prefix}/"):
        content = InferenceError(error=problem.detail).model_dump_json()
        status = 400 if problem.status == 422 else problem.status
        return Response(content, status, error.headers, "application/json")
    return Response(problem.model_dump_json(), problem.status, error.headers, MEDIA_TYPE)


def _list_allowed_methods(request: Request) -> str:
    """Starlette lists only the methods of the first route that matches the path."""
    path, routes = get_route_path(request.scope), iter_route_contexts(request.app.routes)
    matching = [route for route in routes if route.path_regex.match(path)]
    allowed = {method for route in matching for method in route.methods or ()}
    # Only the mounted static files match no route.
    return ", ".join(sorted(allowed or ("GET", "HEAD")))


class RequestMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        settings, headers = scope["app"].state.backend.settings, Headers(scope=scope)
        started_at, status = time.perf_counter(), 0
        if not _VALID_REQUEST_ID.fullmatch(current_id := headers.get("x-request-id", "")):
            current_id = secrets.token_hex(8)
        request_id.set(current_id)
        set_root_path(scope, headers, settings.root_path)

        async def send_message(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, id_header = message["status"], (b"x-request-id", current_id.encode())
                message["headers"] = [*message["headers"], id_header, *_SECURITY_HEADERS]
            if not message.get("more_body"):
                return await send(message)
            # Without a timeout, a client that stops reading would hold its buffer indefinitely.
            try:
                async with asyncio.timeout(IDLE_TIMEOUT_S):
                    return await send(message)
            except TimeoutError:
                status = _CLIENT_CLOSED_REQUEST
                raise

        try:
            if not settings.api_keys:
                check_local_request(headers)
            await self._app(scope, receive, send_message)
        except Exception as error:
            if status != _CLIENT_CLOSED_REQUEST:
                # This logs the error even if the response has started and cannot be replaced.
                response = await handle_exception(Request(scope), error)
                if not status:
                    await response(scope, receive, send_message)
        finally:
            _record_request(scope, status, time.perf_counter() - started_at)


def _record_request(scope: Scope, status: int, duration_s: float) -> None:
    # Record the operation instead of the path and query, which contain user data.
    operation = getattr(scope.get("route"), "name", "other")
    scope["app"].state.backend.metrics.request_seconds.labels(operation, status).observe(duration_s)
    if status != 200 or operation not in _PROBE_ROUTES:
        owner, duration_ms = scope.get("state", {}).get("owner"), round(duration_s * 1000, 1)
        log_event("request", operation=operation, status=status, ms=duration_ms, owner=owner)
