"""Fits a table of time series, whose forecast is the headline of the model and the result."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskhull.calibration.forecast_errors import ForecastErrors
from riskhull.core.predictions import Predictions
from riskhull.core.result import (
    Curve,
    Diagnostics,
    FitResult,
    ForecastDiagnostics,
    Notice,
    Oracle,
    ScenarioEstimate,
    Series,
    Share,
    StepValue,
    WeightedCandidate,
)
from riskhull.core.runtime import Runtime
from riskhull.diagnostics.curves import make_residual_curve
from riskhull.diagnostics.scorecard import CROSS_VALIDATION_INFLATION, compute_scorecard
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.model import Model
from riskhull.model.forecaster import Forecaster
from riskhull.numerics.codes import encode_dense
from riskhull.pipeline.assembly import assemble_outputs, sum_family_weights
from riskhull.pipeline.experiment import run_experiment
from riskhull.pipeline.forecast_data import ForecastData, ForecastSelection, build_forecast_data
from riskhull.pipeline.forecast_plots import make_series_plots
from riskhull.pipeline.method import Method
from riskhull.pipeline.out_of_fold import OutOfFoldPredictions
from riskhull.pipeline.planning import FitPlan
from riskhull.predictors.forecast import ForecastInputs
from riskhull.tables.column import format_list, quote

# About the ordinary scenarios, so they would mislead beside the forecast.
_SCENARIO_NOTICES = ("heavy_tails", "rows_sampled", "new_groups")


@dataclass(frozen=True)
class _Backtests:
    forecaster: Forecaster
    inputs: ForecastInputs
    truth: EvaluationSet
    predictions: Predictions

    def compute_risk(self, predictions: Predictions, rows: np.ndarray | None = None) -> float:
        truth = self.truth if rows is None else self.truth.take(rows)
        predictions = predictions if rows is None else predictions.take(rows)
        return self.forecaster.metric.compute_value(truth, predictions).value


def run_forecast(
    method: Method, plan: FitPlan, recipe: dict[str, Any], runtime: Runtime
) -> tuple[Model, FitResult, OutOfFoldPredictions]:
    """Fit the forecast, and the ordinary scenarios that serve past rows and new series."""
    first_half = runtime.allocate_for_task(0, 2)
    data = build_forecast_data(
        plan.prepared,
        depends_on_time=plan.depends_on_time,
        is_open_ended=method.horizon is None,
        runtime=runtime,
    )
    selection = method.select_forecast(data, first_half)
    experiment = run_experiment(
        method.get_auxiliary_method(), plan, runtime.allocate_for_task(1, 2)
    )
    model, result, _ = assemble_outputs(experiment, recipe)
    backtests = _run_backtests(data, selection)
    forecaster, table = backtests.forecaster, data.series_table
    model = model.model_copy(update={"forecaster": forecaster, "rows_independent": False})
    risks = np.array(
        [
            backtests.compute_risk(forecaster.postprocess(forecasts, backtests.inputs))
            for forecasts in selection.candidate_forecasts
        ]
    )
    weights = [
        WeightedCandidate(
            weight=selection.weights[i],
            hyperparameters=selection.candidates[i],
            validation_risk=risks[i],
        )
        for i in np.argsort(-selection.weights, kind="stable")
        if selection.weights[i] > 0
    ]
    diagnostics, notices = _build_diagnostics(data, selection, backtests, risks, result)
    kept_notices = [notice for notice in result.notices if notice.code not in _SCENARIO_NOTICES]
    update = {
        "n_rows": len(table.rows),
        "hyperparameters": weights[0].hyperparameters,
        "n_candidates": len(selection.candidates),
        "weights": weights,
        "families": sum_family_weights(weights),
        "columns": _compute_importances(data, backtests),
        "details": {"backtest_rows": len(backtests.truth)},
        "diagnostics": diagnostics,
        "notices": [_make_forecast_notice(forecaster), *table.notices, *kept_notices, *notices],
    }
    # A row that several origins forecast is reported once, from the earliest.
    rows = data.prepared.row_indices[table.rows[data.observations[data.validation_rows]]]
    out_of_fold = OutOfFoldPredictions(rows + 1, backtests.predictions, backtests.truth, model)
    return model, result.model_copy(update=update), out_of_fold.take(np.unique(rows, True)[1])


def _run_backtests(data: ForecastData, selection: ForecastSelection) -> _Backtests:
    table, metric, history = data.series_table, data.metric, data.history
    inputs, y = data.inputs.take(data.validation_rows), data.y[data.validation_rows]
    rows, season_length = inputs.rows, table.layout.frequency.season_lengths[0]
    n_series = len(np.unique(rows.series))
    n_periods = data.splitter.n_windows * data.splitter.window_length
    recency_weights = data.splitter.compute_recency_weights(table.horizon)
    weights = (data.weights * recency_weights)[data.validation_rows]
    weights /= weights.mean()
    errors = ForecastErrors.fit(
        (y - selection.cross_fitted) / inputs.history.scales,
        rows.steps,
        inputs.history.error_features,
        weights,
        table.horizon,
        n_origins=n_series**0.5 * n_periods / table.horizon,
    )
    raw_history = history.model_copy(
        update={"values": metric.inverse_transform_target(history.values)}
    )
    naive_errors = raw_history.compute_naive_errors(season_length)[0]
    naive_errors[naive_errors == 0] = (
        np.median(naive_errors[naive_errors > 0]) if naive_errors.any() else 1
    )
    truth = EvaluationSet(
        metric.inverse_transform_target(y),
        weights,
        clusters=encode_dense(-data.splitter.ages[data.validation_rows]),
        is_time_ordered=True,
        naive_errors=naive_errors[rows.series],
    )
    rule = None
    if metric.target_quantile is None:
        rule = metric.fit_decision_rule(
            truth, metric.inverse_transform_target(selection.cross_fitted)
        )
    forecaster = Forecaster(
        layout=table.layout,
        history=history.truncate(data.encoder.featurizer.history_length),
        encoder=data.encoder,
        blend=selection.blend,
        errors=errors,
        metric=metric,
        decision_rule=rule,
        naive_errors=naive_errors,
        covariate_means=data.covariates.mean(axis=0),
    )
    predictions = forecaster.postprocess(selection.cross_fitted, inputs)
    return _Backtests(forecaster, inputs, truth.with_autocorrelation(predictions), predictions)


def _build_diagnostics(
    data: ForecastData,
    selection: ForecastSelection,
    backtests: _Backtests,
    risks: np.ndarray,
    ordinary: FitResult,
) -> tuple[Diagnostics, list[Notice]]:
    forecaster, truth, predictions = backtests.forecaster, backtests.truth, backtests.predictions
    layout, steps, metric = forecaster.layout, backtests.inputs.rows.steps, forecaster.metric
    scorecard = compute_scorecard(
        metric, truth, predictions, ordinary.confidence, CROSS_VALIDATION_INFLATION
    )
    naive = Predictions(metric.inverse_transform_target(selection.candidate_forecasts[0]))
    rows_by_step = {int(step): np.flatnonzero(steps == step) for step in np.unique(steps)}
    by_step, naive_by_step = (
        [backtests.compute_risk(each, rows) for rows in rows_by_step.values()]
        for each in (predictions, naive)
    )
    step_curve = Curve(
        name="error_by_step",
        title="Error by step ahead",
        x_label="periods ahead",
        y_label=metric.report_text.name,
        series=[
            Series(name="this model", x=[*rows_by_step], y=by_step),
            Series(name="seasonal naive", x=[*rows_by_step], y=naive_by_step),
        ],
    )
    headline = ScenarioEstimate(
        name="later_rows", column=layout.time_column, risk_estimate=scorecard.risk
    )
    diagnostics = Diagnostics(
        risk_estimate=scorecard.risk,
        scenario="later_rows",
        scenarios=[*ordinary.diagnostics.scenarios, headline],
        baseline=backtests.compute_risk(naive),
        estimates=scorecard.estimates,
        metrics=scorecard.metrics,
        oracle=Oracle(
            best=risks.min(),
            mean=risks.mean(),
            worst=risks.max(),
            selected=selection.weights @ risks,
        ),
        bounds=[],
        curves=[step_curve, make_residual_curve(truth, predictions.decisions)],
        forecast=ForecastDiagnostics(
            frequency=layout.frequency.name,
            season_length=layout.frequency.season_lengths[0],
            horizon=forecaster.horizon,
            series_columns=layout.key_names,
            n_series=layout.n_series,
            backtest_windows=data.splitter.n_windows,
            by_step=[
                StepValue(step=s, value=v) for s, v in zip(rows_by_step, by_step, strict=True)
            ],
            time_column=layout.time_column,
            future_columns=forecaster.encoder.covariates.columns,
            examples=make_series_plots(forecaster, backtests.inputs.rows, predictions.decisions),
        ),
    )
    return diagnostics, scorecard.notices


def _compute_importances(data: ForecastData, backtests: _Backtests) -> list[Share]:
    """How far forecasts move when a covariate is shuffled. The time stands for the history."""
    forecaster, rng = backtests.forecaster, data.splitter.create_rng("columns")
    sample = backtests.truth.sample_indices(1000)
    rows = backtests.inputs.rows.take(sample)
    covariates = data.covariates[data.observations[data.validation_rows[sample]]]
    rows = replace(rows, origins=forecaster.history.origins[rows.series])
    scales, encoder = data.series_scales[rows.series], forecaster.encoder.covariates

    def predict(values: np.ndarray) -> np.ndarray:
        decisions = forecaster.predict(
            np.column_stack([rows.series, rows.periods, values])
        ).decisions
        return forecaster.metric.transform_target(decisions) / scales

    forecasts = predict(covariates)
    changes = {}
    for name, span in encoder.spans.items():
        shuffled = covariates.copy()
        shuffled[:, span] = rng.permutation(covariates[:, span])
        changes[name] = np.mean((predict(shuffled) - forecasts) ** 2) / 2
    series, _, positions = data.history.list_observations()
    means = np.bincount(series, data.history.values[positions]) / np.bincount(series)
    average = predict(np.tile(forecaster.covariate_means, (len(rows), 1)))
    changes[forecaster.layout.time_column] = np.mean((average - means[rows.series] / scales) ** 2)
    total = sum(changes.values())
    ranked = sorted(changes.items(), key=lambda item: -item[1])
    return [Share(name=name, share=change / total) for name, change in ranked if change > 0]


def _make_forecast_notice(forecaster: Forecaster) -> Notice:
    layout, known = forecaster.layout, forecaster.encoder.covariates.columns
    keys = f" by {format_list(layout.key_names)}" if layout.key_names else ""
    message = (
        f"The table holds {layout.n_series:,} series{keys}, {layout.frequency.name} in "
        f"{quote(layout.time_column)}. The stated error is that of forecasts up to "
        f"`horizon={forecaster.horizon}` periods ahead."
    )
    if known:
        message += (
            f" It assumes that {format_list(known)} will be known for those periods; name any that "
            "will not in `past_columns`."
        )
    return Notice(code="forecast", message=message)
