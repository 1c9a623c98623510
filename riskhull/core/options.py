"""The options that every method accepts.

An option is a dataclass field whose annotation has its constraints and description. Python
calls and HTTP requests are both validated against that declaration.
"""

import reprlib
import textwrap
from dataclasses import dataclass, fields
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from riskhull.core.errors import InputError
from riskhull.core.limits import MAX_HORIZON

Task = Literal["classification", "regression"]

MetricName = Literal[
    "error_rate",
    "balanced_accuracy",
    "log_loss",
    "auc",
    "average_precision",
    "f1",
    "cost",
    "rmse",
    "mae",
    "rmsle",
    "poisson_deviance",
    "tweedie_deviance",
    "pinball",
    "wape",
    "mase",
]

MAX_GRID = 64
Positive = Annotated[float, Field(ge=1e-12, le=1e12)]
Grid = Annotated[list[Positive], Field(min_length=1, max_length=MAX_GRID)]
Confidence = Annotated[
    float, Field(ge=0.5, le=0.9999, description="Confidence level of every interval and bound.")
]


@dataclass(kw_only=True, repr=False, eq=False)
class JobOptions:
    task: Annotated[
        Task | None, Field(description="Inferred from the target, and reported, when absent.")
    ] = None
    seed: Annotated[
        int, Field(ge=0, lt=2**63, description="The same request and seed give the same result.")
    ] = 0
    confidence: Confidence = 0.95
    holdout: Annotated[
        Annotated[float, Field(ge=0, le=0.9)] | None,
        Field(
            description="Fraction of rows excluded from all fitting, to certify the model. When "
            "absent, 10% of a table of 5,000 rows or more, up to 5,000 rows. 0 disables it."
        ),
    ] = None
    validation: Annotated[
        Literal["inferred", "random"],
        Field(
            description="`random` says that new rows are drawn like the table's, and turns off "
            "the search for groups and time."
        ),
    ] = "inferred"
    metric: Annotated[
        MetricName | None,
        Field(description="What to select by and report: `error_rate` or `rmse` when absent."),
    ] = None
    positive_class: Annotated[
        bool | int | float | str | None,
        Field(
            description="The positive class for `average_precision`, `f1` and thresholds. "
            "The rarer of two when absent."
        ),
    ] = None
    costs: Annotated[
        dict[str, dict[str, Annotated[float, Field(ge=0, le=1e12)]]] | None,
        Field(
            description="Misclassification costs, by true and then by predicted label. Other "
            "errors cost 1. Implies the metric `cost`."
        ),
    ] = None
    quantile: Annotated[
        Annotated[float, Field(gt=0, lt=1)] | None,
        Field(description="Predict this quantile of the target. Implies the metric `pinball`."),
    ] = None
    tweedie_power: Annotated[
        Annotated[float, Field(ge=1, le=2)] | None,
        Field(description="The variance power of `tweedie_deviance`: 1.5 when absent."),
    ] = None
    time_budget_s: Annotated[
        Annotated[float, Field(gt=0, le=86_400)] | None,
        Field(description="Return the best complete model within this many seconds."),
    ] = None
    standardize: Annotated[
        bool | None,
        Field(
            description="False uses numeric columns as they are. "
            "True when absent, except under the `thesis` preset."
        ),
    ] = None
    ignore: Annotated[list[str] | None, Field(description="Columns to leave out.")] = None
    categorical: Annotated[
        list[str] | None, Field(description="Columns to read as categories, whatever their type.")
    ] = None
    text: Annotated[
        list[str] | None, Field(description="Columns to read as free text. Inferred when absent.")
    ] = None
    weight_column: Annotated[
        str | None, Field(description="A column of non-negative row weights.")
    ] = None
    class_weight: Annotated[
        Literal["balanced"] | dict[str, Positive] | None,
        Field(
            description="`balanced`, or a weight for each label. It changes decisions, "
            "and not probabilities."
        ),
    ] = None
    group_column: Annotated[
        str | None,
        Field(description="Rows that share a value here stay on one side of each split."),
    ] = None
    time_column: Annotated[
        str | None, Field(description="Validate only on rows that come later in this column.")
    ] = None
    fold_column: Annotated[
        str | None, Field(description="Each row's own validation fold, of 2 to 20.")
    ] = None
    holdout_column: Annotated[
        str | None, Field(description="True marks your own test rows, which become the holdout.")
    ] = None
    exposure_column: Annotated[
        str | None,
        Field(
            description="The prediction is this positive value times a rate. Implies the metric "
            "`poisson_deviance` unless another is given."
        ),
    ] = None
    segment_columns: Annotated[
        Annotated[list[str], Field(max_length=20)] | None,
        Field(
            description="Columns by which to report the error. They are features too, unless "
            "named in `ignore`."
        ),
    ] = None
    repeated_rows: Annotated[
        Literal["independent", "grouped"] | None,
        Field(
            description="Whether duplicate rows are independent draws, or must share a fold. "
            "Inferred, and reported, when absent."
        ),
    ] = None
    series_column: Annotated[
        list[str] | str | None,
        Field(
            description="The column or columns that identify a time series. Inferred by default."
        ),
    ] = None
    horizon: Annotated[
        Annotated[int, Field(ge=1, le=MAX_HORIZON)] | None,
        Field(
            description="How many periods ahead a forecast is selected and validated for. The "
            "default depends on the frequency."
        ),
    ] = None
    past_columns: Annotated[
        list[str] | None,
        Field(
            description="Covariates of a forecast that are not known ahead. Only their "
            "history is used."
        ),
    ] = None


