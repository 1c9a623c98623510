"""Computes the bounds that the result of every method includes."""

import numpy as np

from riskhull.bounds.certificate import BoundedLoss, CertifiedRows, compute_certificate
from riskhull.bounds.oracle_gap import compute_oracle_gap
from riskhull.calibration.postprocessor import Postprocessor
from riskhull.core.predictions import Predictions, PredictOptions
from riskhull.core.result import Bound, Label
from riskhull.pipeline.experiment import Experiment, ScenarioFit
from riskhull.preprocessing.features import Features
from riskhull.training.data import predict_class

_MAX_PLUG_IN_CANDIDATES, _MAX_PLUG_IN_ROWS = 8, 20_000


def compute_bounds(experiment: Experiment, holdout_predictions: Predictions | None) -> list[Bound]:
    """Bound the last scenario's risk on the holdout, or else on the out-of-fold scores."""
    fit, holdout = experiment.fits[-1], experiment.holdout
    data, selection, classes = fit.data, fit.result.selection, experiment.training.target.classes
    postprocessor = fit.result.assessment.postprocessor
    if holdout is None or holdout_predictions is None:
        rows = _sample_validation_rows(fit, classes)
    else:
        scores, candidates = selection.holdout_scores, None
        if scores is not None and data.holdout is not None:
            candidates = predict_with_candidates(postprocessor, data.holdout, scores, classes)
            candidates = candidates if holdout.exposures is None else candidates * holdout.exposures
        # The user's own models may have been trained on the holdout rows.
        has_external = any(each.get("family") == "external" for each in selection.candidates)
        rows = CertifiedRows(
            holdout.make_evaluation_set().y,
            holdout_predictions.decisions,
            candidates,
            holdout.splitter,
            is_unseen=None if has_external else True,
            is_dependent=experiment.is_holdout_dependent,
        )
    loss = BoundedLoss.from_metric(postprocessor.metric, len(classes), postprocessor.error_cap)
    oracle_gap = [] if data.is_regression else [_bound_oracle_gap(fit)]
    return [*compute_certificate(rows, loss, data.confidence), *oracle_gap, *selection.bounds]


def predict_with_candidates(
    postprocessor: Postprocessor, features: Features, scores: np.ndarray, classes: list[Label]
) -> np.ndarray:
    """Apply the served postprocessor to each candidate's `scores` (M, n, k). Returns (M, n)."""
    predictions = (
        postprocessor.predict(features, each.astype(np.float64), classes, PredictOptions())
        for each in scores
    )
    return np.array([each.decisions for each in predictions])


def _sample_validation_rows(fit: ScenarioFit, classes: list[Label]) -> CertifiedRows:
    data, assessment = fit.data, fit.result.assessment
    out_of_fold = fit.result.selection.out_of_fold
    # The maximum over the candidates is attained by one with a low risk.
    order = np.argsort(data.metric.as_loss(assessment.candidate_risks), kind="stable")
    sample = assessment.evaluation_set.sample_indices(_MAX_PLUG_IN_ROWS)
    rows = out_of_fold.rows[sample]
    scores = out_of_fold.candidates[np.ix_(order[:_MAX_PLUG_IN_CANDIDATES], sample)]
    features = data.encoded.take(rows)
    candidates = predict_with_candidates(assessment.postprocessor, features, scores, classes)
    return CertifiedRows(
        assessment.evaluation_set.y[sample],
        assessment.predictions.decisions[sample],
        candidates if data.exposures is None else candidates * data.exposures[rows],
        data.splitter.take(rows),
        is_unseen=False,
    )


def _bound_oracle_gap(fit: ScenarioFit) -> Bound:
    data, selection = fit.data, fit.result.selection
    rows, folds = selection.out_of_fold.rows, selection.out_of_fold.folds
    indices_by_fold = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    is_error = predict_class(selection.out_of_fold.candidates) != data.y[rows]
    return compute_oracle_gap(
        [is_error[:, indices].astype(np.float32) for indices in indices_by_fold],
        [data.weights[rows[indices]] for indices in indices_by_fold],
        selection.weights,
        n_pruned=selection.n_pruned,
        confidence=data.confidence,
        rows_independent=data.splitter.is_iid,
        candidates_independent=selection.candidates_independent,
    )
