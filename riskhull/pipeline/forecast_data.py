"""From a prepared table of time series to the rows that a forecasting method selects on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskhull.core.errors import InputError
from riskhull.core.result import Hyperparameters
from riskhull.core.runtime import Runtime
from riskhull.metrics import Metric
from riskhull.model_selection.preparation import PreparedTable
from riskhull.model_selection.rolling_origin import (
    RollingOriginSplitter,
    estimate_row_count,
    plan_backtests,
)
from riskhull.model_selection.series_detection import SeriesTable
from riskhull.predictors.forecast import (
    ForecastBlend,
    ForecastEncoder,
    ForecastInputs,
    encode_dense_features,
)
from riskhull.preprocessing.base import Feature
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.tables.column import Column, quote
from riskhull.tables.table import Table
from riskhull.timeseries.features import HistoryFeaturizer
from riskhull.timeseries.history import History, choose_origins

_MAX_TRACKED_FEATURES = 12
# Up to this many series, a model can learn each one's level from its key.
_MAX_NAMED_SERIES = 32
# If the series' means explain more of the variance, a model without a scale for each cannot win.
_MAX_BETWEEN_SERIES_VARIANCE = 0.1


@dataclass(frozen=True)
class ForecastData:
    """Training and validation rows. Targets are on the scale of `metric.transform_target`."""

    prepared: PreparedTable
    series_table: SeriesTable
    metric: Metric
    history: History
    encoder: ForecastEncoder
    covariates: np.ndarray
    """The encoded covariates of each row of `series_table`."""
    attribute_features: list[Feature]
    """Describes `inputs.attributes`."""
    inputs: ForecastInputs
    observations: np.ndarray
    """For each forecast row, the row of `series_table` that holds its target."""
    y: np.ndarray
    weights: np.ndarray
    splitter: RollingOriginSplitter
    series_scales: np.ndarray
    """(n_series,) positive scales that make the errors of all series comparable."""
    is_pooled: bool
    """Whether the series are alike enough for one regression on covariates and time."""
    depends_on_time: bool

    @cached_property
    def validation_rows(self) -> np.ndarray:
        return np.flatnonzero(self.splitter.windows >= 0)


@dataclass(frozen=True)
class ForecastSelection:
    blend: ForecastBlend
    candidates: list[Hyperparameters]
    weights: np.ndarray
    candidate_forecasts: np.ndarray
    """(M, m) for the validation rows. The first candidate is the seasonal naive forecast."""
    cross_fitted: np.ndarray
    """(m,) the blend's, with weights that were chosen without each row's window."""


def build_forecast_data(
    prepared: PreparedTable, *, depends_on_time: bool, is_open_ended: bool, runtime: Runtime
) -> ForecastData:
    """`is_open_ended` means that no horizon was requested, so later rows may be far ahead."""
    table = prepared.series
    assert table is not None
    layout, series, periods = table.layout, table.series, table.periods
    metric, season_length = table.metric, layout.frequency.season_lengths[0]
    values = metric.transform_target(prepared.y[table.rows])
    dynamic, static = _split_covariates(prepared, table)
    past = table.past_covariates.take(table.rows)
    known_encoder, past_encoder, static_encoder = (
        TableEncoder.fit(part, prepared.schema, standardize=True)
        for part in (dynamic, past, static)
    )
    covariates = encode_dense_features(known_encoder, dynamic)
    tracked = _select_tracked(known_encoder), _select_tracked(past_encoder)
    tracked_values = [
        covariates[:, tracked[0]],
        encode_dense_features(past_encoder, past)[:, tracked[1]],
    ]

    last_periods = np.full(layout.n_series, periods.min())
    np.maximum.at(last_periods, series, periods)
    origins = choose_origins(last_periods, table.horizon)
    history = History.from_observations(series, periods, values, np.hstack(tracked_values), origins)
    naive_errors = history.compute_naive_errors(season_length)[1]
    default_scale = float(naive_errors[naive_errors > 0].min()) if naive_errors.any() else 1.0
    encoder = ForecastEncoder(
        featurizer=HistoryFeaturizer(
            frequency=layout.frequency,
            n_known_covariates=len(tracked[0]),
            default_scale=default_scale,
        ),
        covariates=known_encoder,
        past_covariates=past_encoder,
        tracked_features=np.append(tracked[0], covariates.shape[1] + tracked[1]),
        static_features=encode_dense_features(static_encoder, static),
    )

    rows, splitter = plan_backtests(history, table.horizon, season_length, prepared.splitter.seed)
    if not splitter.n_windows:
        raise InputError(
            f"The latest periods of {quote(layout.time_column)} have too few rows to backtest "
            f"`horizon={table.horizon}`. Set a shorter `horizon`, or set `validation=random`.",
            field="horizon",
        )
    observations_by_position = np.zeros(len(history.values), np.int64)
    observations_by_position[history.locate(series, periods)] = np.arange(len(series))
    positions = history.locate(rows.series, rows.periods)
    observations = observations_by_position[positions]
    weights = prepared.weights[table.rows[observations]]
    series_means = np.bincount(series, values) / np.bincount(series)
    is_pooled = series_means[series].var() <= _MAX_BETWEEN_SERIES_VARIANCE * values.var()
    is_pooled |= is_open_ended and layout.n_series <= _MAX_NAMED_SERIES
    has_regressors = layout.n_series == 1 or bool(known_encoder.columns)
    return ForecastData(
        prepared=prepared,
        series_table=table,
        metric=metric,
        history=history,
        encoder=encoder,
        covariates=covariates,
        attribute_features=[
            f for e in (known_encoder, static_encoder) if e.columns for f in e.features
        ],
        inputs=encoder.transform(history, rows, covariates[observations], runtime),
        observations=observations,
        y=history.values[positions],
        weights=weights / weights.mean(),
        splitter=splitter,
        series_scales=np.maximum(naive_errors, default_scale),
        is_pooled=bool(is_pooled and has_regressors),
        depends_on_time=depends_on_time,
    )


def estimate_forecast_bytes(prepared: PreparedTable, table: SeriesTable) -> int:
    """The peak memory of the history, and of the copies of the forecast rows' features."""
    covariates = prepared.table.without(_get_index_columns(table))
    n_features = TableEncoder.estimate_feature_count(covariates, prepared.schema)
    n_rows, n_covariates = len(table.rows), min(n_features, _MAX_TRACKED_FEATURES)
    width = 40 + 3 * n_covariates + n_features
    n_forecast_rows = estimate_row_count(n_rows, table.layout.n_series, table.horizon)
    return 8 * (n_rows * (14 + 2 * n_covariates) + 3 * n_forecast_rows * width)