JOB_OPTION_NAMES = frozenset(field.name for field in fields(JobOptions))
OPTIONS_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False)


def get_option_fields(options_type: type) -> dict[str, Any]:
    """Return the options as `{name: (annotation, default)}`, for `pydantic.create_model`."""
    hints = get_type_hints(options_type, include_extras=True)
    return {field.name: (hints[field.name], field.default) for field in fields(options_type)}


def format_parameters_section(options_type: type) -> str:
    """Format the `Parameters` section of a docstring, with the method's own options first."""
    lines = ["Parameters", "----------"]
    hints = get_type_hints(options_type, include_extras=True)
    for name in sorted(hints, key=JOB_OPTION_NAMES.__contains__):
        if get_origin(hints[name]) is Annotated:
            annotation, description = (
                hints[name].__origin__,
                hints[name].__metadata__[-1].description,
            )
            lines.append(
                f"{name} : {_format_type(annotation)}, default={getattr(options_type, name)!r}"
            )
            lines += textwrap.wrap(description, 88, initial_indent="    ", subsequent_indent="    ")
    return "\n".join(lines)


def _format_type(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _format_type(arguments[0])
    if origin is Literal:
        return f"{{{', '.join(map(repr, arguments))}}}"
    if origin in (Union, UnionType):
        return " or ".join(map(_format_type, arguments))
    if origin is list:
        return f"list of {_format_type(arguments[0])}"
    return "None" if annotation is NoneType else (origin or annotation).__name__


@cache
def _get_validator(options_type: type) -> type[BaseModel]:
    return create_model(
        options_type.__name__, __config__=OPTIONS_CONFIG, **get_option_fields(options_type)
    )


def _stringify_keys(value: Any) -> Any:
    """Python callers use labels of any type as keys, while JSON keys are strings."""
    if isinstance(value, dict):
        return {str(label): _stringify_keys(entry) for label, entry in value.items()}
    return value


def validate_options(options: JobOptions) -> dict[str, Any]:
    """Return the options as plain values. Raises `InputError` for the first invalid one."""
    values = {field.name: getattr(options, field.name) for field in fields(options)}
    for name in ("class_weight", "costs"):
        values[name] = _stringify_keys(values[name])
    try:
        options_type: type = type(options)
        return dict(_get_validator(options_type).model_validate(values))
    except ValidationError as error:
        details = error.errors()[0]
        name = str(details["loc"][0])
        message = f"`{name}`: {details['msg']}; got {reprlib.repr(details['input'])}."
        raise InputError(message, field=name) from None
