"""Options in a query string, where a list is a repeated parameter and an object is JSON text."""

from typing import Annotated, Any, get_args, get_origin

import pydantic_core
from pydantic import BeforeValidator, WithJsonSchema


def has_type(annotation: Any, container: type) -> bool:
    """Return whether `container`, such as `list`, occurs anywhere in `annotation`."""
    is_container = container in (annotation, get_origin(annotation))
    return is_container or any(has_type(part, container) for part in get_args(annotation))


def parse_json_text(text: Any) -> Any:
    """Decode a JSON object or array. Other values are left for the option's own validation."""
    if not (isinstance(text, str) and text.lstrip().startswith(("{", "["))):
        return text
    try:
        return pydantic_core.from_json(text)
    except ValueError as error:
        raise ValueError(f"Invalid JSON text: {error}") from None


def parse_query_option(annotation: Any, value: str | list[str]) -> Any:
    """Convert the text of one option, which may have been repeated, for validation."""
    if not has_type(annotation, list) or _is_object(annotation):
        return parse_json_text(value) if has_type(annotation, dict) else value
    items = value if isinstance(value, list) else [value]
    if not has_type(annotation, dict):
        return items
    # A list of objects may also be sent as one JSON array.
    decoded = map(parse_json_text, items)
    return [item for part in decoded for item in (part if isinstance(part, list) else [part])]


def _is_object(annotation: Any) -> bool:
    origin = get_origin(annotation)
    return origin is dict or (origin is not list and any(map(_is_object, get_args(annotation))))


def as_json_text(annotation: Any) -> Any:
    """Return the annotation of a query parameter whose JSON text is validated as `annotation`."""
    return Annotated[
        annotation, BeforeValidator(parse_json_text), WithJsonSchema({"type": "string"})
    ]
