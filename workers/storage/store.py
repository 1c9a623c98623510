"""Records in Redis and their blobs, kept consistent.

A blob is written before its record exists, and is scheduled for deletion until then. It is
scheduled again when the record is deleted, so a crash at any point neither leaks nor loses data.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, BinaryIO

import msgspec

from api_schemas.problems import ProblemError
from riskhull.core.limits import MB
from workers.settings import Settings
from workers.storage.blobs import Content, open_blob_store
from workers.storage.garbage import GarbageCollector
from workers.storage.idempotency import IdempotentRequest
from workers.storage.keys import (
    GARBAGE_PAUSE_KEY,
    OWNERS_KEY,
    make_index_key,
    make_readers_key,
    make_record_key,
    make_usage_key,
)
from workers.storage.migrations import load_record
from workers.storage.records import (
    DatasetRecord,
    JobRecord,
    ModelRecord,
    Record,
    RecordFilter,
    get_record_type,
    make_id_prefix,
)
from workers.storage.redis_client import Client, connect, run_transaction

_STAGED_BLOB_TTL_S = 3_600
_READ_BATCH_SIZE = 500
_MAX_RECORDS_FILTERED = 20_000
_REFERENCE_FIELDS: dict[tuple[type[Record], type[Record]], str] = {
    (ModelRecord, JobRecord): "job_id",
    (JobRecord, ModelRecord): "model_id",
    (JobRecord, DatasetRecord): "dataset_id",
}


def make_not_found_error(record_type: type[Record], record_id: str) -> ProblemError:
    """The message depends only on the id's pattern, so it does not reveal what exists."""
    actual_type = get_record_type(record_id) or record_type
    if actual_type is record_type:
        identifier = "id or name" if record_type is ModelRecord else "id"
        detail = f"There is no {record_type.noun} with this {identifier}; it may be deleted."
    else:
        detail = f"This is the id of a {actual_type.noun}, but a {record_type.noun} id is expected."
        if field := _REFERENCE_FIELDS.get((actual_type, record_type)):
            detail += f" The {actual_type.noun} gives it as `{field}`."
    return ProblemError("not-found", detail)


