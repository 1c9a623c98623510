"""What each finished trial contributes to the blend, which decides the next round's work."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from riskhull.ensemble.stacking import fit_stacking_weights
from riskhull.learners.additive import AdditiveTask
from riskhull.learners.targets import get_training_target
from riskhull.methods.auto.trials import Trial, TrialLog
from riskhull.numerics.losses import compute_total_loss
from riskhull.training.data import TrainingData

# A pilot trial is followed up if it lowers the loss by this fraction, and by a quarter of the best.
_MIN_PILOT_IMPROVEMENT = 0.003


class TrialAssessment(NamedTuple):
    trial: Trial
    weights: np.ndarray
    improvement: float = 0.0
    """For a pilot trial, the fraction by which it lowers the blend's loss."""


def assess_trials(
    data: TrainingData, log: TrialLog, weights: np.ndarray
) -> Iterator[TrialAssessment]:
    """A pilot trial is stacked against the blend on the rows that it scored, until its family has
    a trial from a later round.
    """
    for trial, trial_weights in zip(log.trials, log.split_weights(weights), strict=True):
        yield TrialAssessment(trial, trial_weights)
    blend = np.tensordot(weights, log.scores, 1).astype(np.float32)
    continued = {trial.family for trial in log.trials if trial.task.round_index}
    for pilot in log.pilots:
        scored = np.flatnonzero(np.isfinite(pilot.scores).all(axis=(0, 2)))
        if len(scored) and pilot.family not in continued:
            rows, stacked = log.rows[scored], np.concatenate([blend[None], pilot.scores])[:, scored]
            pilot_weights = fit_stacking_weights(data, rows, stacked)
            loss = compute_validation_loss(data, rows, np.tensordot(pilot_weights, stacked, 1))
            improvement = 1 - loss / (compute_validation_loss(data, rows, stacked[0]) + 1e-30)
            # With many classes the families' scores differ in scale, so a weight can understate.
            min_weight = improvement / len(pilot.scores)
            yield TrialAssessment(pilot, np.maximum(pilot_weights[1:], min_weight), improvement)


def reject_weak_pilots(assessments: Sequence[TrialAssessment]) -> Iterator[TrialAssessment]:
    """Clear the pilot trials whose weight reflects only equal merit, or a gain that others find."""
    blended = {each.trial.family for each in assessments if not each.trial.task.is_pilot}
    largest = max(each.improvement for each in assessments)
    # A family in the blend will make its own pilot's gain, so a new family must exceed that.
    pending = max(each.improvement for each in assessments if each.trial.family in blended)
    for each in assessments:
        is_weak = each.improvement < max(_MIN_PILOT_IMPROVEMENT, largest / 4, pending)
        is_rejected = each.trial.task.is_pilot and is_weak
        yield TrialAssessment(each.trial, np.zeros_like(each.weights)) if is_rejected else each


def compute_validation_loss(data: TrainingData, rows: np.ndarray, scores: np.ndarray) -> float:
    """The training loss of the (m, k) `scores` of `rows`; for classes, at the best temperature."""
    target = get_training_target(data, "none")
    margins = np.ascontiguousarray((scores.T - target.link.shift) / target.link.gain, np.float32)
    y, row_weights = target.y[rows], data.weights[rows].astype(np.float32)

    def compute_scaled_loss(log_scale: float) -> float:
        return compute_total_loss(target.loss, math.exp(log_scale) * margins, y, row_weights)

    if data.is_regression:
        return compute_scaled_loss(0)
    # Least-squares scores shrink with the number of classes, so the range is wide.
    bounds = math.log(0.8), math.log(1.5 * data.n_classes)
    return minimize_scalar(compute_scaled_loss, bounds=bounds, options={"xatol": 0.03}).fun


def compute_additive_loss(data: TrainingData, log: TrialLog) -> float:
    """The loss of the best linear or additive candidate, or infinity if there is none."""
    trials = [trial for trial in log.trials if trial.task.family == AdditiveTask.family]
    return min(
        (compute_validation_loss(data, log.rows, t.scores[0]) for t in trials), default=math.inf
    )
