"""The error and the calibration of predictions, by the values of a column."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from riskhull.core.predictions import Predictions
from riskhull.core.result import Estimate, Segment
from riskhull.metrics.base import Metric
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.metrics.intervals import compute_critical_value
from riskhull.numerics.rounding import round_coarsely
from riskhull.parsing.dates import format_date
from riskhull.parsing.normalization import find_canonical_spellings
from riskhull.parsing.numbers import format_number
from riskhull.schema.schema import infer_schema
from riskhull.tables.column import Column
from riskhull.tables.table import Table

POOLED_LABEL = "(other)"

_MAX_CATEGORIES, _MAX_UNBINNED_VALUES, _N_BINS = 100, 24, 5
# Among many categories or in free text, a value with fewer rows could identify a person.
_MIN_NAMED_ROWS = 10
_MAX_TAIL_INFLATION = 3


def compute_segments(
    metric: Metric,
    truth: EvaluationSet,
    predictions: Predictions,
    columns: Sequence[Column],
    confidence: float,
    inflation: float = 1.0,
) -> list[Segment]:
    """Each of `columns` has the rows of `truth`. `inflation` multiplies every variance."""
    outputs, targets = _get_calibration_pairs(metric, truth, predictions)
    segments, overall_variance = [], 0.0
    if columns and metric.task == "regression":
        # A small segment often lacks the large errors that all rows together show to be possible.
        overall_variance = _compute_relative_variance(metric, truth, predictions)
    for column in columns:
        for value, rows in _partition_rows(column):
            subset, risk = truth.take(rows), None
            if metric.get_target_error(subset.y) is None:
                selected, factor = predictions.take(rows), 1.0
                if overall_variance and (
                    own := _compute_relative_variance(metric, subset, selected)
                ):
                    factor = min(max(overall_variance / own, 1), _MAX_TAIL_INFLATION)
                risk = metric.compute_estimate(subset, selected, confidence, inflation * factor)
            residuals = outputs[rows] - targets[rows]
            segments.append(
                Segment(
                    column=column.name,
                    value=value,
                    n_rows=len(rows),
                    risk_estimate=risk,
                    mean_prediction=subset.compute_mean(outputs[rows]),
                    mean_target=subset.compute_mean(targets[rows]),
                    bias=_estimate_bias(metric, subset, residuals, confidence, inflation),
                )
            )
    return segments


def _compute_relative_variance(
    metric: Metric, truth: EvaluationSet, predictions: Predictions
) -> float:
    value, influence = metric.compute_value(truth, predictions)
    return truth.compute_mean((influence / value) ** 2) if value else 0.0


def _get_calibration_pairs(
    metric: Metric, truth: EvaluationSet, predictions: Predictions
) -> tuple[np.ndarray, np.ndarray]:
    """Values and targets, or the probability and the indicator of the positive or top class."""
    if predictions.probabilities is None:
        return predictions.decisions, truth.y
    probabilities = predictions.probabilities
    labels = probabilities.argmax(axis=1) if metric.positive is None else metric.positive
    return probabilities[np.arange(len(truth)), labels], (truth.y == labels).astype(float)


def _estimate_bias(
    metric: Metric, truth: EvaluationSet, residuals: np.ndarray, confidence: float, inflation: float
) -> Estimate | None:
    """Student's interval for the mean of `residuals`, or None for a single cluster."""
    if not truth.clusters.any():
        return None
    mean, scale = truth.compute_mean(residuals), float(np.abs(residuals).max()) or 1.0
    size, degrees = truth.estimate_effective_sample(residuals)
    variance = truth.compute_mean(((residuals - mean) / scale) ** 2) / max(size - 1, 1)
    # One more large residual: a small sample of a rare class or of counts may have none.
    unseen_residual = 1 / scale if metric.task == "classification" else 1.0
    variance = inflation * variance + (unseen_residual / (size + 1)) ** 2
    critical = compute_critical_value(confidence, min(degrees, max(size - 1, 1)))
    radius = critical * scale * math.sqrt(variance)
    return Estimate(metric="bias", value=mean, low=mean - radius, high=mean + radius)


def _partition_rows(column: Column) -> Iterator[tuple[str | None, np.ndarray]]:
    """Yield each segment's label and row indices. The label of missing values is None."""
    schema = infer_schema(Table([column]))[column.name]
    text = column.to_text()
    if schema.type in ("number", "date") and len(text.categories) > _MAX_UNBINNED_VALUES:
        codes, labels = _bin_values(schema.format.parse(column).values, schema.type == "date")
    else:
        codes, labels = _encode_categories(text, is_free_text=schema.type == "text")
    for code, label in [*enumerate(labels), (-1, None)]:
        if len(rows := np.flatnonzero(codes == code)):
            yield label, rows


def _bin_values(values: np.ndarray, is_date: bool) -> tuple[np.ndarray, list[str]]:
    """Bins of about equal counts. Their edges are rounded, so that they are no row's value."""
    edges = np.nanquantile(values, np.arange(1, _N_BINS) / _N_BINS)
    spread = np.ptp(edges) or np.nanmax(values) - np.nanmin(values) or 1.0
    if is_date:
        step = 86_400 if spread > _N_BINS * 86_400 else 1
        edges = np.unique(np.round(edges / step) * step)
    else:
        edges = np.unique([round_coarsely(edge, spread) for edge in edges])
    names = [*map(format_date if is_date else format_number, edges.tolist())]
    inner = [f"{low} to under {high}" for low, high in pairwise(names)]
    codes = np.where(np.isnan(values), -1, np.searchsorted(edges, values, side="right"))
    return codes, [f"under {names[0]}", *inner, f"{names[-1]} and over"]


def _encode_categories(text: Column, *, is_free_text: bool) -> tuple[np.ndarray, list[str]]:
    """The frequent categories by descending count, and then all others pooled."""
    canonical = find_canonical_spellings(
        dict(zip(text.categories, text.counts.tolist(), strict=True))
    )
    names = sorted(set(canonical.values()))
    indices = {name: index for index, name in enumerate(names)}
    codes = text.map_categories([indices[canonical[each]] for each in text.categories], missing=-1)
    counts = np.bincount(codes + 1, minlength=len(names) + 1)[1:]
    min_rows = _MIN_NAMED_ROWS if is_free_text or len(names) > _MAX_CATEGORIES else 1
    named = np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES]
    named = named[counts[named] >= min_rows]
    renumbered = np.append(np.full(len(names), len(named)), -1)
    renumbered[named] = np.arange(len(named))
    return renumbered[codes], [*(names[index] for index in named), POOLED_LABEL]
