"""`auto` for time series: local models and global boosted trees, blended by their backtests."""

from collections.abc import Callable

import numpy as np

from riskhull.core.result import Hyperparameters
from riskhull.core.runtime import Runtime
from riskhull.ensemble.forecast_weights import fit_forecast_weights
from riskhull.learners.boosted_trees import BoostingTask
from riskhull.methods.auto.trials import run_longest_first
from riskhull.metrics import Metric
from riskhull.model_selection.splitters import ForwardSplitter, GroupKFold, Split, Splitter
from riskhull.numerics.boosting import TreeParams
from riskhull.numerics.codes import encode_dense
from riskhull.pipeline.forecast_data import ForecastData, ForecastSelection
from riskhull.predictors import Predictor
from riskhull.predictors.forecast import CovariateRegression, ForecastBlend
from riskhull.preprocessing.base import Feature
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.preprocessing.features import Features
from riskhull.schema.schema import Schema
from riskhull.timeseries.features import SEASONAL_NAIVE
from riskhull.timeseries.smoothing import SMOOTHER_NAMES
from riskhull.training.data import TrainingData
from riskhull.training.selection import Selection

_TREES = TreeParams(
    6, 0.08, 12, subsample=0.4, l2_regularization=20, min_child_weight=10, gain_noise=0.3
)
# Backtests are too few to stop on, so the number of trees is fixed.
GLOBAL_CONFIGS = (BoostingTask(params=_TREES, n_estimators=105, early_stopping=False),)
# In units of a series' volatility. Winsorizing acts like Huber's loss on spikes and outages.
_MAX_SCALED_TARGET = 7.0
_LOCAL_PRIOR, _SHORT_TABLE_PRIOR, _SHORT_TABLE_ROWS = 0.025, 0.2, 1000
_MAX_REGRESSION_ROWS = 200_000
# The regression is backtested further ahead than the blend. If it still comes this close, it is
# the better model beyond the horizon.
_MAX_LONG_RANGE_RATIO = 1.25

type SelectCandidates = Callable[[TrainingData], Selection]


def select_forecast(
    data: ForecastData, select_candidates: SelectCandidates, runtime: Runtime
) -> ForecastSelection:
    """`select_candidates` is the ordinary `auto`, which fits the regression without history."""
    validation, history = data.validation_rows, data.inputs.history
    names = data.encoder.featurizer.local_model_names
    candidates: list[Hyperparameters] = [{"family": name} for name in names]
    forecasts = [*history.local_forecasts[validation].T]
    # A global model needs many observations, so on a short table the smoothers start with more.
    extra = _SHORT_TABLE_PRIOR * np.exp(-len(data.series_table.rows) / _SHORT_TABLE_ROWS)
    prior = [
        _LOCAL_PRIOR * (name != SEASONAL_NAIVE) + extra * (name in SMOOTHER_NAMES) for name in names
    ]

    predictors, n_fits = [], 1 + data.is_pooled
    for task, predictor, scores in _fit_global_models(data, runtime.allocate_for_task(0, n_fits)):
        candidates += task.get_hyperparameters()
        forecasts.append(history.references[validation] + history.scales[validation] * scores)
        predictors.append(predictor)
    prior += [(1 - sum(prior)) / len(predictors)] * len(predictors)
    regression = None
    if data.is_pooled:
        regression, scores = _fit_regression(
            data, select_candidates, runtime.allocate_for_task(1, 2)
        )
        candidates.append({"family": "covariate regression"})
        forecasts.append(scores)
        prior = [*prior, 0.0] if data.depends_on_time else [*[0.0] * len(prior), 1.0]

    stacked = np.array(forecasts)
    weights, cross_fitted = _fit_weights(data, stacked, np.array(prior))
    errors = [np.abs(each - data.y[validation]).mean() for each in (stacked[-1], cross_fitted)]
    is_long_range = regression is not None and errors[0] <= _MAX_LONG_RANGE_RATIO * errors[1]
    global_weights = weights[len(names) : len(names) + len(predictors)]
    blend = ForecastBlend(
        local_weights=weights[: len(names)],
        global_weights=global_weights[global_weights > 0],
        global_predictors=[p for p, w in zip(predictors, global_weights, strict=True) if w],
        regression_weight=weights[-1] if regression else 0.0,
        regression=regression if weights[-1] or is_long_range else None,
        fade_step=data.series_table.horizon if is_long_range else None,
    )
    return ForecastSelection(blend, candidates, weights, stacked, cross_fitted)


def _fit_global_models(
    data: ForecastData, runtime: Runtime
) -> list[tuple[BoostingTask, Predictor, np.ndarray]]:
    """Each configuration with its served predictor and its scores of the validation rows."""
    history, splitter = data.inputs.history, data.splitter
    y = ((data.y - history.references) / history.scales).clip(
        -_MAX_SCALED_TARGET, _MAX_SCALED_TARGET
    )
    # The served model is one more fold, so that it runs beside the backtests.
    splits = [*splitter.make_folds(), Split(splitter.get_training_rows(), np.zeros(1, np.int64))]
    features = data.inputs.global_features
    training = TrainingData(
        encoded=features,
        features=_name_features(features),
        y=y,
        n_classes=0,
        metric=_get_training_metric(data.metric),
        weights=data.weights,
        splitter=splitter,
        splits=splits,
        runtime=runtime,
    )
    tasks = [
        config.with_params(folds=(fold,))
        for config in GLOBAL_CONFIGS
        for fold in range(len(splits))
    ]
    results, fits = iter(run_longest_first(training, tasks, (0.05, 0.95), 1.0)), []
    for config in GLOBAL_CONFIGS:
        *backtests, served = (next(results) for _ in splits)
        scores = [result.fold_scores[fold][0, :, 0] for fold, result in enumerate(backtests)]
        assert served.predictor is not None
        fits.append((config, served.predictor, np.concatenate(scores)))
    return fits


