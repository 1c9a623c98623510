"""Job records for validated requests."""

import time
from typing import Any

from api_schemas.fit_options import Options
from api_schemas.problems import ProblemError
from riskhull.methods.comparison import MethodComparison
from riskhull.model import Model
from workers.logs import request_id
from workers.queue.queues import SMALL_JOB_SECONDS
from workers.settings import Settings
from workers.storage.records import (
    RISKHULL_VERSION,
    DatasetRecord,
    JobRecord,
    ModelRecord,
    QueueName,
)
from workers.storage.store import Store

_SMALL_JOB_ROWS = 2_000
_SMALL_JOB_VALUES = 200_000


def make_fit_job(
    settings: Settings,
    owner: str,
    *,
    specs: list[Options],
    options: Options,
    target: str,
    n_rows: int,
    n_columns: int,
    dataset_id: str | None = None,
    **fields: Any,
) -> JobRecord:
    """`specs` has each method's name and own options. `options` applies to all methods.

    `fields` are further fields of the record, such as `name`.
    """
    is_long = (options.get("time_budget_s") or 0) > SMALL_JOB_SECONDS
    is_long |= any(spec.get("preset") == "best" for spec in specs)
    return _make_job(
        settings,
        owner,
        method=specs[0]["name"] if len(specs) == 1 else MethodComparison.name,
        specs=specs,
        options=options,
        dataset_id=dataset_id,
        target=target,
        queue_name="large" if is_long else _select_queue(n_rows * len(specs), n_columns),
        n_rows=n_rows,
        **fields,
    )


def make_batch_job(
    settings: Settings,
    owner: str,
    *,
    model: ModelRecord,
    dataset: DatasetRecord,
    options: Options,
    **fields: Any,
) -> JobRecord:
    """`options` are the keyword arguments of `Model.predict`."""
    return _make_job(
        settings,
        owner,
        kind="predict",
        method=model.method,
        options=options,
        dataset_id=dataset.id,
        target=model.target or "",
        model_id=model.id,
        name=model.name,
        queue_name=_select_queue(dataset.n_rows, dataset.n_columns),
        **fields,
    )


def get_recipe(store: Store, record: ModelRecord, model: Model) -> tuple[list[Options], Options]:
    """Return the specs and options with which a model was fitted, for a refit."""
    options = {"task": model.task} | (model.recipe["options"] if model.recipe else {})
    if job := store.find(JobRecord, record.job_id):
        return job.specs, options | job.options
    if model.recipe is not None:
        return model.recipe["specs"], options
    raise ProblemError(
        "conflict",
        "This model's file does not store its fit options, and its job has been deleted. "
        "Use /v1/fit to fit it again.",
    )


def record_request(job: JobRecord, used_options: Options) -> None:
    """Add the options that a fit uses to `job.request`, in the form of a job request."""
    request: Options = (job.request or {}) | used_options | {"target": job.target}
    if len(request["methods"]) == 1:
        request["method"] = request.pop("methods")[0]
    job.request = request


def attach_dataset(job: JobRecord, dataset: DatasetRecord) -> None:
    """Make `dataset` the job's table, and copy its lineage."""
    job.dataset_id, job.dataset_sha256, job.filename = dataset.id, dataset.sha256, dataset.filename
    job.n_rows, job.read_options = dataset.n_rows, dataset.read_options
    job.request = (job.request or {}) | dataset.used_read_options


def _select_queue(n_rows: int, n_columns: int) -> QueueName:
    is_small = n_rows <= _SMALL_JOB_ROWS and n_rows * n_columns <= _SMALL_JOB_VALUES
    return "small" if is_small else "large"


def _make_job(settings: Settings, owner: str, **fields: Any) -> JobRecord:
    return JobRecord(
        id=JobRecord.generate_id(),
        owner=owner,
        created_at=time.time(),
        memory_mb=settings.job_memory_mb,
        request_id=request_id.get(),
        riskhull_version=RISKHULL_VERSION,
        **fields,
    )
