"""Schemas of a job's `method`, generated from the estimator registry."""

import operator
from functools import cache, reduce
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, create_model

from riskhull.core.options import JOB_OPTION_NAMES, OPTIONS_CONFIG, Task, get_option_fields
from riskhull.methods import DEFAULT_METHOD, METHODS
from riskhull.pipeline.estimator import Estimator


def _make_method_schema(estimator: type[Estimator]) -> type[BaseModel]:
    fields = get_option_fields(estimator)
    name: Any = Literal[estimator.name]
    return create_model(
        f"{estimator.name.title().replace('_', '')}Method",
        __config__=OPTIONS_CONFIG,
        __module__=__name__,
        __doc__=estimator.summary,
        name=(name, Field(description="The method's name.")),
        **{option: field for option, field in fields.items() if option not in JOB_OPTION_NAMES},
    )


METHOD_SCHEMAS = {name: _make_method_schema(estimator) for name, estimator in METHODS.items()}
# Requests are pickled between processes, and pickle looks up a class by its module attribute.
globals().update({model.__name__: model for model in METHOD_SCHEMAS.values()})
MethodName: Any = Literal[tuple(METHOD_SCHEMAS)]
MethodSpec: Any = Annotated[
    reduce(operator.or_, METHOD_SCHEMAS.values()), Field(discriminator="name")
]


class MethodInfo(BaseModel):
    """A fitting method."""

    name: str = Field(description="The value for `method.name` in a job.")
    description: str = Field(description="A summary of the method.")
    default: bool = Field(description="Whether it is the default method.")
    tasks: list[Task] = Field(description="The supported tasks.")
    options: dict[str, Any] = Field(description="The JSON Schema of each of its options.")
    defaults: dict[str, Any] = Field(description="The default value of each option.")


class MethodList(BaseModel):
    """All fitting methods."""

    items: list[MethodInfo] = Field(description="The methods.")


@cache
def describe_methods() -> MethodList:
    items = []
    for name, model in METHOD_SCHEMAS.items():
        schema = model.model_json_schema()
        del schema["properties"]["name"]
        items.append(
            MethodInfo(
                name=name,
                description=schema["description"],
                default=name == DEFAULT_METHOD,
                tasks=list(METHODS[name].tasks),
                options=schema["properties"],
                defaults=model(name=name).model_dump(exclude={"name"}),
            )
        )
    return MethodList(items=items)
