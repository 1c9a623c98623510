"""The base class of all predictors."""

from typing import Any

import numpy as np

from riskhull.core.serialization import Serializable
from riskhull.preprocessing.features import Features


class BasePredictor(Serializable):
    """Subclasses override `predict_dense`, or `predict` if they use category codes or n-grams."""

    @property
    def stores_training_rows(self) -> bool:
        """Whether it holds encoded training rows."""
        return False

    @property
    def uses_embeddings(self) -> bool:
        """Whether it reads `Features.embeddings`."""
        return False

    def predict(self, features: Features) -> np.ndarray:
        """The (n, k) scores."""
        return self.predict_dense(features.dense)

    def predict_dense(self, X: np.ndarray) -> np.ndarray:
        """The (n, k) scores of dense features (n, d)."""
        raise NotImplementedError

    def get_fields(self) -> dict[str, Any]:
        """Constructor arguments for a modified copy; `model_copy` would keep cached properties."""
        return {name: getattr(self, name) for name in type(self).model_fields}
