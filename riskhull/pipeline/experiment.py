"""Runs a plan: encodes the rows, and fits the method once for each scenario."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from riskhull.core.result import Estimate, Notice
from riskhull.core.runtime import Runtime
from riskhull.diagnostics.scorecard import CROSS_VALIDATION_INFLATION
from riskhull.inspection.profile import TrainingProfile
from riskhull.metrics import create_metric
from riskhull.model.scenario import get_scenario_encoder
from riskhull.model_selection.holdout import get_holdout_splitters, report_missing_classes
from riskhull.model_selection.preparation import PreparedTable
from riskhull.model_selection.scenarios import Scenario
from riskhull.model_selection.splitters import Splitter
from riskhull.pipeline.method import Method, MethodFit
from riskhull.pipeline.planning import FitPlan
from riskhull.pipeline.subsampling import subsample_rows
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.preprocessing.features import Features
from riskhull.training.data import TrainingData

_MIN_SAMPLED_HOLDOUT_ROWS = 1000


@dataclass(frozen=True)
class ScenarioFit:
    scenario: Scenario
    encoder: TableEncoder
    """Defines the features of `data`."""
    data: TrainingData
    result: MethodFit

    @property
    def risk(self) -> Estimate:
        return self.result.assessment.scorecard.risk


@dataclass(frozen=True)
class Experiment:
    """The rows, the encoder and the fits from which a model is assembled."""

    training: PreparedTable
    """Its table has no rows unless the method `reads_table`."""
    holdout: PreparedTable | None
    """Its splitter is the one that separated it from the training rows."""
    encoder: TableEncoder
    scenarios: list[Scenario]
    """All fitted scenarios. The last is the strictest."""
    fits: list[ScenarioFit]
    """The requested scenario's fit, followed by those with a higher risk, in increasing order."""
    profile: TrainingProfile
    notices: list[Notice]
    is_holdout_dependent: bool
    """Whether the user's own holdout shares groups with the training rows."""


class _Encoding(NamedTuple):
    encoder: TableEncoder
    training: Features
    holdout: Features | None


def run_experiment(method: Method, plan: FitPlan, runtime: Runtime) -> Experiment:
    training, holdout, scenarios = _select_rows(method, plan)
    splits = [method.make_splits(scenario.splitter) for scenario in scenarios]
    encoder = method.fit_encoder(training, splits[0])
    with runtime.run_in_background(partial(_fit_profile, encoder, training, scenarios)) as profile:
        encodings, notices = _encode_rows(encoder, training, holdout, scenarios)
        # With a holdout, the table is a copy as large as the features.
        if not method.reads_table():
            training = replace(training, table=training.table.take(np.arange(0)))
        fits, (y, y_offset, y_scale) = [], _standardize_target(training)
        for index, (scenario, encoding) in enumerate(zip(scenarios, encodings, strict=True)):
            data = TrainingData(
                encoded=encoding.training,
                features=encoding.encoder.features,
                category_columns=encoding.encoder.category_columns,
                holdout=encoding.holdout,
                y=y,
                n_classes=len(training.target.classes),
                y_offset=y_offset,
                y_scale=y_scale,
                metric=training.metric,
                weights=training.weights,
                exposures=training.exposures,
                splitter=scenario.splitter,
                splits=splits[index],
                n_scenarios=len(scenarios),
                confidence=method.confidence,
                runtime=runtime.allocate_for_task(index, len(scenarios)),
            )
            data.runtime.progress(0.02, "fitting candidates")
            result = method.fit_scenario(data, training)
            fits.append(ScenarioFit(scenario, encoding.encoder, data, result))
    runtime.progress(0.97, "diagnostics")
    notices = [*training.notices, *encoder.notices, *notices]
    is_dependent = holdout is not None and _shares_groups(holdout.splitter, scenarios[-1].splitter)
    served = _select_served_fits(fits)
    return Experiment(
        training, holdout, encoder, scenarios, served, profile.result(), notices, is_dependent
    )


