"""Job state transitions.

Each is one Redis transaction that checks the job's `entry_id`, so a job reaches exactly one final
state however many runs, retries and cancellations race.
"""

import logging
import time
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass

from api_schemas.base import JobStatus
from api_schemas.problems import ProblemError
from workers.logs import log_event
from workers.queue.queues import Queues
from workers.queue.webhooks import schedule_webhook
from workers.storage.blobs import Content
from workers.storage.idempotency import IdempotentRequest
from workers.storage.keys import (
    TOTALS_KEY,
    UNFINISHED_JOBS_KEY,
    make_name_version_key,
    make_readers_key,
    make_record_key,
    make_unfinished_key,
)
from workers.storage.names import DeferredWrites, NameRegistry
from workers.storage.records import DatasetRecord, JobRecord, ModelRecord, NameRecord, QueueName
from workers.storage.redis_client import Client
from workers.storage.store import Store

CHANGES_CHANNEL = "riskhull:changes"
# A stale run may keep writing blobs until its worker detects that it is stale.
_STALE_RUN_TTL_S = 30


@dataclass(frozen=True)
class NameChange:
    """A fit's promotion decision, and the model that the name pointed to when it was made."""

    previous_model_id: str | None
    promoted: bool


class NameMovedError(Exception):
    """The name has been assigned or deleted since the `NameChange` was decided."""


