"""Conversion of pydantic's validation errors to problems with JSON pointers."""

import reprlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from api_schemas.methods import METHOD_SCHEMAS
from api_schemas.problems import Fault, ProblemError

_MAX_FIELD_ERRORS = 20
_MAX_KEY_LENGTH = 100


def make_json_pointer(*path: object) -> str:
    """Return the RFC 6901 pointer for a sequence of keys and indices."""
    parts = (str(part)[:_MAX_KEY_LENGTH].replace("~", "~0").replace("/", "~1") for part in path)
    return "".join(f"/{part}" for part in parts)


def make_validation_problem(
    errors: Sequence[Mapping[str, Any]], *, path_start: int = 0, unknown_field_hint: str = ""
) -> ProblemError:
    """Quotes an invalid input only if it is a scalar, because others may be very large."""
    field_errors, hint = [], ""
    for error in errors[:_MAX_FIELD_ERRORS]:
        path = list(error["loc"][path_start:])
        # pydantic inserts a discriminated union's tag, which is not part of the request's path.
        for field, tag_index in (("method", 1), ("methods", 2)):
            if len(path) > tag_index and path[0] == field and path[tag_index] in METHOD_SCHEMAS:
                del path[tag_index]
        message = error["msg"][:500].removeprefix("Value error, ").removesuffix(".")
        if error["type"] == "extra_forbidden":
            message, hint = "Unknown field", unknown_field_hint
        elif isinstance(value := error.get("input"), str | int | float):
            message += f"; got {reprlib.repr(value)}"
        field_errors.append(Fault(pointer=make_json_pointer(*path), detail=f"{message}."))
    detail = " ".join(f"`{error.pointer[1:] or 'body'}`: {error.detail}" for error in field_errors)
    return ProblemError("invalid-input", f"{detail} {hint}".rstrip(), errors=field_errors)


@contextmanager
def convert_validation_errors(unknown_field_hint: str = "") -> Iterator[None]:
    """Re-raise a pydantic `ValidationError` as a 422 problem."""
    try:
        yield
    except ValidationError as error:
        errors = error.errors()
        raise make_validation_problem(errors, unknown_field_hint=unknown_field_hint) from None