def _fit_regression(
    data: ForecastData, select_candidates: SelectCandidates, runtime: Runtime
) -> tuple[CovariateRegression, np.ndarray]:
    """Fit on the latest observations, and return out-of-fold values for the validation rows."""
    table, prepared = data.series_table, data.prepared
    latest = np.argsort(table.periods, kind="stable")[-_MAX_REGRESSION_ROWS:]
    latest = np.union1d(latest, data.observations[data.validation_rows])
    rows, time_name = table.rows[latest], table.layout.time_column
    y = data.metric.transform_target(prepared.y[rows])
    time_table = prepared.table.with_columns([prepared.table.column(time_name)])
    regression = CovariateRegression(
        time_encoder=TableEncoder.fit(
            time_table, Schema(columns=[prepared.schema[time_name]]), standardize=True
        ),
        predictors=[],
        y_offset=y.mean(),
        y_scale=y.std() or 1.0,
    )
    attributes = np.hstack(
        [data.covariates[latest], data.encoder.static_features[table.series[latest]]]
    )
    features = regression.encode(attributes, table.layout.frequency.to_times(table.periods[latest]))
    splitter, splits = _split_observations(data, latest)
    described = [*regression.time_encoder.features] if regression.time_encoder.columns else []
    selection = select_candidates(
        TrainingData(
            encoded=features,
            features=[*described, *data.attribute_features],
            y=(y - regression.y_offset) / regression.y_scale,
            n_classes=0,
            y_offset=regression.y_offset,
            y_scale=regression.y_scale,
            metric=_get_training_metric(data.metric),
            weights=prepared.weights[rows] / prepared.weights[rows].mean(),
            splitter=splitter,
            splits=splits,
            runtime=runtime,
        )
    )
    # Under a tight time budget some folds are skipped, and their rows get the mean.
    scores = np.zeros(len(rows))
    scores[selection.out_of_fold.rows] = selection.out_of_fold.cross_fitted[:, 0]
    scores = scores[np.searchsorted(latest, data.observations[data.validation_rows])]
    regression = regression.model_copy(update={"predictors": selection.predictors})
    return regression, regression.y_offset + regression.y_scale * scores


def _split_observations(data: ForecastData, indices: np.ndarray) -> tuple[Splitter, list[Split]]:
    table, seed, length = data.series_table, data.splitter.seed, data.splitter.window_length
    ages = data.history.origins[table.series[indices]] - table.periods[indices]
    if not data.depends_on_time:
        # Neighboring periods and the other series of a period would give its level away.
        splitter = GroupKFold(len(ages), seed, groups=ages // table.horizon)
        return splitter, splitter.make_folds()
    splits = [
        Split(np.flatnonzero(ages // length > index), np.flatnonzero(ages // length == index))
        for index in reversed(range(data.splitter.n_windows))
    ]
    return ForwardSplitter(len(ages), seed, times=-ages), splits


def _fit_weights(
    data: ForecastData, forecasts: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The served weights, and each window's forecasts under weights from the other windows."""
    rows = data.inputs.rows.take(data.validation_rows)
    windows = data.splitter.windows[data.validation_rows]
    errors = (forecasts - data.y[data.validation_rows]) / data.series_scales[rows.series]
    groups = encode_dense(rows.series * (np.ptp(rows.origins) + 1) + rows.origins)
    if data.metric.target_quantile == 0.5:
        groups = np.arange(len(rows))  # The sum of single rows' RMSEs is the absolute error.

    def fit(is_used: np.ndarray) -> np.ndarray:
        if not is_used.any():
            return prior
        # Series share their dates, so their errors are far from independent.
        n_backtests = len(np.unique(rows.series[is_used])) ** 0.5 * len(np.unique(windows[is_used]))
        weights = data.weights[data.validation_rows][is_used]
        return fit_forecast_weights(
            errors[:, is_used], weights, groups[is_used], prior, n_backtests
        )

    cross_fitted = np.empty(len(rows))
    for window in range(data.splitter.n_windows):
        cross_fitted[windows == window] = fit(windows != window) @ forecasts[:, windows == window]
    return fit(windows >= 0), cross_fitted


def _get_training_metric(metric: Metric) -> Metric:
    """Models estimate the median or the mean. Other quantiles come from the error distribution."""
    return Metric(metric="mae" if metric.target_quantile == 0.5 else "rmse")


def _name_features(features: Features) -> list[Feature]:
    return [Feature(name=f"x{j}", column=f"x{j}") for j in range(features.dense.shape[1])]
