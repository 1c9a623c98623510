"""Linear models of n-grams, categories and a piecewise-linear basis."""

from functools import cached_property
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from riskhull.core.serialization import Array
from riskhull.numerics.piecewise_linear import PiecewiseLinearBasis
from riskhull.predictors.base import BasePredictor
from riskhull.preprocessing.features import Features


def fold_ngrams(ngrams: csr_array, max_width: int) -> csr_array:
    """The hashing trick: add up the columns that are equal modulo `max_width`."""
    if ngrams.shape[1] <= max_width:
        return ngrams
    arrays = ngrams.data, ngrams.indices % max_width, ngrams.indptr
    return csr_array(arrays, shape=(ngrams.shape[0], max_width), copy=True)


class SparseLinearPredictor(BasePredictor):
    """The sum of the effects of each n-gram, category and basis function."""

    kind: Literal["sparse_linear"] = "sparse_linear"
    ngram_effects: Array
    """(g, k) float16, in units of `effect_scale`. With many classes, n-grams share rows."""
    category_columns: Array
    """(c,) the columns of `Features.category_codes` that have effects."""
    category_offsets: Array
    """(c + 1,) the boundaries of those columns in `category_effects`."""
    category_effects: Array
    """(categories, k) float16, in units of `effect_scale`."""
    effect_scale: float
    basis: PiecewiseLinearBasis
    coefficients: Array
    """(k, p + 1), with the intercept last."""

    @cached_property
    def _effects(self) -> tuple[np.ndarray, np.ndarray]:
        unseen = np.zeros((1, len(self.coefficients)))
        return self.ngram_effects.astype(np.float32), np.vstack([self.category_effects, unseen])

    def predict(self, features: Features) -> np.ndarray:
        ngram_effects, category_effects = self._effects
        total = np.zeros((len(features), len(self.coefficients)))
        if len(ngram_effects):
            total += fold_ngrams(features.ngrams, len(ngram_effects)) @ ngram_effects
        starts, stops = self.category_offsets[:-1, None], self.category_offsets[1:, None]
        indices = starts + features.category_codes.T[self.category_columns]
        for each in np.where((indices < starts) | (indices >= stops), -1, indices):
            total += category_effects.take(each, axis=0)
        return self.effect_scale * total + self.basis.combine(features.dense, self.coefficients)
