"""A command's progress, on standard error."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

type ProgressCallback = Callable[[float, str], None]

_LOG_INTERVAL_S = 5.0


@contextmanager
def show_progress(*, quiet: bool) -> Iterator[ProgressCallback]:
    """Yield a thread-safe callback that draws a bar on a terminal, and otherwise prints lines."""
    if quiet:
        yield lambda fraction, stage: None
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        label = TextColumn("{task.percentage:3.0f}% {task.description}", markup=False)
        columns = BarColumn(), TimeElapsedColumn(), label
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("starting", total=1)
            yield lambda fraction, stage: bar.update(task, completed=fraction, description=stage)
    else:
        yield _create_line_printer()


def _create_line_printer() -> ProgressCallback:
    lock, last_stage, next_time = threading.Lock(), "", 0.0

    def print_line(fraction: float, stage: str) -> None:
        nonlocal last_stage, next_time
        with lock:
            if stage != last_stage or time.monotonic() >= next_time:
                last_stage, next_time = stage, time.monotonic() + _LOG_INTERVAL_S
                print(f"{fraction:4.0%} {stage}", file=sys.stderr, flush=True)

    return print_line
