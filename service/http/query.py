"""Query parsing, and rejection of the parameters that FastAPI would silently ignore."""

from collections.abc import Callable
from functools import cache
from typing import Any, get_type_hints

from fastapi import Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from api_schemas.methods import METHOD_SCHEMAS
from api_schemas.problems import make_field_error
from api_schemas.query import has_type
from api_schemas.validation import convert_validation_errors, make_json_pointer
from riskhull.tables.column import quote

# FastAPI's query parsing is quadratic in the number of distinct names.
_MAX_PARAMETERS = 100


def reject_ignored_parameters(request: Request) -> None:
    """Reject conflicting values of a scalar, and any query on a route that declares none.

    A route declares its parameters in an argument `query`, whose schema rejects unknown names.
    """
    route = request.scope["route"]
    # Links to pages often gain tracking parameters.
    is_page = not route.include_in_schema or route.response_class is HTMLResponse
    if is_page or not request.scope["query_string"]:
        return
    list_names, values = _get_list_parameters(request.scope["endpoint"]), dict[str, str]()
    for name, value in request.query_params.multi_items():
        if list_names is None:
            detail = f"This route takes no query parameters, but got {quote(name)}."
            raise make_field_error(make_json_pointer(name), detail)
        if values.setdefault(name, value) != value and name not in list_names:
            detail = f"{quote(name)} takes one value, but got several."
            raise make_field_error(make_json_pointer(name), detail)
        if len(values) > _MAX_PARAMETERS:
            detail = f"The query exceeds the limit of {_MAX_PARAMETERS} parameters."
            raise make_field_error("", detail)


@cache
def _get_list_parameters(endpoint: Callable[..., Any]) -> set[str] | None:
    if (schema := get_type_hints(endpoint).get("query")) is None:
        return None
    has_method_options = schema.model_config.get("extra") == "allow"
    schemas = [schema, *(METHOD_SCHEMAS.values() if has_method_options else ())]
    return set().union(*map(_get_list_fields, schemas))


@cache
def _get_list_fields(schema: type[BaseModel]) -> set[str]:
    return {name for name, field in schema.model_fields.items() if has_type(field.annotation, list)}


def parse_query[Schema: BaseModel](request: Request, schema: type[Schema]) -> Schema:
    """A faster equivalent of FastAPI's parsing, whose cost grows with the size of `schema`."""
    query, list_names = request.query_params, _get_list_fields(schema)
    values = {name: query.getlist(name) if name in list_names else query[name] for name in query}
    with convert_validation_errors():
        return schema.model_validate(values)
