"""Background maintenance: lost jobs, webhooks, garbage and retention. Safe to run concurrently."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from redis import RedisError

from api_schemas.problems import ProblemError
from workers.logs import log_event
from workers.queue.jobs import JobManager
from workers.queue.webhook_sender import WebhookSender
from workers.settings import Settings
from workers.storage.blobs import BlobStoreError
from workers.storage.migrations import migrate_webhooks
from workers.storage.orphans import describe_orphans
from workers.storage.records import DatasetRecord, JobRecord, ModelRecord
from workers.storage.redis_client import check_writable
from workers.storage.store import Store

_SWEEP_INTERVAL_S = 1.0
_WEBHOOK_INTERVAL_S = 0.2


class LostJobMonitor:
    """Requeues jobs whose worker died, before or after claiming them."""

    def __init__(self, jobs: JobManager) -> None:
        self._jobs = jobs
        self._suspects: set[tuple[str, str]] = set()

    def requeue_lost_jobs(self) -> None:
        # A job must appear lost in two consecutive sweeps. Once is normal between a dequeue and
        # its claim, or just after Redis recovers.
        previous_suspects, self._suspects = self._suspects, set()
        # Missing heartbeats mean nothing while Redis refuses writes.
        check_writable(self._jobs.store.redis)
        unfinished = self._jobs.list_unfinished()
        entry_ids = self._jobs.queues.get_queued_entry_ids()
        workers = self._jobs.queues.get_live_workers()
        for job in unfinished:
            is_running = job.status == "running"
            if job.worker in workers if is_running else job.entry_id in entry_ids:
                continue
            self._suspects.add((job.entry_id, job.status))
            if (job.entry_id, job.status) in previous_suspects:
                self._jobs.requeue(job, crashed=is_running)


def delete_expired(store: Store) -> None:
    """Delete records older than `retention_days`, unless an unfinished job depends on them.

    A named model is retained, and so is the job that holds its report.
    """
    if store.settings.retention_days is None:
        return
    cutoff, retained_job_ids = time.time() - store.settings.retention_days * 86_400, set()
    # A model's id is generated when its run starts, so this covers all expired jobs' models.
    for model in store.iter_records(ModelRecord, before=cutoff):
        if model.names:
            retained_job_ids.add(model.job_id)
        elif model.created_at < cutoff:
            with suppress(ProblemError):
                store.delete(ModelRecord, model.id, is_expiry=True)
    for job in store.iter_records(JobRecord, before=cutoff):
        is_expired = job.finished_at is not None and job.finished_at < cutoff
        if is_expired and job.id not in retained_job_ids:
            store.delete(JobRecord, job.id, is_expiry=True)
    for dataset in store.iter_records(DatasetRecord, before=cutoff):
        with suppress(ProblemError):
            store.delete(DatasetRecord, dataset.id, is_expiry=True)


def _report_orphans(store: Store) -> None:
    """This reads every record, which also migrates it."""
    if message := describe_orphans(store):
        log_event(message, level=logging.WARNING)


def _run_logging_errors(task: Callable[[], None]) -> None:
    try:
        task()
    except RedisError, BlobStoreError:
        pass  # Readiness reports an outage.
    except Exception:
        log_event("maintenance failed", level=logging.ERROR, exc_info=True)


def _run_periodically(task: Callable[[], None], interval_s: float) -> None:
    while True:
        _run_logging_errors(task)
        time.sleep(interval_s)


def run_maintenance(settings: Settings) -> None:
    """Run the periodic tasks until the process is stopped."""
    store = Store(settings, retry_timeout_s=0)
    tasks: list[tuple[Callable[[], None], float]] = [
        (store.garbage.collect, _SWEEP_INTERVAL_S),
        (lambda: delete_expired(store), _SWEEP_INTERVAL_S),
        (lambda: migrate_webhooks(store.redis), _SWEEP_INTERVAL_S),
        (WebhookSender(store).send_due, _WEBHOOK_INTERVAL_S),
    ]
    for task in tasks:
        threading.Thread(target=_run_periodically, args=task, daemon=True).start()
    report_orphans = partial(_report_orphans, store)
    threading.Thread(target=_run_logging_errors, args=(report_orphans,), daemon=True).start()
    _run_periodically(LostJobMonitor(JobManager(store)).requeue_lost_jobs, _SWEEP_INTERVAL_S)
