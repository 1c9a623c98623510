"""Fits the postprocessor on a selection's out-of-fold scores, and evaluates the result."""

from dataclasses import dataclass, replace

import numpy as np

from riskhull.bounds.certificate import CAP_QUANTILE
from riskhull.calibration.postprocessor import Postprocessor
from riskhull.calibration.postprocessor_fitting import fit_postprocessor
from riskhull.core.predictions import Predictions
from riskhull.core.result import ClassCoverage, Curve, Label, Notice, OperatingPoint
from riskhull.diagnostics.curves import (
    make_calibration_curve,
    make_decision_region_curves,
    make_residual_curve,
)
from riskhull.diagnostics.scorecard import (
    CROSS_VALIDATION_INFLATION,
    Scorecard,
    compute_scorecard,
    widen_for_drift,
)
from riskhull.diagnostics.thresholds import compute_operating_points
from riskhull.ensemble.candidate_losses import compute_candidate_risks
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.model_selection.exposure import convert_to_totals
from riskhull.training.data import TrainingData
from riskhull.training.selection import Selection

_REPORTED_COVERAGE = 0.9


@dataclass(frozen=True)
class Assessment:
    """One scenario's postprocessor and diagnostics."""

    postprocessor: Postprocessor
    evaluation_set: EvaluationSet
    predictions: Predictions
    """For each validation row, from a postprocessor that was fitted without that row."""
    scorecard: Scorecard
    candidate_risks: np.ndarray
    """(M,) each candidate's metric, in its usual sign."""
    curves: list[Curve]
    coverage_by_class: list[ClassCoverage] | None
    operating_points: list[OperatingPoint] | None


def assess_selection(
    data: TrainingData, selection: Selection, y: np.ndarray, classes: list[Label]
) -> Assessment:
    """`y` is the target of the rows of `data`, as class indices or in original units."""
    out_of_fold = selection.out_of_fold
    truth = data.splitter.make_evaluation_set(out_of_fold.rows, y, data.weights)
    postprocessor, predictions = fit_postprocessor(data, selection, truth)
    risks = compute_candidate_risks(data, out_of_fold.candidates, out_of_fold.rows)
    if data.exposures is not None:
        rate_risk = data.metric.compute_value(truth, predictions).value
        exposures = data.exposures[out_of_fold.rows]
        truth = convert_to_totals(truth, exposures, data.metric)
        predictions = predictions.scale(exposures)
        # A deviance of rates with these weights is proportional to that of totals.
        risks = risks * data.metric.compute_value(truth, predictions).value / (rate_risk or 1.0)
        cap = float(np.quantile(np.abs(predictions.decisions - truth.y), CAP_QUANTILE)) or 1.0
        postprocessor = postprocessor.model_copy(update={"error_cap": cap})
    truth = truth.with_autocorrelation(predictions)
    scorecard = compute_scorecard(
        data.metric, truth, predictions, data.confidence, CROSS_VALIDATION_INFLATION
    )
    if truth.is_time_ordered:
        scorecard = widen_for_drift(scorecard, data.metric, truth, predictions, data.confidence)
    coverage = points = None
    if data.is_regression:
        curves = [make_residual_curve(truth, predictions.decisions)]
    else:
        probabilities = predictions.required_probabilities
        curves = [make_calibration_curve(truth, probabilities)]
        if (positive := postprocessor.positive_index) is not None:
            points, threshold_curves = compute_operating_points(
                truth, probabilities, positive, postprocessor.threshold
            )
            curves += threshold_curves
        curves += make_decision_region_curves(data, classes)
        coverage = _compute_class_coverage(postprocessor, predictions, truth, classes)
        notices = _report_constant_prediction(postprocessor, out_of_fold.cross_fitted, classes)
        scorecard = replace(scorecard, notices=notices)
    return Assessment(postprocessor, truth, predictions, scorecard, risks, curves, coverage, points)


def _report_constant_prediction(
    postprocessor: Postprocessor, scores: np.ndarray, classes: list[Label]
) -> list[Notice]:
    assert postprocessor.calibrator
    metric, rule = postprocessor.metric, postprocessor.decision_rule
    for sample in (scores[:1000], scores):  # The first rows usually suffice.
        probabilities = postprocessor.calibrator.predict_probabilities(sample)
        if np.ptp(decisions := metric.apply_decision_rule(probabilities, rule)):
            return []
    message = (
        f"The model predicted {classes[decisions[0]]!r} for every validation row. Its "
        "probabilities may still rank rows. If rare classes matter, fit with `costs` or with "
        "`metric` set to `f1` or `balanced_accuracy`, or predict with a `threshold`."
    )
    return [Notice(code="majority_only", message=message)]


def _compute_class_coverage(
    postprocessor: Postprocessor,
    predictions: Predictions,
    truth: EvaluationSet,
    classes: list[Label],
) -> list[ClassCoverage] | None:
    sets, y = postprocessor.sets, truth.y
    if sets is None or sets.conformal.get_quantile(_REPORTED_COVERAGE) is None:
        return None
    probabilities = predictions.required_probabilities
    set_mask = sets.compute_set_mask(probabilities, _REPORTED_COVERAGE, classes, None)
    is_covered = set_mask[np.arange(len(y)), y] | (predictions.decisions == y)
    covered, support = np.bincount(y, truth.weights * is_covered), np.bincount(y, truth.weights)
    return [
        ClassCoverage(label=classes[index], n_rows=count, coverage=covered[index] / support[index])
        for index, count in enumerate(np.bincount(y).tolist())
        if count
    ]
