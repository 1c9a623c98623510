"""The inverse link function, from a learner's margins to scores."""

from functools import reduce

import numpy as np

from riskhull.core.serialization import Serializable


class Link(Serializable):
    """A score is gain * margin + shift, or under a log link gain * exp(margin) + shift."""

    gain: float = 1.0
    shift: float = 0.0
    max_margin: float | None = None
    """If set, the link is logarithmic, and margins are capped here so that exp stays bounded."""
    centred: bool = False
    """Whether to subtract each row's mean margin, to which a softmax is invariant."""

    def __call__(self, margins: np.ndarray) -> np.ndarray:
        """The (n, k) mean scores of several members, from their margins (members, n, k)."""
        margins = np.asarray(margins, dtype=np.float64)
        if self.max_margin is not None:
            margins = np.exp(np.minimum(margins, self.max_margin))
        mean = reduce(np.add, margins) / len(margins)  # Summation order is independent of n.
        if self.centred:
            mean = mean - np.ascontiguousarray(mean).mean(axis=1, keepdims=True)
        return self.gain * mean + self.shift

    def apply_weight(self, weight: float) -> Link:
        """The link whose scores are multiplied by `weight`."""
        return self.model_copy(update={"gain": self.gain * weight, "shift": self.shift * weight})
