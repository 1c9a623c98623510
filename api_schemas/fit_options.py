"""From a fit request to the arguments of `make_estimator`."""

from typing import Any

from api_schemas.jobs import FitQuery, JobRequest
from api_schemas.methods import METHOD_SCHEMAS
from api_schemas.problems import make_field_error
from api_schemas.query import parse_query_option
from api_schemas.validation import convert_validation_errors, make_json_pointer
from riskhull.core.options import JOB_OPTION_NAMES
from riskhull.methods import DEFAULT_METHOD
from riskhull.tables.column import format_list, quote

type Options = dict[str, Any]


def get_job_options(request: FitQuery | JobRequest) -> Options:
    return request.model_dump(include=set(JOB_OPTION_NAMES), exclude_defaults=True)


def parse_method_specs(query: FitQuery) -> list[Options]:
    """Pass each undeclared query parameter to every requested method that has such an option."""
    specs = [{"name": name} for name in query.method or [DEFAULT_METHOD]]
    for option, value in (query.model_extra or {}).items():
        methods = [name for name, schema in METHOD_SCHEMAS.items() if option in schema.model_fields]
        if not (matching_specs := [spec for spec in specs if spec["name"] in methods]):
            requested = format_list([spec["name"] for spec in specs])
            detail = f"{quote(option)} is not an option of the job, the file or {requested}."
            if option == "methods":
                detail += " To compare methods in a query, repeat `method`."
            if methods:
                detail += f" It is an option of {format_list(methods)}; set `method` accordingly."
            raise make_field_error(make_json_pointer(option), detail)
        for spec in matching_specs:
            annotation = METHOD_SCHEMAS[spec["name"]].model_fields[option].annotation
            try:
                spec[option] = parse_query_option(annotation, value)
            except ValueError as error:
                raise make_field_error(f"/{option}", f"`{option}`: {error}.") from None
    with convert_validation_errors():
        validated = [METHOD_SCHEMAS[spec["name"]].model_validate(spec) for spec in specs]
    return [method.model_dump(exclude_defaults=True) for method in validated]
