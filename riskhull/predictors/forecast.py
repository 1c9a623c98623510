"""The candidates of a forecast, and their weighted sum."""

from dataclasses import dataclass

import numpy as np

from riskhull.core.runtime import Runtime
from riskhull.core.serialization import Array, Serializable
from riskhull.predictors import Predictor
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.preprocessing.features import Features
from riskhull.tables.column import Column
from riskhull.tables.table import Table
from riskhull.timeseries.features import ForecastRows, HistoryFeatures, HistoryFeaturizer
from riskhull.timeseries.history import History


@dataclass(frozen=True)
class ForecastInputs:
    """Everything that the candidates see of some forecast rows."""

    rows: ForecastRows
    history: HistoryFeatures
    attributes: np.ndarray
    """The encoded covariates of the forecast period, and the series' static attributes."""

    def take(self, indices: np.ndarray) -> ForecastInputs:
        history = HistoryFeatures(*(array[indices] for array in vars(self.history).values()))
        return ForecastInputs(self.rows.take(indices), history, self.attributes[indices])

    @property
    def global_features(self) -> Features:
        return Features.from_dense(np.hstack([self.history.X, self.attributes]))


class ForecastEncoder(Serializable):
    """Maps forecast rows and their encoded covariates to `ForecastInputs`."""

    featurizer: HistoryFeaturizer
    covariates: TableEncoder
    """Of the columns that vary within a series and are known ahead."""
    past_covariates: TableEncoder
    tracked_features: Array
    """The features of both encoders, in that order, that `History.covariates` holds."""
    static_features: Array
    """(n_series, s)"""

    def transform(
        self, history: History, rows: ForecastRows, covariates: np.ndarray, runtime: Runtime
    ) -> ForecastInputs:
        known = covariates[:, self.tracked_features[: self.featurizer.n_known_covariates]]
        features = self.featurizer.transform(history, rows, known, runtime)
        attributes = np.hstack([covariates, self.static_features[rows.series]])
        return ForecastInputs(rows, features, attributes)

    def encode_tracked(self, table: Table) -> np.ndarray:
        """The rows of `History.covariates` for a table that has all covariates."""
        parts = [encode_dense_features(e, table) for e in (self.covariates, self.past_covariates)]
        return np.hstack(parts)[:, self.tracked_features]


class CovariateRegression(Serializable):
    """A model of the target that sees the covariates and the calendar, but no history."""

    time_encoder: TableEncoder
    predictors: list[Predictor]
    y_offset: float
    y_scale: float

    def encode(self, attributes: np.ndarray, times: np.ndarray) -> Features:
        (column,) = self.time_encoder.input_schema.columns
        storage = "date" if column.format.value_type == "date" else "number"
        table = Table([Column(column.name, storage, times.astype(np.float64))])  # type: ignore[arg-type]
        calendar = encode_dense_features(self.time_encoder, table)
        return Features.from_dense(np.hstack([calendar, attributes]))

    def predict(self, attributes: np.ndarray, times: np.ndarray) -> np.ndarray:
        features = self.encode(attributes, times)
        scores = sum(predictor.predict(features)[:, 0] for predictor in self.predictors)
        return self.y_offset + self.y_scale * np.asarray(scores, np.float64)


class ForecastBlend(Serializable):
    local_weights: Array
    """For the columns of `HistoryFeatures.local_forecasts`."""
    global_weights: Array
    global_predictors: list[Predictor]
    """Each predicts the scaled difference from `HistoryFeatures.references`."""
    regression_weight: float = 0.0
    regression: CovariateRegression | None = None
    fade_step: int | None = None
    """Past this step, the blend gives way to the regression's trend and seasons."""

    def predict(self, inputs: ForecastInputs, times: np.ndarray) -> np.ndarray:
        history, features = inputs.history, inputs.global_features
        forecasts = (history.local_forecasts * self.local_weights).sum(axis=1)
        for weight, predictor in zip(self.global_weights, self.global_predictors, strict=True):
            differences = predictor.predict(features)[:, 0]
            forecasts += weight * (history.references + history.scales * differences)
        if self.regression is None:
            return forecasts
        regressed = self.regression.predict(inputs.attributes, times)
        kept = np.minimum((self.fade_step or np.inf) / inputs.rows.steps, 1) ** 2
        return kept * (forecasts + self.regression_weight * regressed) + (1 - kept) * regressed


def encode_dense_features(encoder: TableEncoder, table: Table) -> np.ndarray:
    """The dense features, with no placeholder feature for an encoder without columns."""
    return encoder.transform(table)[0].dense if encoder.columns else np.empty((table.n_rows, 0))
