"""Distribution of one large fit's tasks over several workers.

If the tasks run long enough and a task worker is available, the pending ones are enqueued as RQ
jobs. The fit keeps working through its own list, and reclaims each job that is still queued when
it gets there. So it never depends on the queue, and a task worker's death costs only time.
"""

import logging
import math
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import batched
from typing import Any
from weakref import ref

from rq.job import Job, JobStatus

from riskhull.core.runtime import Runtime, limit_blas_threads
from riskhull.core.serialization import deserialize, serialize
from riskhull.training.data import TrainingData
from riskhull.training.tasks import FitTask
from workers.logs import log_event
from workers.queue.jobs import JobManager
from workers.queue.queues import FAILURE_TTL_S, NO_TIMEOUT
from workers.queue.runs import Run
from workers.storage.records import JobRecord
from workers.storage.store import Store

_DISTRIBUTE_AFTER_S = 0.2
_POLL_INTERVAL_S = 0.02
# Each RQ job costs Redis several disk writes, so tasks are bundled when there are many.
_BUNDLES_PER_WORKER = 32


def _get_input_blob(name: str) -> str:
    return f"tasks/{name}"


def _get_result_blob(task_name: str) -> str:
    return f"tasks/{task_name}.outcome"


def get_entry_prefix(job: JobRecord) -> str:
    """Return the common prefix of a run's task entry ids and task blob names."""
    return f"{job.run_id}-"


@lru_cache(maxsize=1)
def _load_training_data(store: Store, name: str, threads: int, memory_mb: int) -> TrainingData:
    """The cache keeps the data, and what tasks derive from it, for the process's next bundle."""
    data = deserialize(TrainingData, store.blobs.read(_get_input_blob(name)))
    return replace(data, runtime=Runtime(threads, memory_mb))


def run_bundle(run: Run, data_name: str, tasks: list[list[str]], threads: int) -> None:
    """Run tasks on a task worker. Each of `tasks` is a class name and a task name."""
    store = run.jobs.store
    threads = min(threads, store.settings.job_threads)
    data = _load_training_data(store, data_name, threads, run.record.memory_mb)

    def run_task(task_reference: list[str]) -> None:
        class_name, name = task_reference
        task = deserialize(FitTask.registry[class_name], store.blobs.read(_get_input_blob(name)))
        store.blobs.write(_get_result_blob(name), serialize(task.run(data)), durable=False)

    with limit_blas_threads():
        data.runtime.map(run_task, tasks)


def clean_up_distributed_fit(jobs: JobManager, job: JobRecord) -> None:
    """Remove a run's task entries and blobs, however the run ended."""
    store, queue, prefix = jobs.store, jobs.queues.fit_tasks, get_entry_prefix(job)
    if blobs := store.garbage.list_names(_get_input_blob(prefix)):
        with store.redis.pipeline() as pipe:
            for entry_id in queue.get_job_ids():
                if entry_id.startswith(prefix):
                    jobs.queues.remove_entry(pipe, queue, entry_id)
            # A task worker may keep writing until it detects that the run has ended.
            store.garbage.schedule(pipe, blobs, delay_s=5)
            pipe.execute()


@dataclass(frozen=True, kw_only=True)
class DistributedRuntime(Runtime):
    """A runtime that also runs a fit's tasks on task workers."""

    run: Run
    uploaded_data: list[tuple[ref[TrainingData], str]] = field(default_factory=list)

    def execute_tasks(
        self, data: TrainingData, tasks: Sequence[FitTask], report: Callable[[int], None]
    ) -> list[Any]:
        if len(tasks) <= self.threads:
            return super().execute_tasks(data, tasks, report)
        return _TaskExecutor(self, data, tasks, report).execute()


@dataclass
class _Bundle:
    """Tasks that are enqueued as one RQ job."""

    entry_id: str
    indices: Sequence[int]
    is_reclaimed: bool | None = None
    """None until the fit has tried to reclaim the bundle."""


