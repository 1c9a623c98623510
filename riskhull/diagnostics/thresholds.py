"""Precision and recall at thresholds on the positive class's probability."""

import numpy as np

from riskhull.core.result import Curve, OperatingPoint, Series
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.metrics.ranking import ThresholdCounts

_THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
# A rare class may lie below all fixed thresholds, so further ones are chosen by their recall.
_RECALLS = (0.25, 0.5, 0.75, 0.9)
_N_CURVE_POINTS = 100


def compute_operating_points(
    truth: EvaluationSet, probabilities: np.ndarray, positive: int, model_threshold: float | None
) -> tuple[list[OperatingPoint], list[Curve]]:
    """Return the operating points and the precision-recall curve, if there are positive rows."""
    scores = probabilities[:, positive]
    counts = ThresholdCounts.from_scores(scores, truth.y == positive, truth.weights)
    true_positives, predicted = counts.accumulate_weights()
    if not true_positives[-1]:
        return [], []
    precision = np.minimum(true_positives / predicted, 1)
    recall = true_positives / true_positives[-1]

    by_recall = [float(f"{t:.3g}") for t in counts.thresholds[np.searchsorted(recall, _RECALLS)]]
    thresholds = np.unique(
        [t for t in (*_THRESHOLDS, *by_recall, model_threshold) if t is not None]
    )
    indices = np.searchsorted(-counts.thresholds, -thresholds, side="right") - 1
    points = [
        OperatingPoint(
            threshold=threshold,
            precision=precision[index],
            recall=recall[index],
            flagged=predicted[index] / predicted[-1],
        )
        for threshold, index in zip(thresholds.tolist(), indices, strict=True)
        if index >= 0
    ]
    sample = np.unique(np.searchsorted(recall, np.linspace(0, 1, _N_CURVE_POINTS + 1)[1:]))
    curve = Curve(
        name="precision_recall",
        title="Precision against recall",
        x_label="recall",
        y_label="precision",
        series=[
            Series(name="out of fold", x=recall[sample].tolist(), y=precision[sample].tolist()),
            Series(name="at random", x=[0, 1], y=[precision[-1]] * 2),
        ],
        chosen_x=next((p.recall for p in points if p.threshold == model_threshold), None),
    )
    return points, [curve]
