"""The ONNX converter of `TableEncoder`."""

import numpy as np

from riskhull.numerics.onnx_graph import Graph, Tensor, concatenate
from riskhull.preprocessing import category_onnx  # noqa: F401 (registers converters)
from riskhull.preprocessing.base_onnx import convert_transformer
from riskhull.preprocessing.calendar_onnx import convert_to_local
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.preprocessing.numeric import DateTransformer, ImputingTransformer, NumberTransformer
from riskhull.preprocessing.numeric_onnx import impute_columns

ROW_AXIS = "N"


def add_column_inputs(graph: Graph, encoder: TableEncoder) -> dict[str, Tensor]:
    """Add an (N, 1) input for each required column: float64, or strings for a category."""
    return {
        each.column: graph.add_input(
            each.column,
            np.float64 if isinstance(each, ImputingTransformer) else object,
            [ROW_AXIS, 1],
        )
        for each in encoder.transformers
    }


def convert_encoder(encoder: TableEncoder, inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Return `Features.dense` and `Features.category_codes`. `encoder` must have a column."""
    numbers = [each for each in encoder.transformers if type(each) is NumberTransformer]
    blocks, codes, order = list[Tensor](), list[Tensor](), np.empty(len(encoder.features), np.int64)
    if numbers:
        blocks += impute_columns(numbers, concatenate([inputs[each.column] for each in numbers]))
    for index, number in enumerate(numbers):
        order[encoder.spans[number.column]] = [index, index + len(numbers)][: len(number.features)]
    width = 2 * len(numbers)
    for transformer in encoder.transformers:
        if type(transformer) is not NumberTransformer:
            values = inputs[transformer.column]
            if isinstance(transformer, DateTransformer):
                values = convert_to_local(values, encoder.input_schema[transformer.column].format)
            encoded = convert_transformer(transformer, values)
            blocks += encoded.dense
            codes += [] if encoded.category_codes is None else [encoded.category_codes]
            order[encoder.spans[transformer.column]] = width + np.arange(len(transformer.features))
            width += len(transformer.features)
    offsets, scales, limits = encoder.scaling
    dense = ((concatenate(blocks).take(order, 1) - offsets) / scales).clip(-limits, limits)
    return dense, concatenate(codes) if codes else dense.take([], 1).astype(np.int64)
