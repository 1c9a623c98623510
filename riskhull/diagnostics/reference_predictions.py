"""Converts a reference model's or a column's predictions to a model's class indices."""

from dataclasses import replace

import numpy as np

from riskhull.calibration.postprocessor import Postprocessor
from riskhull.core.errors import InputError
from riskhull.core.predictions import Predictions
from riskhull.core.result import Notice
from riskhull.metrics import Metric
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.schema.target import Target
from riskhull.tables.column import Column, format_list, quote
from riskhull.tables.inference import parse_numbers


def align_classes(target: Target, reference: Target, predictions: Predictions) -> Predictions:
    """Map `predictions` from `reference` to `target`. A class that `target` lacks becomes -1."""
    if reference.task != target.task:
        message = f"A {target.task} model cannot be compared with a {reference.task} model."
        raise InputError(message, field="against")
    if not target.classes:
        return predictions
    indices = np.array([target.get_class_index(label) for label in reference.classes])
    if (indices < 0).all():
        raise InputError(
            f"The models have no class in common: one has {format_list(target.classes)}, and the "
            f"other {format_list(reference.classes)}.",
            field="against",
        )
    class_map = indices[:, None] == np.arange(len(target.classes))
    return replace(
        predictions,
        decisions=indices[predictions.decisions],
        probabilities=predictions.required_probabilities @ class_map,
        set_mask=None,
    )


def read_prediction_column(
    column: Column,
    target: Target,
    metric: Metric,
    postprocessor: Postprocessor,
    truth: EvaluationSet,
) -> tuple[Predictions, list[Notice]]:
    """Read values, labels or, for two classes, probabilities or scores."""
    if (missing := np.flatnonzero(target.find_missing(column))).size:
        raise _make_error("a prediction in every labelled row", column, missing)
    if not target.classes:
        values = parse_numbers(column).values
        if (invalid := np.flatnonzero(np.isnan(values))).size:
            raise _make_error("numbers", column, invalid)
        return Predictions(values), []
    labels = target.encode(column)
    unknown = np.flatnonzero(labels < 0)
    if len(unknown) and len(target.classes) == 2:
        scores = parse_numbers(column).values
        if not np.isnan(scores).any():
            return _read_scores(scores, column, target, metric, postprocessor, truth)
    # The reference may have a few extra labels, but mostly unknown ones indicate the wrong column.
    if len(unknown) > len(labels) / 2:
        raise _make_error(f"the labels {format_list(target.classes)}", column, unknown)
    if metric.needs_probabilities and not metric.is_rank_based:
        raise InputError(
            f"`against_column` contains labels, but `{metric.metric}` needs probabilities. For two "
            "classes, give those of the positive class.",
            field="against_column",
        )
    notices = []
    if len(unknown):
        message = f"Unknown labels count as errors: {column.describe_cells(unknown)}."
        notices.append(Notice(code="against_column", message=message))
    one_hot = (labels[:, None] == np.arange(len(target.classes))).astype(float)
    return Predictions(labels, one_hot), notices


def _read_scores(
    scores: np.ndarray,
    column: Column,
    target: Target,
    metric: Metric,
    postprocessor: Postprocessor,
    truth: EvaluationSet,
) -> tuple[Predictions, list[Notice]]:
    """Assign `scores` to the positive class, unless its AUC is then significantly below 0.5."""
    out_of_range = np.flatnonzero((scores < 0) | (scores > 1))
    if len(out_of_range) and not metric.is_rank_based:
        raise _make_error("labels, or probabilities from 0 to 1", column, out_of_range)

    def make_predictions(class_index: int) -> Predictions:
        # A rank-based metric accepts any score, whose negation ranks the other class.
        outputs = np.column_stack([-scores if metric.is_rank_based else 1 - scores, scores])
        outputs = outputs if class_index else outputs[:, ::-1]
        decisions = metric.apply_decision_rule(outputs, postprocessor.decision_rule)
        return Predictions(decisions, outputs)

    index = postprocessor.positive_index or 0
    auc = metric.as_metric("auc").compute_estimate(truth, make_predictions(index), 0.95)
    if (auc.high or 1) < 0.5:
        index = 1 - index
    kind = "score" if len(out_of_range) else "probability"
    message = f"{quote(column.name)} was read as the {kind} of {quote(target.classes[index])}."
    return make_predictions(index), [Notice(code="against_column", message=message)]


def _make_error(expected: str, column: Column, invalid_rows: np.ndarray) -> InputError:
    message = f"`against_column` needs {expected}, but has {column.describe_cells(invalid_rows)}."
    return InputError(message, field="against_column")
