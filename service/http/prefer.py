"""The `Prefer` header (RFC 7240), with which a client waits for a job to finish."""

import re
import time
from typing import Annotated, NamedTuple
from urllib.request import parse_http_list

from fastapi import Depends, Header, Request

_MAX_WAIT_S = 3_600
_MAX_HEADER_LENGTH = 2_000
_DECIMAL = re.compile(r"\d+(\.\d+)?", re.ASCII)
_PREFER_HEADER = Header(
    alias="Prefer",
    description=f"`wait=N` delays the response until the job finishes, for up to N <= {_MAX_WAIT_S}"
    " s. `respond-async` without `wait` responds immediately.",
    examples=["wait=30"],
)


class WaitPreference(NamedTuple):
    wait_s: float | None
    respond_async: bool
    received_at: float

    def get_timeout_s(self, default_s: float) -> float:
        """The time already spent on the request counts against the route's `default_s`."""
        if self.wait_s is not None:
            return self.wait_s
        return 0 if self.respond_async else default_s - (time.monotonic() - self.received_at)

    def make_response_headers(self, *, is_finished: bool) -> dict[str, str]:
        applied = ["respond-async"] if self.respond_async and not is_finished else []
        applied += [] if self.wait_s is None else [f"wait={self.wait_s:g}"]
        return {"Vary": "Prefer"} | ({"Preference-Applied": ", ".join(applied)} if applied else {})


async def _parse_wait_preference(
    request: Request, prefer: Annotated[str | None, _PREFER_HEADER] = None
) -> WaitPreference:
    """`prefer` only documents the header: FastAPI would pass just one of several lines."""
    preferences: dict[str, str] = {}
    for item in parse_http_list(",".join(request.headers.getlist("prefer"))[:_MAX_HEADER_LENGTH]):
        name, _, value = item.partition(";")[0].partition("=")
        # RFC 7240: the first occurrence of a preference applies.
        preferences.setdefault(name.strip().lower(), value.strip().strip('"'))
    wait = _DECIMAL.fullmatch(preferences.get("wait", ""))
    wait_s = min(float(wait[0]), _MAX_WAIT_S) if wait else None
    return WaitPreference(wait_s, "respond-async" in preferences, time.monotonic())


WaitDep = Annotated[WaitPreference, Depends(_parse_wait_preference)]
