"""The fit form's fields, converted to a job request and back from an earlier job.

Besides its controls, the form has `use:COLUMN` for a column's role, `monotone:COLUMN` for the
direction of its effect, and `options:METHOD` for a JSON object of a method's other options.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pydantic_core

from api_schemas.fit_options import Options
from api_schemas.jobs import JobRequest
from api_schemas.methods import METHOD_SCHEMAS
from api_schemas.problems import make_field_error
from api_schemas.validation import convert_validation_errors
from riskhull.methods import DEFAULT_METHOD
from riskhull.report.formatting import format_option
from riskhull.tables.column import quote
from riskhull.tables.table import Table
from service.compute.context import Context
from service.pages.controls import AUTO_CONTROLS, COLUMN_ROLES, CONTROLS
from service.pages.forms import parse_fields
from workers.storage.records import JobRecord

type FormValues = dict[str, list[str]]

_AUTO_OPTIONS = ("monotone", *(control.name for control in AUTO_CONTROLS))


def parse_fit_form(context: Context, body: bytes, dataset_id: str) -> JobRequest:
    options: Options = {}
    methods, method_options = list[str](), dict[str, str]()
    for name, value in parse_fields(body):
        prefix, _, suffix = name.partition(":")
        if name == "method":
            methods.append(value)
        elif prefix == "options":
            method_options[suffix] = value
        elif prefix == "use" and value in COLUMN_ROLES:
            options.setdefault(value, []).append(suffix)
        elif prefix == "monotone":
            options.setdefault(prefix, {})[suffix] = _parse_json(prefix, value)
        elif name in CONTROLS and CONTROLS[name].is_list:
            options.setdefault(name, []).append(value)
        elif name not in COLUMN_ROLES:
            options[name] = _parse_value(name, value)
    if "target" not in options:
        raise make_field_error("/target", "Choose the column to predict.")
    auto_options = {name: options.pop(name) for name in _AUTO_OPTIONS if name in options}
    methods = list(dict.fromkeys(methods)) or [DEFAULT_METHOD]
    if auto_options and DEFAULT_METHOD not in methods:
        name = next(iter(auto_options))
        detail = f"`{name}` needs the method `{DEFAULT_METHOD}`. Select that method, or clear it."
        raise make_field_error(f"/{name}", detail)
    with convert_validation_errors():
        specs = [
            spec
            for method in methods
            for spec in _parse_specs(method, method_options.get(method, "{}"), auto_options)
        ]
        return JobRequest.model_validate(options | {"dataset_id": dataset_id, "methods": specs})


def _parse_value(name: str, text: str) -> Any:
    """A choice holds JSON if it was filled in from a job that set an object through the API."""
    kind = CONTROLS[name].kind if name in CONTROLS else "text"
    is_json = kind == "json" or (kind == "choice" and text.startswith("{"))
    return _parse_json(name, text) if is_json else text


def _parse_json(name: str, text: str) -> Any:
    try:
        return pydantic_core.from_json(text)
    except ValueError as error:
        detail = f"`{name}` must be JSON, but got {quote(text)}: {error}."
        raise make_field_error("", detail) from None


def _parse_specs(method: str, text: str, auto_options: Options) -> list[Any]:
    """`text` is a JSON object, or a list of objects to compare variants of one method."""
    if method not in METHOD_SCHEMAS:
        raise make_field_error("/method", f"There is no method {quote(method)}.")
    parsed = _parse_json(f"Options of {method}", text)
    variants = parsed if isinstance(parsed, list) else [parsed]
    if not all(isinstance(variant, dict) for variant in variants):
        detail = f"The options of `{method}` must be a JSON object, but got {quote(text)}."
        raise make_field_error("/method", detail)
    shared = {"name": method} | (auto_options if method == DEFAULT_METHOD else {})
    return [METHOD_SCHEMAS[method].model_validate(variant | shared) for variant in variants]


def fill_fit_form(job: JobRecord, table: Table) -> FormValues:
    """Return the field values for which `parse_fit_form` repeats `job` on `table`."""
    options = {"target": job.target, "name": job.name, "tags": job.tags or None, **job.options}
    if job.promote != "always":
        options["promote"] = job.promote
    variants = defaultdict[str, list[Options]](list)
    for spec in job.specs:
        variants[spec["name"]].append({name: spec[name] for name in spec if name != "name"})
    if len(auto_variants := variants.get(DEFAULT_METHOD, [])) == 1:
        (spec,) = auto_variants
        options |= {name: spec.pop(name) for name in _AUTO_OPTIONS if name in spec}

    values: FormValues = {"method": list(variants)}
    for method, specs in variants.items():
        if specs != [{}]:
            values[f"options:{method}"] = [format_option(specs if specs[1:] else specs[0])]
    for name, direction in (options.pop("monotone", None) or {}).items():
        values[f"monotone:{_resolve_column(table, name)}"] = [format_option(direction)]
    # In reverse, so that `ignore` wins if a column has two roles.
    for role in reversed(COLUMN_ROLES):
        for name in options.pop(role, None) or ():
            values[f"use:{_resolve_column(table, name)}"] = [role]
    for name, value in options.items():
        if value is not None and (control := CONTROLS.get(name)):
            items = value if control.is_list and isinstance(value, list) else [value]
            values[name] = list(map(format_option, items))
            if control.kind in ("column", "columns"):
                values[name] = [_resolve_column(table, text) for text in values[name]]
    return values


def list_named_columns(values: FormValues) -> Iterable[str]:
    """Yield the columns that `values` refers to, which the form must list to keep them."""
    for name, texts in values.items():
        if name.startswith(("use:", "monotone:")):
            yield name.partition(":")[2]
        elif name in CONTROLS and CONTROLS[name].kind in ("column", "columns"):
            yield from texts


def _resolve_column(table: Table, name: str) -> str:
    """An option may spell a column's name with another case or spacing."""
    column = table.find(name)
    return name if column is None else column.name
