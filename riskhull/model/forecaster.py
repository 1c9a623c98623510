"""The part of a model that serves the future periods of known series."""

from dataclasses import replace

import numpy as np

from riskhull.calibration.forecast_errors import ForecastErrors
from riskhull.core.predictions import Predictions
from riskhull.core.result import Notice
from riskhull.core.runtime import Runtime
from riskhull.core.serialization import Array, Serializable
from riskhull.inspection.shapley import ShapleyGame, compute_shapley_values
from riskhull.metrics import Metric
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.predictors.forecast import (
    ForecastBlend,
    ForecastEncoder,
    ForecastInputs,
    encode_dense_features,
)
from riskhull.tables.table import Table
from riskhull.timeseries.features import ForecastRows
from riskhull.timeseries.history import History
from riskhull.timeseries.layout import SeriesLayout

# The columns of a parsed row. The encoded covariates follow.
_SERIES, _PERIOD, _COVARIATES = 0, 1, slice(2, None)
_BLOCK_ROWS = 65_536


class Forecaster(Serializable):
    layout: SeriesLayout
    history: History
    """On the scale of `metric.transform_target`."""
    encoder: ForecastEncoder
    blend: ForecastBlend
    errors: ForecastErrors
    metric: Metric
    decision_rule: Array | None
    naive_errors: Array
    """(n_series,) the denominators of MASE."""
    covariate_means: Array

    @property
    def horizon(self) -> int:
        return self.errors.horizon

    def parse(self, table: Table) -> np.ndarray:
        """One row of numbers for each table row: its series, its period and its covariates."""
        covariates = encode_dense_features(self.encoder.covariates, table)
        return np.column_stack([*self.layout.locate_rows(table), covariates])

    def find_known_series(self, parsed: np.ndarray) -> np.ndarray:
        """Mask the rows of a series that has a history."""
        return parsed[:, _SERIES] >= 0

    def get_steps(self, parsed: np.ndarray) -> np.ndarray:
        """How far past its series' history each row is; 0 for a row that is no forecast."""
        series = parsed[:, _SERIES].astype(np.int64)
        steps = np.nan_to_num(parsed[:, _PERIOD] - self.history.origins[series])
        return np.where(series >= 0, steps, 0).clip(0).astype(np.int64)

    def predict(self, parsed: np.ndarray, coverage: float | None = None) -> Predictions:
        """Forecast rows whose steps are positive."""
        blocks = np.array_split(parsed, 1 + len(parsed) // _BLOCK_ROWS)
        return Predictions.concatenate([self._predict_block(each, coverage) for each in blocks])

    def prepare_evaluation(
        self, truth: EvaluationSet, parsed: np.ndarray
    ) -> tuple[EvaluationSet, Predictions | None]:
        """Add the scales of MASE, and if all rows are forecasts, return the seasonal naive ones."""
        naive_errors = np.append(self.naive_errors, np.median(self.naive_errors))
        truth = replace(truth, naive_errors=naive_errors[parsed[:, _SERIES].astype(np.int64)])
        if not self.get_steps(parsed).all():
            return truth, None
        forecasts = self._encode(parsed).history.local_forecasts[:, 0]
        return truth, Predictions(self.metric.inverse_transform_target(forecasts))

    def postprocess(
        self, means: np.ndarray, inputs: ForecastInputs, coverage: float | None = None
    ) -> Predictions:
        """From the blend's output to the metric's point forecast and its interval."""
        history, metric = inputs.history, self.metric
        sizes = history.scales * self.errors.compute_sizes(
            inputs.rows.steps, history.error_features
        )
        points, intervals = means, None
        if metric.target_quantile not in (None, 0.5):
            points = means + sizes * self.errors.get_quantile(metric.target_quantile)
        points = metric.inverse_transform_target(points)
        points = metric.apply_decision_rule(points, self.decision_rule)
        if coverage is not None:
            ends = means[:, None] + sizes[:, None] * self.errors.get_offsets(coverage)
            low, high = metric.inverse_transform_target(ends).T
            intervals = np.column_stack([np.minimum(low, points), np.maximum(high, points)])
        return Predictions(points, intervals=intervals)

    def explain(self, row: np.ndarray) -> tuple[float, dict[str, float]]:
        """The base value and the contributions of one parsed row, which sum to its forecast.

        The base is the mean of all series. The keys account for the series' own mean, the time
        for its trend and season at average covariates, and each covariate gets its Shapley value.
        """
        encoder, names = self.encoder.covariates, self.encoder.covariates.columns
        owners = [names.index(feature.column) for feature in encoder.features if names]
        average = np.append(row[: _COVARIATES.start], self.covariate_means)

        def predict_mixed(masks: np.ndarray) -> np.ndarray:
            mixed = np.tile(average, (len(masks), 1))
            mixed[:, _COVARIATES] = np.where(
                masks[:, owners], row[_COVARIATES], mixed[:, _COVARIATES]
            )
            return self.predict(mixed).decisions

        at_average, forecast = predict_mixed(np.array([[False], [True]]).repeat(len(names), axis=1))
        series, keys = int(row[_SERIES]), self.layout.key_names
        values = self.history.values[slice(*self.history.offsets[series : series + 2])]
        means = np.array([np.nanmean(self.history.values), np.nanmean(values)])
        base, series_mean = self.metric.inverse_transform_target(means).tolist()
        contributions = dict.fromkeys(keys, (series_mean - base) / max(len(keys), 1))
        contributions[self.layout.time_column] = float(at_average) - series_mean
        if names:
            game = ShapleyGame(
                evaluate=lambda rows, get_mask: predict_mixed(get_mask(slice(0, len(rows)))),
                background_outputs=np.array([at_average]),
                output=float(forecast),
                differs=np.ones((1, len(names)), bool),
                is_probability=False,
            )
            contributions.update(zip(names, compute_shapley_values(game).tolist(), strict=True))
        return base, contributions

    def make_horizon_notices(self, steps: np.ndarray) -> list[Notice]:
        if (max_step := steps.max(initial=0)) <= self.horizon:
            return []
        message = (
            f"Some forecasts are up to {max_step:,} periods ahead, but the model was backtested "
            f"for `horizon={self.horizon}`. The stated error does not cover them, and their "
            "intervals are extrapolated. Send newer observations to `forecast`, or fit a longer "
            "`horizon`."
        )
        return [Notice(code="beyond_horizon", message=message)]

    def with_history(self, history: History) -> Forecaster:
        return self.model_copy(update={"history": history})

    def _predict_block(self, parsed: np.ndarray, coverage: float | None) -> Predictions:
        inputs = self._encode(parsed)
        means = self.blend.predict(inputs, self.layout.frequency.to_times(inputs.rows.periods))
        return self.postprocess(means, inputs, coverage)

    def _encode(self, parsed: np.ndarray) -> ForecastInputs:
        series = parsed[:, _SERIES].astype(np.int64)
        rows = ForecastRows(series, self.history.origins[series], self.get_steps(parsed))
        return self.encoder.transform(self.history, rows, parsed[:, _COVARIATES], Runtime())
