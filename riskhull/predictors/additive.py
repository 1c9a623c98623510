"""Additive models: sums of piecewise-linear functions of single features."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from riskhull.core.serialization import Array
from riskhull.numerics.piecewise_linear import PiecewiseLinearBasis
from riskhull.predictors.bagged import BaggedPredictor
from riskhull.predictors.link import Link
from riskhull.preprocessing.features import Features


class AdditivePredictor(BaggedPredictor):
    """Also represents linear models, as basis functions with infinite limits."""

    kind: Literal["additive"] = "additive"
    basis: PiecewiseLinearBasis
    members: list[Array]
    """Each member's (k, p + 1) coefficients, intercept last."""

    @classmethod
    def from_sum(cls, predictors: Sequence[AdditivePredictor]) -> Self:
        """One member whose margins sum the scores of `predictors`, which have linear links."""
        parts = []
        for predictor in predictors:
            theta = predictor.link.gain * np.mean(predictor.members, axis=0)
            theta -= predictor.link.centred * theta.mean(axis=0)
            theta[:, -1] += predictor.link.shift
            parts.append(theta)
        return cls._concatenate(predictors, parts, Link())

    @classmethod
    def from_log_blend(cls, predictors: Sequence[Any], link: Link) -> Self:
        """The geometric mean of `predictors`, whose links are `link` times their weights."""
        parts = [p.link.gain / link.gain * np.mean(p.members, axis=0) for p in predictors]
        return cls._concatenate(predictors, parts, link)

    @classmethod
    def _concatenate(
        cls, predictors: Sequence[AdditivePredictor], parts: list[np.ndarray], link: Link
    ) -> Self:
        basis = PiecewiseLinearBasis(
            feature_indices=np.concatenate([each.basis.feature_indices for each in predictors]),
            parameters=np.vstack([each.basis.parameters for each in predictors]),
        )
        theta = np.hstack([*(part[:, :-1] for part in parts), sum(part[:, -1:] for part in parts)])
        return cls(basis=basis, members=[theta], link=link)

    @cached_property
    def _coefficients(self) -> np.ndarray:
        """Under a linear link, one averaged member gives the same scores as all of them."""
        is_linear = self.link.max_margin is None
        return np.mean(self.members, axis=0) if is_linear else np.concatenate(self.members)

    def predict_margins(self, features: Features) -> np.ndarray:
        sums, k = self.basis.combine(features.dense, self._coefficients), len(self.members[0])
        return sums.reshape(len(sums), sums.shape[1] // k, k).transpose(1, 0, 2)
