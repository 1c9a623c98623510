"""The pool of compute processes, which enforces each request's time and memory limits."""

import asyncio
import logging
import os
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from operator import attrgetter

from api_schemas.problems import ProblemError
from riskhull.core.limits import MB
from riskhull.core.runtime import count_available_cores
from service.compute.client import PROCESS_EXIT_ERRORS, ComputeProcess
from service.compute.semaphore import FairSemaphore
from workers.logs import log_event
from workers.settings import Settings

_MONITOR_INTERVAL_S = 0.02
# With this many owners at their limit, one process remains for another owner.
_MAX_SATURATED_OWNERS = 3


class _Subpool:
    def __init__(self, fork_server: socket.socket) -> None:
        owner_limit = min(max(count_available_cores(), 2), 4)
        total_limit = _MAX_SATURATED_OWNERS * owner_limit + 1
        self.semaphore = FairSemaphore(owner_limit=owner_limit, total_limit=total_limit)
        self.busy: set[ComputeProcess] = set()
        self.idle: list[ComputeProcess] = []
        self._preforked: list[socket.socket] = []
        self._fork_server = fork_server
        self._prefork_processes()

    async def acquire(self) -> ComputeProcess:
        process = None
        while process is None or not process.is_alive:
            if self.idle:
                # LIFO: the most recently used process is the likeliest to have the model cached.
                process = self.idle.pop()
            elif self._preforked:
                with suppress(*PROCESS_EXIT_ERRORS):
                    process = await ComputeProcess.connect(self._preforked.pop(0))
            else:
                try:
                    process = await ComputeProcess.connect(self._fork_process())
                except PROCESS_EXIT_ERRORS:
                    raise _report_process_exit() from None
        self.busy.add(process)
        return process

    def release(self, process: ComputeProcess) -> None:
        self.busy.remove(process)
        if process.is_idle and process.is_alive:
            self.idle.append(process)
        else:
            process.kill()
            self._prefork_processes()

    def _prefork_processes(self) -> None:
        """Keep enough processes for one owner at its limit, plus one."""
        while len(self.busy) + len(self.idle) + len(self._preforked) <= self.semaphore.owner_limit:
            self._preforked.append(self._fork_process())

    def _fork_process(self) -> socket.socket:
        parent_socket, child_socket = socket.socketpair()
        with child_socket:
            try:
                socket.send_fds(self._fork_server, [b"\0"], [child_socket.fileno()])
            except ConnectionError:
                raise _report_process_exit() from None
        return parent_socket


class ComputePool:
    """Small and large calls have separate subpools, so small calls never wait for large ones."""

    def __init__(self, settings: Settings, fork_server: socket.socket) -> None:
        self._settings, self._fork_server = settings, fork_server
        self._subpools = self._small, self._large = _Subpool(fork_server), _Subpool(fork_server)

    async def start(self) -> None:
        """Wait until the first process is ready."""
        self._small.release(await self._small.acquire())

        # Processes cannot be replaced without the fork server, so have the supervisor restart us.
        def terminate_api_process() -> None:
            loop.remove_reader(self._fork_server)
            log_event("the fork server of compute processes has died", level=logging.ERROR)
            os.kill(os.getpid(), signal.SIGTERM)

        loop = asyncio.get_running_loop()
        loop.add_reader(self._fork_server, terminate_api_process)

    @asynccontextmanager
    async def acquire(self, owner: str, *, is_small: bool) -> AsyncIterator[ComputeProcess]:
        """Yield a process. It is killed if the block exits while a call is in progress."""
        subpool, loop = self._small if is_small else self._large, asyncio.get_running_loop()
        async with subpool.semaphore.acquire(owner):
            process = await subpool.acquire()
            deadline = loop.time() + self._settings.request_timeout_s
            timer: asyncio.TimerHandle
            was_measured = False

            def monitor_process() -> None:
                nonlocal timer, was_measured
                timer, was_measured = loop.call_later(_MONITOR_INTERVAL_S, monitor_process), True
                if process.kill_reason is None:
                    self._enforce_limits(process, is_timed_out=loop.time() > deadline)

            timer = loop.call_later(_MONITOR_INTERVAL_S, monitor_process)
            try:
                yield process
            except PROCESS_EXIT_ERRORS:
                raise process.kill_reason or _report_process_exit() from None
            finally:
                timer.cancel()
                if was_measured:
                    process.measure_rss()
                subpool.release(process)

    def fail_waiters(self, error: ProblemError) -> None:
        for subpool in self._subpools:
            subpool.semaphore.fail_waiters(error)

    def _enforce_limits(self, process: ComputeProcess, *, is_timed_out: bool) -> None:
        process.measure_rss()
        if is_timed_out:
            detail = (
                f"The request exceeded the time limit of {self._settings.request_timeout_s:g} s. "
                "Send fewer rows, use a batch job, or raise RISKHULL_REQUEST_TIMEOUT_S."
            )
            process.kill(ProblemError("too-large", detail))
        elif process.exceeds_memory_limit:
            detail = (
                f"Parsing the body needs more than {process.memory_limit.n_bytes / MB:,.0f} MB, "
                "the limit for a body of its size. Send fewer rows, or send the file uncompressed."
            )
            process.kill(ProblemError("too-large", detail))
        else:
            self._enforce_total_memory_limit()

    def _enforce_total_memory_limit(self) -> None:
        """Kill idle processes, which hold cached models, and then the largest busy one."""
        limit_mb, get_growth = self._settings.request_memory_mb, attrgetter("rss_growth")
        idle, busy = self._small.idle + self._large.idle, [*self._small.busy, *self._large.busy]
        for process in sorted(idle, key=get_growth, reverse=True):
            if sum(map(get_growth, idle + busy)) > limit_mb * MB:
                process.kill()
        if (used_bytes := sum(map(get_growth, busy))) <= limit_mb * MB:
            return
        largest = max(busy, key=get_growth)
        if largest.rss_growth > 0.9 * used_bytes:
            detail = (
                f"The request exceeded the memory limit of {limit_mb:,} MB. "
                "Send fewer rows, or raise RISKHULL_REQUEST_MEMORY_MB."
            )
            largest.kill(ProblemError("too-large", detail))
        else:
            detail = f"Concurrent requests exceeded the memory limit of {limit_mb:,} MB. Try again."
            largest.kill(ProblemError("unavailable", detail, headers={"Retry-After": "5"}))


def _report_process_exit() -> ProblemError:
    log_event("a compute process has died", level=logging.ERROR)
    detail = "The compute process for this request died. Try again, or send fewer rows."
    return ProblemError("unavailable", detail, headers={"Retry-After": "2"})
