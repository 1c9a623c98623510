"""Rendering of templates and error pages. Each page inlines its CSS and JavaScript."""

import base64
import hashlib
import re
from typing import Any
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import ChoiceLoader, PackageLoader

from api_schemas.problems import ProblemError
from riskhull import report
from riskhull.core.limits import MB
from service.http.urls import get_root_url, get_route_path
from service.pages.controls import CONTROLS, FILE_CONTROLS, render_form_message

assert report.templates.loader is not None
_templates = report.templates.overlay(
    loader=ChoiceLoader([PackageLoader("service.pages"), report.templates.loader])
)
_templates.globals = _templates.globals | {
    "MB": MB,
    "controls": CONTROLS,
    "file_controls": FILE_CONTROLS,
}
_templates.filters = _templates.filters | {"prose": render_form_message}
# Compile every template before the service forks, so that no request pays for it.
for _name in _templates.list_templates():
    _templates.get_template(_name)

_SCRIPT_DIGEST = hashlib.sha256(_templates.get_template("pages.js").render().encode()).digest()
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'sha256-{base64.b64encode(_SCRIPT_DIGEST).decode()}'; "
        "style-src 'unsafe-inline'; img-src data:; connect-src 'self'; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
}
# With `no-store`, going back to the result of a form would ask to send the form again.
_FORM_RESULT_HEADERS = _HEADERS | {"Cache-Control": "private, no-cache"}
# The end of a form's action that has no page of its own. The form is on the page before it.
_ACTION_SUFFIX = re.compile(r"^tables$|^sign-out$|/batch$|/cancel$|^(tables/.*)/delete$")
_JAVA_DEFAULT_ACCEPT = "text/html, image/gif, image/jpeg"
_NEXT_STEPS = {
    "foreign-request": "Type the service's own address into the browser, and start from there.",
    "not-found": "Check the address, or search your models and jobs.",
    "method-not-allowed": "This address cannot be opened as a page. Go to the start page.",
    "conflict": "The job list shows the status of each job.",
    "storage-limit": "Open a model that you no longer need, and delete it with its job and table.",
    "internal": "Try again. If the error persists, show this page to the service's operator.",
    **dict.fromkeys(("rate-limit", "queue-full", "unavailable"), "Wait a moment, and try again."),
}


class PageRenderer:
    """Holds the request's values that every template uses, and can be pickled."""

    def __init__(self, request: Request) -> None:
        settings = request.app.state.backend.settings
        self.root_url = get_root_url(request.scope)
        self.is_signed_in = bool(settings.api_keys) and hasattr(request.state, "owner")
        self.max_upload_mb: float = settings.max_upload_mb
        self.is_form = request.method == "POST"

    def render(self, template: str, status: int = 200, /, **values: Any) -> Response:
        page = _templates.get_template(template).render(vars(self) | values)
        return HTMLResponse(page, status, _FORM_RESULT_HEADERS if self.is_form else _HEADERS)


def redirect_to(request: Request, path: str) -> Response:
    """`path` is relative to the service root."""
    return RedirectResponse(get_root_url(request.scope) + path, 303, _HEADERS)


def prefers_html(request: Request) -> bool:
    """A browser navigation lists HTML first in `Accept`, and has no bearer token."""
    if request.headers.get("authorization", "").lower().startswith("bearer"):
        return False
    accept = request.headers.get("accept", "").lstrip().lower()
    return accept.startswith("text/html") and not accept.startswith(_JAVA_DEFAULT_ACCEPT)


def render_error_page(request: Request, error: ProblemError) -> Response:
    """Render the sign-in form for a 401, and otherwise the problem with a suggested next step."""
    renderer, problem = PageRenderer(request), error.problem
    is_form = renderer.is_form
    if error.kind == "unauthorized":
        back = quote(get_route_path(request.scope).removeprefix("/"))
        if is_form:
            back = _ACTION_SUFFIX.sub(r"\1", back)
        elif request.url.query:
            back += f"?{request.url.query}"
        message = "You are not signed in. Sign in, and send the form again." if is_form else None
        response = renderer.render("sign_in.html", 401, back=back, error=message)
    else:
        default = "Go back, correct the form and resend it." if is_form else "Check the address."
        step = _NEXT_STEPS.get(error.kind, default)
        response = renderer.render("error.html", problem.status, problem=problem, next_step=step)
    response.headers.update(error.headers)
    return response
