"""Fitted models that only predict. Each maps n rows to (n, k) scores, and a `Model` sums them."""

from typing import Annotated

from pydantic import Field

from riskhull.predictors.additive import AdditivePredictor
from riskhull.predictors.boosting import BoostingPredictor
from riskhull.predictors.dyadic import DyadicPredictor
from riskhull.predictors.embedding_ridge import EmbeddingPredictor
from riskhull.predictors.external import ExternalPredictor
from riskhull.predictors.forest import ForestPredictor
from riskhull.predictors.kernel import KernelPredictor
from riskhull.predictors.linear import LinearPredictor
from riskhull.predictors.network import NetworkPredictor
from riskhull.predictors.sparse_linear import SparseLinearPredictor
from riskhull.predictors.trees import NodeArrayPredictor
from riskhull.predictors.wavelet import WaveletPredictor

Predictor = Annotated[
    AdditivePredictor
    | BoostingPredictor
    | DyadicPredictor
    | ForestPredictor
    | EmbeddingPredictor
    | ExternalPredictor
    | KernelPredictor
    | LinearPredictor
    | NetworkPredictor
    | NodeArrayPredictor
    | SparseLinearPredictor
    | WaveletPredictor,
    Field(discriminator="kind"),
]
