"""Threads, memory, time budget and progress reporting of one fit."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import psutil
from threadpoolctl import ThreadpoolController

from riskhull.core.limits import MB
from riskhull.core.time_budget import TimeBudget

_CGROUP_MEMORY_LIMIT_PATHS = (
    "/sys/fs/cgroup/memory.max",
    "/sys/fs/cgroup/memory/memory.limit_in_bytes",
)
_get_thread_pools = cache(ThreadpoolController)


@cache
def count_available_cores() -> int:
    """Count the cores that this process may use, respecting a container's CPU quota."""
    import joblib  # Slow to import, and a short prediction needs no threads.

    return joblib.cpu_count()


@cache
def get_default_memory_mb() -> int:
    """Return half of the machine's memory, or of the container's limit if that is lower."""
    limits = [psutil.virtual_memory().total]
    for path in _CGROUP_MEMORY_LIMIT_PATHS:
        with suppress(OSError, ValueError):  # Another cgroup version, or no limit.
            limits.append(int(Path(path).read_text()))
    return min(limits) // 2 // MB


def limit_blas_threads() -> AbstractContextManager[Any]:
    """Use one BLAS thread. Parallel folds and candidates are faster, and deterministic."""
    return _get_thread_pools().limit(limits=1, user_api="blas")


@dataclass(frozen=True)
class Runtime:
    """The resource limits of one fit. Pass it to an estimator's `fit`.

    Parameters
    ----------
    threads : int, default=all cores
        The number of threads. The result does not depend on it.
    memory_mb : int, default=half the memory
        A fit that would need more uses fewer threads, and then fewer rows.
    progress : callable, optional
        Called with the completed fraction and a stage name, often and from any thread.
    started : float, default=now
        The `time.monotonic` value from which `time_budget_s` counts.
    budget : TimeBudget, optional
        Set by `fit`, from `time_budget_s`.
    """

    threads: int = field(default_factory=count_available_cores)
    memory_mb: int = field(default_factory=get_default_memory_mb)
    progress: Callable[[float, str], None] = lambda fraction, stage: None
    started: float = field(default_factory=time.monotonic)
    budget: TimeBudget = field(default_factory=TimeBudget)

    def allocate_for_task(self, index: int, count: int) -> Runtime:
        """Return the runtime for fit `index` of `count` sequential fits."""
        return replace(
            self,
            budget=self.budget.allocate_for_task(index, count),
            progress=lambda fraction, stage: self.progress((index + fraction) / count, stage),
        )

    def execute_tasks(
        self, data: Any, tasks: Sequence[Any], report: Callable[[int], None]
    ) -> list[Any]:
        """Run each `FitTask` on `data`, and call `report` with the number completed so far.

        Results are in task order. The service overrides this to distribute the tasks to workers.
        """
        completed_counts = itertools.count(1)

        def run_task(task: Any) -> Any:
            result = task.run(data)
            report(next(completed_counts))
            return result

        return self.map(run_task, tasks)

    @contextmanager
    def run_in_background[Result](self, function: Callable[[], Result]) -> Iterator[Future[Result]]:
        """Call `function` beside the `with` block, or before it if there is only one thread."""
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(function)
            del function  # Its arguments are freed as soon as it returns.
            if self.threads == 1:
                future.result()
            yield future

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> list[Result]:
        """Apply `function`, which should release the GIL, on all threads. Order is preserved."""
        items = list(items)
        if self.threads == 1 or len(items) < 2:
            return [function(item) for item in items]
        # The pool never outlives the call, so the process is always safe to fork.
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(function, items))