class Store:
    """One process's connections to Redis and the blob store."""

    def __init__(self, settings: Settings, *, retry_timeout_s: float) -> None:
        """Each call retries an unavailable Redis or blob store until the timeout."""
        assert settings.redis_url is not None
        self.settings = settings
        self.redis: Client = connect(settings.redis_url, retry_timeout_s=retry_timeout_s)
        self.blobs = open_blob_store(
            settings.blob_url or str(settings.data_dir.resolve() / "blobs"),
            reserve_bytes=int(settings.disk_reserve_mb * MB),
            retry_timeout_s=retry_timeout_s,
        )
        self.garbage = GarbageCollector(self.redis, self.blobs)

    def run_transaction[T](
        self, transaction: Callable[[Client], T], *watched: str, even_if_full: bool = False
    ) -> T:
        return run_transaction(self.redis, transaction, *watched, even_if_full=even_if_full)

    def decode[R: Record](self, record_type: type[R], stored: bytes) -> R:
        return load_record(record_type, stored, self.redis, self.blobs)

    def find[R: Record](
        self, record_type: type[R], record_id: str, pipe: Client = None
    ) -> R | None:
        """Return a record of any owner. Pass `pipe` to read it within a transaction."""
        stored = (self.redis if pipe is None else pipe).get(make_record_key(record_type, record_id))
        return None if stored is None else self.decode(record_type, stored)

    def find_all[R: Record](self, record_type: type[R], ids: Iterable[bytes]) -> list[R]:
        keys = [make_record_key(record_type, record_id.decode()) for record_id in ids]
        values = self.redis.mget(keys) if keys else []
        return [self.decode(record_type, stored) for stored in values if stored]

    def get[R: Record](
        self, record_type: type[R], record_id: str, owner: str, pipe: Client = None
    ) -> R:
        """Return a record or raise a 404, which is the same if it belongs to another owner."""
        record = self.find(record_type, record_id, pipe)
        if record is None or record.owner != owner:
            raise make_not_found_error(record_type, record_id)
        return record

    def find_by_idempotency_key[R: Record](
        self, record_type: type[R], idempotency: IdempotentRequest | None, pipe: Client = None
    ) -> R | None:
        """Return the record that an earlier request with this key created, if it still exists."""
        record_id = idempotency and idempotency.get_record_id(self.redis if pipe is None else pipe)
        return self.find(record_type, record_id, pipe) if record_id else None

    def list_page[R: Record](
        self,
        record_type: type[R],
        owner: str,
        *,
        cursor: str | None,
        limit: int,
        **filter_values: Any,
    ) -> tuple[list[R], str | None]:
        """Return records, newest first, and the next cursor. A filtered page may be short."""
        filters = RecordFilter(**filter_values)
        batch_size = limit + 1 if filters == RecordFilter() else _READ_BATCH_SIZE
        index_key, records = make_index_key(record_type, owner), list[R]()
        for _ in range(max(_MAX_RECORDS_FILTERED // batch_size, 1)):
            newest = f"({cursor}" if cursor else "+"
            ids = self.redis.zrevrangebylex(index_key, newest, "-", 0, batch_size)
            batch = self.find_all(record_type, ids)
            records += [record for record in batch if record.matches(filters)]
            if len(records) > limit:
                return records[:limit], records[limit - 1].id
            if len(ids) < batch_size:
                return records, None
            cursor = ids[-1].decode()
        return records, cursor

    def list_owners(self) -> list[str]:
        """Return every owner who has ever stored a record."""
        return [owner.decode() for owner in self.redis.smembers(OWNERS_KEY)]

    def iter_records[R: Record](
        self, record_type: type[R], *, before: float | None = None
    ) -> Iterator[R]:
        """Yield all owners' records, or only those with ids generated before a timestamp."""
        newest = "+" if before is None else f"({make_id_prefix(record_type.prefix, before)}"
        for owner in self.list_owners():
            index, oldest = make_index_key(record_type, owner), b"-"
            while ids := self.redis.zrangebylex(index, oldest, newest, 0, _READ_BATCH_SIZE):
                yield from self.find_all(record_type, ids)
                oldest = b"(" + ids[-1]

    def save(self, pipe: Client, record: Record) -> None:
        """Buffer the write of an updated record."""
        pipe.set(make_record_key(type(record), record.id), msgspec.json.encode(record))

    def add(self, pipe: Client, record: Record) -> None:
        """Buffer the writes that index a new record, count its size and retain its blobs."""
        self.save(pipe, record)
        pipe.zadd(make_index_key(type(record), record.owner), {record.id: 0})
        pipe.sadd(OWNERS_KEY, record.owner)
        self.add_usage(pipe, record.owner, record.n_bytes)
        self.garbage.unschedule(pipe, record.blobs)

    def add_usage(self, pipe: Client, owner: str, n_bytes: int) -> None:
        pipe.incrby(make_usage_key(owner), n_bytes)

    def check_quota(self, pipe: Client, owner: str, n_bytes: int) -> None:
        """Raise a 413 if `n_bytes` more would exceed the owner's quota."""
        pipe.watch(make_usage_key(owner))
        used_bytes = int(pipe.get(make_usage_key(owner)) or 0)
        if used_bytes + n_bytes > self.settings.storage_limit_mb * MB:
            raise ProblemError(
                "storage-limit",
                f"This key stores {used_bytes / MB:.2f} MB, and {n_bytes / MB:.2f} MB more would "
                f"exceed its limit of {self.settings.storage_limit_mb:g} MB. "
                "Delete data sets, jobs or models.",
            )

    def write_blobs(self, blobs: Mapping[str, Content]) -> None:
        """Write concurrently, because each write mostly waits for the disk or the network."""
        with ThreadPoolExecutor() as pool:
            list(pool.map(self.blobs.write, blobs, blobs.values()))

    @contextmanager
    def stage_blobs(self, blobs: Mapping[str, Content]) -> Iterator[None]:
        """Write blobs for the block to record. They are deleted if it raises `ProblemError`."""
        self.garbage.schedule(self.redis, blobs, delay_s=_STAGED_BLOB_TTL_S)
        try:
            self.write_blobs(blobs)
            yield
        except ProblemError:
            self.garbage.delete_now(blobs)
            raise

    def create[R: Record](
        self,
        record: R,
        blobs: Mapping[str, Content],
        idempotency: IdempotentRequest | None,
        insert: Callable[[Client], None],
        *watched: str,
    ) -> R:
        """Store a new record, or return the existing one for the idempotency key.

        `insert` runs in the transaction: it checks limits, calls MULTI and adds the record.
        """
        record_type = type(record)

        def transaction(pipe: Client) -> R:
            existing = self.find(record_type, record.id, pipe)
            if existing := existing or self.find_by_idempotency_key(record_type, idempotency, pipe):
                return existing
            insert(pipe)
            if idempotency is not None:
                idempotency.set_record_id(pipe, record.id)
            return record

        watched += (idempotency.redis_key,) if idempotency else ()
        with self.stage_blobs(blobs):
            stored = self.run_transaction(transaction, *watched)
        if stored.id != record.id:
            self.garbage.delete_now(blobs)
        return stored

    def add_dataset(
        self,
        dataset: DatasetRecord,
        blobs: Mapping[str, Content],
        idempotency: IdempotentRequest | None = None,
    ) -> DatasetRecord:
        def insert(pipe: Client) -> None:
            self.check_quota(pipe, dataset.owner, dataset.n_bytes)
            pipe.multi()
            self.add(pipe, dataset)

        key = make_record_key(DatasetRecord, dataset.id)
        return self.create(dataset, blobs, idempotency, insert, key)

    def delete(self, record_type: type[Record], record_id: str, *, is_expiry: bool = False) -> None:
        """Delete a record and its blobs, even at `maxmemory`. A job must be finished.

        An expiry spares the job of a named model, and everything during a backup or a restore.
        """

        def transaction(pipe: Client) -> list[str]:
            record = self.find(record_type, record_id, pipe)
            if record is None or (is_expiry and self._is_retained(pipe, record)):
                return []
            _check_unreferenced(pipe, record)
            pipe.multi()
            pipe.delete(make_record_key(record_type, record_id))
            pipe.zrem(make_index_key(record_type, record.owner), record_id)
            self.add_usage(pipe, record.owner, -record.n_bytes)
            self.garbage.schedule(pipe, record.blobs)
            return record.blobs

        watched = (
            make_record_key(record_type, record_id),
            make_readers_key(record_id),
            GARBAGE_PAUSE_KEY,
        )
        self.garbage.delete_now(self.run_transaction(transaction, *watched, even_if_full=True))

    def _is_retained(self, pipe: Client, record: Record) -> bool:
        if pipe.exists(GARBAGE_PAUSE_KEY):
            return True
        model_id = record.model_id if isinstance(record, JobRecord) and record.has_report else None
        return bool(model_id and (model := self.find(ModelRecord, model_id, pipe)) and model.names)

    def read_blob(self, record: Record, name: str) -> bytes:
        """Read a record's blob. Raise a 404 if the record was deleted concurrently."""
        with self._translate_missing_blob(record):
            return self.blobs.read(name)

    def open_blob(self, record: Record, name: str) -> BinaryIO:
        """Like `read_blob`, as a seekable file."""
        with self._translate_missing_blob(record):
            return self.blobs.open(name)

    def stream_blob(self, record: Record, name: str) -> Iterator[bytes]:
        """Like `read_blob`, in chunks."""
        with self._translate_missing_blob(record):
            return self.blobs.stream(name)

    @contextmanager
    def _translate_missing_blob(self, record: Record) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            if self.find(type(record), record.id) is None:
                raise make_not_found_error(type(record), record.id) from None
            raise


def _check_unreferenced(pipe: Client, record: Record) -> None:
    if isinstance(record, ModelRecord) and record.name:
        detail = f"The name `{record.name}` points at this model. Move or delete the name first."
        raise ProblemError("conflict", detail)
    if reader := pipe.srandmember(make_readers_key(record.id)):
        detail = f"Job {reader.decode()} still needs this {record.noun}. Wait for it or cancel it."
        raise ProblemError("conflict", detail)
