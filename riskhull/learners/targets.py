"""Training targets, and the links from margins to scores.

Class scores are half the log odds, which matches least squares on -1 and +1 near even odds.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from riskhull.learners.base import cache_per_dataset
from riskhull.numerics.losses import LOGISTIC, PINBALL, POISSON, SOFTMAX, SQUARED, Loss
from riskhull.predictors.link import Link
from riskhull.training.data import TrainingData

Transform = Literal["none", "log", "log link"]
"""`log` fits the logarithm of the target, and `log link` the logarithm of its mean."""

_MAX_PREDICTION_RATIO = 3.0  # Under a log link, relative to the largest target.


@dataclass(frozen=True)
class TrainingTarget:
    loss: Loss
    y: np.ndarray
    """(n,) float32"""
    link: Link


@cache_per_dataset
def compute_skewness(data: TrainingData) -> float:
    """The skewness of a non-negative regression target, and 0 for any other target."""
    if (
        not data.is_regression
        or data.y_offset <= 0
        or _unscale_y(data).min() < -1e-9 * data.y_scale
    ):
        return 0.0
    return float(np.mean(data.y**3))


@cache_per_dataset
def get_training_target(data: TrainingData, transform: Transform) -> TrainingTarget:
    """The metric's training loss, on the target or on its logarithm."""
    y, quantile = data.y.astype(np.float32), data.metric.target_quantile
    if not data.is_regression:
        is_multiclass = data.n_classes > 2
        loss = Loss(SOFTMAX if is_multiclass else LOGISTIC)
        return TrainingTarget(loss, y, Link(gain=0.5, centred=is_multiclass))
    loss = Loss(SQUARED) if quantile is None else Loss(PINBALL, float(quantile), 0.01)
    if transform == "none" and quantile is not None:
        # Robust scaling: after standardization, one outlier makes all other differences tiny.
        low, median, high = np.quantile(data.y, [0.05, 0.5, 0.95])
        scale = float(high - low) / 3 or 1.0
        y = ((data.y - median) / scale).astype(np.float32)
        return TrainingTarget(loss, y, Link(gain=scale, shift=float(median)))
    if transform == "none":
        return TrainingTarget(loss, y, Link())
    values, offset = np.maximum(_unscale_y(data), 0), 0.0
    is_poisson = transform == "log link" and quantile is None
    if not is_poisson:
        # The offset gives zeros a logarithm, and limits the influence of tiny values.
        offset = max(0.1 * float(np.median(values[values > 0])) - values.min(), 0.0)
    mean = data.y_offset + offset
    ratios, shift = (values + offset) / mean, -mean / data.y_scale
    max_margin = float(np.log(_MAX_PREDICTION_RATIO * ratios.max()))
    link = Link(gain=-shift, shift=shift, max_margin=max_margin)
    if is_poisson:
        return TrainingTarget(
            Loss(POISSON, power=data.metric.variance_power or 1.0), ratios.astype(np.float32), link
        )
    return TrainingTarget(loss, np.log(ratios).astype(np.float32), link)


def get_default_transform(data: TrainingData) -> Transform:
    return "log link" if data.metric.training_loss == "poisson" and data.y_offset > 0 else "none"


def get_least_squares_target(data: TrainingData, transform: Transform) -> tuple[np.ndarray, Link]:
    """(n, k) targets and their link, for a learner that supports only the squared loss."""
    if transform == "none":
        return data.targets, Link()
    target = get_training_target(data, "log")
    return target.y[:, None].astype(np.float64), target.link


def compute_smearing(link: Link, y: np.ndarray, margins: np.ndarray, weights: np.ndarray) -> float:
    """The shift of `margins` that corrects the retransformation bias of a log target `y`."""
    if link.max_margin is None:
        return 0.0
    predictions = np.exp(np.minimum(margins, link.max_margin))
    return float(np.log(weights @ np.exp(y) / (weights @ predictions)))


def _unscale_y(data: TrainingData) -> np.ndarray:
    return data.y * data.y_scale + data.y_offset
