"""The OpenAPI document, including the bodies and queries that routes parse themselves."""

import json
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from api_schemas.datasets import RecordTable
from api_schemas.problems import MEDIA_TYPE, PROBLEM_TYPES, Problem

type Responses = dict[int | str, dict[str, Any]]

_BINARY_CONTENT = {"schema": {"type": "string", "format": "binary"}}
_REF_TEMPLATE = "#/components/schemas/{model}"
# FastAPI does not collect these, because they appear in no route's signature.
_referenced_schemas: dict[str, type[BaseModel]] = {}


def _reference_schema(schema: type[BaseModel]) -> dict[str, Any]:
    _referenced_schemas[schema.__name__] = schema
    return {"schema": {"$ref": _REF_TEMPLATE.format(model=schema.__name__)}}


def describe_errors(*statuses: int) -> Responses:
    """Return a route's `responses` for the problems with these HTTP statuses."""
    responses: Responses = {}
    for status in statuses:
        titles = " ".join(f"{title}." for code, title in PROBLEM_TYPES.values() if code == status)
        content = {MEDIA_TYPE: _reference_schema(Problem)}
        responses[status] = {"description": titles, "content": content}
    return responses


def describe_content(*media_types: str) -> Responses:
    """Return a route's `responses` for a 200 with a text or binary body."""
    text = {"schema": {"type": "string"}}
    content = {each: text if each.startswith("text/") else _BINARY_CONTENT for each in media_types}
    return {200: {"content": content}}


def describe_body(
    schema: type[BaseModel] = RecordTable, *, table: bool = False, required: bool = True
) -> dict[str, Any]:
    """Return a route's `openapi_extra` for a JSON body that, if `table`, may also be a file."""
    # JSON is the only table format that both Swagger UI and client generators support.
    content = {"application/json": _reference_schema(schema)}
    body: dict[str, Any] = {"required": required, "content": content}
    if table:
        content["application/octet-stream"] = _BINARY_CONTENT
        body["description"] = (
            "A table may be CSV or TSV, an Excel or OpenDocument workbook, Parquet, Arrow, JSON "
            "records, JSON Lines, ARFF or LIBSVM, and may be compressed with gzip or zip. "
            "The format is detected from the content, regardless of the Content-Type."
        )
    return {"requestBody": body}


def describe_query(schema: type[BaseModel]) -> dict[str, Any]:
    """Return the `openapi_extra` of a route that parses its own query."""
    parameters = [
        {
            "name": name,
            "in": "query",
            "required": False,
            "schema": {key: value for key, value in field.items() if value is not None},
            "description": field["description"],
        }
        for name, field in schema.model_json_schema()["properties"].items()
    ]
    return {"parameters": parameters}


def _apply_tool_workarounds(document: dict[str, Any]) -> None:
    for schema in document["components"]["schemas"].values():
        for field in schema.get("properties", {}).values():
            # openapi-typescript treats every field that has a `default` as required.
            if (default := field.pop("default", None)) is not None:
                field["description"] += f" Default: `{json.dumps(default)}`."
    for path_item in document["paths"].values():
        for operation in path_item.values():
            for parameter in operation.get("parameters", ()):
                # Swagger UI prefills `example`, but not the schema's `examples`.
                if examples := parameter["schema"].get("examples"):
                    parameter["example"] = examples[0]


def build_openapi(app: FastAPI) -> dict[str, Any]:
    if app.openapi_schema is None:
        document = get_openapi(
            title=app.title,
            version=app.version,
            description=app.description,
            routes=app.routes,
            separate_input_output_schemas=False,
        )
        _, referenced = models_json_schema(
            [(schema, "validation") for schema in _referenced_schemas.values()],
            ref_template=_REF_TEMPLATE,
        )
        schemas = referenced["$defs"] | document["components"]["schemas"]
        document["components"]["schemas"] = dict(sorted(schemas.items()))
        _apply_tool_workarounds(document)
        app.openapi_schema = document
    return app.openapi_schema
