"""RQ's forking worker, with resource limits on the child and a one-second heartbeat.

RQ runs each entry and maintains its registries and counters. Only public methods are overridden.
"""

import math
import os
import select
import time
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

import psutil
import rq.results  # noqa: F401  RQ would otherwise import it in each child.
from redis import RedisError
from rq import Queue, Worker, worker_registration
from rq.exceptions import StopRequested
from rq.executions import Execution
from rq.job import Job
from rq.serializers import JSONSerializer

from api_schemas.problems import ProblemError
from riskhull.core.limits import MB
from workers import tasks  # noqa: F401  Loaded once here, not in each child.
from workers.errors import make_out_of_memory_error
from workers.processes.linux import init_child_process, maximize_oom_score
from workers.queue.jobs import JobManager
from workers.queue.local_workers import LocalWorkers
from workers.queue.queues import NO_TIMEOUT
from workers.queue.runs import Run, current_run
from workers.settings import Settings
from workers.storage.records import JobRecord
from workers.storage.redis_client import Client, check_writable
from workers.storage.store import Store

MONITOR_INTERVAL_S = 0.1
STORAGE_RETRY_TIMEOUT_S = 120
_HEARTBEAT_INTERVAL_S = 0.9
_EXIT_TIMEOUT_S = 2


class BaseWorker(Worker):
    """Subclasses implement `handle_entry`, which calls `run_monitored`."""

    def __init__(
        self, settings: Settings, local_workers: LocalWorkers, jobs: JobManager, queues: list[Queue]
    ) -> None:
        self.settings, self.local_workers, self.jobs = settings, local_workers, jobs
        # Limits must be enforced during a Redis outage too, so the monitor never retries a call.
        self.jobs_without_retry = JobManager(Store(settings, retry_timeout_s=0))
        self.stop_deadline = math.inf
        self._is_handling = False
        self._last_heartbeat = 0.0
        super().__init__(
            queues,
            name=local_workers.generate_worker_name(),
            connection=jobs.store.redis,
            serializer=JSONSerializer,
            log_job_description=False,
        )

    def handle_entry(self, entry: Job, queue: Queue) -> None:
        """Process a dequeued entry."""
        raise NotImplementedError

    @classmethod
    def serve(cls, settings: Settings, *args: Any) -> None:
        """Work until stopped. RQ exits if Redis is not writable, so wait for that first."""
        redis = Store(settings, retry_timeout_s=0).redis
        while True:
            with suppress(RedisError):
                check_writable(redis)
                break
            time.sleep(_HEARTBEAT_INTERVAL_S)
        redis.close()
        cls(settings, *args).work(logging_level="ERROR")

    def run_monitored(
        self, entry: Job, queue: Queue, run: Run, should_stop: Callable[[], bool]
    ) -> ProblemError | None:
        """Run an entry in a child. Return an error if it is killed for exceeding a limit."""
        self._run, self._should_stop = run, should_stop
        self._limit_error: ProblemError | None = None
        current_run.set(run)
        entry.timeout = NO_TIMEOUT  # The monitor enforces the limit, whatever the entry stores.
        super().execute_job(entry, queue)
        return self._limit_error

    def _monitor_child(self, entry: Job) -> None:
        child = psutil.Process(self.horse_pid)
        while not self._wait_for_exit(MONITOR_INTERVAL_S):
            self._limit_error = self._check_limits(child)
            if self._limit_error or self._is_run_stale() or self._is_stop_requested():
                child.kill()
                return
            self._send_heartbeat(lambda pipe: self._renew_executions(entry, pipe))

    def _renew_executions(self, entry: Job, pipe: Client) -> None:
        """Keep RQ from treating the child's executions as abandoned."""
        for key in self.jobs_without_retry.store.redis.smembers(self.executions_key):
            execution = Execution.from_composite_key(key.decode(), self.connection)
            execution.worker_name = self.name
            execution.heartbeat(entry.started_job_registry, self._heartbeat_ttl_s, pipe)

    def _wait_for_exit(self, timeout_s: float) -> bool:
        return bool(select.select([self._exit_fd], [], [], timeout_s)[0])

    def _check_limits(self, child: psutil.Process) -> ProblemError | None:
        with suppress(psutil.NoSuchProcess):
            if child.memory_info().rss > self.settings.job_memory_mb * MB:
                return make_out_of_memory_error(self.settings)
        if time.monotonic() - self._run.started > self.settings.job_timeout_s:
            return ProblemError(
                "out-of-time",
                f"The job exceeded the time limit of {self.settings.job_timeout_s:g} s. "
                "Set a shorter `time_budget_s`, or increase RISKHULL_JOB_TIMEOUT_S.",
            )
        return None

    def _is_run_stale(self) -> bool:
        try:
            job = self.jobs_without_retry.store.find(JobRecord, self._run.record.id)
        except RedisError:
            return False
        if job is not None and job.status in ("succeeded", "failed"):
            # The child has probably finished the job itself, and is still updating RQ.
            return not self._wait_for_exit(_EXIT_TIMEOUT_S)
        return job is None or not job.is_running(self._run.record.entry_id)

    def _is_stop_requested(self) -> bool:
        with suppress(RedisError):
            return self._should_stop()
        return False

    @property
    def _heartbeat_ttl_s(self) -> int:
        return math.ceil(self.settings.worker_timeout_s)

    def _send_heartbeat(self, add_commands: Callable[[Client], None] = lambda pipe: None) -> None:
        """Heartbeats are rate-limited, because each costs Redis a disk write."""
        if time.monotonic() - self._last_heartbeat > _HEARTBEAT_INTERVAL_S:
            with suppress(RedisError), self.jobs_without_retry.store.redis.pipeline() as pipe:
                # Write the whole worker record, because it expires during an outage.
                pipe.hset(self.key, mapping=self.serialize())
                self.set_state(self.get_state(), pipe)
                worker_registration.register(self, pipe)
                pipe.sadd(Queue.redis_queues_keys, *self.queue_keys())
                super().heartbeat(self._heartbeat_ttl_s, pipe)
                add_commands(pipe)
                pipe.execute()
                self._last_heartbeat = time.monotonic()

    # Overrides of RQ's methods.

    @property
    def dequeue_timeout(self) -> int:
        return 1

    def subscribe(self) -> None:
        """Start no pub/sub thread, as this process forks. Cancellation is read from the record."""

    def heartbeat(self, timeout: int | None = None, pipeline: Any = None) -> None:
        if not self.is_horse:
            self._send_heartbeat()

    def get_heartbeat_ttl(self, job: Job, working_time: float = 0.0) -> int:
        return self._heartbeat_ttl_s

    def request_stop(self, signum: int, frame: FrameType | None) -> None:
        if self.stop_deadline == math.inf:
            self.stop_deadline = time.monotonic() + self.settings.shutdown_grace_s
            if not self._is_handling:
                raise StopRequested

    def teardown(self) -> None:
        self.connection = self.jobs_without_retry.store.redis
        with suppress(RedisError):
            super().teardown()

    def execute_job(self, job: Job, queue: Queue) -> None:
        self._is_handling = True
        self.handle_entry(job, queue)
        self._is_handling = False
        if self.stop_deadline < math.inf:
            raise StopRequested

    def fork_work_horse(self, job: Job, queue: Queue) -> None:
        # The read end reaches EOF as soon as the child exits.
        self._exit_fd, child_fd = os.pipe()
        super().fork_work_horse(job, queue)
        os.close(child_fd)

    def main_work_horse(self, job: Job, queue: Queue) -> None:
        init_child_process("riskhull-job", self.pid or 0)
        maximize_oom_score()
        super().main_work_horse(job, queue)

    def monitor_work_horse(self, job: Job, queue: Queue, execution: Execution) -> None:
        self._monitor_child(job)
        os.close(self._exit_fd)
        super().monitor_work_horse(job, queue, execution)

    def handle_exception(self, job: Job, *exc_info: Any) -> None:
        """Do nothing: the task has already logged its failure."""
