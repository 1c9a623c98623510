"""Model names, which are scoped to an owner.

A name's model id has its own Redis key, so resolving a name does not read its history. A model's
record lists its names, and one transaction updates the name and both models.
"""

import re
import time
from collections.abc import Callable

import msgspec

from api_schemas.names import Name
from api_schemas.problems import ProblemError, make_field_error
from workers.storage.keys import (
    make_name_decisions_key,
    make_name_history_key,
    make_name_index_key,
    make_name_key,
    make_name_version_key,
    make_record_key,
)
from workers.storage.records import (
    JobRecord,
    ModelRecord,
    NameAssignment,
    NameRecord,
    get_id_timestamp,
    get_record_type,
)
from workers.storage.redis_client import Client
from workers.storage.store import Store, make_not_found_error

type DeferredWrites = Callable[[], None]
"""Buffers write commands. Call it after MULTI, when the transaction has finished reading."""

_NAME_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_MAX_HISTORY_LENGTH = 100
# Atomic, so that the model cannot lose the name and be deleted between the two reads.
_RESOLVE_SCRIPT = (
    "local id = redis.call('GET', KEYS[1]) return id and redis.call('GET', ARGV[1] .. id)"
)


def is_model_id(text: str) -> bool:
    """`check_name` rejects this pattern, so it distinguishes ids from names."""
    return get_record_type(text) is ModelRecord


def check_name(name: str) -> None:
    """Raise a 422 if `name` is invalid."""
    if not _NAME_PATTERN.fullmatch(name) or is_model_id(name):
        raise make_field_error(
            "/name",
            "A name has up to 64 letters, digits, dots, hyphens and underscores, starts with a "
            "letter or a digit, and may not look like a model's id.",
        )


def _build_response(record: NameRecord) -> Name:
    history = msgspec.to_builtins(record.history)
    model_id, moved_at = history[0]["model_id"], history[0]["moved_at"]
    return Name(name=record.name, model_id=model_id, updated_at=moved_at, history=history)


def _record_decision(pipe: Client, owner: str, name: str) -> None:
    pipe.zadd(make_name_decisions_key(owner), {name: time.time()})
    pipe.incr(make_name_version_key(owner))


