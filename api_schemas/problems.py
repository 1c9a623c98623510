"""Errors, as RFC 9457 problem objects."""

from functools import partial
from typing import Any

from pydantic import BaseModel, Field

MEDIA_TYPE = "application/problem+json"

# The HTTP status and the title of each problem type.
PROBLEM_TYPES = {
    "unauthorized": (401, "A valid API key is needed"),
    "foreign-request": (403, "Only local requests are served"),
    "not-found": (404, "Not found"),
    "method-not-allowed": (405, "Method not allowed"),
    "body-stalled": (408, "Reading the body timed out"),
    "conflict": (409, "Conflict with the current state"),
    "too-large": (413, "A size limit was exceeded"),
    "storage-limit": (413, "The key's storage is full"),
    "invalid-input": (422, "The request cannot be used"),
    "idempotency-mismatch": (422, "The idempotency key belongs to another request"),
    "out-of-memory": (422, "The job ran out of memory"),
    "out-of-time": (422, "The job ran out of time"),
    "rate-limit": (429, "Too many requests"),
    "queue-full": (429, "The queue is full"),
    "internal": (500, "Internal server error"),
    "worker-lost": (500, "The job's process died repeatedly"),
    "unavailable": (503, "The service is not ready"),
    "disk-full": (507, "The service's disk is full"),
}


class Fault(BaseModel):
    """A validation error in one field of a request."""

    pointer: str = Field(
        description="A JSON pointer into the body, or `/NAME` for a query parameter or header."
    )
    detail: str = Field(description="The error message.")


class Problem(BaseModel):
    """Why a request or a job failed (RFC 9457)."""

    type: str = Field(description="A stable name, such as `urn:riskhull:invalid-input`.")
    title: str = Field(description="The same for every problem of this type.")
    status: int = Field(description="The HTTP status.")
    detail: str = Field(description="The cause and the remedy.")
    errors: list[Fault] = Field([], description="Field errors of an invalid request.")


class ProblemError(Exception):
    """Fails a request or a job with a `Problem`. `kind` is a key of `PROBLEM_TYPES`."""

    def __init__(
        self,
        kind: str,
        detail: str,
        *,
        errors: list[Fault] | None = None,
        headers: dict[str, str] | None = None,
    ) -> None:
        super().__init__(detail)
        status, title = PROBLEM_TYPES[kind]
        self.kind, self.headers = kind, headers or {}
        self.problem = Problem(
            type=f"urn:riskhull:{kind}",
            title=title,
            status=status,
            detail=detail,
            errors=errors or [],
        )

    def __reduce__(self) -> tuple[Any, ...]:
        constructor = partial(ProblemError, errors=self.problem.errors, headers=self.headers)
        return constructor, (self.kind, self.problem.detail)


def make_field_error(pointer: str, detail: str, *, kind: str = "invalid-input") -> ProblemError:
    """Return a problem with one field error at the JSON pointer `pointer`."""
    return ProblemError(kind, detail, errors=[Fault(pointer=pointer, detail=detail)])
