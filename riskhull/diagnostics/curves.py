"""The curves that the result of every method includes."""

from collections import defaultdict

import numpy as np

from riskhull.core.result import Curve, Hyperparameters, Label, Series
from riskhull.metrics import Metric
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.training.data import TrainingData

_MAX_POINTS = 400
_N_CALIBRATION_BINS = 10
_UNPLOTTED_NAMES = ("round", "random_state", "fitted_alpha", "min_alpha")


def make_risk_curves(
    candidates: list[Hyperparameters], risks: np.ndarray, chosen: Hyperparameters, metric: Metric
) -> list[Curve]:
    """Plot the best risk by each numeric hyperparameter that varies in the chosen family."""
    best_risks: dict[str, dict[float, float]] = defaultdict(dict)
    for candidate, risk in zip(candidates, risks.tolist(), strict=True):
        if candidate.get("family") != chosen.get("family"):
            continue
        for name, value in candidate.items():
            if name in _UNPLOTTED_NAMES:
                continue
            if isinstance(value, int | float) and not isinstance(value, bool):
                best_so_far = best_risks[name].get(value, risk)
                best_risks[name][value] = min(risk, best_so_far, key=metric.as_loss)
    curves = []
    for name, by_value in best_risks.items():
        values, chosen_value = sorted(by_value), chosen.get(name)
        if len(values) > 1:
            curve = Curve(
                name=f"risk_by_{name}",
                title=f"Validation risk against {name}",
                x_label=name,
                y_label=metric.metric,
                series=[Series(name="best candidate", x=values, y=[by_value[v] for v in values])],
                log_x=0 < 10 * values[values[0] == 0] < values[-1],
                chosen_x=chosen_value if isinstance(chosen_value, int | float) else None,
            )
            curves.append(curve)
    return curves


def make_calibration_curve(truth: EvaluationSet, probabilities: np.ndarray) -> Curve:
    """Plot the observed frequency against the predicted probability, pooled over the classes."""
    n_classes, predicted = probabilities.shape[1], probabilities.ravel()
    observed = (truth.y[:, None] == np.arange(n_classes)).ravel()
    weights = np.repeat(truth.weights, n_classes)
    bins = np.minimum((predicted * _N_CALIBRATION_BINS).astype(int), _N_CALIBRATION_BINS - 1)
    bin_weights = np.bincount(bins, weights)
    x, y = (
        np.bincount(bins, weights * values)[bin_weights > 0] / bin_weights[bin_weights > 0]
        for values in (predicted, observed)
    )
    return Curve(
        name="calibration",
        title="Calibration",
        x_label="predicted probability",
        y_label="observed frequency",
        series=[
            Series(name="out of fold", x=x.tolist(), y=y.tolist()),
            Series(name="ideal", x=[0, 1], y=[0, 1]),
        ],
    )


def make_residual_curve(truth: EvaluationSet, predictions: np.ndarray) -> Curve:
    sample = _select_points(len(predictions))
    x, y = predictions[sample], (truth.y - predictions)[sample]
    return Curve(
        name="residuals",
        title="Residuals",
        x_label="prediction",
        y_label="target minus prediction",
        series=[Series(name="out of fold", x=x.tolist(), y=y.tolist())],
        style="points",
    )


def make_decision_region_curves(data: TrainingData, classes: list[Label]) -> list[Curve]:
    """For exactly two numeric columns, plot the rows by class. The report adds the regions."""
    features = data.features
    if len(features) != 2 or any(f.binary or f.name != f.column for f in features):
        return []
    sample = _select_points(len(data.y))
    points = data.X[sample] * [f.scale for f in features] + [f.offset for f in features]
    by_class = [points[data.y[sample] == index].T.tolist() for index in range(len(classes))]
    series = [
        Series(name=str(label), x=x, y=y) for label, (x, y) in zip(classes, by_class, strict=True)
    ]
    curve = Curve(
        name="decision_regions",
        title="Decision regions",
        x_label=features[0].name,
        y_label=features[1].name,
        series=series,
        style="points",
    )
    return [curve]


def _select_points(n_rows: int) -> np.ndarray:
    return np.linspace(0, n_rows - 1, min(n_rows, _MAX_POINTS)).astype(int)
