"""Probability calibration: a softmax of an increasing piecewise-linear link plus class biases."""

from functools import cached_property

import numpy as np

from riskhull.core.serialization import Array, Serializable

# The link's segments suit both scores with targets -1 and +1, and half log odds.
SEGMENT_EDGES = np.array([-np.inf, -1.0, -0.8, -0.4, 0.4, 0.8, 1.0, np.inf])
_KNOTS = SEGMENT_EDGES[1:-1]
N_SEGMENTS = len(SEGMENT_EDGES) - 1


class Calibrator(Serializable):
    """The slope of each segment of the link, and each class's bias."""

    slopes: Array
    biases: Array

    @cached_property
    def _heights(self) -> np.ndarray:
        return compute_segment_features(_KNOTS) @ self.slopes

    def predict_probabilities(self, scores: np.ndarray) -> np.ndarray:
        """The (n, classes) probabilities for `scores` (n, k)."""
        excess = scores - scores.clip(_KNOTS[0], _KNOTS[-1])
        logits = np.interp(scores, _KNOTS, self._heights)
        logits += excess * np.where(excess < 0, self.slopes[0], self.slopes[-1])
        if scores.shape[1] == 1:
            # Reductions over two columns are slow. The offset makes sign(0) = +1.
            margins = logits + (self.biases[1] - self.biases[0] + 1e-12)
            with np.errstate(over="ignore"):
                return 1 / (1 + np.exp(np.concatenate([margins, -margins], axis=1)))
        logits += self.biases
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


def compute_segment_features(scores: np.ndarray) -> np.ndarray:
    """The signed length of [0, score] within each segment, along a new last axis."""
    low, high = SEGMENT_EDGES[:-1], SEGMENT_EDGES[1:]
    return np.clip(scores.astype(np.float64)[..., None], low, high) - np.clip(0, low, high)