class JobManager:
    """The jobs of all owners, in one store."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.queues = Queues(store.redis)

    def list_unfinished(self) -> list[JobRecord]:
        return self.store.find_all(JobRecord, self.store.redis.smembers(UNFINISHED_JOBS_KEY))

    def submit(
        self,
        job: JobRecord,
        blobs: Mapping[str, Content],
        *,
        new_dataset: DatasetRecord | None = None,
        idempotency: IdempotentRequest | None = None,
    ) -> JobRecord:
        """Store and enqueue a job, or return the existing job for the idempotency key."""
        store = self.store

        def insert(pipe: Client) -> None:
            self._check_queue_limit(pipe, job.owner)
            store.check_quota(pipe, job.owner, sum(map(len, blobs.values())))
            dependencies = (DatasetRecord, job.dataset_id), (ModelRecord, job.model_id)
            for record_type, record_id in dependencies:
                if record_id and new_dataset is None:
                    pipe.watch(make_record_key(record_type, record_id))
                    store.get(record_type, record_id, job.owner, pipe)
            start_tag = self.queues.get_next_start_tag(pipe, job.owner, job.queue_name)
            pipe.multi()
            if new_dataset is not None:
                store.add(pipe, new_dataset)
            self.enqueue(pipe, job, start_tag=start_tag)

        stored_job = store.create(job, blobs, idempotency, insert, make_unfinished_key(job.owner))
        if stored_job.id == job.id:
            log_event("job queued", job_id=job.id, method=job.method, queue=job.queue_name)
        return stored_job

    def enqueue(self, pipe: Client, job: JobRecord, *, start_tag: int | None) -> None:
        """Buffer the commands that add a queued job, without checking any limit."""
        for record_id in job.dependency_ids:
            pipe.sadd(make_readers_key(record_id), job.id)
        pipe.sadd(UNFINISHED_JOBS_KEY, job.id)
        pipe.sadd(make_unfinished_key(job.owner), job.id)
        self.queues.enqueue_entry(pipe, job, start_tag=start_tag)
        self.store.add(pipe, job)

    def _check_queue_limit(self, pipe: Client, owner: str) -> None:
        limit = self.store.settings.max_unfinished_jobs
        if pipe.scard(make_unfinished_key(owner)) >= limit:
            raise ProblemError(
                "queue-full",
                f"This key has reached its limit of {limit} unfinished jobs. Try again later.",
                headers={"Retry-After": "5"},
            )

    def _update_job(
        self,
        job_id: str,
        entry_id: str | None,
        update: Callable[[Client, JobRecord], None],
        *watched: str,
        prepare: Callable[[Client], None] = lambda pipe: None,
        is_final: bool = False,
    ) -> JobRecord | None:
        """Update an unfinished job if `entry_id` matches or is None. Return its current record.

        `prepare` runs before MULTI. An `is_final` update commits even at `maxmemory`, because a
        full Redis could not drain otherwise.
        """

        def transaction(pipe: Client) -> JobRecord | None:
            job = self.store.find(JobRecord, job_id, pipe)
            if job is not None and not job.is_finished and entry_id in (None, job.entry_id):
                prepare(pipe)
                pipe.multi()
                update(pipe, job)
                self.store.save(pipe, job)
                pipe.publish(CHANGES_CHANNEL, job_id)
            return job

        key = make_record_key(JobRecord, job_id)
        return self.store.run_transaction(transaction, key, *watched, even_if_full=is_final)

    def claim(self, job_id: str, entry_id: str, worker: str) -> JobRecord | None:
        """Start a run. Return None if `entry_id` is stale."""

        def update(pipe: Client, job: JobRecord) -> None:
            if job.status == "queued":
                self.queues.advance_virtual_time(pipe, job)
                job.status, job.stage, job.worker = "running", "starting", worker
                job.started_at, job.run_id = time.time(), ModelRecord.generate_id()
                job.attempts += 1

        job = self._update_job(job_id, entry_id, update)
        return job if job and (job.status, job.worker) == ("running", worker) else None

    def report_progress(self, run: JobRecord, fraction: float, stage: str) -> None:
        """Record a run's progress, unless the run is stale."""

        def update(pipe: Client, job: JobRecord) -> None:
            job.fraction, job.stage = fraction, stage

        self._update_job(run.id, run.entry_id, update)

    def succeed(
        self,
        run: JobRecord,
        blobs: Mapping[str, Content],
        model: ModelRecord | None = None,
        name_change: NameChange | None = None,
        *,
        written_sizes: Mapping[str, int] | None = None,
    ) -> None:
        """Write the run's blobs, then mark the job as succeeded unless the run is stale.

        `written_sizes` has the size of each blob that the run has already written.
        """
        sizes = {**(written_sizes or {}), **{name: len(content) for name, content in blobs.items()}}
        names, name_writes = NameRegistry(self.store), list[DeferredWrites]()

        def prepare(pipe: Client) -> None:
            name_writes.clear()
            if run.name and model and name_change:
                name = names.find(pipe, run.owner, run.name)
                name = name or NameRecord(owner=run.owner, name=run.name)
                if name.model_id != name_change.previous_model_id:
                    raise NameMovedError
                if name_change.promoted:
                    if names.is_superseded(pipe, run):
                        raise NameMovedError
                    name_writes.append(names.prepare_move(pipe, name, copy(model), job_id=run.id))

        def update(pipe: Client, job: JobRecord) -> None:
            self._finish_job(pipe, job, "succeeded")
            job.fraction, job.stage = 1.0, "done"
            job.has_predictions = job.predictions_blob in sizes
            job.has_parquet = job.parquet_blob in sizes
            job.n_bytes = sum(size for name, size in sizes.items() if name in job.blobs)
            self.store.add_usage(pipe, job.owner, job.n_bytes)
            if model is not None:
                job.model_id, job.risk_estimate = model.id, model.risk_estimate
                job.request, job.riskhull_version = model.request, model.riskhull_version
                self.store.add(pipe, model)
            for writes in name_writes:
                writes()

        try:
            self.store.write_blobs(blobs)
        except ProblemError:
            self.store.garbage.delete_now(sizes)
            raise
        watched = [make_name_version_key(run.owner)] if name_change else []
        job = self._update_job(
            run.id, run.entry_id, update, *watched, prepare=prepare, is_final=True
        )
        if job is not None and job.run_id != run.run_id:
            self.store.garbage.delete_now(sizes)
        _log_state(job)

    def fail(self, run: JobRecord, error: ProblemError) -> None:
        """Mark the job as failed, unless the run is stale."""

        def update(pipe: Client, job: JobRecord) -> None:
            self._finish_job(pipe, job, "failed")
            job.error = error.problem.model_dump()

        job = self._update_job(run.id, run.entry_id, update, is_final=True)
        _log_state(job, problem=error.problem.type)

    def cancel(self, job_id: str) -> JobRecord | None:
        """Cancel a job unless it has finished. Return its current record."""

        def update(pipe: Client, job: JobRecord) -> None:
            self._finish_job(pipe, job, "canceled")

        _log_state(job := self._update_job(job_id, None, update, is_final=True))
        return job

    def requeue(
        self,
        run: JobRecord,
        *,
        queue_name: QueueName | None = None,
        crashed: bool = False,
        last_error: ProblemError | None = None,
    ) -> None:
        """Requeue a job at the front of its queue, or in fair order in the queue `queue_name`.

        Only a crash consumes an attempt. After the last attempt the job fails, with `last_error`
        if the cause is known.
        """
        if crashed and run.attempts >= self.store.settings.max_attempts:
            detail = (
                f"The process that ran this job died on each of {run.attempts} attempts. "
                "The machine may be short of memory: try fewer rows or columns."
            )
            self.fail(run, last_error or ProblemError("worker-lost", detail))
            return
        start_tag = None
        if queue_name:
            start_tag = self.queues.get_next_start_tag(self.store.redis, run.owner, queue_name)

        def update(pipe: Client, job: JobRecord) -> None:
            if job.status != run.status:
                return
            if job.status == "running" and not crashed:
                job.attempts -= 1
            self._invalidate_run(pipe, job)
            job.status, job.stage, job.fraction = "queued", "queued", 0.0
            job.queue_name, job.worker, job.started_at = queue_name or job.queue_name, None, None
            self.queues.enqueue_entry(pipe, job, start_tag=start_tag)
            pipe.hincrby(TOTALS_KEY, "requeued")

        job = self._update_job(run.id, run.entry_id, update)
        _log_state(job, level=logging.WARNING, crashed=crashed)

    def _invalidate_run(self, pipe: Client, job: JobRecord) -> None:
        if job.status == "queued":
            self.queues.remove_entry(pipe, self.queues.by_name[job.queue_name], job.entry_id)
        self.store.garbage.schedule(pipe, job.run_blobs, delay_s=_STALE_RUN_TTL_S)
        job.run_id = None

    def _finish_job(self, pipe: Client, job: JobRecord, status: JobStatus) -> None:
        if status != "succeeded":
            self._invalidate_run(pipe, job)
        self.store.garbage.schedule(pipe, job.blobs)
        self.store.add_usage(pipe, job.owner, -job.n_bytes)
        job.status, job.stage, job.finished_at, job.n_bytes = status, status, time.time(), 0
        pipe.srem(UNFINISHED_JOBS_KEY, job.id)
        pipe.srem(make_unfinished_key(job.owner), job.id)
        for record_id in job.dependency_ids:
            pipe.srem(make_readers_key(record_id), job.id)
        if job.webhook_url:
            schedule_webhook(pipe, job, job.finished_at)
        pipe.hincrby(TOTALS_KEY, status)
        if job.started_at is not None:
            pipe.hincrbyfloat(TOTALS_KEY, "queued_s", job.started_at - job.created_at)
            pipe.hincrbyfloat(TOTALS_KEY, "running_s", job.finished_at - job.started_at)


def _log_state(job: JobRecord | None, level: int = logging.INFO, **fields: object) -> None:
    if job is not None:
        fields |= {"job_id": job.id, "request_id": job.request_id, "attempts": job.attempts}
        log_event(f"job {job.status}", level=level, exc_info=False, **fields)
