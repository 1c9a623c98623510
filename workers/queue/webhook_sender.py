"""At-least-once delivery to a job's `webhook_url`, signed as in Standard Webhooks.

Each owner has its own schedule and concurrency limit, so a hanging receiver delays only its owner.
"""

import asyncio
import logging
import random
import threading
import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx
from redis import RedisError
from standardwebhooks import Webhook

from workers.logs import log_event
from workers.queue.webhooks import get_signing_secret, is_url_allowed, schedule_webhook
from workers.storage.keys import make_record_key, make_webhook_schedule_key
from workers.storage.records import JobRecord
from workers.storage.redis_client import Client
from workers.storage.responses import build_job_response
from workers.storage.store import Store

RETRY_DELAYS_S = (1, 2, 5, 15, 60, 300, 1_800, 7_200, 28_800)
# Standard Webhooks recommends 15 to 30 s.
_TIMEOUT_S = 20
_MAX_JITTER = 0.25
_LEASE_S = 2 * _TIMEOUT_S
_MAX_IN_FLIGHT_PER_OWNER = 16


def get_retry_delay_s(attempts: int, response: httpx.Response | None) -> float | None:
    """Return the delay before the next attempt, or None if there is none."""
    is_final = response and (response.is_success or response.status_code == httpx.codes.GONE)
    if is_final or attempts > len(RETRY_DELAYS_S):
        return None
    retry_after = "" if response is None else response.headers.get("retry-after", "")
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        if retry_after.isdecimal():
            seconds = float(retry_after)
        else:
            seconds = parsedate_to_datetime(retry_after).timestamp() - time.time()
    delay_s = max(RETRY_DELAYS_S[attempts - 1], min(seconds, RETRY_DELAYS_S[-1]))
    # Jitter spreads the retries after an outage. It only adds, so that Retry-After still holds.
    return delay_s * random.uniform(1, 1 + _MAX_JITTER)


class WebhookSender:
    """Safe to run concurrently, because each delivery is leased before it is sent."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._in_flight: defaultdict[str, set[str]] = defaultdict(set)
        self._tls = httpx.create_ssl_context()

    def send_due(self) -> None:
        """Start a thread for each due delivery."""
        owners, now = self._store.list_owners(), time.time()
        with self._store.redis.pipeline(transaction=False) as pipe:
            for key in map(make_webhook_schedule_key, owners):
                pipe.zrangebyscore(key, 0, now, 0, _MAX_IN_FLIGHT_PER_OWNER)
            due = pipe.execute()
        for owner, job_ids in zip(owners, due, strict=True):
            for job_id in job_ids[: _MAX_IN_FLIGHT_PER_OWNER - len(self._in_flight[owner])]:
                if job := self._acquire_lease(owner, job_id.decode()):
                    self._in_flight[owner].add(job.id)
                    threading.Thread(target=self._deliver, args=(job,), daemon=True).start()

    def _acquire_lease(self, owner: str, job_id: str) -> JobRecord | None:
        """Lease a due delivery. It becomes due again if this process dies while sending it."""

        def transaction(pipe: Client) -> JobRecord | None:
            job = self._store.find(JobRecord, job_id, pipe)
            due = pipe.zscore(make_webhook_schedule_key(owner), job_id)
            if due is None or due > time.time():
                return None
            pipe.multi()
            if job is None:
                pipe.zrem(make_webhook_schedule_key(owner), job_id)
            else:
                job.webhook_attempts += 1
                self._store.save(pipe, job)
                schedule_webhook(pipe, job, time.time() + _LEASE_S)
            return job

        return self._store.run_transaction(transaction, make_record_key(JobRecord, job_id))

    def _deliver(self, job: JobRecord) -> None:
        response = None
        try:
            response = asyncio.run(self._post(job))
        except Exception:
            log_event("webhook not sent", level=logging.WARNING, exc_info=True, job_id=job.id)
        finally:
            self._in_flight[job.owner].discard(job.id)
        status = response and response.status_code
        log_event("webhook", job_id=job.id, attempt=job.webhook_attempts, status=status)
        with suppress(RedisError):
            if (delay_s := get_retry_delay_s(job.webhook_attempts, response)) is None:
                self._store.redis.zrem(make_webhook_schedule_key(job.owner), job.id)
            else:
                schedule_webhook(self._store.redis, job, time.time() + delay_s)

    async def _post(self, job: JobRecord) -> httpx.Response | None:
        settings, url = self._store.settings, job.webhook_url
        if url is None or not is_url_allowed(url, settings):
            return None
        body = build_job_response(self._store, job).model_dump_json()
        message_id, now = f"msg_{job.id}", datetime.now(UTC)
        secrets = [get_signing_secret(self._store, job.owner)]
        if settings.webhook_secret is not None:
            secrets.insert(0, settings.webhook_secret.get_secret_value())
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(
                Webhook(secret).sign(message_id, now, body) for secret in secrets
            ),
        }
        # httpx's timeouts apply per read, so the request gets one overall. The body is never read.
        async with (
            asyncio.timeout(_TIMEOUT_S),
            httpx.AsyncClient(verify=self._tls, timeout=None, follow_redirects=False) as client,
            client.stream("POST", url, content=body, headers=headers) as response,
        ):
            return response
