"""A Redis client with time-limited retries, and transactions that can commit at `maxmemory`."""

import json
import threading
import time
from collections.abc import Callable
from typing import Any, Self

from redis import ConnectionError, OutOfMemoryError, Redis, TimeoutError
from redis.backoff import NoBackoff
from redis.retry import Retry

from workers.storage.redis_failover import enable_failover

# redis-py annotates every reply as possibly awaitable, which synchronous callers cannot use.
type Client = Any

REPLY_TIMEOUT_S = 2.0
_RETRY_DELAY_S = 0.1
_PROBE_KEY = "riskhull:probe"

# A server at `maxmemory` refuses every MULTI, but lets a script finish once it has deleted a key.
_COMMIT_IF_UNCHANGED_SCRIPT = f"""
for i, key in ipairs(KEYS) do
    if (redis.call('DUMP', key) or '') ~= ARGV[i + 1] then return 0 end
end
redis.call('DEL', '{_PROBE_KEY}')
for _, command in ipairs(cjson.decode(ARGV[1])) do redis.call(unpack(command)) end
return 1
"""


class _DeadlineRetry(Retry):
    """Retries until a deadline. redis-py counts attempts, which multiply in nested calls.

    All of a client's connections share it. During an outage, one thread probes the server and the
    others fail fast, so that blocked threads do not accumulate.
    """

    def __init__(self, timeout_s: float) -> None:
        super().__init__(NoBackoff(), 0)
        self._timeout_s = timeout_s
        self._is_down = False
        self._probe_lock = threading.Lock()
        self._thread_state = threading.local()

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def call_with_retry[T](self, do: Callable[[], T], *args: Any, **kwargs: Any) -> T:
        call_once = super().call_with_retry
        if getattr(self._thread_state, "is_calling", False):
            return call_once(do, *args, **kwargs)
        is_probe = self._is_down
        if is_probe and not self._probe_lock.acquire(timeout=_RETRY_DELAY_S):
            raise ConnectionError("Redis is not answering.")
        self._thread_state.is_calling = True
        try:
            return self._retry_until_deadline(lambda: call_once(do, *args, **kwargs))
        finally:
            self._thread_state.is_calling = False
            if is_probe:
                self._probe_lock.release()

    def _retry_until_deadline[T](self, call: Callable[[], T]) -> T:
        deadline = time.monotonic() + self._timeout_s
        while True:
            start = time.monotonic()
            try:
                result = call()
            except ConnectionError, TimeoutError:
                # Assume that the next attempt would take as long as this one.
                now = time.monotonic()
                if now + _RETRY_DELAY_S + (now - start) > deadline:
                    self._is_down = True
                    raise
                time.sleep(_RETRY_DELAY_S)
            else:
                self._is_down = False
                return result


def connect(url: str, *, retry_timeout_s: float) -> Client:
    """Each call retries an unreachable or unresponsive server for `retry_timeout_s`."""
    client = Redis.from_url(
        url,
        retry=_DeadlineRetry(retry_timeout_s),
        socket_timeout=max(REPLY_TIMEOUT_S, retry_timeout_s / 8),
        socket_connect_timeout=REPLY_TIMEOUT_S,
        max_connections=1_000,
    )
    return enable_failover(client)


def check_writable(redis: Client) -> None:
    """Raise what a write would raise, without the cost of writing to disk."""
    redis.set(_PROBE_KEY, "", xx=True)


def run_transaction[T](
    redis: Client, transaction: Callable[[Client], T], *watched: str, even_if_full: bool = False
) -> T:
    """Repeat `transaction`, which reads and then buffers writes, until `watched` is unchanged.

    It is also repeated after a lost connection, when it may already have committed, so it must be
    idempotent. With `even_if_full` it commits at `maxmemory` too, and must not watch further keys.
    """
    try:
        return redis.transaction(transaction, *watched, value_from_callable=True)
    except OutOfMemoryError:
        if not even_if_full:
            raise
    while True:
        with redis.pipeline() as pipe:
            pipe.watch(*watched)
            dumps = [pipe.dump(key) or b"" for key in watched]
            result = transaction(pipe)
            commands = [list(map(_to_text, command)) for command, _ in pipe.command_stack]
        if redis.eval(
            _COMMIT_IF_UNCHANGED_SCRIPT, len(watched), *watched, json.dumps(commands), *dumps
        ):
            return result


def _to_text(argument: object) -> str:
    return argument.decode() if isinstance(argument, bytes) else str(argument)