def _encode_rows(
    encoder: TableEncoder,
    training: PreparedTable,
    holdout: PreparedTable | None,
    scenarios: list[Scenario],
) -> tuple[list[_Encoding], list[Notice]]:
    parsed, encodings = encoder.parse_training(training.table), []
    parsed_holdout = None if holdout is None else encoder.parse(holdout.table)
    all_features = parsed.transform()
    for scenario in scenarios:
        scenario_encoder = get_scenario_encoder(encoder, scenario.name, scenario.column)
        features, holdout_features = all_features, None
        if scenario_encoder is not encoder:
            features = parsed.with_encoder(scenario_encoder).transform()
        if parsed_holdout is not None:
            holdout_features = parsed_holdout.with_encoder(scenario_encoder).transform()
        encodings.append(_Encoding(scenario_encoder, features, holdout_features))
    return encodings, parsed.notices


def _fit_profile(
    encoder: TableEncoder, training: PreparedTable, scenarios: list[Scenario]
) -> TrainingProfile:
    columns = {scenario.name: scenario.column for scenario in scenarios}
    groupings = [s.splitter.groups for s in scenarios if s.splitter.groups is not None]
    return TrainingProfile.fit(
        encoder,
        training.table,
        training.y,
        groups=min(groupings, key=lambda codes: len(np.unique(codes)), default=None),
        group_column=training.schema.role_columns.get("group_column", columns.get("new_groups")),
        time_column=columns.get("later_rows"),
    )


def _shares_groups(first: Splitter, second: Splitter) -> bool:
    if first.groups is None or second.groups is None:
        return False
    return bool(np.isin(first.groups, second.groups).any())


def _select_rows(
    method: Method, plan: FitPlan
) -> tuple[PreparedTable, PreparedTable | None, list[Scenario]]:
    """Return the training rows, the holdout rows, and the scenarios on the training rows."""
    training, holdout, scenarios = plan.prepared, None, plan.scenarios
    max_rows = plan.resources.n_rows
    if split := plan.holdout_split:
        splitter, rows = get_holdout_splitters(training, scenarios)[-1], split.validation
        if max_rows < len(split.train):  # The limits apply to scoring the holdout too.
            n_rows = max(max_rows, _MIN_SAMPLED_HOLDOUT_ROWS)
            rows = rows[splitter.take(rows).sample_groups(n_rows, "sealed sample")]
        holdout = replace(training, splitter=splitter).take(rows)
        training, scenarios = training.take(split.train), [s.take(split.train) for s in scenarios]
        training = replace(
            training,
            # Balanced class weights and the minority class must not depend on the holdout.
            metric=create_metric(method, training.target, training.y, training.weights),
            notices=[*training.notices, *report_missing_classes(training)],
        )
    if max_rows < len(training.y):
        rows, training = subsample_rows(training, max_rows, [s.splitter for s in scenarios])
        notice = plan.resources.make_sampling_notice(len(rows), len(plan.prepared.y))
        training = replace(training, notices=[*training.notices, notice])
        scenarios = [scenario.take(rows) for scenario in scenarios]
    return training, holdout, scenarios


def _standardize_target(training: PreparedTable) -> tuple[np.ndarray, float, float]:
    """Return the target that methods fit, with its offset and scale."""
    if training.target.task != "regression":
        return training.y, 0.0, 1.0
    y = training.metric.transform_target(training.y)
    offset = float(np.average(y, weights=training.weights))
    # Dividing first prevents underflow of the squares.
    max_deviation = float(np.abs(y - offset).max()) or 1.0
    variance = np.average(((y - offset) / max_deviation) ** 2, weights=training.weights)
    scale = max_deviation * float(np.sqrt(variance)) or 1.0
    return (y - offset) / scale, offset, scale


def _select_served_fits(fits: list[ScenarioFit]) -> list[ScenarioFit]:
    """Keep a detected scenario only if its risk is higher by about half a standard error."""
    requested, *detected = fits
    if not detected:
        return fits
    assessment, metric = requested.result.assessment, requested.data.metric
    # The level is fixed, because `confidence` must not change the model.
    risk = metric.compute_estimate(
        assessment.evaluation_set, assessment.predictions, 0.95, CROSS_VALIDATION_INFLATION
    )
    # Under heavy tails, only the optimistic end of the interval reflects the standard error.
    optimistic_end = risk.high if metric.higher_is_better else risk.low
    margin = 0.0 if optimistic_end is None else abs(risk.value - optimistic_end) / 4
    worse = [fit for fit in detected if metric.as_loss(fit.risk.value - risk.value) > margin]
    return [requested, *sorted(worse, key=lambda fit: metric.as_loss(fit.risk.value))]
