"""Backups, tested by restoring them."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import pytest

from tests.support.cluster import run_redis_server
from tests.support.polling import wait_until
from tests.support.service import make_service_environment
from tests.workers.factories import (
    add_dataset,
    add_model,
    complete_job,
    start_job,
    start_next_job,
    submit_job,
)
from workers.backup.archive import BackupError, open_backup, write_backup
from workers.backup.restore import restore_backup
from workers.queue.jobs import JobManager
from workers.queue.maintenance import delete_expired
from workers.queue.webhooks import get_signing_secret
from workers.settings import Settings
from workers.storage.idempotency import IdempotentRequest
from workers.storage.keys import make_webhook_schedule_key
from workers.storage.names import NameRegistry
from workers.storage.orphans import describe_orphans, find_orphans
from workers.storage.records import DatasetRecord, JobRecord, ModelRecord
from workers.storage.store import Store


@pytest.fixture
def target(tmp_path):
    """The empty store of another service."""
    (directory := tmp_path / "new").mkdir()
    with run_redis_server(directory, "--appendfsync", "no") as (_, url):
        yield Store(Settings(redis_url=url, data_dir=directory), retry_timeout_s=3)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "backup.zip"


def restore_from(store, path):
    with open_backup(path) as backup:
        return restore_backup(store, backup)


def read_contents(store):
    """Return all finished records with their blobs, all names and each owner's usage."""
    record_types = DatasetRecord, ModelRecord, JobRecord
    records, owners = chain(*map(store.iter_records, record_types)), store.list_owners()
    return (
        {
            record.id: (record, [store.blobs.read(name) for name in record.blobs])
            for record in records
            if getattr(record, "is_finished", True)
        },
        {owner: NameRegistry(store).list_page(owner, cursor=None, limit=9) for owner in owners},
        {owner: store.redis.get(f"riskhull:usage:{owner}") for owner in owners},
    )


def test_restore_recovers_records_and_requeues_unfinished_jobs(jobs, store, target, path):
    key = IdempotentRequest("ann", "key", "digest")
    dataset, secret = add_dataset(store, idempotency=key), get_signing_secret(store, "ann")
    for owner in ("ann", "name-a:b", "ann"):
        NameRegistry(store).assign(owner, "churn", add_model(jobs, owner).id)
    webhook_job = jobs.cancel(submit_job(jobs, webhook_url="https://hooks.test").id)
    running, queued = start_job(jobs, submit_job(jobs)), submit_job(jobs, dataset_id=dataset.id)
    write_backup(store, path)

    assert restore_from(target, path).format_counts() == "1 data set, 6 jobs, 3 models, 2 names"
    assert restore_from(target, path).format_counts() == "0 data sets, 0 jobs, 0 models, 0 names"
    assert read_contents(target) == read_contents(store) and not target.garbage.list_names()
    assert target.find_by_idempotency_key(DatasetRecord, key) == dataset
    assert get_signing_secret(target, "ann") == secret
    assert target.redis.zrange(make_webhook_schedule_key("ann"), 0, -1) == [webhook_job.id.encode()]
    first, second = start_next_job(JobManager(target)), start_next_job(JobManager(target))
    assert (first.id, first.attempts, second.id) == (running.id, 1, queued.id)
    assert target.blobs.read(first.input_blob) == b"rows"


def test_backup_is_consistent_under_concurrent_changes(jobs, store, target, path, monkeypatch):
    dataset, model, run = add_dataset(store), add_model(jobs), start_job(jobs, submit_job(jobs))
    before, stream = read_contents(store), store.blobs.stream

    def stream_after_changes(name):
        if store.find(DatasetRecord, dataset.id):
            store.delete(DatasetRecord, dataset.id)
            store.delete(ModelRecord, model.id)
            complete_job(jobs, run)
        store.garbage.collect()
        return stream(name)

    monkeypatch.setattr(store.blobs, "stream", stream_after_changes)
    assert write_backup(store, path)[1] == []
    restore_from(target, path)
    assert read_contents(target) == before and target.blobs.exists(run.input_blob)
    store.garbage.collect()
    assert not store.blobs.exists(model.blob)


def test_online_restore_adds_only_missing_data(jobs, store, path):
    names, old, dataset = NameRegistry(store), add_model(jobs), add_dataset(store)
    names.assign("ann", "churn", old.id)
    write_backup(store, path)
    new = names.assign("ann", "churn", add_model(jobs).id)
    store.delete(ModelRecord, old.id)
    store.blobs.delete(dataset.table_blob)

    assert restore_from(store, path).format_counts() == "0 data sets, 0 jobs, 1 model, 0 names"
    assert names.get("ann", "churn") == new and store.find(ModelRecord, old.id).names == []
    assert store.blobs.exists(old.blob) and store.blobs.exists(dataset.table_blob)


