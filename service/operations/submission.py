"""Validation and queueing of jobs. Nothing is stored until the whole request is valid."""

import hashlib
from contextlib import closing

import msgspec
import numpy as np

from api_schemas import jobs as schemas
from api_schemas.fit_options import Options, get_job_options, parse_method_specs
from api_schemas.jobs import FitQuery, JobRequest
from api_schemas.problems import make_field_error
from riskhull.core.options import JOB_OPTION_NAMES
from riskhull.core.runtime import Runtime
from riskhull.methods import make_estimator
from riskhull.metrics.factory import IMPLIED_METRICS
from riskhull.schema.schema import Schema
from riskhull.tables.sources import as_column, as_table
from riskhull.tables.table import Table
from service.compute.context import Context
from service.http.errors import convert_input_errors
from service.operations.datasets import Upload, load_dataset, read_upload, serialize_dataset
from workers.queue.job_factory import (
    attach_dataset,
    get_recipe,
    make_batch_job,
    make_fit_job,
    record_request,
)
from workers.queue.webhooks import check_url_allowed
from workers.storage.dataset_chunks import iter_dataset_chunks
from workers.storage.documents import dump_document
from workers.storage.idempotency import IdempotentRequest
from workers.storage.names import check_name
from workers.storage.objects import resolve_object
from workers.storage.records import DatasetRecord, JobRecord, ModelRecord
from workers.storage.table_blob import dump_table

# Options are part of the job record, which Redis keeps in memory.
_MAX_STORED_OPTION_BYTES = 200_000
_BATCH_DRY_RUN_ROWS = 100
_INLINE_POINTERS = {"X": "/data/X", "y": "/data/y"}


def submit_fit(
    context: Context, body: bytes, query: FitQuery, idempotency: IdempotentRequest | None
) -> JobRecord:
    """Store the body as a data set, and queue a fit on it."""
    specs, options = parse_method_specs(query), get_job_options(query)
    upload, pointers = read_upload(context, body, query), {"methods": "/method"}
    job = _plan_fit(context, upload.table, query.target, specs, options, query, pointers)
    return _submit_with_dataset(context, job, upload, idempotency)


def submit_refit(
    context: Context,
    body: bytes,
    record: ModelRecord,
    query: schemas.RefitQuery,
    idempotency: IdempotentRequest | None,
) -> JobRecord:
    """Like `submit_fit`, with the model's target, schema, methods and options as defaults."""
    model = context.load_model(record)
    specs, options = get_recipe(context.store, record, model)
    overrides = query.model_dump(include=set(JOB_OPTION_NAMES), exclude_none=True)
    options = _override_options(options, overrides)
    upload = read_upload(context, body, query, record.read_options)
    schema, pointers = model.encoder.input_schema, {"y": "", "target": ""}
    job = _plan_fit(
        context, upload.table, model.target.name, specs, options, query, pointers, schema
    )
    job.tags = record.tags if query.tags is None else query.tags
    return _submit_with_dataset(context, job, upload, idempotency, schema)


def submit_json_fit(
    context: Context, body: bytes, idempotency: IdempotentRequest | None
) -> JobRecord | JobRequest:
    """Queue a fit on inline data.

    A request with a `dataset_id` is only parsed, because that data set's size selects the subpool.
    """
    request = context.parse_json(body, JobRequest)
    if (request.data is None) == (request.dataset_id is None):
        raise make_field_error("/data", "Set exactly one of `data` and `dataset_id`.")
    if (request.target is None) != (request.dataset_id is None):
        detail = "`dataset_id` requires `target`, the column to predict; `data` takes `y` instead."
        raise make_field_error("/target", detail)
    if request.data is None:
        return request
    table = _make_inline_table(request.data)
    job = _plan_json_fit(context, table, table.names[-1], request, _INLINE_POINTERS)
    blobs = {job.input_blob: dump_table(table)}
    job.n_bytes = len(blobs[job.input_blob])
    job.dataset_sha256 = hashlib.sha256(blobs[job.input_blob]).hexdigest()
    return context.jobs.submit(job, blobs, idempotency=idempotency)


def submit_dataset_fit(
    context: Context,
    dataset: DatasetRecord,
    request: JobRequest,
    idempotency: IdempotentRequest | None,
) -> JobRecord:
    assert request.target is not None
    table = load_dataset(context, dataset)
    job = _plan_json_fit(context, table, request.target, request, {"X": "/dataset_id"})
    attach_dataset(job, dataset)
    return context.jobs.submit(job, {}, idempotency=idempotency)


