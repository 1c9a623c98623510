"""Restores the records that a backup has and the service lacks, without changing existing ones.

Each record is added in one transaction, after its blobs and the records that it refers to. So the
service can stay online, and an interrupted restore can be repeated.
"""

import time
from functools import partial

from msgspec.structs import replace

from workers.backup.archive import Backup
from workers.backup.snapshot import Snapshot
from workers.queue.jobs import JobManager
from workers.queue.webhooks import schedule_webhook
from workers.storage.keys import (
    WEBHOOK_SECRETS_KEY,
    make_name_decisions_key,
    make_name_version_key,
    make_record_key,
)
from workers.storage.names import NameRegistry
from workers.storage.records import JobRecord, ModelRecord, NameRecord, Record
from workers.storage.redis_client import Client
from workers.storage.store import Store


def restore_backup(store: Store, backup: Backup) -> Snapshot:
    """Return the records that were added."""
    # Retention would delete a record before the name or the job that retains it is restored.
    with store.garbage.pause():
        return _restore_snapshot(store, backup)


def _restore_snapshot(store: Store, backup: Backup) -> Snapshot:
    snapshot, jobs, added = backup.snapshot, JobManager(store), Snapshot()
    with store.redis.pipeline() as pipe:
        for owner, secret in snapshot.webhook_secrets.items():
            pipe.hsetnx(WEBHOOK_SECRETS_KEY, owner, secret)
        for key, (value, ttl_s) in snapshot.idempotency.items():
            pipe.set(key, value, ex=ttl_s, nx=True)
        for owner, decisions in snapshot.name_decisions.items():
            pipe.zadd(make_name_decisions_key(owner), decisions, gt=True)
        pipe.execute()
    # A name may have been reassigned since the backup, so only `_restore_name` names a model.
    models = [replace(m, names=[], former_names=m.former_names + m.names) for m in snapshot.models]
    restore = partial(_restore_record, jobs, backup)
    added.datasets = [dataset for dataset in snapshot.datasets if restore(dataset)]
    added.models = [model for model in models if restore(model)]
    added.names = [name for name in snapshot.names if _restore_name(store, name)]
    added.jobs = [job for job in snapshot.jobs if restore(_reset_running_job(job))]
    return added


def _reset_running_job(job: JobRecord) -> JobRecord:
    if job.status != "running":
        return job
    queued = replace(job, status="queued", stage="queued", fraction=0.0, attempts=job.attempts - 1)
    return replace(queued, worker=None, started_at=None, run_id=None)


def _restore_record(jobs: JobManager, backup: Backup, record: Record) -> bool:
    store, record_type = jobs.store, type(record)

    def transaction(pipe: Client) -> bool:
        if store.find(record_type, record.id, pipe):
            pipe.multi()
            store.garbage.unschedule(pipe, record.blobs)
            return False
        if isinstance(record, JobRecord) and not record.is_finished:
            start_tag = jobs.queues.get_next_start_tag(pipe, record.owner, record.queue_name)
            pipe.multi()
            jobs.enqueue(pipe, record, start_tag=start_tag)
            return True
        pipe.multi()
        store.add(pipe, record)
        if isinstance(record, JobRecord) and record.id in backup.snapshot.webhooks_due:
            schedule_webhook(pipe, record, time.time())
        return True

    if existing := store.find(record_type, record.id):
        _restore_missing_blobs(store, backup, existing)
        return False
    if (blobs := backup.read_blobs(record.blobs)) is None:
        return False
    with store.stage_blobs(blobs):
        return store.run_transaction(transaction, make_record_key(record_type, record.id))


def _restore_missing_blobs(store: Store, backup: Backup, record: Record) -> None:
    missing = [name for name in record.blobs if not store.blobs.exists(name)]
    for name, content in (backup.read_blobs(missing) or {}).items():
        store.blobs.write(name, content)


def _restore_name(store: Store, name: NameRecord) -> bool:
    names, model_id = NameRegistry(store), name.model_id or ""

    def transaction(pipe: Client) -> bool:
        model = store.find(ModelRecord, model_id, pipe)
        if model is None or names.find(pipe, name.owner, name.name):
            return False
        pipe.multi()
        names.add(pipe, name, model)
        return True

    watched = make_name_version_key(name.owner), make_record_key(ModelRecord, model_id)
    return store.run_transaction(transaction, *watched)
