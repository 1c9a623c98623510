"""Timers and a background sampler."""

import resource
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


def time_call[T](function: Callable[..., T], /, *args: Any, **kwargs: Any) -> tuple[T, float]:
    """Return the call's result and its wall-clock seconds."""
    start = time.perf_counter()
    return function(*args, **kwargs), time.perf_counter() - start


def time_call_cpu[T](function: Callable[..., T], /, *args: Any, **kwargs: Any) -> tuple[T, float]:
    """Return the call's result and the process's CPU seconds."""
    start = time.process_time()
    return function(*args, **kwargs), time.process_time() - start


def get_peak_memory_mb() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


@contextmanager
def sample_periodically(
    measure: Callable[[], float], interval_s: float = 0.01
) -> Iterator[list[float]]:
    """Yield a list to which a thread appends `measure()` until the block ends."""
    samples, stop_event = [measure()], threading.Event()

    def collect_samples() -> None:
        while not stop_event.wait(interval_s):
            samples.append(measure())

    thread = threading.Thread(target=collect_samples)
    thread.start()
    try:
        yield samples
    finally:
        stop_event.set()
        thread.join()
