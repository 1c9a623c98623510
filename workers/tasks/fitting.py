"""A fit job: from a stored table to a stored model, its result and its promotion."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from api_schemas.jobs import JobResult, NameDecision, Timing
from api_schemas.problems import ProblemError
from riskhull.core.errors import ModelFileError
from riskhull.core.runtime import Runtime
from riskhull.inspection.promotion import challenge
from riskhull.methods import make_estimator
from riskhull.model import Model
from riskhull.pipeline.estimator import Estimator
from riskhull.pipeline.out_of_fold import OutOfFoldPredictions
from riskhull.schema.schema import Schema
from riskhull.tables.column import Column
from riskhull.tables.table import Table
from workers.predictions.columns import get_prediction_columns
from workers.predictions.files import BLOCK_VALUE_COUNT, format_blocks
from workers.queue.distributed_fit import DistributedRuntime
from workers.queue.job_factory import record_request
from workers.queue.jobs import NameChange, NameMovedError
from workers.queue.runs import Run
from workers.storage.documents import dump_document, load_document
from workers.storage.names import NameRegistry
from workers.storage.records import RISKHULL_VERSION, ModelRecord


def fit_model(run: Run) -> None:
    job = run.record
    assert job.started_at is not None
    X, y = run.load_table().split_target(job.target)
    schema = None
    if job.has_schema:
        schema = load_document(Schema, run.jobs.store.blobs.read(job.schema_blob))
    with run.track_progress() as progress:
        start = time.monotonic()
        estimator = make_estimator(job.specs, job.options)
        estimator.fit(X, y, runtime=_make_runtime(run, progress), schema=schema)
    timing = Timing(queued_s=job.started_at - job.created_at, fit_s=time.monotonic() - start)
    model_file = estimator.model_.to_bytes()
    model = _make_model_record(run, estimator, len(model_file))
    result = JobResult(**dict(estimator.result_), model_id=model.id, timing=timing)
    predictions_csv = format_out_of_fold_csv(estimator.out_of_fold_)
    blobs = {model.blob: model_file, job.predictions_blob: predictions_csv}
    # If the name is reassigned concurrently, repeat the decision against its new model.
    while True:
        with suppress(NameMovedError):
            change = None
            if job.name is not None:
                result.promotion = decision = _decide_promotion(run, estimator, X, y)
                change = NameChange(decision.previous_model_id, promoted=decision.promoted)
            blobs[job.result_blob] = dump_document(result)
            return run.jobs.succeed(job, blobs, model, change)


def format_out_of_fold_csv(predictions: OutOfFoldPredictions) -> bytes:
    batches = predictions.iter_batches(BLOCK_VALUE_COUNT // max(len(predictions.model.classes), 2))
    blocks = (get_prediction_columns(batch.prediction, batch.rows.tolist()) for batch in batches)
    return format_blocks(blocks, "csv")


def _make_runtime(run: Run, progress: Callable[[float, str], None]) -> Runtime:
    job = run.record
    limits = run.jobs.store.settings.job_threads, job.memory_mb, progress, run.started
    # Deadlines of a time budget use this machine's monotonic clock, so such fits stay local.
    is_distributed = job.queue_name == "large" and not job.options.get("time_budget_s")
    return DistributedRuntime(*limits, run=run) if is_distributed else Runtime(*limits)


def _make_model_record(run: Run, estimator: Estimator, n_bytes: int) -> ModelRecord:
    job, result = run.record, estimator.result_
    assert job.run_id is not None
    assert estimator.model_.request is not None
    record_request(job, estimator.model_.request)
    job.riskhull_version = RISKHULL_VERSION
    return ModelRecord(
        id=job.run_id,
        owner=job.owner,
        created_at=time.time(),
        n_bytes=n_bytes,
        job_id=job.id,
        method=estimator.model_.method,
        task=result.task,
        target=job.target,
        risk_estimate=result.diagnostics.risk_estimate.model_dump(mode="json"),
        **job.get_lineage(),
    )


def _decide_promotion(run: Run, estimator: Estimator, X: Table, y: Column) -> NameDecision:
    """Test the new model against the name's current model, if `promote` requires it."""
    job, store = run.record, run.jobs.store
    assert job.name is not None
    names = NameRegistry(store)
    current_model = names.find_model(job.owner, job.name)
    previous_id = current_model.id if current_model else None
    decide = partial(NameDecision, name=job.name, previous_model_id=previous_id, comparison=None)
    if names.is_superseded(store.redis, job):
        reason = "The name was assigned or deleted by a request made after this job was submitted."
        return decide(promoted=False, reason=reason)
    if current_model is None:
        return decide(promoted=True, reason="The name pointed at no model.")
    if job.promote == "always":
        return decide(promoted=True, reason="`promote` is `always`, so no test was made.")
    try:
        content = store.read_blob(current_model, current_model.blob)
    except ProblemError:
        raise NameMovedError from None  # Only a model without a name can have been deleted.
    try:
        outcome = challenge(estimator, X, y, Model.from_bytes(content))
    except ModelFileError as error:
        return decide(promoted=False, reason=f"The two models could not be compared. {error}")
    return decide(promoted=outcome.promoted, reason=outcome.reason, comparison=outcome.comparison)
