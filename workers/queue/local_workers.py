"""State shared by the workers of one `riskhull worker` or `riskhull serve`."""

import multiprocessing
import secrets

from riskhull.core.runtime import count_available_cores
from workers.settings import Settings


class LocalWorkers:
    """Created before forking. Job workers are indexed from 0, followed by task workers."""

    def __init__(self, settings: Settings) -> None:
        self.name = secrets.token_hex(4)
        jobs_per_machine = count_available_cores() // settings.job_threads
        self.capacity = min(max(jobs_per_machine, 1), settings.workers)
        """The number of large jobs that can run without sharing cores, and of task workers."""
        self._is_busy = multiprocessing.RawArray("b", settings.workers + self.capacity)

    def generate_worker_name(self) -> str:
        """Return an RQ worker name that `has_worker` recognizes."""
        return f"{self.name}-{secrets.token_hex(6)}"

    def has_worker(self, name: str) -> bool:
        return name.startswith(f"{self.name}-")

    def set_busy(self, index: int, is_busy: bool) -> None:
        self._is_busy[index] = is_busy

    def has_free_cores(self, index: int | None = None) -> bool:
        """With a task worker's `index`, count only the workers with lower indices."""
        return sum(self._is_busy[:index]) < self.capacity
