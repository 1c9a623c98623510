"""Synchronous prediction, evaluation and drift tests on the rows of a request."""

import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import msgspec
from fastapi import Response

from api_schemas import models as schemas
from api_schemas.problems import ProblemError, make_field_error
from riskhull.core.limits import MAX_PROBABILITIES, MB
from riskhull.io.options import ReadOptions
from riskhull.model import Model
from riskhull.tables.sources import as_table
from riskhull.tables.table import Table
from service.compute.context import Context
from service.http.downloads import MODEL_HEADER
from service.http.errors import check_response_size, convert_input_errors
from service.operations.responses import make_json_response
from workers.predictions.columns import ColumnGroup, get_forecast_columns, get_prediction_columns
from workers.predictions.csv_writer import to_python_values
from workers.predictions.files import MEDIA_TYPES, FileFormat, format_blocks
from workers.storage.records import ModelRecord

type ResponseFormat = FileFormat | Literal["json"]

RESPONSE_TYPES: dict[ResponseFormat, str] = {"json": "application/json"}
RESPONSE_TYPES.update(MEDIA_TYPES.items())

_JSON_FORECAST_POINT_BYTES = 170  # The field names, a timestamp and four numbers.
_JSON_NUMBER_BYTES = 21
# The number of rows that the model may score to explain one request.
_MAX_EXPLANATION_COST = 20_000_000
_JSON_OBJECT_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*("(?:X|records|y)"\s*:\s*\[)?')
_EMPTY_BODY = re.compile(rb"\s*+(?:\{\s*+\}|null)?\s*+")
_JSON_LINES_BOUNDARY = re.compile(rb"\}\s*\n\s*\{")
_FILE_OPTIONS = [name for name in ReadOptions.model_fields if name != "date_order"]
_ROW_FORMAT_HINT = 'Send the rows as `{"records": [{...}]}` or as `{"X": [[...]]}`.'


class _RequestRows(NamedTuple):
    table: Table
    y: Any
    """The targets, if they were sent separately from the table."""
    pointers: dict[str, str]
    json_rows: Any = None
    """`X` or `records`, if the body was not a file."""


def predict_table(
    context: Context, record: ModelRecord, table: Table, options: schemas.PredictionOptions
) -> schemas.Prediction:
    """Checks the limits on the response before predicting."""
    model = context.load_model(record)
    _check_probability_count(model, table.n_rows)
    if options.explain:
        max_rows = max(_MAX_EXPLANATION_COST // model.estimate_explanation_cost(), 1)
        if table.n_rows > max_rows:
            raise ProblemError(
                "too-large",
                f"`explain` supports at most {max_rows:,} rows per request for this model, but "
                f"got {table.n_rows:,}. Send fewer rows, or explain them in a batch job.",
            )
    check_response_size(table.n_rows * _estimate_row_bytes(model, options), context.settings)
    prediction = model.predict(table, **options.to_predict_kwargs())
    numbers = table.row_numbers
    rows = numbers.tolist() if len(numbers) and numbers[-1] != len(numbers) else None
    return schemas.Prediction.model_construct(**vars(prediction), model_id=record.id, rows=rows)


def predict_rows(
    context: Context,
    body: bytes,
    record: ModelRecord,
    query: schemas.PredictQuery,
    has_json_type: bool,
    response_format: ResponseFormat,
) -> Response:
    rows = _read_rows(context, body, context.load_model(record), query, has_json_type)
    kept = _read_kept_columns(body, rows, query) if query.keep else None
    with convert_input_errors(rows.pointers):
        prediction = predict_table(context, record, rows.table, query)
    if kept and response_format == "json":
        columns = {name: to_python_values(values) for name, values in kept.items()}
        prediction.kept = msgspec.to_builtins(columns, str_keys=True, enc_hook=str)
    is_numbered = kept or response_format == "parquet"
    numbers = rows.table.row_numbers.tolist() if is_numbered else None
    return _make_response(
        prediction, response_format, lambda: get_prediction_columns(prediction, numbers, kept)
    )


def _read_kept_columns(
    body: bytes, rows: _RequestRows, query: schemas.PredictQuery
) -> dict[str, Any]:
    """Return the values as they were sent, because the table has parsed and normalized them."""
    names = list({rows.table.column(name, field="keep").name: None for name in query.keep or ()})
    if rows.json_rows is None:
        import pyarrow as pa

        from riskhull.io.chunks import iter_chunks

        table = pa.concat_tables(chunk.kept for chunk in iter_chunks(body, query, keep=names))
        return dict(zip(table.column_names, table.columns, strict=True))
    if rows.json_rows and isinstance(rows.json_rows[0], dict):
        return {name: [row.get(name) for row in rows.json_rows] for name in names}
    indices = {name: rows.table.names.index(name) for name in names}
    return {name: [row[index] for row in rows.json_rows] for name, index in indices.items()}


def forecast_rows(
    context: Context,
    body: bytes,
    record: ModelRecord,
    query: schemas.ForecastQuery,
    has_json_type: bool,
) -> schemas.Forecast:
    """`body` may be empty. Checks the limit on the response before forecasting."""
    model = context.load_model(record)
    if forecaster := model.forecaster:
        layout, horizon = forecaster.layout, query.horizon or forecaster.horizon
        n_bytes = layout.n_series * _JSON_FORECAST_POINT_BYTES
        n_bytes += len(msgspec.json.encode([*map(layout.get_keys, range(layout.n_series))]))
        check_response_size(horizon * n_bytes, context.settings, "Set a shorter `horizon`.")
    rows = _RequestRows(Table([]), None, {})
    if not _EMPTY_BODY.fullmatch(body):
        rows = _read_rows(context, body, model, query, has_json_type)
    with convert_input_errors(rows.pointers):
        forecast = model.forecast(rows.table, horizon=query.horizon, coverage=query.coverage)
    return schemas.Forecast.model_construct(**vars(forecast), model_id=record.id)


def respond_with_forecast(
    context: Context, body: bytes, response_format: ResponseFormat, *args: Any
) -> Response:
    """`args` are those of `forecast_rows`."""
    forecast = forecast_rows(context, body, *args)
    return _make_response(forecast, response_format, lambda: get_forecast_columns(forecast))


def _make_response(
    content: schemas.Prediction | schemas.Forecast,
    response_format: ResponseFormat,
    get_columns: Callable[[], list[ColumnGroup]],
) -> Response:
    if response_format == "json":
        response = make_json_response(content, exclude_none=True)
    else:
        file = format_blocks([get_columns()], response_format)
        response = Response(file, media_type=MEDIA_TYPES[response_format])
        if codes := dict.fromkeys(notice.code for notice in content.notices):
            response.headers["Riskhull-Notices"] = ", ".join(codes)
    response.headers[MODEL_HEADER] = content.model_id
    return response


def evaluate_rows(
    context: Context,
    body: bytes,
    record: ModelRecord,
    reference: ModelRecord | None,
    query: schemas.EvaluateQuery,
    has_json_type: bool,
) -> schemas.Evaluation:
    model = context.load_model(record)
    rows = _read_rows(context, body, model, query, has_json_type, schemas.EvaluateRequest)
    _check_probability_count(model, rows.table.n_rows)
    with convert_input_errors(rows.pointers):
        evaluation = model.evaluate(
            rows.table,
            rows.y,
            confidence=query.confidence,
            against=context.load_model(reference) if reference else None,
            against_column=query.against_column,
            metric=query.metric,
            by=query.by,
        )
    ids = {"model_id": record.id, "against_model_id": reference.id if reference else None}
    return schemas.Evaluation(**dict(evaluation) | ids)


def measure_row_drift(
    context: Context, body: bytes, record: ModelRecord, query: ReadOptions, has_json_type: bool
) -> schemas.Drift:
    model = context.load_model(record)
    rows = _read_rows(context, body, model, query, has_json_type)
    with convert_input_errors(rows.pointers):
        drift = model.drift(rows.table)
    return schemas.Drift(**dict(drift), model_id=record.id)


def _read_rows(
    context: Context,
    body: bytes,
    model: Model,
    options: ReadOptions,
    has_json_type: bool,
    schema: type[schemas.PredictRequest] = schemas.PredictRequest,
) -> _RequestRows:
    """Parse the body as JSON of `schema` if it looks like it, and otherwise as a table file."""
    # Content-Type is only a hint: curl labels every body as a form, and JSON Lines is a file.
    start = _JSON_OBJECT_START.match(body)
    if not start or not (start[1] or (has_json_type and not _JSON_LINES_BOUNDARY.search(body))):
        return _RequestRows(context.read_table(body, options), None, {"y": "", "target": ""})
    if len(body) > (limit_mb := context.settings.max_json_mb) * MB:
        raise ProblemError("too-large", f"The JSON body exceeds the limit of {limit_mb:g} MB.")
    for name in _FILE_OPTIONS:
        if getattr(options, name) is not None:
            raise make_field_error(f"/{name}", f"`{name}` applies to files, but the body is JSON.")
    request = context.parse_json(body, schema, unknown_field_hint=_ROW_FORMAT_HINT)
    if (request.X is None) == (request.records is None):
        raise make_field_error("/X", "Set exactly one of `X` and `records`.")
    X, pointer = (request.records, "/records") if request.X is None else (request.X, "/X")
    pointers = {"X": pointer, "y": "/y", "target": "/y"}
    with convert_input_errors(pointers):
        table = as_table(X, model.input_names)
    if options.date_order is not None:
        for column in table.columns:
            column.date_order = options.date_order
    return _RequestRows(table, getattr(request, "y", None), pointers, X)


def _check_probability_count(model: Model, n_rows: int) -> None:
    if n_rows * len(model.classes) > MAX_PROBABILITIES:
        raise ProblemError(
            "too-large",
            f"{n_rows:,} rows of {len(model.classes)} classes exceed the limit of "
            f"{MAX_PROBABILITIES:,} probabilities. Send fewer rows, or use a batch job.",
        )


def _estimate_row_bytes(model: Model, options: schemas.PredictionOptions) -> int:
    """Return an upper bound on the JSON size of one row's prediction."""
    label_sizes = [len(msgspec.json.encode(label)) + 1 for label in model.classes]
    n_bytes = max(label_sizes, default=_JSON_NUMBER_BYTES) + len(label_sizes) * _JSON_NUMBER_BYTES
    if options.coverage is not None:
        n_bytes += sum(label_sizes) or 2 * _JSON_NUMBER_BYTES
    if options.explain:
        columns = model.encoder.columns
        n_bytes += len(msgspec.json.encode(list(columns))) + (len(columns) + 1) * _JSON_NUMBER_BYTES
    return n_bytes
