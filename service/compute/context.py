"""The resources available to a function in a compute process."""

import gc
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass

from cachetools import LRUCache
from pydantic import BaseModel

from riskhull.core.limits import MB
from riskhull.io import read_table
from riskhull.io.options import ReadOptions
from riskhull.model import Model
from riskhull.tables.table import Table
from service.http.json_parser import parse_json
from workers.queue.jobs import JobManager
from workers.settings import Settings
from workers.storage.records import ModelRecord
from workers.storage.store import Store

# The memory limit for parsing a body. Real tables stay below it at any compression ratio.
_PARSE_BASE_BYTES = 600 * MB
_PARSE_EXPANSION_FACTOR = 200
# This many JSON values, as Python objects, can fill most of `_PARSE_BASE_BYTES`.
_LARGE_JSON_VALUE_COUNT = 2_500_000
# The memory of a model's Python objects, in addition to its arrays.
_MODEL_OVERHEAD_BYTES = 100_000


class ModelCache:
    """An LRU cache without invalidation: models are immutable, and callers look up the record."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._entries = LRUCache[str, tuple[Model, int]](
            store.settings.model_cache_mb * MB, getsizeof=lambda entry: entry[1]
        )

    @property
    def n_bytes(self) -> float:
        return self._entries.currsize

    def load_model(self, record: ModelRecord) -> Model:
        if entry := self._entries.get(record.id):
            return entry[0]
        model = Model.from_bytes(self._store.read_blob(record, record.blob))
        with suppress(ValueError):  # The model is larger than the whole cache.
            self._entries[record.id] = model, record.n_bytes + _MODEL_OVERHEAD_BYTES
        return model


@dataclass(frozen=True)
class Context:
    """The first argument of every function that runs in a compute process."""

    owner: str
    root_path: str
    jobs: JobManager
    load_model: Callable[[ModelRecord], Model]
    limit_memory: Callable[[float], AbstractContextManager[None]]
    """The process is killed if the block allocates more than the given number of bytes."""

    @property
    def store(self) -> Store:
        return self.jobs.store

    @property
    def settings(self) -> Settings:
        return self.store.settings

    def read_table(
        self, body: bytes, options: ReadOptions, defaults: ReadOptions | None = None
    ) -> Table:
        """The memory limit stops decompression bombs and files that misreport their size."""
        with self.limit_memory(_PARSE_BASE_BYTES + _PARSE_EXPANSION_FACTOR * len(body)):
            return read_table(body, options, defaults=defaults)

    def parse_json[Schema: BaseModel](
        self, body: bytes, schema: type[Schema], *, unknown_field_hint: str = ""
    ) -> Schema:
        """A large body is first validated under a memory limit, without keeping its rows."""
        if body.count(b",") > _LARGE_JSON_VALUE_COUNT:
            with self.limit_memory(_PARSE_BASE_BYTES):
                parse_json(body, schema, unknown_field_hint=unknown_field_hint, keep_rows=False)
        # Rows have no reference cycles, and scanning them takes twice as long as parsing.
        gc.disable()
        try:
            return parse_json(body, schema, unknown_field_hint=unknown_field_hint)
        finally:
            gc.enable()
