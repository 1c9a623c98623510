"""The context of one attempt at a job."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass

from redis import RedisError

from riskhull.tables.table import Table
from workers.queue.jobs import JobManager
from workers.queue.local_workers import LocalWorkers
from workers.storage.records import DatasetRecord, JobRecord
from workers.storage.table_blob import load_table

_PROGRESS_INTERVAL_S = 0.25


@dataclass(frozen=True)
class Run:
    """Passed by the worker to its forked child through `current_run`."""

    jobs: JobManager
    record: JobRecord
    local_workers: LocalWorkers
    started: float

    def load_table(self) -> Table:
        """Load the job's rows, from its data set or its inline input."""
        job, store = self.record, self.jobs.store
        blob = job.input_blob
        if job.dataset_id:
            blob = store.get(DatasetRecord, job.dataset_id, job.owner).table_blob
        return load_table(store.blobs.read(blob))

    @contextmanager
    def track_progress(self) -> Iterator[Callable[[float, str], None]]:
        """Yield a progress callback. A thread writes the updates, so the job never blocks on it."""
        latest = (0.0, "starting")
        done_event = threading.Event()

        def set_progress(fraction: float, stage: str) -> None:
            nonlocal latest
            latest = (max(latest[0], round(min(float(fraction), 0.99), 3)), stage)

        def write_progress() -> None:
            reported = (0.0, "starting")
            while not done_event.wait(_PROGRESS_INTERVAL_S):
                if latest != reported:
                    reported = latest
                    with suppress(RedisError):
                        self.jobs.report_progress(self.record, *reported)

        threading.Thread(target=write_progress, daemon=True).start()
        try:
            yield set_progress
        finally:
            done_event.set()


current_run: ContextVar[Run] = ContextVar("current_run")
