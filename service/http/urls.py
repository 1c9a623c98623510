"""URLs under a reverse proxy's path prefix, which ASGI calls `root_path`."""

import re

from starlette.datastructures import Headers
from starlette.types import Scope

_VALID_PREFIX = re.compile(r"(/[\w~-][\w.~-]*)+/?", re.ASCII)


def set_root_path(scope: Scope, headers: Headers, configured_prefix: str) -> None:
    """Set `root_path`, and make `path` start with it whether or not the proxy stripped it."""
    forwarded = headers.get("x-forwarded-prefix", "")
    prefix = configured_prefix or (forwarded if _VALID_PREFIX.fullmatch(forwarded) else "")
    scope["root_path"] = prefix = prefix.rstrip("/")
    if not scope["path"].startswith(f"{prefix}/"):
        scope["path"] = prefix + ("/" if scope["path"] == prefix else scope["path"])


def get_route_path(scope: Scope) -> str:
    return scope["path"].removeprefix(scope["root_path"])


def get_root_url(scope: Scope) -> str:
    """Return a reference from the request's URL to the service root, with a trailing slash.

    Without a `root_path` it is relative, so it also resolves under an undeclared proxy prefix.
    """
    if scope["root_path"]:
        return f"{scope['root_path']}/"
    return "../" * (scope["path"].count("/") - 1) or "./"
