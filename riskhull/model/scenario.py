"""The part of a model that serves one scenario: rows like training, new groups or later times."""

import numpy as np

from riskhull.calibration.postprocessor import Postprocessor
from riskhull.core.result import ScenarioName
from riskhull.core.serialization import Array, Serializable
from riskhull.numerics.kernels import compute_squared_distances, to_points
from riskhull.predictors import Predictor
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.preprocessing.features import Features

MAX_SCORE = 1e30
_MAX_STORED_VALUES, _BLOCK_ROWS, _FALSE_MATCH_RATE = 400_000, 256, 0.05


def get_scenario_encoder(
    encoder: TableEncoder, name: ScenarioName, column: str | None
) -> TableEncoder:
    """A scenario's encoder. For `new_groups` it drops the id column, whose values are unseen.

    A text column stays, because unseen texts have known words.
    """
    is_id = column in encoder.columns and encoder.input_schema[column].type != "text"
    if name == "new_groups" and column is not None and is_id:
        return encoder.drop_column(column)
    return encoder


class KnownRows(Serializable):
    """Distinguishes known from new entities by distance, in a table without an id column."""

    points: Array
    """The training rows' features."""
    radius: float
    """The squared distance within which a row of another entity is rare."""

    @classmethod
    def fit(cls, X: np.ndarray, groups: np.ndarray) -> KnownRows | None:
        """None if `X` is too large to store."""
        if X.size > _MAX_STORED_VALUES:
            return None
        points, stride = np.asfortranarray(to_points(X)), 1 + len(X) // _BLOCK_ROWS
        squared = compute_squared_distances(points[::stride], points)
        nearest_other = np.where(groups[::stride, None] == groups, np.inf, squared).min(axis=1)
        return cls(points=points, radius=float(np.quantile(nearest_other, _FALSE_MATCH_RATE)))

    def contains_rows(self, X: np.ndarray) -> np.ndarray:
        """Mask the rows within `radius` of a training row."""
        blocks = np.array_split(to_points(X), 1 + len(X) // _BLOCK_ROWS)
        nearest = [compute_squared_distances(block, self.points).min(axis=1) for block in blocks]
        return np.concatenate(nearest) < self.radius


class ScenarioModel(Serializable):
    """The predictors selected for one scenario, and the postprocessor of their summed scores."""

    name: ScenarioName
    column: str | None = None
    """The column of groups or times."""
    latest: float | None = None
    """The largest training value of that column's first feature, for `later_rows`."""
    known_rows: KnownRows | None = None
    """For `new_groups` without a column."""
    known_values: Array | None = None
    """For `new_groups` with a numeric column, the training values of its first feature."""
    predictors: list[Predictor]
    postprocessor: Postprocessor

    @property
    def stores_training_rows(self) -> bool:
        return self.known_rows is not None or any(p.stores_training_rows for p in self.predictors)

    def match_rows(self, encoder: TableEncoder, features: Features) -> np.ndarray:
        """Mask the rows that belong to this scenario; all rows, if the features do not show it."""
        if self.name == "new_groups" and self.column in encoder.category_columns:
            return features.category_codes[:, encoder.category_columns.index(self.column)] < 0
        if self.known_values is not None and self.column is not None:
            return ~np.isin(features.dense[:, encoder.spans[self.column].start], self.known_values)
        if self.known_rows is not None:
            return ~self.known_rows.contains_rows(features.dense)
        if self.latest is not None and self.column is not None:
            return features.dense[:, encoder.spans[self.column].start] > self.latest
        return np.ones(len(features), dtype=bool)

    def predict_scores(self, features: Features) -> np.ndarray:
        """The (n, k) scores of `features` from this scenario's encoder."""
        scores = [predictor.predict(features) for predictor in self.predictors]
        return np.array(scores).sum(axis=0, dtype=np.float64).clip(-MAX_SCORE, MAX_SCORE)
