"""Schemas of the Open Inference Protocol."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, GetPydanticSchema, NonNegativeInt
from pydantic_core.core_schema import custom_error_schema

from riskhull.core.result import Scalar

# By default pydantic would report several errors for each invalid value.
_Values = Annotated[list[Scalar], Field(fail_fast=True)]
TensorData = Annotated[
    _Values | Annotated[list[_Values], Field(fail_fast=True)],
    GetPydanticSchema(
        lambda source_type, handler: custom_error_schema(
            handler(source_type),
            "tensor_data",
            custom_error_message="Expected a list of values, or a list of rows of values",
        )
    ),
]


class InferenceError(BaseModel):
    """Why a request under /v2 failed."""

    error: str = Field(description="The cause and the remedy.")


class ServerLive(BaseModel):
    """The API process is alive."""

    live: bool = Field(description="Always true.")


class Ready(BaseModel):
    """The service can serve predictions."""

    ready: bool = Field(description="Always true; otherwise the response is an error.")


class ModelReady(Ready):
    """A model can serve predictions."""

    name: str = Field(description="The model id or name in the request path.")


class ServerMetadata(BaseModel):
    """The server's name, version and protocol extensions."""

    name: str = Field(description="`riskhull`.")
    version: str = Field(description="The Riskhull version.")
    extensions: list[str] = Field(description="Always empty, so tensors must be JSON.")


class TensorMetadata(BaseModel):
    """A tensor, without its data."""

    name: str = Field(description="The name of a column or an output.")
    datatype: str = Field(description="Such as `FP64`, `INT64`, `BOOL`, or `BYTES` for text.")
    shape: list[int] = Field(description="The first dimension is rows; -1 means any size.")


class ModelMetadata(BaseModel):
    """A model's tensors."""

    name: str = Field(description="The model id or name in the request path.")
    versions: list[str] = Field(description="The id of the model that it resolves to.")
    platform: Literal["riskhull"] = Field(description="The runtime of the model.")
    inputs: list[TensorMetadata] = Field(description="One for each input column.")
    outputs: list[TensorMetadata] = Field(description="`predictions`, and any `probabilities`.")


class Tensor(TensorMetadata):
    """A tensor with its data."""

    shape: list[NonNegativeInt] = Field(
        min_length=1, max_length=2, description="Rows, or rows and columns."
    )
    data: TensorData = Field(description="In row-major order; null is a missing value.")


class InputParameters(BaseModel):
    """MLServer's parameters of an input. Others are ignored."""

    content_type: Literal["base64", "datetime", "np", "pd", "str"] | None = Field(
        None, description="`base64` decodes each value to UTF-8 text. The others change nothing."
    )


class InputTensor(Tensor):
    """A column, or a matrix of rows."""

    parameters: InputParameters | None = Field(None, description="The encoding of `data`.")


class WantedOutput(BaseModel):
    """A requested output."""

    name: str = Field(description="`predictions` or `probabilities`.")


_EXAMPLE: dict[str, Any] = {
    "inputs": [
        {"name": "length", "datatype": "FP64", "shape": [1], "data": [5.0]},
        {"name": "colour", "datatype": "BYTES", "shape": [1], "data": ["red"]},
    ]
}


class InferenceRequest(BaseModel, json_schema_extra={"examples": [_EXAMPLE]}):
    """Rows to predict."""

    id: str | None = Field(None, description="Echoed in the response.")
    parameters: InputParameters | None = Field(None, description="The default for all inputs.")
    inputs: list[InputTensor] = Field(
        min_length=1,
        fail_fast=True,
        description="One tensor for each column, by name, or one matrix in training order.",
    )
    outputs: Annotated[list[WantedOutput], Field(fail_fast=True)] | None = Field(
        None, description="Defaults to all outputs."
    )


class InferenceResponse(BaseModel):
    """The predictions."""

    model_name: str = Field(description="The model id or name in the request path.")
    model_version: str = Field(description="The id of the model that made the predictions.")
    id: str | None = Field(None, description="The request's `id`.")
    parameters: dict[str, str] = Field(description="Notice messages by code.")
    outputs: list[Tensor] = Field(description="`probabilities` follow the model's `classes`.")