class _TaskExecutor:
    """The state of one call of `DistributedRuntime.execute_tasks`."""

    def __init__(
        self,
        runtime: DistributedRuntime,
        data: TrainingData,
        tasks: Sequence[FitTask],
        report: Callable[[int], None],
    ) -> None:
        self._runtime, self._data, self._tasks, self._report = runtime, data, tasks, report
        self._job, self._store = runtime.run.record, runtime.run.jobs.store
        self._queues = runtime.run.jobs.queues
        self._name = get_entry_prefix(self._job) + secrets.token_hex(4)
        self._ttl_s = int(self._store.settings.job_timeout_s) + 60
        self._results: dict[int, Any] = {}
        self._pending = set(range(len(tasks)))
        self._bundle_by_index: dict[int, _Bundle] = {}
        self._bundles: list[_Bundle] = []
        self._lock = threading.Lock()

    def execute(self) -> list[Any]:
        start, done_event = time.monotonic(), threading.Event()
        threading.Thread(target=self._distribute_tasks, args=(done_event,), daemon=True).start()
        try:
            self._runtime.map(self._run_unless_remote, range(len(self._tasks)))
        finally:
            done_event.set()
        if self._bundles:
            # The timeout covers a task worker that is alive but never finishes.
            timeout_s = self._store.settings.worker_timeout_s + 2 * (time.monotonic() - start)
            self._gather_results(time.monotonic() + timeout_s)
        return [self._results[index] for index in range(len(self._tasks))]

    def _run_unless_remote(self, index: int) -> None:
        with self._lock:
            self._pending.discard(index)
            bundle = self._bundle_by_index.get(index)
            if bundle and bundle.is_reclaimed is None:
                bundle.is_reclaimed = self._reclaim_bundle(bundle)
        if bundle is None or bundle.is_reclaimed:
            self._run_locally(index)

    def _run_locally(self, index: int) -> None:
        self._results[index] = self._tasks[index].run(self._data)
        self._report(len(self._results))

    def _reclaim_bundle(self, bundle: _Bundle) -> bool:
        if was_queued := bool(self._queues.fit_tasks.remove(bundle.entry_id)):
            self._store.redis.delete(Job.key_for(bundle.entry_id))
        return was_queued

    def _distribute_tasks(self, done_event: threading.Event) -> None:
        try:
            uploads = self._runtime.uploaded_data
            data_name = next((name for data, name in uploads if data() is self._data), None)
            # Uploading the data is the main cost, and short tasks would not amortize it.
            delay_s = 0 if data_name else _DISTRIBUTE_AFTER_S
            while not done_event.wait(delay_s) and self._pending:
                delay_s = _DISTRIBUTE_AFTER_S
                if worker_count := self._count_available_workers():
                    if data_name is None:
                        self._upload_inputs({self._name: self._data})
                        uploads.append((ref(self._data), self._name))
                    with self._lock:
                        self._enqueue_bundles(data_name or self._name, worker_count)
                    return
        except Exception:
            message = "task distribution failed"
            log_event(message, level=logging.WARNING, exc_info=True, job_id=self._job.id)

    def _count_available_workers(self) -> int:
        local_workers = self._runtime.run.local_workers
        return sum(
            state != "suspended"
            and (local_workers.has_free_cores() or not local_workers.has_worker(name))
            for name, state in self._queues.get_worker_states(self._queues.fit_tasks).items()
        )

    def _upload_inputs(self, inputs: dict[str, object]) -> None:
        # Deletion is scheduled first, so that nothing leaks if this machine dies.
        blobs = [*map(_get_input_blob, inputs), *map(_get_result_blob, inputs)]
        self._store.garbage.schedule(self._store.redis, blobs, delay_s=self._ttl_s)
        for name, value in inputs.items():
            self._store.blobs.write(_get_input_blob(name), serialize(value), durable=False)

    def _enqueue_bundles(self, data_name: str, worker_count: int) -> None:
        pending, threads, bundles = sorted(self._pending), self._runtime.threads, []
        size = max(threads, math.ceil(len(pending) / (_BUNDLES_PER_WORKER * (worker_count + 1))))
        self._upload_inputs({self._get_task_name(index): self._tasks[index] for index in pending})
        with self._store.redis.pipeline() as pipe:
            for indices in batched(pending, size, strict=False):
                bundles.append(_Bundle(self._get_task_name(indices[0]), indices))
                tasks = [[type(self._tasks[i]).__name__, self._get_task_name(i)] for i in indices]
                self._queues.fit_tasks.enqueue_call(
                    "workers.tasks.run_fit_tasks",
                    args=(self._job.id, self._job.entry_id, data_name, tasks, threads),
                    job_id=bundles[-1].entry_id,
                    description=f"{tasks[0][0]} {indices[0]} to {indices[-1]} of {self._job.id}",
                    timeout=NO_TIMEOUT,
                    ttl=self._ttl_s,
                    result_ttl=self._ttl_s,
                    failure_ttl=FAILURE_TTL_S,
                    pipeline=pipe,
                )
            pipe.execute()
        self._bundles = bundles
        self._bundle_by_index = {index: bundle for bundle in bundles for index in bundle.indices}

    def _get_task_name(self, index: int) -> str:
        return f"{self._name}-{index}"

    def _gather_results(self, deadline: float) -> None:
        """Wait for remote bundles, and run those that fail or pass `deadline` locally."""
        waiting, remote_count = [bundle for bundle in self._bundles if not bundle.is_reclaimed], 0
        while waiting:
            live_workers = self._queues.get_worker_states(self._queues.fit_tasks)
            failed_indices: list[int] = []
            for bundle in list(waiting):
                key = Job.key_for(bundle.entry_id)
                fields = self._store.redis.hmget(key, "status", "worker_name")
                status, worker = ((value or b"").decode() for value in fields)
                if status == JobStatus.FINISHED:
                    self._download_results(bundle)
                    remote_count += len(bundle.indices)
                elif time.monotonic() < deadline and (
                    (status == JobStatus.STARTED and worker in live_workers)
                    or (status == JobStatus.QUEUED and not self._reclaim_bundle(bundle))
                ):
                    continue
                else:
                    failed_indices += bundle.indices
                waiting.remove(bundle)
            self._runtime.map(self._run_locally, failed_indices)
            if waiting:
                time.sleep(_POLL_INTERVAL_S)
        log_event(
            "tasks gathered", job_id=self._job.id, tasks=len(self._tasks), from_helpers=remote_count
        )

    def _download_results(self, bundle: _Bundle) -> None:
        for index in bundle.indices:
            content = self._store.blobs.read(_get_result_blob(self._get_task_name(index)))
            self._results[index] = deserialize(self._tasks[index].result_type, content)
        self._report(len(self._results))
