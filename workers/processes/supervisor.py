"""Keeps a set of child processes running, and stops them in order."""

import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from types import FrameType, TracebackType
from typing import Self

from workers.logs import log_event
from workers.processes.linux import init_child_process

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_MIN_RESTART_INTERVAL_S = 0.5
_POLL_INTERVAL_S = 0.1


def interrupt_on_stop_signals() -> None:
    """Make every stop signal raise `KeyboardInterrupt`, so that cleanup code runs."""
    for signal_number in _STOP_SIGNALS:
        signal.signal(signal_number, signal.default_int_handler)


@dataclass
class _Child:
    name: str
    main: Callable[[], None]
    stops_last: bool
    process: BaseProcess | None = None
    started: float = 0.0

    def start(self) -> None:
        # Forked, so that every child shares the code that the supervisor has loaded and compiled.
        context = multiprocessing.get_context("fork")
        self.process = context.Process(target=self._run, args=(os.getpid(),))
        self.started = time.monotonic()
        self.process.start()

    def _run(self, supervisor_pid: int) -> None:
        # A separate process group keeps Ctrl-C from the child, so that it is stopped in order.
        os.setpgrp()
        for signal_number in _STOP_SIGNALS:
            signal.signal(signal_number, signal.SIG_DFL)
        init_child_process(self.name, supervisor_pid)
        try:
            self.main()
        except Exception:
            log_event("process failed", level=logging.ERROR, exc_info=True, process=self.name)
            raise SystemExit(1) from None


class Supervisor:
    """A context manager that stops every child on exit."""

    def __init__(self, *, stop_timeout_s: float) -> None:
        self._stop_timeout_s = stop_timeout_s
        self._children: list[_Child] = []
        self._is_stopping = False

    def __enter__(self) -> Self:
        interrupt_on_stop_signals()
        return self

    def start(self, name: str, main: Callable[[], None], *, stops_last: bool = False) -> None:
        """Fork a child with the process name `name` that runs `main`."""
        child = _Child(name, main, stops_last)
        self._children.append(child)
        child.start()

    def run(self, on_tick: Callable[[], None] = lambda: None) -> None:
        """Restart children that exit, and call `on_tick` periodically, until a stop signal."""
        for signal_number in _STOP_SIGNALS:
            signal.signal(signal_number, self._request_stop)
        while not self._is_stopping:
            on_tick()
            for child in self._children:
                assert child.process is not None
                exit_code = child.process.exitcode
                if (
                    exit_code is not None
                    and time.monotonic() - child.started > _MIN_RESTART_INTERVAL_S
                ):
                    log_event(
                        "restarting", level=logging.WARNING, process=child.name, code=exit_code
                    )
                    child.process.close()
                    child.start()
            # Poll, because the sentinel of a child that has called exec is always ready.
            time.sleep(_POLL_INTERVAL_S)

    def _request_stop(self, signal_number: int, frame: FrameType | None) -> None:
        self._is_stopping = True

    def __exit__(
        self,
        exc_type: type[BaseException] | None,
        exc_value: object,
        traceback: TracebackType | None,
    ) -> bool:
        for signal_number in _STOP_SIGNALS:
            signal.signal(signal_number, signal.SIG_IGN)
        for is_last in (False, True):
            group = (child.process for child in self._children if child.stops_last == is_last)
            processes = [process for process in group if process and process.is_alive()]
            deadline = time.monotonic() + self._stop_timeout_s
            for process in processes:
                process.terminate()
            for process in processes:
                while process.is_alive() and time.monotonic() < deadline:
                    time.sleep(_POLL_INTERVAL_S / 10)
                process.kill()
                process.join()
        return exc_type is KeyboardInterrupt