def test_corrupt_backup_changes_nothing(jobs, store, target, path):
    model = add_model(jobs)
    write_backup(store, path)
    original = path.read_bytes()
    bit_flipped = original.replace(model.id.encode() + b"PK", model.id.upper().encode() + b"PK")
    for corrupt in (b"", original[:-30], original[100:], bit_flipped):
        path.write_bytes(corrupt)
        with pytest.raises(BackupError, match="is damaged"):
            restore_from(target, path)
    assert target.redis.dbsize() == 0


def test_incomplete_backup_does_not_overwrite_file(jobs, store, target, path, tmp_path):
    kept, lost = add_model(jobs), add_model(jobs)
    write_backup(store, path)
    original = path.read_bytes()
    store.blobs.delete(lost.blob)
    with pytest.raises(BackupError, match="lacks 1 of 6 blobs"):
        write_backup(store, path)
    assert path.read_bytes() == original and not list(tmp_path.glob(".*"))
    assert write_backup(store, partial_path := tmp_path / "rest.zip")[1] == [lost.blob]
    assert [model.id for model in restore_from(target, partial_path).models] == [kept.id]


def test_orphan_blobs_are_reported_and_kept(jobs, store):
    dataset = add_dataset(store)
    jobs.cancel(submit_job(jobs).id)
    assert describe_orphans(store) is None
    store.garbage.collect()
    store.redis.flushdb()
    store.garbage.collect()
    assert find_orphans(store) == set(dataset.blobs)
    assert "riskhull restore" in describe_orphans(store)


def test_redis_starts_from_copied_dump(store, tmp_path):
    dataset = add_dataset(store)
    store.redis.save()
    (directory := tmp_path / "copy" / "redis").mkdir(parents=True)
    shutil.copy(tmp_path / "redis" / "dump.rdb", directory)
    with run_redis_server(directory.parent) as (_, url):
        assert (
            Store(Settings(redis_url=url), retry_timeout_s=3).find(DatasetRecord, dataset.id)
            == dataset
        )


def test_retention_spares_records_during_restore(jobs, store, target, path, monkeypatch):
    models, dataset = [add_model(jobs) for _ in range(3)], add_dataset(store)
    for index, model in enumerate(models):
        NameRegistry(store).assign("ann", f"model-{index}", model.id)
    submit_job(jobs, dataset_id=dataset.id)
    write_backup(store, path)
    target.settings.retention_days, write = 1e-9, target.blobs.write

    def write_after_sweep(name, content):
        delete_expired(target)
        write(name, content)

    monkeypatch.setattr(target.blobs, "write", write_after_sweep)
    restore_from(target, path)
    delete_expired(target)
    assert read_contents(target) == read_contents(store)


def test_concurrent_restores_both_succeed(jobs, store, target, path):
    for index in range(15):
        NameRegistry(store).assign("ann", f"model-{index}", add_model(jobs).id)
    write_backup(store, path)
    with ThreadPoolExecutor(4) as pool:
        added = list(pool.map(restore_from, [target] * 4, [path] * 4))
    assert sum(len(snapshot.models) for snapshot in added) == 15
    assert read_contents(target) == read_contents(store) and not target.garbage.list_names()


def test_restored_job_cannot_override_a_deleted_name(jobs, store, target, path):
    NameRegistry(store).assign("ann", "churn", add_model(jobs).id)
    job = submit_job(jobs, name="churn")
    NameRegistry(store).delete("ann", "churn")
    write_backup(store, path)
    restore_from(target, path)
    assert NameRegistry(target).is_superseded(target.redis, job)


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGKILL])
def test_interrupted_backup_leaves_no_copy(store, tmp_path, stop_signal):
    dataset = add_dataset(store)
    store.blobs.write(dataset.table_blob, bytes(2**20))
    # Opening a FIFO blocks, which holds the backup after its first blob.
    (blocking_path := tmp_path / "blobs" / dataset.description_blob).unlink()
    os.mkfifo(blocking_path)
    (directory := tmp_path / "backups").mkdir()
    command = [sys.executable, "-m", "service", "backup", directory / "first.zip"]
    environment = make_service_environment(redis_url=store.settings.redis_url, data_dir=tmp_path)
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: any(file.stat().st_size for file in directory.iterdir()), 120)
            # Once the backup has opened the FIFO, an open writer blocks its read instead.
            writer = os.open(blocking_path, os.O_WRONLY)
            blocking_path.unlink()
            store.blobs.write(dataset.description_blob, b"x")
            write_backup(store, directory / "next.zip")
            assert len(list(directory.iterdir())) == 2, "A live backup's file must be kept."
        finally:
            process.send_signal(stop_signal)
    os.close(writer)
    if stop_signal == signal.SIGKILL:
        write_backup(store, directory / "next.zip")
    assert process.returncode != 0 and [file.name for file in directory.iterdir()] == ["next.zip"]
