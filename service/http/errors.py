"""Conversion of exceptions to RFC 9457 problems."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi.exceptions import RequestValidationError
from redis import RedisError
from starlette.exceptions import HTTPException

from api_schemas.problems import ProblemError
from api_schemas.validation import make_validation_problem
from riskhull.core.errors import InputError, ModelFileError
from riskhull.core.limits import MB
from workers.errors import convert_input_error, convert_storage_error
from workers.logs import log_event, request_id
from workers.settings import Settings


@contextmanager
def convert_input_errors(pointers: dict[str, str]) -> Iterator[None]:
    """Re-raise an `InputError` as a problem. `pointers` maps its field to a JSON pointer."""
    try:
        yield
    except InputError as error:
        raise convert_input_error(error, pointers) from None


def check_response_size(
    n_bytes: int,
    settings: Settings,
    remedy: str = "Send fewer rows, or predict them in a batch job.",
) -> None:
    if n_bytes > settings.max_reply_mb * MB:
        raise ProblemError(
            "too-large",
            f"The response would be up to {n_bytes / MB:,.0f} MB, which exceeds the limit of "
            f"{settings.max_reply_mb:g} MB. {remedy}",
        )


def convert_exception(error: Exception, settings: Settings) -> ProblemError:
    """Call this while `error` is being handled, so that the log includes its traceback."""
    match error:
        case ProblemError():
            return error
        case InputError():
            return convert_input_error(error)
        case RequestValidationError():
            return make_validation_problem(error.errors(), path_start=1)
        case HTTPException(status_code=405):
            detail = "This path does not support the HTTP method. See /docs."
            return ProblemError("method-not-allowed", detail)
        case HTTPException():
            return ProblemError("not-found", "There is no such route. See /docs.")
        case ModelFileError():
            return ProblemError("conflict", str(error))
        case MemoryError():
            return ProblemError("too-large", "The request ran out of memory. Send fewer rows.")
        case RedisError() | OSError():
            log_event("storage failed", level=logging.ERROR, exc_info=True)
            return convert_storage_error(error, settings)
    log_event("request raised", level=logging.ERROR, exc_info=True)
    return ProblemError("internal", f"The traceback is logged under request id {request_id.get()}.")
