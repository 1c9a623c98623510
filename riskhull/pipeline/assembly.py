"""Builds the model, the result and the out-of-fold predictions from an experiment."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from riskhull.core.result import (
    Bound,
    Diagnostics,
    FitResult,
    Notice,
    Oracle,
    ScenarioEstimate,
    Share,
    WeightedCandidate,
)
from riskhull.core.runtime import Runtime
from riskhull.diagnostics.curves import make_risk_curves
from riskhull.inspection.importance import compute_importances
from riskhull.model import Model
from riskhull.model.scenario import KnownRows, ScenarioModel
from riskhull.model_selection.scenarios import Scenario
from riskhull.pipeline.certification import compute_bounds
from riskhull.pipeline.experiment import Experiment, ScenarioFit
from riskhull.pipeline.out_of_fold import OutOfFoldPredictions
from riskhull.pipeline.rules import extract_rules
from riskhull.pipeline.shape_functions import compute_shape_functions
from riskhull.preprocessing.features import Features
from riskhull.tables.column import quote
from riskhull.training.data import TrainingData
from riskhull.training.selection import Selection

_MIN_THREAD_ROWS = 1000
_SCENARIO_PHRASES = {"new_groups": "new values of", "later_rows": "rows that come later in"}


def assemble_outputs(
    experiment: Experiment, recipe: dict[str, Any]
) -> tuple[Model, FitResult, OutOfFoldPredictions]:
    """The model serves all scenarios. The other outputs describe the one with the highest risk."""
    fit, holdout = experiment.fits[-1], experiment.holdout
    scenario_models = [_build_scenario_model(experiment, each) for each in experiment.fits]

    score = partial(_score_in_threads, scenario_models[-1], fit.data.runtime)
    scores = fit.result.selection.out_of_fold
    measure_importances = partial(compute_importances, score, fit.encoder, fit.data, scores)
    with fit.data.runtime.run_in_background(measure_importances) as importances:
        model, holdout_predictions = _build_model(experiment, scenario_models, recipe), None
        if holdout is not None:
            holdout_predictions = model.predict_arrays(model.encoder.parse(holdout.table))
            if holdout.exposures is not None:
                holdout_predictions = holdout_predictions.scale(holdout.exposures)
        bounds = compute_bounds(experiment, holdout_predictions)
        out_of_fold = OutOfFoldPredictions.from_experiment(experiment, model, holdout_predictions)
    return model, _build_result(experiment, model, bounds, importances.result()), out_of_fold


def _score_in_threads(model: ScenarioModel, runtime: Runtime, features: Features) -> np.ndarray:
    n_rows = len(features.dense)
    n_blocks = min(runtime.threads, 1 + n_rows // _MIN_THREAD_ROWS)
    blocks = np.array_split(np.arange(n_rows), n_blocks)
    return np.concatenate(
        runtime.map(lambda rows: model.predict_scores(features.take(rows)), blocks)
    )


def _build_model(
    experiment: Experiment, scenario_models: list[ScenarioModel], recipe: dict[str, Any]
) -> Model:
    training = experiment.training
    predictors = [each for fit in experiment.fits for each in fit.result.selection.predictors]
    uses_embeddings = any(each.uses_embeddings for each in predictors)
    return Model(
        method=experiment.fits[-1].result.method,
        input_names=training.input_names,
        encoder=experiment.encoder if uses_embeddings else experiment.encoder.drop_embeddings(),
        target=training.target,
        scenarios=[
            _calibrate_on_holdout(experiment, *pair)
            for pair in zip(experiment.fits, scenario_models, strict=True)
        ],
        rows_independent=training.splitter.is_iid and len(experiment.fits) == 1,
        recipe=recipe,
        profile=experiment.profile,
    )


def _build_scenario_model(experiment: Experiment, fit: ScenarioFit) -> ScenarioModel:
    name, column, data = fit.scenario.name, fit.scenario.column, fit.data
    latest = known_rows = None
    is_constrained = column in fit.result.selection.monotone_columns
    if name == "later_rows" and column in fit.encoder.spans and not is_constrained:
        latest = float(data.X[:, fit.encoder.spans[column].start].max())
    # Routing by distance would switch models along a constrained column.
    if name == "new_groups" and column is None and not fit.result.selection.is_monotone:
        known_rows = KnownRows.fit(data.X, data.splitter.get_group_indices())
    encoder, known_values = experiment.encoder, None
    is_group_feature = name == "new_groups" and column in encoder.spans
    if column and is_group_feature and encoder.input_schema[column].type == "number":
        known_values = np.unique(experiment.fits[0].data.X[:, encoder.spans[column].start])
    return ScenarioModel(
        name=name,
        column=column,
        latest=latest,
        known_rows=known_rows,
        known_values=known_values,
        predictors=fit.result.selection.predictors,
        postprocessor=fit.result.assessment.postprocessor,
    )


def _calibrate_on_holdout(
    experiment: Experiment, fit: ScenarioFit, model: ScenarioModel
) -> ScenarioModel:
    data = fit.data
    # The holdout guarantees coverage only for the scenario whose splitter drew it.
    if experiment.holdout and data.holdout is not None and fit.scenario is experiment.scenarios[-1]:
        scores = model.predict_scores(data.holdout)
        postprocessor = model.postprocessor.with_holdout(data.holdout, scores, experiment.holdout.y)
        return model.model_copy(update={"postprocessor": postprocessor})
    return model


def _build_result(
    experiment: Experiment, model: Model, bounds: list[Bound], importances: list[Share]
) -> FitResult:
    fit = experiment.fits[-1]
    data, selection, assessment = fit.data, fit.result.selection, fit.result.assessment
    weighted_candidates = [
        WeightedCandidate(
            weight=selection.weights[index],
            hyperparameters=selection.candidates[index],
            validation_risk=assessment.candidate_risks[index],
        )
        for index in np.argsort(-selection.weights, kind="stable")
        if selection.weights[index] > 0 or selection.candidates[index].get("family") == "external"
    ]
    coefficients, intercept = _unscale_coefficients(data, selection)
    shape_functions, shape_link = compute_shape_functions(fit, model.classes)
    return FitResult(
        task=model.task,
        method=model.method,
        n_rows=len(data.y),
        n_sealed_rows=0 if experiment.holdout is None else len(experiment.holdout.y),
        confidence=data.confidence,
        classes=model.classes or None,
        repeated_rows=experiment.training.repeated_rows,
        hyperparameters=weighted_candidates[0].hyperparameters,
        n_candidates=len(selection.candidates) + selection.n_pruned,
        weights=weighted_candidates,
        families=sum_family_weights(weighted_candidates),
        columns=importances,
        coefficients=coefficients,
        intercept=intercept,
        shape_functions=shape_functions,
        shape_link=shape_link,
        rules=extract_rules(model, experiment.fits, experiment.training),
        leaderboard=fit.result.leaderboard,
        details=selection.details,
        diagnostics=_build_diagnostics(experiment.fits, bounds),
        notices=[
            *experiment.notices,
            *(_make_scenario_notice(detected.scenario) for detected in experiment.fits[1:]),
            *selection.notices,
            *assessment.scorecard.notices,
        ],
    )


def _build_diagnostics(fits: list[ScenarioFit], bounds: list[Bound]) -> Diagnostics:
    fit = fits[-1]
    metric, selection, assessment = fit.data.metric, fit.result.selection, fit.result.assessment
    risks, scorecard = assessment.candidate_risks, assessment.scorecard
    best, worst = sorted((risks.min(), risks.max()), key=metric.as_loss)
    chosen = selection.candidates[selection.weights.argmax()]
    risk_curves = make_risk_curves(selection.candidates, risks, chosen, metric)
    return Diagnostics(
        risk_estimate=scorecard.risk,
        scenario=fit.scenario.name,
        scenarios=[
            ScenarioEstimate(name=f.scenario.name, column=f.scenario.column, risk_estimate=f.risk)
            for f in fits
        ],
        baseline=scorecard.baseline,
        estimates=scorecard.estimates,
        operating_points=assessment.operating_points,
        metrics=scorecard.metrics,
        oracle=Oracle(
            best=best, mean=risks.mean(), worst=worst, selected=selection.weights @ risks
        ),
        bounds=bounds,
        curves=[*risk_curves, *selection.curves, *assessment.curves],
        coverage_by_class=assessment.coverage_by_class,
    )


def _make_scenario_notice(scenario: Scenario) -> Notice:
    rows = "rows without a near duplicate in the table"
    if scenario.column is not None:
        rows = f"{_SCENARIO_PHRASES[scenario.name]} {quote(scenario.column)}"
    message = (
        f"The error is higher on {rows}, so they have a separate estimate and submodel. If new "
        "rows will be distributed like the table's, set `validation` to `random`."
    )
    return Notice(code=scenario.name, message=message)


def sum_family_weights(candidates: list[WeightedCandidate]) -> list[Share] | None:
    weights: Counter[str] = Counter()
    for candidate in candidates:
        if candidate.weight and (family := candidate.hyperparameters.get("family")):
            weights[str(family)] += candidate.weight  # type: ignore[assignment]
    total = weights.total()
    return [Share(name=name, share=w / total) for name, w in weights.most_common()] or None


def _unscale_coefficients(
    data: TrainingData, selection: Selection
) -> tuple[dict[str, float] | None, float | None]:
    """Convert a linear model's coefficients and intercept to the table's units."""
    if selection.linear_coefficients is None:
        return None, None
    coefficients, intercept = selection.linear_coefficients
    coefficients = coefficients * data.y_scale / [feature.scale for feature in data.features]
    shift = coefficients @ [feature.offset for feature in data.features]
    names = [feature.name for feature in data.features]
    intercept = 0.0 if intercept is None else intercept * data.y_scale + data.y_offset - shift
    return dict(zip(names, coefficients.tolist(), strict=True)), float(intercept)
