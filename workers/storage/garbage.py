"""Deferred deletion of blobs that no record references."""

import secrets
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import batched

from redis import RedisError

from workers.storage.blobs import BlobStore
from workers.storage.keys import GARBAGE_PAUSE_KEY, GARBAGE_SCHEDULE_KEY
from workers.storage.redis_client import Client, run_transaction

_PAUSE_TTL_S = 60


class GarbageCollector:
    """The schedule is a Redis sorted set of blob names, scored by earliest deletion time."""

    def __init__(self, redis: Client, blobs: BlobStore) -> None:
        self._redis, self._blobs = redis, blobs

    def schedule(self, pipe: Client, names: Iterable[str], *, delay_s: float = 0) -> None:
        if due := dict.fromkeys(names, time.time() + delay_s):
            pipe.zadd(GARBAGE_SCHEDULE_KEY, due)

    def unschedule(self, pipe: Client, names: Sequence[str]) -> None:
        if names:
            pipe.zrem(GARBAGE_SCHEDULE_KEY, *names)

    def list_names(self, prefix: str = "") -> set[str]:
        """Return the scheduled names that start with `prefix`."""
        entries = self._redis.zscan_iter(GARBAGE_SCHEDULE_KEY, f"{prefix}*", 1_000)
        return {name.decode() for name, _ in entries}

    def delete_now(self, names: Iterable[str]) -> None:
        """Delete scheduled blobs immediately. After an error they stay scheduled for `collect`."""
        with suppress(OSError, RedisError):
            self._delete_blobs(names)

    def collect(self) -> None:
        """Delete up to 1,000 blobs that are due."""
        due = self._redis.zrangebyscore(GARBAGE_SCHEDULE_KEY, 0, time.time(), 0, 1_000)
        self._delete_blobs([name.decode() for name in due])

    def _delete_blobs(self, names: Iterable[str]) -> None:
        for batch in batched(names, 50, strict=False):
            if self._redis.exists(GARBAGE_PAUSE_KEY):
                return
            for name in batch:
                self._blobs.delete(name)
            self.unschedule(self._redis, batch)

    @contextmanager
    def pause(self) -> Iterator[None]:
        """Suspend deletion in all processes. The pause expires if this process is killed."""
        token, done_event = secrets.token_hex(8), threading.Event()

        def add_token(pipe: Client) -> None:
            pipe.multi()
            pipe.sadd(GARBAGE_PAUSE_KEY, token).expire(GARBAGE_PAUSE_KEY, _PAUSE_TTL_S)

        def renew_pause() -> None:
            while not done_event.wait(_PAUSE_TTL_S / 6):
                with suppress(RedisError):
                    run_transaction(self._redis, add_token, GARBAGE_PAUSE_KEY, even_if_full=True)

        run_transaction(self._redis, add_token, GARBAGE_PAUSE_KEY, even_if_full=True)
        renewal_thread = threading.Thread(target=renew_pause, daemon=True)
        renewal_thread.start()
        try:
            yield
        finally:
            done_event.set()
            renewal_thread.join()
            with suppress(RedisError):
                self._redis.srem(GARBAGE_PAUSE_KEY, token)
