"""Which models can be exported to ONNX. This module does not import `onnx`."""

from typing import TYPE_CHECKING

from riskhull.preprocessing.text import TextTransformer
from riskhull.tables.column import format_list

if TYPE_CHECKING:
    from riskhull.model.model import Model

PREDICTIONS_OUTPUT, PROBABILITIES_OUTPUT = "predictions", "probabilities"


def find_onnx_failure_reason(model: Model) -> str | None:
    """Return why `model` cannot be exported to ONNX, or None if it can."""
    if model.forecaster is not None:
        return (
            "A forecast model cannot be exported to ONNX, because it computes its features from "
            "the history of each series. Export it with `format=riskhull`."
        )
    transformers = model.encoder.transformers
    if not transformers:
        return "The model cannot be exported to ONNX, because it uses no column as an input."
    if texts := [each.column for each in transformers if isinstance(each, TextTransformer)]:
        return (
            f"The model cannot be exported to ONNX, because it reads free text in "
            f"{format_list(texts)}. Fit it again with the column(s) in `ignore` or `categorical`."
        )
    outputs = [PREDICTIONS_OUTPUT, PROBABILITIES_OUTPUT] if model.classes else [PREDICTIONS_OUTPUT]
    if names := [name for name in model.required_columns if name in ("", *outputs)]:
        return (
            f"The model cannot be exported to ONNX, because {format_list(names)} cannot name an "
            f"input: the outputs are {format_list(outputs)}. Rename the column and fit it again."
        )
    return None
