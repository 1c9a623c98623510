"""A point-in-time copy of the Redis data that cannot be recomputed."""

from typing import Literal

import msgspec

from workers.storage.keys import (
    IDEMPOTENCY_PREFIX,
    INDEX_PREFIX,
    WEBHOOK_SECRETS_KEY,
    make_index_key,
    make_name_decisions_key,
    make_name_history_key,
    make_name_index_key,
    make_record_key,
    make_webhook_schedule_key,
)
from workers.storage.migrations import read_unmigrated_webhooks
from workers.storage.records import DatasetRecord, JobRecord, ModelRecord, NameRecord, Record
from workers.storage.store import Store

SNAPSHOT_MEMBER = "records.json"

# KEYS are indexes. ARGV has two values for each: the prefix and suffix of its members' keys.
_READ_INDEXED_SCRIPT = """
local records = {}
for i, index in ipairs(KEYS) do
    records[i] = {}
    for _, member in ipairs(redis.call('ZRANGE', index, 0, -1)) do
        local record = redis.call('GET', ARGV[2 * i - 1] .. member .. ARGV[2 * i])
        if record then table.insert(records[i], record) end
    end
end
return records
"""


class Snapshot(msgspec.Struct, kw_only=True):
    """The records of all owners."""

    format: Literal[1] = 1
    datasets: list[DatasetRecord] = []
    models: list[ModelRecord] = []
    jobs: list[JobRecord] = []
    names: list[NameRecord] = []
    name_decisions: dict[str, dict[str, float]] = {}
    """By owner and name, the time of the last `PUT` or `DELETE`."""
    webhooks_due: dict[str, float] = {}
    """Due times by job id."""
    webhook_secrets: dict[str, str] = {}
    idempotency: dict[str, tuple[str, int]] = {}
    """Each Redis key's value, and its remaining TTL in seconds."""

    @property
    def records(self) -> list[Record]:
        return [*self.datasets, *self.models, *self.jobs]

    def format_counts(self) -> str:
        counts: dict[str, list] = {
            "data set": self.datasets,
            "job": self.jobs,
            "model": self.models,
            "name": self.names,
        }
        return ", ".join(f"{len(v):,} {noun}{'s' * (len(v) != 1)}" for noun, v in counts.items())


def take_snapshot(store: Store) -> Snapshot:
    """Read all records in one script, so that they are mutually consistent."""
    redis, snapshot = store.redis, Snapshot()
    indexes = redis.scan_iter(f"{INDEX_PREFIX}*", count=10_000)
    owners = sorted({index.decode().split(":", 3)[3] for index in indexes})
    keys, affixes = [], []
    for owner in owners:
        for record_type in (DatasetRecord, ModelRecord, JobRecord):
            keys.append(make_index_key(record_type, owner))
            affixes += [make_record_key(record_type, ""), ""]
        keys.append(make_name_index_key(owner))
        affixes += make_name_history_key(owner, "\0").split("\0")
    batches = iter(redis.eval(_READ_INDEXED_SCRIPT, len(keys), *keys, *affixes))
    for _ in owners:
        snapshot.datasets += [store.decode(DatasetRecord, stored) for stored in next(batches)]
        snapshot.models += [store.decode(ModelRecord, stored) for stored in next(batches)]
        snapshot.jobs += [store.decode(JobRecord, stored) for stored in next(batches)]
        snapshot.names += [msgspec.json.decode(stored, type=NameRecord) for stored in next(batches)]

    for owner in owners:
        if decisions := redis.zrange(make_name_decisions_key(owner), 0, -1, withscores=True):
            snapshot.name_decisions[owner] = {name.decode(): at for name, at in decisions}
    snapshot.webhooks_due = read_unmigrated_webhooks(redis)
    for key in map(make_webhook_schedule_key, owners):
        due = redis.zrange(key, 0, -1, withscores=True)
        snapshot.webhooks_due |= {job_id.decode(): due_at for job_id, due_at in due}
    for owner, secret in redis.hgetall(WEBHOOK_SECRETS_KEY).items():
        snapshot.webhook_secrets[owner.decode()] = secret.decode()
    for key in redis.scan_iter(f"{IDEMPOTENCY_PREFIX}*", count=10_000):
        value, ttl_s = redis.pipeline().get(key).ttl(key).execute()
        if ttl_s > 0:
            snapshot.idempotency[key.decode()] = value.decode(), ttl_s
    return snapshot
