"""The connections, pools and limiters that all requests of an API process share."""

import asyncio
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from api_schemas.problems import ProblemError
from service.compute.pool import ComputePool
from service.compute.semaphore import FairSemaphore
from service.compute.server import REDIS_TIMEOUT_S, start_fork_server
from service.runtime.auth import Authenticator
from service.runtime.body import BufferBudget
from service.runtime.job_watcher import JobWatcher
from service.runtime.metrics import ServiceMetrics
from service.runtime.record_reader import RecordReader
from workers.queue.jobs import JobManager
from workers.readiness import check_job_readiness, check_prediction_readiness
from workers.settings import Settings
from workers.storage.store import Store

_N_THREADS = 32
_THREADS_PER_OWNER = 8
_PROBE_TIMEOUT_S = 4


class ReadinessProbe:
    """Concurrent requests share one check, because probes are neither keyed nor rate-limited."""

    def __init__(self, get_failure_reason: Callable[[], str | None]) -> None:
        self._get_failure_reason = get_failure_reason
        self._check: asyncio.Future[str | None] | None = None

    async def require_ready(self) -> None:
        if self._check is None or self._check.done():
            self._check = asyncio.ensure_future(asyncio.to_thread(self._get_failure_reason))
        check = self._check
        await asyncio.wait([check], timeout=_PROBE_TIMEOUT_S)
        if reason := check.result() if check.done() else "The storage check timed out.":
            raise ProblemError("unavailable", reason, headers={"Retry-After": "2"})


class Backend:
    def __init__(self, settings: Settings, listener: socket.socket) -> None:
        assert settings.redis_url is not None
        # The fork server must start before any thread or connection exists.
        self.pool = ComputePool(settings, start_fork_server(settings, listener))
        self.settings = settings
        self.store = Store(settings, retry_timeout_s=REDIS_TIMEOUT_S)
        self.jobs = JobManager(self.store)
        no_retry = JobManager(Store(settings, retry_timeout_s=0))
        self.job_probe = ReadinessProbe(partial(check_job_readiness, no_retry))
        self.prediction_probe = ReadinessProbe(partial(check_prediction_readiness, no_retry.store))
        self.metrics = ServiceMetrics(no_retry)
        self.reader = RecordReader(settings.redis_url)
        self.watcher = JobWatcher(settings.redis_url, self.reader)
        self.authenticator = Authenticator(settings)
        self.threads = ThreadPoolExecutor(_N_THREADS)
        self.thread_slots = FairSemaphore(owner_limit=_THREADS_PER_OWNER, total_limit=_N_THREADS)
        # One budget could deadlock: requests wait for processes, which wait to send responses.
        self.request_budget, self.response_budget = BufferBudget(), BufferBudget()
