"""Connections that leave a Redis server which a failover has demoted to a replica.

Behind one endpoint, an open connection stays on the old server, and only a new one reaches the
new primary. redis-py handles this only for Sentinel and Cluster.
"""

import time
from typing import Any

import redis
import redis.asyncio

# A connection that only reads gets no error from a replica, so it asks for the role this often.
ROLE_CHECK_INTERVAL_S = 1.0


class DemotedError(redis.ConnectionError):
    """The server is a replica. As a connection error, it is retried on a new connection."""


class _RoleCheck:
    _next_role_check = 0.0

    def _schedule_role_check(self, *_: object) -> None:
        self._next_role_check = time.monotonic() + ROLE_CHECK_INTERVAL_S

    def _is_role_check_due(self) -> bool:
        if is_due := time.monotonic() > self._next_role_check:
            self._schedule_role_check()
        return is_due


def _is_demotion(error: redis.ResponseError) -> bool:
    # UNBLOCKED ends a blocking read when its server becomes a replica.
    replica_errors = redis.ReadOnlyError | redis.exceptions.MasterDownError
    return isinstance(error, replica_errors) or str(error).startswith("UNBLOCKED")


class _FailoverConnection(_RoleCheck, redis.connection.AbstractConnection):
    def on_connect_check_health(self, check_health: bool = True) -> None:
        self._schedule_role_check()
        super().on_connect_check_health(check_health)

    def check_health(self) -> None:
        if self._is_role_check_due():
            self.send_command("INFO", "replication", check_health=False)
            if "role:slave" in str(self.read_response()):
                self.disconnect()
                raise DemotedError

    def read_response(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().read_response(*args, **kwargs)
        except redis.ResponseError as error:
            if not _is_demotion(error):
                raise
            self.disconnect()
            raise DemotedError from error


class _AsyncFailoverConnection(_RoleCheck, redis.asyncio.connection.AbstractConnection):
    async def on_connect_check_health(self, check_health: bool = True) -> None:
        self._schedule_role_check()
        await super().on_connect_check_health(check_health)

    async def check_health(self) -> None:
        if self._is_role_check_due():
            await self.send_command("INFO", "replication", check_health=False)
            if "role:slave" in str(await self.read_response()):
                await self.disconnect()
                raise DemotedError


def enable_failover[Client: (redis.Redis, redis.asyncio.Redis)](client: Client) -> Client:
    """Extend the connection class that the client's URL has selected: TCP, TLS or Unix."""
    pool: Any = client.connection_pool
    mixin = _FailoverConnection if isinstance(client, redis.Redis) else _AsyncFailoverConnection
    pool.connection_class = type("FailoverConnection", (mixin, pool.connection_class), {})
    return client
