"""Converts a model document from format 1 to format 2."""

from riskhull.core.serialization import ArrayLoader, Document
from riskhull.model.migrations import encoder


def migrate_model(model: Document, _: ArrayLoader) -> Document:
    """Wrap the single ensemble of format 1 in a scenario that serves every row."""
    metric, field = ("error_rate", "sets") if model["calibration"] else ("rmse", "intervals")
    head = {name: model[name] for name in ("y_offset", "y_scale", "calibration")}
    head |= {"objective": {"metric": metric}, field: {"conformal": model["conformal"]}}
    return {
        **{name: model[name] for name in ("method", "input_names", "target", "rows_independent")},
        "encoder": encoder.from_format_1(model["encoder"]),
        "scenarios": [{"name": "like_training", "terms": model["terms"], "head": head}],
    }
