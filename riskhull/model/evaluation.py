"""Scores a model on labelled rows that it was not trained on."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from riskhull.bounds.certificate import BoundedLoss, CertifiedRows, compute_certificate
from riskhull.core.errors import InputError
from riskhull.core.predictions import Predictions
from riskhull.core.result import Bound, Evaluation, Notice
from riskhull.core.runtime import limit_blas_threads
from riskhull.diagnostics.reference_predictions import align_classes, read_prediction_column
from riskhull.diagnostics.scorecard import compute_scorecard
from riskhull.metrics import Metric, compare_predictions
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.metrics.segments import compute_segments
from riskhull.model.exposure import ExposedRows
from riskhull.model_selection.role_columns import compute_row_weights
from riskhull.model_selection.splitters import create_splitter
from riskhull.preprocessing.encoder import ParsedRows
from riskhull.schema.target import make_dropped_rows_notice, to_target_column
from riskhull.tables.column import Column, quote
from riskhull.tables.table import Table

if TYPE_CHECKING:
    from riskhull.model.model import Model

_MAX_SEGMENT_COLUMNS = 20


def evaluate_model(
    model: Model,
    table: Table,
    y: Any,
    *,
    confidence: float,
    against: Model | None,
    against_column: str | None,
    metric_name: str | None,
    by: Sequence[str],
) -> Evaluation:
    """Implement `Model.evaluate`."""
    if against is not None and against_column is not None:
        raise InputError("Give `against` or `against_column`, but not both.", field="against")
    if against is not None and not isinstance(against, type(model)):
        message = "`against` must be a model, such as an estimator's `model_`."
        raise InputError(message, field="against")
    if not 0 < confidence < 1:
        message = f"`confidence` must lie between 0 and 1, such as 0.95, but is {confidence}."
        raise InputError(message, field="confidence")
    if len(by) > _MAX_SEGMENT_COLUMNS:
        message = f"`by` names {len(by)} columns, and the limit is {_MAX_SEGMENT_COLUMNS}."
        raise InputError(message, field="by")
    metric = _resolve_metric(model, metric_name)
    if y is None:
        table, y = table.split_target(model.target.name)
    labels = to_target_column(table, y)
    table, y, notices = model.target.select_labelled_rows(table, labels)
    labels = labels.take(np.flatnonzero(~model.target.find_missing(labels)))
    parsed, weights = model.parse_rows(table), _read_weights(model, table, notices)
    is_training = _find_training_rows(model, parsed, labels, notices)
    if against is not None and against.task == model.task:
        is_training = is_training | _find_training_rows(
            against, against.parse_rows(table), labels, []
        )
    rows = _select_scored_rows(is_training, weights, notices)
    if len(rows) < len(y):
        table, parsed, y, weights = table.take(rows), parsed.take(rows), y[rows], weights[rows]
    if error := metric.get_target_error(y):
        field = "y" if metric_name is None else "metric"
        raise InputError(f"The metric `{metric.metric}` {error}.", field=field)
    segment_columns = [table.column(name, field="by") for name in dict.fromkeys(by)]
    for column in segment_columns:
        column.require_single_values("by")

    groups, times = _read_groups(model, table), _read_times(model, table)
    splitter = create_splitter(len(y), 0, groups=groups if times is None else None, times=times)
    truth = splitter.make_evaluation_set(np.arange(len(y)), y, weights)
    truth, baseline = _predict_baseline(model, truth, parsed)
    reference = comparison = None
    if against is not None:
        reference = against.predict_arrays(against.parse_rows(table))
        reference = align_classes(model.target, against.target, reference)
    elif against_column is not None:
        column = table.column(against_column, field="against_column")
        reference, column_notices = read_prediction_column(
            column, model.target, metric, model.scenarios[-1].postprocessor, truth
        )
        notices += column_notices
    predictions = model.predict_arrays(parsed)
    truth = truth.with_autocorrelation(predictions)
    with limit_blas_threads():
        scorecard = compute_scorecard(metric, truth, predictions, confidence)
        segments = compute_segments(metric, truth, predictions, segment_columns, confidence)
        if reference is not None:
            comparison = compare_predictions(metric, truth, predictions, reference, confidence)
    baseline_value = scorecard.baseline
    if baseline is not None:
        baseline_value = metric.compute_value(truth, baseline).value
    return Evaluation(
        n_rows=len(y),
        n_training_rows=int(is_training.sum()),
        risk_estimate=scorecard.risk,
        baseline=baseline_value,
        estimates=scorecard.estimates,
        comparison=comparison,
        metrics=scorecard.metrics,
        segments=segments,
        bounds=_compute_bounds(model, y, predictions, groups, confidence),
        notices=notices + parsed.notices + scorecard.notices,
    )


def _resolve_metric(model: Model, name: str | None) -> Metric:
    if name is None:
        return model.metric
    names = [
        each
        for each, metric in Metric.registry.items()
        if metric.task == model.task and (model.forecaster or not metric.needs_naive_errors)
    ]
    if name not in names:
        message = f"`metric` is {quote(name)}, but this model takes: {', '.join(names)}."
        raise InputError(message, field="metric")
    return model.metric.as_metric(name)


def _read_weights(model: Model, table: Table, notices: list[Notice]) -> np.ndarray:
    name = model.encoder.input_schema.role_columns.get("weight_column")
    column = None if name is None else table.find(name)
    if name is not None and column is None:
        message = f"The rows lack the `weight_column` {quote(name)}, so they have equal weights."
        notices.append(Notice(code="unweighted", message=message))
    return compute_row_weights(column, None, table.n_rows)


def _find_training_rows(
    model: Model, rows: ParsedRows, labels: Column, notices: list[Notice]
) -> np.ndarray:
    matches = model.find_training_rows(rows, model.target.encode(labels))
    if count := int(matches.is_ambiguous.sum()):
        message = (
            f"{count:,} row(s) equal a training row, but their values are so frequent that new "
            "rows would too. They were scored."
        )
        notices.append(Notice(code="frequent_rows", message=message))
    return matches.is_training


def _select_scored_rows(
    is_training: np.ndarray, weights: np.ndarray, notices: list[Notice]
) -> np.ndarray:
    rows = np.flatnonzero(~is_training & (weights > 0))
    if not len(rows):
        raise InputError(
            f"No row is left to score: {is_training.sum():,} of the {len(weights):,} labelled rows "
            "are training rows. Evaluate on new rows, or read the fit's `risk_estimate`.",
            field="X",
        )
    if is_training.any():
        cause = "the values of a training row"
        notices.append(make_dropped_rows_notice(is_training, "training_rows", cause))
    if not weights.all():
        notices.append(make_dropped_rows_notice(weights == 0, "zero_weights", "a weight of zero"))
    return rows


def _read_groups(model: Model, table: Table) -> np.ndarray | None:
    """The codes of the given or detected group column, if `table` has it."""
    detected = next((s.column for s in model.scenarios if s.name == "new_groups"), None)
    name = model.encoder.input_schema.role_columns.get("group_column", detected)
    if name is None or (column := table.find(name)) is None:
        return None
    codes = column.to_text().values
    return np.where(codes >= 0, codes, -1 - np.arange(len(codes)))


def _read_times(model: Model, table: Table) -> np.ndarray | None:
    """The values of the given or detected time column, if `table` has it."""
    if model.forecaster is not None:
        return np.nan_to_num(model.forecaster.layout.locate_rows(table)[1])
    detected = next((s.column for s in model.scenarios if s.name == "later_rows"), None)
    schema = model.encoder.input_schema
    name = schema.role_columns.get("time_column", detected)
    if name is None or (column := table.find(name)) is None:
        return None
    return schema[name].format.parse(column).values


def _predict_baseline(
    model: Model, truth: EvaluationSet, parsed: ParsedRows
) -> tuple[EvaluationSet, Predictions | None]:
    """The seasonal naive forecast or a constant rate; None where the baseline is a constant."""
    if model.forecaster is not None:
        return model.forecaster.prepare_evaluation(truth, parsed.get_forecast_inputs())
    if isinstance(parsed, ExposedRows) and parsed.exposures.any():
        rate = truth.compute_mean(truth.y) / truth.compute_mean(parsed.exposures)
        return truth, Predictions(rate * parsed.exposures)
    return truth, None


def _compute_bounds(
    model: Model,
    y: np.ndarray,
    predictions: Predictions,
    groups: np.ndarray | None,
    confidence: float,
) -> list[Bound]:
    postprocessor, n_classes, loss = model.scenarios[-1].postprocessor, len(model.classes), None
    if not n_classes or y.min() >= 0:  # A label unseen in training has no cost.
        loss = BoundedLoss.from_metric(postprocessor.metric, n_classes, postprocessor.error_cap)
    rows = CertifiedRows(
        y,
        predictions.decisions,
        candidate_decisions=None,
        splitter=create_splitter(len(y), 0, groups=groups),
        is_unseen=None,
        is_dependent=not model.rows_independent,
    )
    return compute_certificate(rows, loss, confidence)
