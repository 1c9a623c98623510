"""Kernel centers, bandwidths and predictors for the methods that use Nystrom features."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from riskhull.core.options import Positive
from riskhull.numerics.kernels import KernelName, compute_median_distance, scale_to_sigma
from riskhull.numerics.nystrom import KernelFeatures
from riskhull.predictors import LinearPredictor, Predictor
from riskhull.predictors.kernel import KernelMachine, KernelPredictor, KernelSpace
from riskhull.preprocessing.base import Feature
from riskhull.training.data import TrainingData

DEFAULT_SCALES = (0.5, 2.0, 8.0)
_MAX_SIGMAS = 12
# The total variance of a date column's features; a standardized number has 1.
_DATE_VARIANCE = 0.25

Sigmas = Annotated[
    Annotated[list[Positive], Field(min_length=1, max_length=_MAX_SIGMAS)] | None,
    Field(
        description="The kernel's inverse bandwidths to choose from. "
        "When absent, three are set by the median distance between rows."
    ),
]


def fit_kernel_space(X: np.ndarray, features: list[Feature]) -> KernelSpace:
    """The space for an isotropic kernel.

    The features of a date column are scaled down together. Otherwise they would dominate the
    distances, and the trend would put future rows far from every center.
    """
    space, scales = KernelSpace.fit_centered(X), np.ones(X.shape[1])
    for column in {f.column for f in features if f.role == "trend" and f.scale != 1}:
        mask = np.array([feature.column == column for feature in features])
        scales[mask] = np.sqrt(_DATE_VARIANCE / max(X[:, mask].var(axis=0).sum(), _DATE_VARIANCE))
    return space.model_copy(update={"metric": scales})


@dataclass(frozen=True)
class Landmarks:
    """The rows that may be kernel centers, and the bandwidths to try."""

    space: KernelSpace
    points: np.ndarray
    """Every row, embedded."""
    order: np.ndarray
    """All rows in a random order."""
    kernel: KernelName
    sigmas: list[float]

    @classmethod
    def from_training_data(
        cls, data: TrainingData, kernel: KernelName, sigmas: list[float] | None
    ) -> Landmarks:
        """Without `sigmas`, bandwidths are set by the median distance between rows."""
        space = fit_kernel_space(data.X, data.features)
        points = space(data.X)
        if sigmas is None:
            median = compute_median_distance(points)
            sigmas = [scale_to_sigma(kernel, scale, median) for scale in DEFAULT_SCALES]
        order = data.splitter.create_rng("centres").permutation(len(points))
        return cls(space, points, order, kernel, sorted(set(sigmas)))

    def make_nystrom_features(self, sigma: float, count: int) -> KernelFeatures:
        """The Nystrom features on the first `count` centers."""
        return KernelFeatures.from_nystrom(self.kernel, sigma, self.points[self.order[:count]])

    def make_predictors(self, features: KernelFeatures, intercept: np.ndarray) -> list[Predictor]:
        """The model whose k scores are the k `features` plus `intercept`."""
        coefficients = features.mapping.T[None]
        machine = KernelMachine.from_coefficients(features.kernel, features.sigma, coefficients)
        return [
            KernelPredictor.from_centers(self.space, features.centers, [machine]),
            LinearPredictor.from_constant(intercept, self.points.shape[1]),
        ]
