"""Reads of single records on the event loop, which are cheaper than a switch to a thread."""

import asyncio
from typing import Any

import redis
from cachetools import LRUCache
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from service.compute.server import REDIS_TIMEOUT_S
from workers.storage.keys import make_name_key, make_record_key
from workers.storage.migrations import decode_record
from workers.storage.names import is_model_id
from workers.storage.records import ModelRecord, Record
from workers.storage.redis_failover import enable_failover
from workers.storage.store import make_not_found_error

_RETRY_DELAY_S = 0.1
_MAX_CONNECTIONS = 16
_MODEL_CACHE_SIZE = 10_000


def connect_without_retry(url: str, *, socket_timeout: float | None) -> Redis:
    client = Redis.from_url(url, retry=Retry(NoBackoff(), 0), socket_timeout=socket_timeout)
    return enable_failover(client)


class RecordReader:
    """Every method raises `redis.TimeoutError` if Redis does not respond in `REDIS_TIMEOUT_S`."""

    def __init__(self, redis_url: str) -> None:
        self._redis = connect_without_retry(redis_url, socket_timeout=None)
        self._connections = asyncio.Semaphore(_MAX_CONNECTIONS)
        self._named_models = LRUCache[bytes, ModelRecord](_MODEL_CACHE_SIZE)

    async def ping(self) -> None:
        await self._execute_command("PING")

    async def read_value(self, key: str) -> bytes | None:
        return await self._execute_command("GET", key)

    async def find_record[R: Record](self, record_type: type[R], record_id: str) -> R | None:
        """Does not check the owner."""
        stored = await self.read_value(make_record_key(record_type, record_id))
        return None if stored is None else decode_record(record_type, stored)

    async def get_record[R: Record](self, record_type: type[R], record_id: str, owner: str) -> R:
        """Another owner's record raises the same 404 as a missing one."""
        record = await self.find_record(record_type, record_id)
        if record is None or record.owner != owner:
            raise make_not_found_error(record_type, record_id)
        return record

    async def get_model(self, id_or_name: str, owner: str) -> ModelRecord:
        """A named model cannot be deleted, so its cached record is valid and saves one read."""
        if is_model_id(id_or_name):
            return await self.get_record(ModelRecord, id_or_name, owner)
        key, previous_id = make_name_key(owner, id_or_name), None
        # Retry if the name was reassigned, and its model deleted, between the two reads.
        while (model_id := await self.read_value(key)) and model_id != previous_id:
            record = self._named_models.get(model_id)
            record = record or await self.find_record(ModelRecord, model_id.decode())
            if record is not None and record.owner == owner:
                self._named_models[model_id] = record
                return record
            previous_id = model_id
        raise make_not_found_error(ModelRecord, id_or_name)

    async def _execute_command(self, *command: str) -> Any:
        """One timeout covers waiting for a connection, a Redis restart and a hung server."""
        try:
            async with asyncio.timeout(REDIS_TIMEOUT_S), self._connections:
                while True:
                    try:
                        return await self._redis.execute_command(*command)
                    except redis.ConnectionError:
                        await asyncio.sleep(_RETRY_DELAY_S)
        except TimeoutError:
            raise redis.TimeoutError from None
