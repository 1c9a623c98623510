"""Fitting a `Postprocessor` on out-of-fold scores. Prediction does not import this module."""

import numpy as np

from riskhull.bounds.certificate import CAP_QUANTILE
from riskhull.calibration.calibrator_fitting import fit_calibrator
from riskhull.calibration.error_model import OutOfFoldResiduals, fit_error_model
from riskhull.calibration.intervals import PredictionIntervals
from riskhull.calibration.postprocessor import Postprocessor
from riskhull.calibration.ranges import TrainingRanges
from riskhull.calibration.sets import PredictionSets
from riskhull.core.predictions import Predictions
from riskhull.metrics import Metric
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.training.data import TrainingData
from riskhull.training.selection import OutOfFoldScores, Selection

_N_BLOCKS = 5
_MAX_TUNING_VALUES, _MAX_CORRELATION_ROWS = 100_000, 2000


def fit_postprocessor(
    data: TrainingData, selection: Selection, rows: EvaluationSet
) -> tuple[Postprocessor, Predictions]:
    """Return the postprocessor, and cross-fitted predictions for the validated `rows`."""
    out_of_fold, metric, time_feature = selection.out_of_fold, data.metric, _find_time_feature(data)
    if selection.is_monotone:
        metric = metric.model_copy(update={"has_constant_shift": True})
    # The postprocessor depends only on the served candidates. The returned predictions are from
    # `cross_fitted`, so that the risk estimate also pays for the choice of those.
    scores = out_of_fold.cross_fitted if out_of_fold.served is None else out_of_fold.served
    sample = rows.sample_indices(_MAX_CORRELATION_ROWS)
    fitted_values = scores[:, 0].astype(np.float64) * data.y_scale + data.y_offset
    ranges = TrainingRanges.fit(
        data.X, data.features, time_feature, out_of_fold.rows[sample], fitted_values[sample]
    )
    base = Postprocessor(metric=metric, y_offset=data.y_offset, y_scale=data.y_scale, ranges=ranges)
    if not data.is_regression:
        calibrator, cross_predict = fit_calibrator(
            scores, rows, keep_threshold=selection.keep_threshold
        )
        probabilities = tuning_outputs = cross_predict(scores)
        if out_of_fold.served is not None:
            probabilities = cross_predict(out_of_fold.cross_fitted)
        rule, decisions = _cross_fit_decision_rule(metric, rows, tuning_outputs, probabilities)
        parts = {
            "decision_rule": rule,
            "calibrator": calibrator,
            # Cross-fitted probabilities have extra variance that the served ones lack.
            "sets": PredictionSets.fit(calibrator.predict_probabilities(scores), rows),
            "positive_index": metric.positive,
        }
        return base.model_copy(update=parts), Predictions(decisions, probabilities)

    residuals = metric.transform_target(rows.y) - fitted_values
    rows = rows.with_autocorrelation(Predictions(metric.inverse_transform_target(fitted_values)))
    horizons = None
    if time_feature is not None:
        horizons = _compute_horizons(data.X[:, time_feature], out_of_fold)
    validated = OutOfFoldResiduals(
        rows, data.X, out_of_fold.rows, fitted_values, residuals, time_feature, horizons
    )
    # A quantile offset is a function of the features, so it could violate a monotone constraint.
    quantile_level = None if selection.is_monotone else metric.target_quantile
    error_model, scales, values = fit_error_model(validated, quantile_level)
    selection_offsets = (out_of_fold.cross_fitted - scores)[:, 0].astype(np.float64) * data.y_scale
    served_values = metric.inverse_transform_target(values)
    rule, values = _cross_fit_decision_rule(
        metric, rows, served_values, metric.inverse_transform_target(values + selection_offsets)
    )
    regression_parts = {
        "decision_rule": rule,
        "error_model": error_model,
        "intervals": PredictionIntervals.fit(residuals / scales, fitted_values, rows),
        "error_cap": float(np.quantile(np.abs(values - rows.y), CAP_QUANTILE)) or 1.0,
    }
    return base.model_copy(update=regression_parts), Predictions(values)


def _cross_fit_decision_rule(
    metric: Metric, rows: EvaluationSet, outputs: np.ndarray, scored: np.ndarray
) -> tuple[np.ndarray | None, np.ndarray]:
    """The rule tuned on `outputs` (probabilities or values), and the cross-fitted decisions for
    the outputs `scored`."""
    sample = rows.sample_indices(_MAX_TUNING_VALUES * len(rows) // outputs.size)
    rule = metric.fit_decision_rule(rows.take(sample), outputs[sample])
    decisions = metric.apply_decision_rule(scored, rule)
    if rule is not None:
        blocks = rows.make_blocks(_N_BLOCKS)
        for block in range(len(blocks)):
            training = sample[blocks.get_training_mask(block)[sample]]
            block_rule = metric.fit_decision_rule(rows.take(training), outputs[training])
            in_block = blocks.block_indices == block
            decisions[in_block] = metric.apply_decision_rule(scored[in_block], block_rule)
    return rule, decisions


def _find_time_feature(data: TrainingData) -> int | None:
    """The first dense feature that is an increasing affine function of the splitter's times."""
    if not data.splitter.extrapolates:
        return None
    times = data.splitter.get_times()
    rows = np.r_[times.argmin(), times.argmax(), np.linspace(0, len(times) - 1, 50).astype(int)]
    X, fractions = data.X[rows], (times[rows] - times[rows[0]]) / np.ptp(times)
    spans = X[1] - X[0]
    is_affine = np.abs(X - X[0] - np.outer(fractions, spans)).max(axis=0) < 1e-4 * spans
    is_numeric = [feature.role in ("number", "trend") for feature in data.features]
    return next(iter(np.flatnonzero(is_affine & is_numeric).tolist()), None)


def _compute_horizons(times: np.ndarray, out_of_fold: OutOfFoldScores) -> np.ndarray | None:
    """The time from its fold's last training row to each validated row; None if all are 0."""
    horizons = times[out_of_fold.rows]
    for fold in np.unique(out_of_fold.folds):
        in_fold = out_of_fold.folds == fold
        horizons[in_fold] -= times[times < horizons[in_fold].min()].max(initial=times.min())
    return horizons if horizons.any() else None
