"""The base class of predictors that average the models of several folds."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from riskhull.predictors.base import BasePredictor
from riskhull.predictors.link import Link
from riskhull.preprocessing.features import Features

_BLOCK_ROWS = 4096


class BaggedPredictor(BasePredictor):
    """The mean of several members, whose shared inputs are computed once."""

    members: list[Any]
    link: Link

    def predict_margins(self, features: Features) -> np.ndarray:
        """The (members, n, k) margins before the link."""
        raise NotImplementedError

    def predict(self, features: Features) -> np.ndarray:
        if len(features) <= _BLOCK_ROWS:
            return self.link(self.predict_margins(features))
        blocks = (slice(i, i + _BLOCK_ROWS) for i in range(0, len(features), _BLOCK_ROWS))
        return np.vstack([self.predict(features.take(block)) for block in blocks])

    def merge_members(self, others: Sequence[Self], weight: float) -> Self:
        """Add the members of `others`, which have the same inputs, and scale by `weight`."""
        members = [member for predictor in (self, *others) for member in predictor.members]
        changes = {"members": members, "link": self.link.apply_weight(weight)}
        return type(self)(**self.get_fields() | changes)
