"""Startup checks that a Redis server supports the service."""

import logging
import secrets
import time
from contextlib import suppress

from redis import BusyLoadingError, OutOfMemoryError, RedisError, ResponseError
from redis.exceptions import AuthenticationError, NoPermissionError
from rq import Queue

from workers.logs import log_event
from workers.processes.local_redis import DURABILITY_CONFIG, StartupError
from workers.queue.jobs import CHANGES_CHANNEL
from workers.storage.redis_client import Client, connect

_STARTUP_TIMEOUT_S = 30
_MIN_VERSION = (6, 2)  # RQ's.


def wait_for_redis(url: str, hint: str) -> None:
    """Wait until Redis responds, then check it. `hint` is appended to the timeout error."""
    try:
        redis = connect(url, retry_timeout_s=0)
    except ValueError as error:
        raise StartupError(f"REDIS_URL cannot be read: {error}") from None
    deadline = time.monotonic() + _STARTUP_TIMEOUT_S
    with redis:
        while True:
            try:
                return check_usable(redis)
            except AuthenticationError:
                raise StartupError("Redis refuses the user or password in REDIS_URL.") from None
            except RedisError as error:
                if time.monotonic() > deadline and not isinstance(error, BusyLoadingError):
                    raise StartupError(f"Redis does not answer: {error} {hint}") from None
                time.sleep(0.05)


def check_usable(redis: Client) -> None:
    """Raise `StartupError` if this Redis cannot support the service."""
    try:
        _check_server(redis.info())
        _check_commands(redis)
    except NoPermissionError as error:
        raise StartupError(
            f"The Redis user lacks a required permission: {error} "
            "It needs the ACL rules `~riskhull:* ~rq:* &riskhull:* +@all -@dangerous +info`."
        ) from None
    except ResponseError as error:
        if not isinstance(error, OutOfMemoryError) and "MISCONF" not in str(error):
            raise StartupError(
                f"Redis refuses a command: {error} The service needs a primary, of 6.2 or later."
            ) from None
        # Start anyway, because users need the service to delete data.
        log_event("Redis is full, so jobs wait until space is freed.", level=logging.WARNING)


def _check_server(info: dict) -> None:
    version = str(info["redis_version"])
    if tuple(map(int, version.split(".")[:2])) < _MIN_VERSION:
        raise StartupError(f"Redis is version {version}, and RQ needs 6.2 or later.")
    if info["role"] != "master":
        raise StartupError("Redis is a read-only replica. Set REDIS_URL to its primary.")
    if info.get("cluster_enabled"):
        raise StartupError(
            "Redis is in cluster mode, where a transaction cannot span keys. Use a single server."
        )


def _check_commands(redis: Client) -> None:
    """Run each kind of command that the service and RQ use, on temporary keys."""
    with redis.pubsub() as channel:
        channel.subscribe(CHANGES_CHANNEL)
        channel.get_message(timeout=2)
    redis.publish(CHANGES_CHANNEL, "")
    for prefix in ("riskhull:", Queue.redis_queue_namespace_prefix):
        key = f"{prefix}probe-{secrets.token_hex(4)}"
        with redis.pipeline() as pipe:
            pipe.watch(key)
            pipe.multi()
            pipe.set(key, "", ex=60).get(key).delete(key)
            pipe.hset(key, "a", "").delete(key).sadd(key, "").delete(key)
            pipe.zadd(key, {"": 0}).delete(key).xadd(key, {"a": ""}).delete(key)
            pipe.rpush(key, "").blmove(key, key, 1).blpop([key], 1)
            pipe.eval("return redis.call('DUMP', KEYS[1])", 1, key)
            pipe.execute()


def check_durable(redis: Client) -> None:
    """Raise `StartupError` if Redis may evict records. Warn if a crash could lose writes."""
    info = redis.info()
    actual = {
        "appendonly": "yes" if info.get("aof_enabled") else "no",
        "maxmemory-policy": info.get("maxmemory_policy", "noeviction"),
    }
    # The `volatile-` policies evict only keys that expire, which records do not.
    if actual["maxmemory-policy"].startswith("allkeys"):
        raise StartupError(
            f"Redis has `maxmemory-policy {actual['maxmemory-policy']}`, which can evict the "
            "records of jobs and models. Set `maxmemory-policy noeviction`."
        )
    # INFO lacks this setting, and hosted servers often forbid CONFIG.
    with suppress(ResponseError):
        actual |= redis.config_get("appendfsync")
    if missing := [f"{k} {v}" for k, v in DURABILITY_CONFIG.items() if actual.get(k, v) != v]:
        message = f"This Redis can lose acknowledged jobs. It needs: {', '.join(missing)}."
        log_event(message, level=logging.WARNING)
