"""The worker that runs the tasks of other workers' fits."""

import time

from rq import Queue
from rq.executions import Execution
from rq.job import Job
from rq.worker import WorkerStatus

from workers.processes.base_worker import MONITOR_INTERVAL_S, STORAGE_RETRY_TIMEOUT_S, BaseWorker
from workers.queue.distributed_fit import get_entry_prefix
from workers.queue.jobs import JobManager
from workers.queue.local_workers import LocalWorkers
from workers.queue.runs import Run, current_run
from workers.settings import Settings
from workers.storage.records import JobRecord
from workers.storage.store import Store

_IDLE_TIMEOUT_S = 10
_POLL_INTERVAL_S = 0.02


class TaskWorker(BaseWorker):
    """Uses only the cores that local jobs leave idle. The fit reruns tasks that it abandons."""

    def __init__(self, settings: Settings, local_workers: LocalWorkers, index: int) -> None:
        jobs = JobManager(Store(settings, retry_timeout_s=STORAGE_RETRY_TIMEOUT_S))
        super().__init__(settings, local_workers, jobs, [jobs.queues.fit_tasks])
        self._index = index
        local_workers.set_busy(index, False)

    def handle_entry(self, entry: Job, queue: Queue) -> None:
        """Run a bundle of tasks, unless its fit has ended or no cores are free."""
        job_id, job_entry_id = entry.args[:2]
        job = self.jobs.store.find(JobRecord, job_id)
        if job is None or not job.is_running(job_entry_id):
            self.jobs.queues.remove_entry(self.connection, queue, entry.id)
        elif not self.local_workers.has_free_cores():
            self._requeue_and_suspend(entry, queue)
        else:
            run = Run(self.jobs, job, self.local_workers, started=time.monotonic())
            self.local_workers.set_busy(self._index, True)
            self.run_monitored(entry, queue, run, self._is_preempted)
            self.local_workers.set_busy(self._index, False)
            # RQ cleans up only the child's first entry.
            for execution in self.get_current_executions(refresh=True):
                if abandoned := queue.fetch_job(execution.job_id):
                    self.handle_job_failure(abandoned, queue, execution=execution)

    def perform_job(self, job: Job, queue: Queue, execution: Execution) -> bool:
        """Run in the child, which reuses the loaded training data for the fit's next entries."""
        while super().perform_job(job, queue, execution):
            if (next_entry := self._dequeue_same_fit(queue)) is None:
                return True
            job, execution = next_entry, self.prepare_execution(next_entry)
        return False

    def _dequeue_same_fit(self, queue: Queue) -> Job | None:
        """Return None if another fit's entry is at the head, or after `_IDLE_TIMEOUT_S`."""
        prefix = get_entry_prefix(current_run.get().record)
        deadline = time.monotonic() + _IDLE_TIMEOUT_S
        while time.monotonic() < deadline:
            if not (head := queue.get_job_ids(length=1)):
                time.sleep(_POLL_INTERVAL_S)
            elif not head[0].startswith(prefix):
                return None
            elif queue.remove(head[0]):
                return queue.fetch_job(head[0])
        return None

    def _is_preempted(self) -> bool:
        has_cores = self.local_workers.has_free_cores(self._index)
        return not has_cores or time.monotonic() > self.stop_deadline

    def _requeue_and_suspend(self, entry: Job, queue: Queue) -> None:
        with self.connection.pipeline() as pipe:
            pipe.lrem(queue.intermediate_queue_key, 1, entry.id)
            queue.push_job_id(entry.id, pipe, at_front=True)
            self.set_state(WorkerStatus.SUSPENDED, pipe)
            pipe.execute()
        while not self.local_workers.has_free_cores() and time.monotonic() < self.stop_deadline:
            self.heartbeat()
            time.sleep(MONITOR_INTERVAL_S)
