"""The worker that runs jobs."""

import time

from rq import Queue
from rq.job import Job

from workers.processes.base_worker import STORAGE_RETRY_TIMEOUT_S, BaseWorker
from workers.queue.distributed_fit import clean_up_distributed_fit
from workers.queue.jobs import JobManager
from workers.queue.local_workers import LocalWorkers
from workers.queue.queues import QUEUE_NAMES, SMALL_JOB_SECONDS
from workers.queue.runs import Run
from workers.settings import Settings
from workers.storage.records import JobRecord
from workers.storage.store import Store


class JobWorker(BaseWorker):
    """The worker with `index=None` is reserved for small jobs."""

    def __init__(self, settings: Settings, local_workers: LocalWorkers, index: int | None) -> None:
        jobs = JobManager(Store(settings, retry_timeout_s=STORAGE_RETRY_TIMEOUT_S))
        queue_names = ("small",) if index is None else QUEUE_NAMES
        queues = [jobs.queues.by_name[name] for name in queue_names]
        super().__init__(settings, local_workers, jobs, queues)
        self._index = index
        self._set_busy(False)

    def handle_entry(self, entry: Job, queue: Queue) -> None:
        """Claim and run a job. Fail or requeue it if the child exits without finishing it."""
        job = self.jobs.claim(entry.args[0], entry.id, self.name)
        if job is None:
            self.jobs.queues.remove_entry(self.connection, queue, entry.id)
            return
        run = Run(self.jobs, job, self.local_workers, started=time.monotonic())
        is_preempted = False

        def should_stop() -> bool:
            nonlocal is_preempted
            if time.monotonic() > self.stop_deadline:
                return True
            # A job that was misclassified as small must not block the small queue.
            if self._index is None and time.monotonic() - run.started > SMALL_JOB_SECONDS:
                is_preempted = self.jobs_without_retry.queues.by_name["small"].count > 0
            return is_preempted

        self._set_busy(job.queue_name == "large")
        limit_error = self.run_monitored(entry, queue, run, should_stop)
        self._set_busy(False)
        latest = self.jobs.store.find(JobRecord, job.id)
        if latest is not None and latest.is_running(job.entry_id):
            if limit_error:
                self.jobs.fail(job, limit_error)
            elif is_preempted:
                self.jobs.requeue(job, queue_name="large")
            else:
                self.jobs.requeue(job, crashed=time.monotonic() < self.stop_deadline)
        if job.queue_name == "large":
            clean_up_distributed_fit(self.jobs, job)

    def _set_busy(self, is_busy: bool) -> None:
        if self._index is not None:
            self.local_workers.set_busy(self._index, is_busy)
