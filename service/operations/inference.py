"""Conversion between Open Inference Protocol tensors and a model's inputs and outputs."""

import base64
import math
from itertools import chain
from typing import Any

from fastapi import Response

from api_schemas import inference as schemas
from api_schemas.inference import InputTensor, Tensor, TensorMetadata
from api_schemas.models import Prediction, PredictionOptions
from api_schemas.problems import make_field_error
from api_schemas.validation import convert_validation_errors
from riskhull.core.limits import MB
from riskhull.model import Model
from riskhull.tables.column import format_list, quote
from riskhull.tables.sources import as_table
from riskhull.tables.table import Table
from service.compute.context import Context
from service.http.content_encoding import decode_body
from service.http.downloads import MODEL_HEADER
from service.operations.prediction import predict_table
from service.operations.responses import make_json_response
from workers.storage.records import ModelRecord

_DATATYPES = {bool: "BOOL", int: "INT64", float: "FP64", str: "BYTES"}
# Parsing deeply nested JSON can need 100 times the size of the body.
_PARSE_LIMIT_BYTES = 700 * MB


def describe_model(context: Context, record: ModelRecord, id_or_name: str) -> Response:
    model = context.load_model(record)
    inputs = _describe_inputs(model)
    metadata = schemas.ModelMetadata(
        name=id_or_name,
        versions=[record.id],
        platform="riskhull",
        inputs=inputs,
        outputs=_describe_outputs(model),
    )
    return make_json_response(metadata)


def run_inference(
    context: Context,
    body: bytes,
    record: ModelRecord,
    id_or_name: str,
    encoding: str,
    limit_mb: float,
) -> Response:
    body = decode_body(body, encoding, limit_mb)
    with convert_validation_errors(), context.limit_memory(_PARSE_LIMIT_BYTES):
        request = schemas.InferenceRequest.model_validate_json(body)
    model = context.load_model(record)
    for tensor in request.inputs:
        tensor.parameters = tensor.parameters or request.parameters
    table = _decode_inputs(model, request.inputs)
    prediction = predict_table(context, record, table, PredictionOptions())
    content = schemas.InferenceResponse(
        model_name=id_or_name,
        model_version=record.id,
        id=request.id,
        parameters={notice.code: notice.message for notice in prediction.notices},
        outputs=_encode_outputs(model, prediction, [each.name for each in request.outputs or ()]),
    )
    response = make_json_response(content, exclude_none=True)
    response.headers[MODEL_HEADER] = record.id
    return response


def _describe_inputs(model: Model) -> list[TensorMetadata]:
    """The required columns, in the order of the training table."""
    text_columns = {each.column for each in model.encoder.transformers if not each.is_numeric}
    indices = {name: index for index, name in enumerate(model.input_names)}
    return [
        TensorMetadata(name=name, datatype="BYTES" if name in text_columns else "FP64", shape=[-1])
        for name in sorted(model.required_columns, key=lambda name: indices.get(name, len(indices)))
    ]


def _describe_outputs(model: Model) -> list[TensorMetadata]:
    datatype = _DATATYPES[type(model.classes[0]) if model.classes else float]
    outputs = [TensorMetadata(name="predictions", datatype=datatype, shape=[-1])]
    if model.classes:
        shape = [-1, len(model.classes)]
        outputs.append(TensorMetadata(name="probabilities", datatype="FP64", shape=shape))
    return outputs


def _decode_inputs(model: Model, inputs: list[InputTensor]) -> Table:
    """Match inputs by name, unless the only input is a matrix that names no column."""
    first = inputs[0]
    if len(inputs) == 1 and len(first.shape) == 2 and first.name not in model.required_columns:
        values, n_columns = _flatten_tensor(first, math.prod(first.shape)), max(first.shape[1], 1)
        rows = [values[start : start + n_columns] for start in range(0, len(values), n_columns)]
        # A matrix has all the training columns, or only those that the metadata lists.
        names = [tensor.name for tensor in _describe_inputs(model)]
        return as_table(rows, names if n_columns == len(names) else model.input_names)
    columns = {tensor.name: _flatten_tensor(tensor, tensor.shape[0]) for tensor in inputs}
    if len(columns) < len(inputs):
        raise make_field_error("/inputs", "Two inputs have the same name.")
    return as_table(columns)


def _flatten_tensor(tensor: InputTensor, expected_size: int) -> list[Any]:
    data: list[Any] = tensor.data
    values = list(chain.from_iterable(data)) if data and isinstance(data[0], list) else data
    if len(values) != expected_size:
        detail = f"The input {quote(tensor.name)} has {len(values)} values, not {expected_size}."
        raise make_field_error("/inputs", detail)
    if tensor.parameters is None or tensor.parameters.content_type != "base64":
        return values
    try:
        return [value and base64.b64decode(value, validate=True).decode() for value in values]
    except TypeError, ValueError:
        detail = f"The input {quote(tensor.name)} must hold UTF-8 text in base64."
        raise make_field_error("/inputs", detail) from None


def _encode_outputs(model: Model, prediction: Prediction, requested: list[str]) -> list[Tensor]:
    outputs = {output.name: output for output in _describe_outputs(model)}
    if not outputs.keys() >= set(requested):
        raise make_field_error("/outputs", f"The model's outputs are {format_list([*outputs])}.")
    data: dict[str, Any] = {
        "predictions": prediction.predictions,
        "probabilities": list(chain.from_iterable(prediction.probabilities or ())),
    }
    return [
        Tensor.model_construct(
            name=name,
            datatype=outputs[name].datatype,
            shape=[len(prediction.predictions), *outputs[name].shape[1:]],
            data=data[name],
        )
        for name in dict.fromkeys(requested or outputs)
    ]
