"""Starts the processes of one machine: Redis, the API, workers and maintenance."""

import gc
import logging
import os
import socket
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from riskhull import warm_up
from riskhull.preprocessing.embeddings import load_embeddings
from service.commands.imports import suspend_gc
from service.runtime.auth import is_loopback
from workers.logs import log_event
from workers.processes.job_worker import JobWorker
from workers.processes.local_redis import StartupError, create_data_directory, lock_local_redis
from workers.processes.redis_checks import check_durable, wait_for_redis
from workers.processes.supervisor import Supervisor
from workers.processes.task_worker import TaskWorker
from workers.queue.local_workers import LocalWorkers
from workers.queue.maintenance import run_maintenance
from workers.settings import Settings
from workers.storage.redis_client import connect

_MIN_SAFE_KEY_LENGTH = 16
_REDIS_TIMEOUT_S = 30


def launch_service(settings: Settings, *, api: bool, workers: bool) -> None:
    """Run the given roles until a termination signal arrives."""
    if settings.redis_url is None and not (api and workers):
        raise StartupError("Set REDIS_URL, or run `riskhull serve`, which starts a private Redis.")
    with ExitStack() as stack:
        listener = stack.enter_context(_bind_listener(settings)) if api else None
        os.umask(0o077)
        if settings.redis_url is None or settings.blob_url is None:
            create_data_directory(settings.data_dir)
        redis = None
        if settings.redis_url is None:
            redis = stack.enter_context(lock_local_redis(settings.data_dir))
        supervisor = stack.enter_context(Supervisor(stop_timeout_s=settings.shutdown_grace_s + 3))
        if redis is not None:
            redis.maintain_disk_reserve()
            supervisor.start("riskhull-redis", redis.run, stops_last=True)
            settings = settings.model_copy(update={"redis_url": redis.url})
        assert settings.redis_url is not None
        hint = f"See {redis.log_file}." if redis else "Check REDIS_URL."
        wait_for_redis(settings.redis_url, hint)

        with connect(settings.redis_url, retry_timeout_s=_REDIS_TIMEOUT_S) as client:
            check_durable(client)
        log_event("Loading compiled code; on the first start, compiling takes a few minutes")
        warm_up()
        serve_api = _prepare_api(settings, listener) if listener else None
        # Garbage collection in a forked child would otherwise copy every copy-on-write page.
        gc.collect()
        gc.freeze()

        if serve_api is not None:
            supervisor.start("riskhull-api", serve_api)
            host = f"[{settings.host}]" if ":" in settings.host else settings.host
            log_event(
                f"Serving on http://{host}:{settings.port}, with the API documentation at /docs"
            )
        if workers:
            # Before the fork, so that no job downloads them. The API already serves meanwhile.
            log_event("Loading text embeddings; the very first start downloads them")
            load_embeddings()
            _start_workers(supervisor, settings)
        supervisor.run(redis.maintain_disk_reserve if redis else lambda: None)


def _prepare_api(settings: Settings, listener: socket.socket) -> Callable[[], None]:
    """Return the API process's main function. A machine of workers needs none of its imports."""
    with suspend_gc():
        from service.asgi.app import create_app
        from service.asgi.server import serve_api

        app = create_app()
        app.openapi()  # Builds the routes' validators ahead of the first request.
    return partial(serve_api, app, settings, listener)


def _start_workers(supervisor: Supervisor, settings: Settings) -> None:
    local_workers = LocalWorkers(settings)
    args = settings, local_workers
    # The worker without an index takes only small jobs.
    for index in (*range(settings.workers), None):
        supervisor.start("riskhull-worker", partial(JobWorker.serve, *args, index))
    for index in range(settings.workers, settings.workers + local_workers.capacity):
        supervisor.start("riskhull-helper", partial(TaskWorker.serve, *args, index))
    supervisor.start("riskhull-upkeep", partial(run_maintenance, settings))


def _bind_listener(settings: Settings) -> socket.socket:
    """The supervisor binds, so that a port conflict fails early and API restarts keep the port."""
    if not settings.api_keys and not is_loopback(settings.host):
        raise StartupError(
            f"Binding to {settings.host} needs an API key. "
            "Generate one with `riskhull keygen` and set RISKHULL_API_KEYS."
        )
    if any(len(key) < _MIN_SAFE_KEY_LENGTH for key in settings.api_keys):
        message = f"An API key has under {_MIN_SAFE_KEY_LENGTH} characters. Use `riskhull keygen`."
        log_event(message, level=logging.WARNING)
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        raise StartupError(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from None
    return listener
