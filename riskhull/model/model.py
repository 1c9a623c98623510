"""A fitted model: an encoder and, for each scenario, its predictors and postprocessor."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from riskhull.core import serialization
from riskhull.core.errors import InputError
from riskhull.core.options import Task
from riskhull.core.predictions import Predictions, PredictOptions
from riskhull.core.result import Evaluation, Forecast, Label, Notice, Prediction
from riskhull.core.runtime import Runtime, limit_blas_threads
from riskhull.inspection.background import Background
from riskhull.inspection.column_kinds import get_column_kinds
from riskhull.inspection.drift import get_drift_notices, measure_drift
from riskhull.inspection.drift_result import Drift
from riskhull.inspection.explanation import MAX_TESTED_WORDS, Explanation, explain_row
from riskhull.inspection.fingerprints import TrainingMatches
from riskhull.inspection.profile import TrainingProfile
from riskhull.inspection.shapley import count_max_evaluations
from riskhull.metrics import Metric
from riskhull.model.evaluation import evaluate_model
from riskhull.model.export import find_onnx_failure_reason
from riskhull.model.exposure import ExposedRows
from riskhull.model.forecast_request import compute_forecast
from riskhull.model.forecaster import Forecaster
from riskhull.model.migrations import MIGRATIONS
from riskhull.model.scenario import ScenarioModel, get_scenario_encoder
from riskhull.preprocessing.encoder import ParsedRows, TableEncoder
from riskhull.preprocessing.features import Features
from riskhull.schema.target import Target
from riskhull.tables.column import format_list
from riskhull.tables.sources import as_table
from riskhull.tables.table import Table

_MIN_BLOCK_ROWS, _MAX_BLOCK_ROWS, _MAX_BLOCK_VALUES = 128, 32_768, 2_000_000
# Relative to scoring a row of one output: the classes that cost as much, and encoding a text.
_CLASSES_PER_COST_UNIT, _WORD_COST = 3, 10


class Model(serialization.Serializable):
    """A fitted model. Get one from an estimator's `model_`, or from `riskhull.load`.

    Attributes
    ----------
    method : str
        The name of the method that fitted it.
    input_names : list of str
        The training table's columns, in the order that unnamed rows must have.
    task : {"classification", "regression"}
        What it predicts.
    classes : list
        The labels, in the order of the probabilities. Empty for regression.
    recipe : dict or None
        The `specs` and `options` that it was fitted with. None in a file of format 1.
    """

    migrations: ClassVar[serialization.Migrations] = MIGRATIONS

    method: str
    input_names: list[str]
    encoder: TableEncoder
    target: Target
    scenarios: list[ScenarioModel]
    """From least to most strict. A row is served by the last that matches, or else the first."""
    rows_independent: bool
    recipe: dict[str, Any] | None = None
    request: dict[str, Any] | None = None
    """Every job and method option, with the value that was used. None in formats 1 and 2."""
    profile: TrainingProfile | None = None
    forecaster: Forecaster | None = None
    """Serves the future periods of known series, as one more scenario after `scenarios`."""

    @property
    def task(self) -> Task:
        """Whether it predicts a class or a number."""
        return self.target.task

    @property
    def classes(self) -> list[Label]:
        """The labels, in the order of the probabilities."""
        return self.target.classes

    @property
    def metric(self) -> Metric:
        """The metric that it was selected by."""
        return (self.forecaster or self.scenarios[-1].postprocessor).metric

    @property
    def exposure_column(self) -> str | None:
        """The column by which the predicted rate is multiplied."""
        return self.encoder.input_schema.role_columns.get("exposure_column")

    @property
    def required_columns(self) -> list[str]:
        """The columns that a prediction needs."""
        return [*self.encoder.columns, *filter(None, [self.exposure_column])]

    @property
    def stores_training_rows(self) -> bool:
        """Whether its file holds encoded training rows, or the recent history of time series."""
        return (
            self.forecaster is not None
            or any(scenario.stores_training_rows for scenario in self.scenarios)
            or (self.profile is not None and self.profile.background.has_training_rows)
        )

    def to_bytes(self) -> bytes:
        """The content of the model's file."""
        return serialization.serialize(self)

    @classmethod
    def from_bytes(cls, content: bytes) -> Model:
        """Open the `content` of a model file, or raise `ModelFileError`."""
        return serialization.deserialize(cls, content)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model's file to `path`, for `riskhull.load`."""
        Path(path).write_bytes(self.to_bytes())

    @property
    def export_formats(self) -> list[str]:
        """`riskhull`, the format of `save`, and `onnx` if `to_onnx` supports this model."""
        return ["riskhull"] if find_onnx_failure_reason(self) else ["riskhull", "onnx"]

    def to_onnx(self) -> bytes:
        """The content of an ONNX file that predicts from raw column values.

        Raises `InputError` with the cause if `export_formats` lacks `onnx`.
        """
        if reason := find_onnx_failure_reason(self):
            raise InputError(reason, field="format")
        from riskhull.model.model_onnx import convert_model  # Predicting must not import `onnx`.

        return convert_model(self)

    def predict(
        self,
        X: Any,
        *,
        coverage: float | None = None,
        by_class: bool | None = None,
        threshold: float | None = None,
        explain: bool = False,
    ) -> Prediction:
        """Predict for new rows.

        Parameters
        ----------
        X : data frame, table, records, or rows with their values in training order
            The rows. Columns that the model does not use are ignored.
        coverage : float, optional
            Adds sets or intervals that contain the true target with this probability.
        by_class : bool, optional
            Whether sets reach the coverage within each class. By default they do so in every
            class that has enough validated rows.
        threshold : float, optional
            For two classes, the minimum probability at which the positive class is predicted.
        explain : bool, default=False
            Adds each column's contribution to each prediction.

        Returns
        -------
        Prediction
            The same object as the service's response.
        """
        return self.predict_parsed(
            self.parse_rows(X),
            coverage=coverage,
            by_class=by_class,
            threshold=threshold,
            explain=explain,
        )

    def forecast(
        self, X: Any = None, *, horizon: int | None = None, coverage: float = 0.9
    ) -> Forecast:
        """Forecast the next periods of every series.

        Parameters
        ----------
        X : data frame, table or records, optional
            Rows with a target extend the history for this call. Rows without one give the
            covariates of future periods.
        horizon : int, optional
            How many periods to forecast. The default is the horizon of the fit.
        coverage : float, default=0.9
            How often an interval contains the true value.

        Returns
        -------
        Forecast
            The same object as the service's response.
        """
        if self.forecaster is None:
            raise InputError(
                "This model was not fitted as a forecast. Fit it with `horizon` on a table that "
                "has one row for each series and period.",
                field="horizon",
            )
        table = Table([]) if X is None else as_table(X, names=self.input_names)
        with limit_blas_threads():
            return compute_forecast(self.forecaster, self.target, table, horizon, coverage)

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        *,
        confidence: float = 0.95,
        against: Model | None = None,
        against_column: str | None = None,
        metric: str | None = None,
        by: str | Sequence[str] | None = None,
    ) -> Evaluation:
        """Score the model on labelled rows. Rows that it was trained on are left out.

        Parameters
        ----------
        X : data frame, table, records or rows
            The rows. Without `y`, they hold the target column too.
        y : array-like, optional
            The true target of each row.
        confidence : float, default=0.95
            The level of every interval and bound.
        against : Model, optional
            Another model, to compare with on the same rows.
        against_column : str, optional
            A column of X that holds reference predictions, to compare with.
        metric : str, optional
            Any metric that suits the task. The default is the model's own.
        by : str or list of str, optional
            Columns of X by which to report the error and the calibration.

        Returns
        -------
        Evaluation
            The same object as the service's response.
        """
        table = as_table(X, names=self.input_names)
        return evaluate_model(
            self,
            table,
            y,
            confidence=confidence,
            against=against,
            against_column=against_column,
            metric_name=metric,
            by=[by] if isinstance(by, str) else by or [],
        )

    def drift(self, X: Any) -> Drift:
        """Test whether the rows of `X` look like the training rows. Labels are not needed."""
        return measure_drift(self._require_profile("test for drift", "X"), self.parse_rows(X))

    def parse_rows(self, X: Any) -> ParsedRows:
        """The first step of `predict`: parse `X` with the training schema."""
        rows = self.encoder.parse(table := as_table(X, names=self.input_names))
        if self.exposure_column is not None:
            return ExposedRows.from_rows(rows, table, self.exposure_column)
        if self.forecaster is None:
            return rows
        inputs = self.forecaster.parse(table)
        notices = self.forecaster.make_horizon_notices(self.forecaster.get_steps(inputs))
        return replace(rows, forecast_inputs=inputs, notices=[*rows.notices, *notices])

    def find_training_rows(self, rows: ParsedRows, y: np.ndarray) -> TrainingMatches:
        """Recognize the `rows` that it was trained on. `y` holds their encoded targets."""
        no_rows = np.zeros(len(rows), dtype=bool)
        if self.forecaster is not None:
            inputs = rows.get_forecast_inputs()
            is_past = self.forecaster.get_steps(inputs) == 0
            return TrainingMatches(self.forecaster.find_known_series(inputs) & is_past, no_rows)
        if self.profile is None:
            return TrainingMatches(no_rows, no_rows)
        return self.profile.fingerprints.find_training_rows(rows.values, y)

    def predict_parsed(
        self, rows: ParsedRows, *, explain: bool = False, **options: Any
    ) -> Prediction:
        """The second step of `predict`, which takes the same `options`."""
        predictions = self.predict_arrays(rows, PredictOptions(**options))
        result = self.build_prediction(predictions)
        result.notices = [*rows.notices, *result.notices, *get_drift_notices(self.profile, rows)]
        if explain:
            explanations = self._explain_rows(rows, predictions)
            result.base = [each.base for each in explanations]
            result.contributions = [each.contributions for each in explanations]
            if any(values.dtype == object for values in rows.values):
                result.words = [each.words for each in explanations]
        return result

    def predict_arrays(
        self, rows: ParsedRows, options: PredictOptions | None = None
    ) -> Predictions:
        """Predict as arrays."""
        options = options or PredictOptions()
        if isinstance(rows, ExposedRows):
            return self._predict_scenarios(rows, options).scale(rows.exposures)
        if self.forecaster is None:
            return self._predict_scenarios(rows, options)
        inputs = rows.get_forecast_inputs()
        is_forecast = self.forecaster.get_steps(inputs) > 0
        if not is_forecast.any() or options.threshold is not None or options.by_class:
            # The scenarios also reject the options that apply only to classes.
            return self._predict_scenarios(rows, options)
        with limit_blas_threads():
            forecasts = self.forecaster.predict(inputs[is_forecast], options.coverage)
        indices = np.full(is_forecast.sum(), len(self.scenarios), np.int8)
        forecasts = replace(forecasts, scenario_indices=indices)
        if is_forecast.all():
            return forecasts
        others = self._predict_scenarios(rows.take(np.flatnonzero(~is_forecast)), options)
        merged = Predictions.concatenate([others, forecasts])
        return merged.take(np.argsort(np.argsort(is_forecast, kind="stable")))

    def _predict_scenarios(self, rows: ParsedRows, options: PredictOptions) -> Predictions:
        """Predict in parallel blocks if there are many `rows`."""
        predict_block = partial(self._predict_block, options=options)
        size = min(
            len(rows) // 16, _MAX_BLOCK_VALUES // (len(self.encoder.features) + len(self.classes))
        )
        size = min(max(size, _MIN_BLOCK_ROWS), _MAX_BLOCK_ROWS)
        if len(rows) <= size:
            return predict_block(rows)
        with limit_blas_threads():
            return Predictions.concatenate(Runtime().map(predict_block, rows.split_blocks(size)))

    def build_prediction(self, predictions: Predictions) -> Prediction:
        """Convert arrays to lists, and class indices to labels."""
        # The lists are long and valid by construction, so they skip validation.
        result = Prediction.model_construct(predictions=predictions.decisions.tolist(), notices=[])
        if predictions.probabilities is not None:
            result.predictions = self.target.decode(predictions.decisions)
            result.classes, result.probabilities = self.classes, predictions.probabilities.tolist()
        if predictions.intervals is not None:
            result.intervals = predictions.intervals.tolist()
        if predictions.set_mask is not None:
            result.sets = [[*compress(self.classes, row)] for row in predictions.set_mask.tolist()]
        names = [scenario.name for scenario in self.scenarios]
        names += ["later_rows"] * (self.forecaster is not None)
        if predictions.scenario_indices is not None and len(names) > 1:
            result.scenarios = [names[index] for index in predictions.scenario_indices.tolist()]
        if columns := predictions.out_of_range_columns:
            message = (
                f"Some rows lie far outside the training range in {format_list(columns)}. "
                "Their predictions are extrapolations."
            )
            result.notices.append(Notice(code="out_of_range", message=message))
        return result

    def estimate_explanation_cost(self) -> int:
        """An upper bound on the work to explain one row, in scored rows of one output."""
        n_rows = count_max_evaluations(len(self.encoder.columns), len(self._get_background()))
        n_text_columns = get_column_kinds(self.encoder).count("text")
        n_rows += n_text_columns * MAX_TESTED_WORDS * _WORD_COST
        return n_rows * max(1, len(self.classes) // _CLASSES_PER_COST_UNIT)

    @cached_property
    def scenario_encoders(self) -> list[TableEncoder]:
        """The encoder of each of `scenarios`."""
        return [get_scenario_encoder(self.encoder, s.name, s.column) for s in self.scenarios]

    def _predict_block(self, rows: ParsedRows, options: PredictOptions) -> Predictions:
        features, assignments = rows.transform(), np.zeros(len(rows), dtype=np.int8)
        for index, scenario in enumerate(self.scenarios[1:], 1):
            assignments[scenario.match_rows(self.encoder, features)] = index
        parts = []
        for index in np.unique(assignments) if len(self.scenarios) > 1 and len(rows) else [0]:
            encoder, selected = self.scenario_encoders[index], np.flatnonzero(assignments == index)
            scenario_features = features
            if encoder is not self.encoder or len(selected) < len(rows):
                scenario_features = rows.take(selected).with_encoder(encoder).transform()
            parts.append(self._predict_scenario(index, options, scenario_features))
        if len(parts) > 1:
            row_order = np.argsort(np.argsort(assignments, kind="stable"))
            parts = [Predictions.concatenate(parts).take(row_order)]
        return replace(parts[0], scenario_indices=assignments)

    def _predict_scenario(
        self, index: int, options: PredictOptions, features: Features
    ) -> Predictions:
        scenario = self.scenarios[index]
        n_scores = len(self.classes) if len(self.classes) > 2 else 1
        scores = scenario.predict_scores(features) if len(features) else np.empty((0, n_scores))
        return scenario.postprocessor.predict(features, scores, self.classes, options)

    def _explain_rows(self, rows: ParsedRows, predictions: Predictions) -> list[Explanation]:
        background = self._get_background()
        if isinstance(rows, ExposedRows):
            predictions = self._predict_scenarios(rows, PredictOptions())

        def explain(row: np.ndarray) -> Explanation:
            assert predictions.scenario_indices is not None
            index = predictions.scenario_indices[row].item()
            if self.forecaster is not None and index == len(self.scenarios):
                base, contributions = self.forecaster.explain(rows.get_forecast_inputs()[row[0]])
                return Explanation(
                    base, dict.fromkeys(self.encoder.columns, 0.0) | contributions, {}
                )
            predict = partial(self._predict_scenario, index, PredictOptions())
            encoder = self.scenario_encoders[index]
            explanation = explain_row(
                rows.take(row), predictions.take(row), background, encoder, predict
            )
            if isinstance(rows, ExposedRows):
                return explanation.scale(rows.exposures[row].item())
            return explanation

        with limit_blas_threads():
            indices = list(np.arange(len(rows))[:, None])
            return Runtime().map(explain, indices) if len(rows) > 1 else [*map(explain, indices)]

    def _get_background(self) -> Background:
        return self._require_profile("explain its predictions", "explain").background

    def _require_profile(self, purpose: str, field: str) -> TrainingProfile:
        if self.profile is None:
            raise InputError(
                "This model was fitted by an earlier release, which stored no profile of the "
                f"training rows. To {purpose}, fit it again.",
                field=field,
            )
        return self.profile


def load(path: str | PathLike[str]) -> Model:
    """Open a saved or exported model. Nothing in the file is executed.

    Parameters
    ----------
    path : str or path
        The file that `Model.save` or the service's `export` route wrote.

    Raises
    ------
    ModelFileError
        If the file is damaged, or was written by a newer release.
    """
    return Model.from_bytes(Path(path).read_bytes())
