"""Runs the model commands in this process."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

from api_schemas.models import EvaluateQuery, ForecastQuery, PredictQuery
from riskhull.core.errors import InputError, ModelFileError
from riskhull.core.result import Evaluation, FitResult, Forecast
from riskhull.core.runtime import Runtime
from riskhull.io import read_table
from riskhull.io.chunks import iter_chunks
from riskhull.io.options import ReadOptions
from riskhull.model import Model, load
from service.commands.backend import FitOutputs, PredictionSummary
from service.commands.options import Flags, format_flag, validate_flags
from service.commands.progress import ProgressCallback
from workers.predictions.batch import write_predictions
from workers.predictions.files import FileFormat

_SERVICE_OPTIONS = ("name", "promote", "webhook_url")


@dataclass(frozen=True)
class LocalBackend:
    progress: ProgressCallback

    def fit(self, table: BinaryIO, flags: Flags, outputs: FitOutputs) -> FitResult:
        # These imports take seconds, and the other commands do not need them.
        from api_schemas.fit_options import get_job_options, parse_method_specs
        from api_schemas.jobs import FitQuery
        from riskhull.methods import make_estimator
        from riskhull.report import Provenance, render_report

        for name in flags.keys() & _SERVICE_OPTIONS:
            raise InputError(f"{format_flag(name)} applies only to a service. Also set --url.")
        query = validate_flags(FitQuery, flags)
        estimator = make_estimator(parse_method_specs(query), get_job_options(query))
        self.progress(0, "reading")
        X, y = read_table(table, query).split_target(query.target)
        estimator.fit(X, y, runtime=Runtime(progress=self.progress))
        if outputs.model:
            outputs.model.write(estimator.model_.to_bytes())
        if outputs.report:
            table.seek(0)
            provenance = Provenance(
                datetime.now(UTC),
                filename=query.filename,
                dataset_sha256=hashlib.sha256(table.read()).hexdigest(),
                riskhull_version=version("riskhull"),
                tags=query.tags or {},
            )
            page = render_report(estimator.result_, estimator.model_, provenance)
            outputs.report.write(page.encode())
        return estimator.result_

    def predict(
        self, model: str, table: BinaryIO, flags: Flags, output: BinaryIO, table_format: FileFormat
    ) -> PredictionSummary:
        query = validate_flags(PredictQuery, flags)
        summary = write_predictions(
            _load_model(model),
            iter_chunks(table, query, keep=query.keep or []),
            {table_format: output},
            options=query.to_predict_kwargs(),
            progress=lambda fraction: self.progress(fraction, "predicting"),
        )
        return PredictionSummary(n_rows=summary.n_rows, notices=summary.notices)

    def forecast(self, model: str, table: BinaryIO | None, flags: Flags) -> Forecast:
        query, loaded = validate_flags(ForecastQuery, flags), _load_model(model)
        self.progress(0, "forecasting")
        return loaded.forecast(table and read_table(table, query), **_get_call_options(query))

    def evaluate(self, model: str, table: BinaryIO, flags: Flags) -> Evaluation:
        query, loaded = validate_flags(EvaluateQuery, flags), _load_model(model)
        options = _get_call_options(query)
        if query.against is not None:
            options["against"] = _load_model(query.against)
        self.progress(0, "evaluating")
        return loaded.evaluate(read_table(table, query), **options)

    def export(self, model: str, output: BinaryIO, model_format: str) -> None:
        loaded = _load_model(model)
        output.write(loaded.to_onnx() if model_format == "onnx" else loaded.to_bytes())


def _get_call_options(query: ReadOptions) -> dict[str, Any]:
    return query.model_dump(exclude=set(ReadOptions.model_fields), exclude_unset=True)


def _load_model(path: str) -> Model:
    if not Path(path).exists():
        raise InputError(f"There is no model file '{path}'. For a service's model, set --url.")
    try:
        return load(path)
    except ModelFileError as error:
        raise InputError(f"'{path}': {error}") from None
