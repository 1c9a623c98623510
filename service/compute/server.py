"""The main loops of a compute process and of the fork server that creates it."""

import logging
import math
import os
import pickle
import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil
import redis
from starlette.responses import Response

from riskhull.core.limits import MB
from riskhull.io import read_table
from service.compute import messages
from service.compute.context import Context, ModelCache
from service.compute.messages import Call, CallResult, MemoryLimit, ResponseHead, encode_message
from service.http.errors import check_response_size, convert_exception
from workers.logs import log_event, request_id
from workers.processes.linux import init_child_process, maximize_oom_score
from workers.queue.jobs import JobManager
from workers.settings import Settings
from workers.storage.store import Store

# How long a request retries an unreachable Redis.
REDIS_TIMEOUT_S = 3
_MAX_RSS_GROWTH_BYTES = 200 * MB
# A shorter call cannot allocate enough to justify measuring the RSS.
_MIN_MEASURED_CALL_S = 0.02


def start_fork_server(settings: Settings, listener: socket.socket) -> socket.socket:
    """Return a socket to a new fork server. Call this before starting a thread or using polars.

    The server forks one compute process for each file descriptor that it receives.
    """
    parent_socket, child_socket = socket.socketpair()

    def serve_forks() -> None:
        parent_socket.close()
        listener.close()
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while descriptors := socket.recv_fds(child_socket, 1, 1)[1]:
            with socket.socket(fileno=descriptors[0]) as channel:
                _fork_process("riskhull-calc", lambda: serve_calls(channel))

    def serve_calls(channel: socket.socket) -> None:
        child_socket.close()
        _ComputeServer(settings, channel).serve_forever()

    _fork_process("riskhull-fork", serve_forks)
    child_socket.close()
    return parent_socket


def _fork_process(name: str, main: Callable[[], None]) -> None:
    parent_pid = os.getpid()
    if os.fork():
        return
    try:
        init_child_process(name, parent_pid)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        with suppress(ConnectionError):
            main()
    except Exception:
        log_event("process failed", level=logging.ERROR, exc_info=True, process=name)
    finally:
        os._exit(0)


class _ComputeServer:
    def __init__(self, settings: Settings, channel: socket.socket) -> None:
        maximize_oom_score()
        self._channel, self._settings = channel, settings
        self._jobs = JobManager(Store(settings, retry_timeout_s=REDIS_TIMEOUT_S))
        self._models = ModelCache(self._jobs.store)
        self._process = psutil.Process()
        # Warm up polars here, because it is not fork-safe once used.
        read_table(b"length,label\n1.5,a\n2.5,b\n").describe()
        self._initial_rss = self._measure_rss()

    def serve_forever(self) -> None:
        self._channel.sendall(messages.HANDSHAKE.pack(os.getpid()))
        stream = self._channel.makefile("rb")
        while header := stream.read(messages.FRAME_HEADER.size):
            call_size, body_size = messages.FRAME_HEADER.unpack(header)
            if self._handle_call(pickle.loads(stream.read(call_size)), stream.read(body_size)):
                return

    def _handle_call(self, call: Call, body: bytes) -> bool:
        """Send the call's result, and return whether the process must exit."""
        started_at = time.monotonic()
        content, is_redis_down = b"", False
        try:
            value, content = self._run_function(call, body)
        except Exception as error:
            value = convert_exception(error, self._settings)
            is_redis_down = isinstance(error, redis.ConnectionError | redis.TimeoutError)
        is_exiting = time.monotonic() - started_at > _MIN_MEASURED_CALL_S and self._has_grown()
        head = encode_message(CallResult(value, is_exiting, is_redis_down), len(content))
        # One write wakes the API process only once, but concatenation copies the body.
        for part in (head + content,) if len(content) < MB else (head, content):
            self._channel.sendall(part)
        return is_exiting

    def _run_function(self, call: Call, body: bytes) -> tuple[Any, bytes]:
        request_id.set(call.request_id)
        load_model = self._models.load_model
        context = Context(call.owner, call.root_path, self._jobs, load_model, self._limit_memory)
        value = call.function(context, *((body,) if call.has_body else ()), *call.args)
        if not isinstance(value, Response):
            return value, b""
        check_response_size(len(value.body), self._settings)
        return ResponseHead(value.status_code, value.raw_headers), bytes(value.body)

    @contextmanager
    def _limit_memory(self, n_bytes: float) -> Iterator[None]:
        self._channel.sendall(encode_message(MemoryLimit(self._measure_rss(), n_bytes)))
        try:
            yield
        finally:
            self._channel.sendall(encode_message(MemoryLimit(0, math.inf)))

    def _measure_rss(self) -> int:
        return self._process.memory_info().rss

    def _has_grown(self) -> bool:
        growth = self._measure_rss() - self._initial_rss
        return growth > _MAX_RSS_GROWTH_BYTES + 2 * self._models.n_bytes
