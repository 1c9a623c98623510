"""A user's own model, whose predictions arrive as input columns."""

from typing import Literal

import numpy as np

from riskhull.core.serialization import Array
from riskhull.predictors.base import BasePredictor
from riskhull.predictors.link import Link

MIN_PROBABILITY, MIN_EXPOSURE = 1e-6, 1e-12


class ExternalPredictor(BasePredictor):
    """Converts unscaled values or probabilities to scores."""

    kind: Literal["external"] = "external"
    feature_indices: Array
    """(k,)"""
    transform: Literal["identity", "log1p", "logit", "log"]
    """From the values to the margins of `link`."""
    link: Link
    exposure_index: int | None = None
    """The feature that divides the values, in a model that predicts a rate."""

    def predict_dense(self, X: np.ndarray) -> np.ndarray:
        values = X[:, self.feature_indices]
        if self.exposure_index is not None:
            values = values / np.maximum(X[:, [self.exposure_index]], MIN_EXPOSURE)
        match self.transform:
            case "log1p":
                values = np.log1p(np.maximum(values, 0))
            case "logit":
                values = np.clip(values, MIN_PROBABILITY, 1 - MIN_PROBABILITY)
                values = np.log(values) - np.log1p(-values)
            case "log":
                values = np.log(np.clip(values, MIN_PROBABILITY, 1))
        return self.link(values[None])