def submit_batch(
    context: Context,
    record: ModelRecord,
    dataset: DatasetRecord,
    request: schemas.BatchRequest,
    idempotency: IdempotentRequest | None,
) -> JobRecord:
    """Queue a prediction job after a dry run on the first rows."""
    check_url_allowed(request.webhook_url, context.settings)
    if request.output_url is not None:
        resolve_object(context.settings, context.owner, request.output_url, "write")
    options, keep = request.to_predict_kwargs(), list(dict.fromkeys(request.keep or ()))
    with (
        convert_input_errors({"X": "/dataset_id"}),
        closing(iter_dataset_chunks(context.store, dataset, keep)) as chunks,
    ):
        table = next(chunks).table
        n_rows = min(table.n_rows, 1 if request.explain else _BATCH_DRY_RUN_ROWS)
        context.load_model(record).predict(table.take(np.arange(n_rows)), **options)
    job = make_batch_job(
        context.settings,
        context.owner,
        model=context.store.get(ModelRecord, record.id, context.owner),
        dataset=dataset,
        options=options,
        keep=keep,
        row_numbers=request.row_numbers,
        output_url=request.output_url,
        request=request.model_dump(exclude={"dataset_id", "tags", "webhook_url"}),
        tags=request.tags or {},
        webhook_url=request.webhook_url,
    )
    attach_dataset(job, dataset)
    return context.jobs.submit(job, {}, idempotency=idempotency)


def _submit_with_dataset(
    context: Context,
    job: JobRecord,
    upload: Upload,
    idempotency: IdempotentRequest | None,
    schema: Schema | None = None,
) -> JobRecord:
    dataset, blobs = serialize_dataset(context.owner, upload)
    attach_dataset(job, dataset)
    if schema is not None:
        blobs[job.schema_blob] = dump_document(schema)
        job.has_schema, job.n_bytes = True, len(blobs[job.schema_blob])
    return context.jobs.submit(job, blobs, new_dataset=dataset, idempotency=idempotency)


def _override_options(options: Options, overrides: Options) -> Options:
    """A query cannot unset an option, so a new metric drops the options of other metrics."""
    metrics = [overrides.get("metric"), *map(IMPLIED_METRICS.get, overrides)]
    if (metric := next(filter(None, metrics), None)) is not None:
        stale = {"metric", *(name for name, other in IMPLIED_METRICS.items() if other != metric)}
        options = {name: value for name, value in options.items() if name not in stale}
    return options | overrides


def _make_inline_table(data: schemas.InlineData) -> Table:
    """The target becomes the last column, under a name that no feature has."""
    if not data.X:
        raise make_field_error("/data/X", "`X` has no rows. Send the rows as a list of lists.")
    if len(data.y or ()) != len(data.X):
        detail = f"`X` has {len(data.X)} rows, but `y` has {len(data.y or ())} values."
        raise make_field_error("/data/y", detail)
    if data.feature_names is not None and len(data.feature_names) != len(data.X[0]):
        detail = f"Expected {len(data.X[0])} `feature_names`, but got {len(data.feature_names)}."
        raise make_field_error("/data/feature_names", detail)
    with convert_input_errors(_INLINE_POINTERS):
        features, target = as_table(data.X, data.feature_names), "y"
        while features.find(target) is not None:
            target += "'"
        return features.with_columns([*features.columns, as_column(data.y, target)])


def _plan_json_fit(
    context: Context, table: Table, target: str, request: JobRequest, pointers: dict[str, str]
) -> JobRecord:
    if request.methods is not None and "method" in request.model_fields_set:
        raise make_field_error("/methods", "Set either `method` or `methods`, not both.")
    methods, pointers = request.methods or [request.method], dict(pointers)
    # Reversed, so that an option that several methods have points at the first of them.
    for index, method in reversed(list(enumerate(methods))):
        prefix = f"/methods/{index}" if request.methods else "/method"
        pointers |= {option: f"{prefix}/{option}" for option in type(method).model_fields}
    specs = [method.model_dump(exclude_defaults=True) for method in methods]
    return _plan_fit(context, table, target, specs, get_job_options(request), request, pointers)


def _plan_fit(
    context: Context,
    table: Table,
    target: str,
    specs: list[Options],
    options: Options,
    request: schemas.CompletionOptions,
    pointers: dict[str, str],
    schema: Schema | None = None,
) -> JobRecord:
    """Validate a fit, and return its job record without storing it."""
    check_url_allowed(request.webhook_url, context.settings)
    if request.name is not None:
        check_name(request.name)
    elif request.promote == "if_better":
        raise make_field_error("/promote", "`promote=if_better` requires `name`.")
    if len(msgspec.json.encode([specs, options])) > _MAX_STORED_OPTION_BYTES:
        detail = f"The options exceed the limit of {_MAX_STORED_OPTION_BYTES:,} bytes."
        raise make_field_error("", detail, kind="too-large")
    with convert_input_errors(pointers):
        X, y = table.split_target(target)
        runtime = Runtime(threads=1, memory_mb=context.settings.job_memory_mb)
        estimator = make_estimator(specs, options)
        plan = estimator.plan(X, y, runtime=runtime, schema=schema)
    job = make_fit_job(
        context.settings,
        context.owner,
        specs=specs,
        options=options,
        target=y.name,
        n_rows=table.n_rows,
        n_columns=len(table.names),
        name=request.name,
        tags=request.tags or {},
        promote=request.promote or "always",
        webhook_url=request.webhook_url,
    )
    record_request(job, estimator.get_request(plan))
    return job
