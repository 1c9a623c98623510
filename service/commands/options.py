"""Command-line flags that are generated from the API's query schemas, so both have one list."""

import inspect
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from api_schemas.query import has_type
from riskhull.core.errors import InputError
from riskhull.io.options import ReadOptions

type Flags = dict[str, Any]
"""The given flags by option name, as a query holds them: texts, lists of texts, or booleans."""

Url = Annotated[str | None, typer.Option(help="Run on the service at this URL, not in process.")]
ApiKey = Annotated[str | None, typer.Option(envvar="RISKHULL_API_KEY", help="The key for --url.")]


@dataclass(frozen=True, kw_only=True)
class CommonFlags:
    """The flags that say where a command runs and what it prints."""

    url: Url = None
    api_key: ApiKey = None
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")] = False


def format_flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def validate_flags[Schema: BaseModel](schema: type[Schema], flags: Flags) -> Schema:
    try:
        return schema.model_validate(flags)
    except ValidationError as error:
        details = error.errors()[0]
        name, reason = str(details["loc"][0]), details["msg"].removeprefix("Value error, ")
        raise InputError(f"{format_flag(name)} {flags.get(name)!r}: {reason}.") from None


def add_schema_flags(
    command: Callable[..., None], schemas: dict[str, type[BaseModel]]
) -> Callable[..., None]:
    """Replace the parameters `common` and `flags` of `command` with one flag for each field.

    `flags` receives the fields of `schemas`, whose keys are the headings of the help text.
    """
    common_parameters = inspect.signature(CommonFlags).parameters
    own_parameters = {**inspect.signature(command).parameters, **common_parameters}
    del own_parameters["common"], own_parameters["flags"]
    fields_by_name = defaultdict[str, dict[str, FieldInfo]](dict)
    for heading, schema in schemas.items():
        for name, field in schema.model_fields.items():
            # A method's `name` is a constant, which `--method` selects.
            if name not in own_parameters and not (name == "name" and field.is_required()):
                fields_by_name[name][heading] = field
    generated = {name: _create_parameter(name, fields) for name, fields in fields_by_name.items()}

    def run_command(**values: Any) -> None:
        given = {name: values.pop(name) for name in generated}
        flags = {name: each for name, each in given.items() if each is not None}
        common = CommonFlags(**{name: values.pop(name) for name in common_parameters})
        command(**values, common=common, flags=flags)

    parameters = [*own_parameters.values(), *generated.values()]
    run_command.__doc__, run_command.__name__ = command.__doc__, command.__name__
    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {each.name: each.annotation for each in parameters}
    return run_command


def _create_parameter(name: str, fields: dict[str, FieldInfo]) -> inspect.Parameter:
    """`fields` has the option's declaration in each schema that has it, by heading."""
    annotations = [field.annotation for field in fields.values()]
    value_type: Any = list[str] if any(has_type(each, list) for each in annotations) else str
    if all(each in (bool, bool | None) for each in annotations):
        value_type = bool
    descriptions = []
    for heading, field in fields.items():
        choices = ", ".join(_list_choices(field.annotation))
        prefix = f"{heading}: " if len(fields) > 1 else ""
        descriptions.append(f"{prefix}{field.description}" + (choices and f" Values: {choices}."))
    panel = "Several methods" if len(fields) > 1 else next(iter(fields))
    option = typer.Option(
        help="\n\n".join(descriptions),
        metavar="VALUE",
        rich_help_panel="Reading the file" if name in ReadOptions.model_fields else panel,
    )
    annotation = Annotated[value_type | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _list_choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [each for each in map(str, get_args(annotation)) if each[0].isalnum()]
    return [choice for part in get_args(annotation) for choice in _list_choices(part)]
