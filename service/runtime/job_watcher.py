"""Notifies waiting requests of job changes, through one Redis subscription."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress

from redis import RedisError

from service.runtime.record_reader import RecordReader, connect_without_retry
from workers.queue.jobs import CHANGES_CHANNEL
from workers.storage.records import JobRecord
from workers.storage.redis_client import REPLY_TIMEOUT_S
from workers.storage.redis_failover import ROLE_CHECK_INTERVAL_S

# Bounds the delay after a lost notification, and is the event stream's keep-alive interval.
_POLL_INTERVAL_S = 10


class JobWatcher:
    def __init__(self, redis_url: str, reader: RecordReader) -> None:
        self._redis_url, self._reader = redis_url, reader
        self._waiters: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self._is_closing = False

    async def listen_forever(self) -> None:
        # Reconnect explicitly, because waiters must then re-read the changes that they missed.
        client = connect_without_retry(self._redis_url, socket_timeout=REPLY_TIMEOUT_S)
        while True:
            with suppress(RedisError, OSError):
                async with client.pubsub() as channel:
                    await channel.subscribe(CHANGES_CHANNEL)
                    await client.ping()
                    while True:
                        message = await channel.get_message(timeout=ROLE_CHECK_INTERVAL_S)
                        if message is None:
                            await channel.ping()
                            # Only a connection that is not subscribed detects a failover.
                            await client.ping()
                        elif message["type"] == "message":
                            self._notify_waiters(message["data"].decode())
                        elif message["type"] == "subscribe":
                            self._notify_waiters(*self._waiters)
            await asyncio.sleep(0.1)

    def close(self) -> None:
        """End every wait, so that requests return the current job state before shutdown."""
        self._is_closing = True
        self._notify_waiters(*self._waiters)

    def _notify_waiters(self, *job_ids: str) -> None:
        for job_id in job_ids:
            for changed in self._waiters.get(job_id, ()):
                changed.set()

    async def watch_job(self, job: JobRecord, timeout_s: float) -> AsyncIterator[JobRecord]:
        """Yield the job's states until it finishes, it is deleted or the timeout expires."""
        loop, changed = asyncio.get_running_loop(), asyncio.Event()
        deadline = loop.time() + timeout_s
        self._waiters[job.id].add(changed)
        try:
            while True:
                changed.clear()
                # The job is already accepted, so a Redis outage must not fail the request.
                with suppress(RedisError):
                    if (latest := await self._reader.find_record(JobRecord, job.id)) is None:
                        return
                    job = latest
                yield job
                if job.is_finished or self._is_closing or loop.time() >= deadline:
                    return
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(min(deadline, loop.time() + _POLL_INTERVAL_S)):
                        await changed.wait()
        finally:
            self._waiters[job.id].discard(changed)
            if not self._waiters[job.id]:
                del self._waiters[job.id]

    async def wait_for_job(self, job: JobRecord, timeout_s: float) -> JobRecord:
        """Return the job's latest state when it finishes or the timeout expires."""
        if timeout_s > 0 and not job.is_finished:
            async for latest in self.watch_job(job, timeout_s):
                job = latest
        return job
