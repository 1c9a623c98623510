"""The ONNX graph of a whole `Model`: encode all rows, then loop over them to predict."""

import json
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from onnx import helper

from riskhull.calibration.postprocessor_onnx import convert_postprocessor
from riskhull.model.export import PREDICTIONS_OUTPUT, PROBABILITIES_OUTPUT
from riskhull.model.scenario import MAX_SCORE, ScenarioModel
from riskhull.numerics.onnx_functions import round_to_points
from riskhull.numerics.onnx_graph import Graph, Shape, Tensor, add_tensors
from riskhull.predictors import (  # noqa: F401 (each registers a converter)
    additive_onnx,
    boosting_onnx,
    dyadic_onnx,
    external_onnx,
    forest_onnx,
    kernel_onnx,
    linear_onnx,
    network_onnx,
    sparse_linear_onnx,
    trees_onnx,
    wavelet_onnx,
)
from riskhull.predictors.base_onnx import RowFeatures, convert_predictor
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.preprocessing.encoder_onnx import ROW_AXIS, add_column_inputs, convert_encoder

if TYPE_CHECKING:
    from riskhull.model.model import Model


def convert_model(model: Model) -> bytes:
    """Return the ONNX file of a model for which `find_onnx_failure_reason` gives None."""
    graph, encoder = Graph([*model.input_names, *model.required_columns]), model.encoder
    inputs = add_column_inputs(graph, encoder)
    dense, codes = convert_encoder(encoder, inputs)

    def predict_row(row_dense: Tensor, row_codes: Tensor) -> list[Tensor]:
        row = RowFeatures(row_dense, row_codes, len(encoder.features))
        return _dispatch_row(model, len(model.scenarios) - 1, row)

    decisions, *probabilities = graph.map_rows(predict_row, dense, codes)
    decisions = decisions.reshape(-1)
    if (name := model.exposure_column) is not None:
        exposures = inputs.get(name) or graph.add_input(name, np.float64, [ROW_AXIS, 1])
        decisions = decisions * (exposures >= 0).select(exposures, np.nan).reshape(-1)
    outputs: dict[str, tuple[Tensor, Shape]] = {PREDICTIONS_OUTPUT: (decisions, [ROW_AXIS])}
    metadata = {"method": model.method, "target": model.target.name, "task": model.task}
    if model.classes:
        labels = np.array(model.classes, object if isinstance(model.classes[0], str) else None)
        outputs[PREDICTIONS_OUTPUT] = graph.to_tensor(labels).take(decisions), [ROW_AXIS]
        outputs[PROBABILITIES_OUTPUT] = (
            probabilities[0].reshape(-1, len(labels)),
            [ROW_AXIS, len(labels)],
        )
        metadata["classes"] = json.dumps(model.classes)
    proto = graph.build_model(outputs)
    proto.producer_name = "riskhull"
    helper.set_model_props(proto, metadata)
    return proto.SerializeToString()


def _dispatch_row(model: Model, index: int, row: RowFeatures) -> list[Tensor]:
    """Predict with the last scenario up to `index` that matches the row, or else the first."""
    predict = partial(_predict_scenario, model, index, row)
    is_match = _match_row(model.scenarios[index], model.encoder, row) if index else None
    if is_match is None:
        return predict()
    return row.dense.graph.branch(is_match, predict, partial(_dispatch_row, model, index - 1, row))


def _match_row(scenario: ScenarioModel, encoder: TableEncoder, row: RowFeatures) -> Tensor | None:
    """`scenario.match_rows` for one row, or None if every row matches."""
    if scenario.name == "new_groups" and scenario.column in encoder.category_columns:
        return row.category_codes.take(encoder.category_columns.index(scenario.column)) < 0
    if scenario.known_values is not None and scenario.column is not None:
        value = row.dense.take([encoder.spans[scenario.column].start])
        return value.look_up(dict.fromkeys(scenario.known_values.tolist(), 0)) < 0
    if (known := scenario.known_rows) is not None:
        differences = round_to_points(row.dense).astype(np.float32) - known.points
        return differences.reduce("SumSquare").reduce("Min") >= known.radius
    if scenario.latest is not None and scenario.column is not None:
        return row.dense.take(encoder.spans[scenario.column].start) > scenario.latest
    return None


def _predict_scenario(model: Model, index: int, row: RowFeatures) -> list[Tensor]:
    scenario, encoder = model.scenarios[index], model.scenario_encoders[index]
    if encoder is not model.encoder:
        row = _select_columns(row, model.encoder, encoder)
    scores = add_tensors([convert_predictor(predictor, row) for predictor in scenario.predictors])
    scores = scores.clip(-MAX_SCORE, MAX_SCORE).reshape(-1)
    return convert_postprocessor(scenario.postprocessor, row.dense, scores)


def _select_columns(row: RowFeatures, source: TableEncoder, subset: TableEncoder) -> RowFeatures:
    """The features of `subset`, which is a result of `source.drop_column`."""
    indices = [i for i, feature in enumerate(source.features) if feature.column in subset.columns]
    dense = row.dense.take(indices) if indices else row.dense.graph.to_tensor([0.0])
    code_indices = [source.category_columns.index(name) for name in subset.category_columns]
    return RowFeatures(dense, row.category_codes.take(code_indices), len(subset.features))