def _get_index_columns(table: SeriesTable) -> list[str]:
    """The columns that are no covariates. A key is one if series share its values, or are few."""
    keys = table.layout.key_names
    is_index = len(keys) == 1 and table.layout.n_series > _MAX_NAMED_SERIES
    return [table.layout.time_column, *(keys if is_index else ())]


def _split_covariates(prepared: PreparedTable, table: SeriesTable) -> tuple[Table, Table]:
    """The columns that vary within a series, and the others with one row for each series."""
    layout, first_rows = table.layout, np.unique(table.series, return_index=True)[1]
    dynamic: list[Column] = []
    static: list[Column] = []
    for column in prepared.table.without(_get_index_columns(table)).take(table.rows).columns:
        expanded = column.values[first_rows][table.series]
        if column.name in layout.key_names or np.array_equal(
            column.values, expanded, equal_nan=True
        ):
            static.append(column.take(first_rows))
        else:
            dynamic.append(column)
    return Table(dynamic, n_rows=len(table.rows)), Table(static, n_rows=layout.n_series)


def _select_tracked(encoder: TableEncoder) -> np.ndarray:
    """The features whose history is stored: numbers first, then indicators of common categories."""
    roles = np.array([feature.role for feature in encoder.features if encoder.columns], str)
    indices = np.append(np.flatnonzero(roles == "number"), np.flatnonzero(roles == "indicator"))
    return indices[:_MAX_TRACKED_FEATURES]
