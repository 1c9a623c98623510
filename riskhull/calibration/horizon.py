"""The growth of residuals with the forecast horizon: the time since the last training row."""

from typing import Self

import numpy as np

from riskhull.core.serialization import Serializable
from riskhull.metrics.evaluation_set import EvaluationSet

# The normal prior on the exponent. Its mean runs from 0 for independent residuals to this value,
# that of a random walk, for fully persistent ones.
_PRIOR_POWER, _PRIOR_STD = 0.5, 0.15
# Horizons above `max_horizon` were never validated, so residuals are assumed to grow there.
MIN_EXTRAPOLATION_POWER = 0.25
# Added to horizon / `max_horizon`, so that the scale at horizon 0 is positive.
HORIZON_OFFSET = 0.1


class HorizonScaling(Serializable):
    """A power law in the horizon `X[:, feature] - latest`."""

    feature: int
    latest: float
    max_horizon: float
    """The longest horizon that was validated."""
    power: float

    @classmethod
    def fit(
        cls,
        X: np.ndarray,
        feature: int,
        horizons: np.ndarray,
        residuals: np.ndarray,
        rows: EvaluationSet,
    ) -> Self:
        """Regress the log absolute `residuals` of the validated `rows` on their log `horizons`."""
        max_horizon = float(horizons.max())
        x = np.log(horizons / max_horizon + HORIZON_OFFSET)
        x -= rows.compute_mean(x)
        y = np.log(np.abs(residuals) + 0.2 * rows.compute_mean(np.abs(residuals)) + 1e-300)
        y -= rows.compute_mean(y)
        persistence = 1 - (rows.estimate_effective_sample(residuals).size / rows.kish_size) ** 0.5
        precision = rows.estimate_effective_sample(y).size / max(rows.compute_mean(y**2), 1e-6)
        # The floor inside the logarithm attenuates the slope by about this factor.
        covariance = 1.3 * rows.compute_mean(x * y)
        power = precision * covariance + persistence * _PRIOR_POWER / _PRIOR_STD**2
        power = np.clip(power / (precision * rows.compute_mean(x**2) + 1 / _PRIOR_STD**2), 0, 1)
        latest = float(X[:, feature].max())
        return cls(feature=feature, latest=latest, max_horizon=max_horizon, power=power)

    def compute_growth(self, horizons: np.ndarray) -> np.ndarray:
        """The residual scale at `horizons`, relative to the scale at `max_horizon`."""
        ratios = np.maximum(horizons / self.max_horizon, 0) + HORIZON_OFFSET
        ratios /= 1 + HORIZON_OFFSET
        return ratios ** np.where(ratios > 1, max(self.power, MIN_EXTRAPOLATION_POWER), self.power)

    def predict_growth(self, X: np.ndarray) -> np.ndarray:
        return self.compute_growth(X[:, self.feature] - self.latest)