class NameRegistry:
    def __init__(self, store: Store) -> None:
        self._store = store

    def find_model(self, owner: str, name: str) -> ModelRecord | None:
        if not _NAME_PATTERN.fullmatch(name):
            return None
        prefix = make_record_key(ModelRecord, "")
        stored = self._store.redis.eval(_RESOLVE_SCRIPT, 1, make_name_key(owner, name), prefix)
        return self._store.decode(ModelRecord, stored) if stored else None

    def resolve(self, owner: str, id_or_name: str) -> ModelRecord:
        """Return a model by id or name, in one round trip."""
        if is_model_id(id_or_name):
            return self._store.get(ModelRecord, id_or_name, owner)
        if model := self.find_model(owner, id_or_name):
            return model
        raise make_not_found_error(ModelRecord, id_or_name)

    def get(self, owner: str, name: str) -> Name:
        """Return the API's representation of a name, or raise a 404."""
        if record := self.find(self._store.redis, owner, name):
            return _build_response(record)
        raise ProblemError("not-found", "There is no such name. /v1/names lists yours.")

    def find(self, redis: Client, owner: str, name: str) -> NameRecord | None:
        stored = _NAME_PATTERN.fullmatch(name) and redis.get(make_name_history_key(owner, name))
        return msgspec.json.decode(stored, type=NameRecord) if stored else None

    def list_page(
        self, owner: str, *, cursor: str | None, limit: int
    ) -> tuple[list[Name], str | None]:
        """Return names in lexicographic order, and the next page's cursor."""
        redis, start = self._store.redis, f"({cursor}" if cursor else "-"
        members = redis.zrangebylex(make_name_index_key(owner), start, "+", 0, limit + 1)
        names = [member.decode() for member in members]
        keys = [make_name_history_key(owner, name) for name in names[:limit]]
        stored = filter(None, redis.mget(keys) if keys else [])
        items = [_build_response(msgspec.json.decode(value, type=NameRecord)) for value in stored]
        return items, names[limit - 1] if len(names) > limit else None

    def assign(self, owner: str, name: str, model_id: str) -> Name:
        """Create or reassign a name. `model_id` may be another name."""
        check_name(name)
        model_id = self.resolve(owner, model_id).id

        def transaction(pipe: Client) -> NameRecord:
            model = self._store.get(ModelRecord, model_id, owner, pipe)
            record = self.find(pipe, owner, name) or NameRecord(owner=owner, name=name)
            is_move = record.model_id != model_id
            writes = self.prepare_move(pipe, record, model, job_id=None) if is_move else None
            pipe.multi()
            if writes:
                writes()
            _record_decision(pipe, owner, name)
            return record

        watched = make_name_version_key(owner), make_record_key(ModelRecord, model_id)
        record = self._store.run_transaction(transaction, *watched, even_if_full=True)
        return _build_response(record)

    def is_superseded(self, redis: Client, job: JobRecord) -> bool:
        """Return whether a request made after the job was submitted has decided on its name."""
        assert job.name is not None
        decided_at = redis.zscore(make_name_decisions_key(job.owner), job.name) or 0
        if record := self.find(redis, job.owner, job.name):
            # A job's decision dates from its submission, whenever it finishes.
            last = record.history[0]
            moved_at = get_id_timestamp(last.job_id) if last.job_id else last.moved_at
            decided_at = max(decided_at, moved_at)
        return decided_at > get_id_timestamp(job.id)

    def prepare_move(
        self, pipe: Client, record: NameRecord, model: ModelRecord, *, job_id: str | None
    ) -> DeferredWrites:
        """Prepare a reassignment in the caller's transaction, which must watch the version key."""
        release = self._prepare_release(pipe, record)
        assignment = NameAssignment(model_id=model.id, moved_at=time.time(), job_id=job_id)
        record.history = [assignment, *record.history][:_MAX_HISTORY_LENGTH]

        def write_assignment() -> None:
            release()
            self.add(pipe, record, model)

        return write_assignment

    def add(self, pipe: Client, record: NameRecord, model: ModelRecord) -> None:
        """Buffer the writes of a name and its current model."""
        if record.name not in model.names:
            model.names = [*model.names, record.name]
        model.former_names = [name for name in model.former_names if name != record.name]
        self._store.save(pipe, model)
        pipe.set(make_name_key(record.owner, record.name), model.id)
        pipe.set(make_name_history_key(record.owner, record.name), msgspec.json.encode(record))
        pipe.zadd(make_name_index_key(record.owner), {record.name: 0})
        pipe.incr(make_name_version_key(record.owner))

    def delete(self, owner: str, name: str) -> None:
        """Delete a name and its history, but not its model."""
        self.get(owner, name)

        def transaction(pipe: Client) -> None:
            if record := self.find(pipe, owner, name):
                release = self._prepare_release(pipe, record)
                pipe.multi()
                release()
                pipe.delete(make_name_key(owner, name), make_name_history_key(owner, name))
                pipe.zrem(make_name_index_key(owner), name)
                _record_decision(pipe, owner, name)

        self._store.run_transaction(transaction, make_name_version_key(owner), even_if_full=True)

    def _prepare_release(self, pipe: Client, record: NameRecord) -> DeferredWrites:
        """Prepare the removal of the name from its current model's record."""
        model = self._store.find(ModelRecord, record.model_id, pipe) if record.model_id else None
        if model is None:
            return lambda: None
        model.names = [name for name in model.names if name != record.name]
        model.former_names = [*model.former_names, record.name][-_MAX_HISTORY_LENGTH:]
        return lambda: self._store.save(pipe, model)
