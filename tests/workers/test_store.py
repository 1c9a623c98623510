"""Records, blobs and queue order, on a Redis that no worker reads."""

import random
from collections import Counter

import pytest

from api_schemas.problems import ProblemError
from tests.workers.factories import (
    add_dataset,
    add_model,
    complete_job,
    start_job,
    start_next_job,
    submit_job,
)
from workers.queue.maintenance import LostJobMonitor, delete_expired
from workers.storage import store as store_module
from workers.storage.blobs import open_blob_store
from workers.storage.idempotency import IdempotentRequest
from workers.storage.records import DatasetRecord, JobRecord, ModelRecord


def test_stale_run_cannot_finish_job(jobs):
    job = submit_job(jobs)
    first = jobs.claim(job.id, job.entry_id, "first")
    assert jobs.claim(job.id, job.entry_id, "second") is None
    jobs.requeue(first, crashed=True)
    second = jobs.claim(job.id, jobs.store.find(JobRecord, job.id).entry_id, "second")
    complete_job(jobs, first)
    assert jobs.store.find(JobRecord, job.id).status == "running"
    complete_job(jobs, second)
    assert jobs.cancel(job.id).status == "succeeded"
    assert [model.id for model in jobs.store.iter_records(ModelRecord)] == [second.run_id]


def test_unclaimed_entry_is_requeued(jobs):
    lost, waiting, monitor = submit_job(jobs), submit_job(jobs), LostJobMonitor(jobs)
    assert jobs.queues.by_name["small"].pop_job_id() == lost.entry_id
    monitor.requeue_lost_jobs()
    monitor.requeue_lost_jobs()
    new_entry_id = jobs.store.find(JobRecord, lost.id).entry_id
    assert jobs.queues.get_queued_entry_ids() == {new_entry_id, waiting.entry_id}
    assert new_entry_id != lost.entry_id


def test_owners_alternate_in_fifo_order(jobs):
    backlog = [submit_job(jobs, "ann") for _ in range(8)]
    started = [start_next_job(jobs), start_next_job(jobs)]
    for _ in range(3):
        submit_job(jobs, "bob")
    started += [start_next_job(jobs) for _ in range(9)]
    assert "".join(job.owner[0] for job in started) == "aabababaaaa"
    assert [job.id for job in started if job.owner == "ann"] == [job.id for job in backlog]


def test_job_moved_to_large_queue_is_scheduled_fairly(jobs):
    for owner in ("ann", "ann", "ann", "bob"):
        jobs.requeue(start_job(jobs, submit_job(jobs, owner)), queue_name="large")
    owners = {job.entry_id: job.owner for job in jobs.list_unfinished()}
    order = [owners[entry_id] for entry_id in jobs.queues.by_name["large"].get_job_ids()]
    assert order == ["ann", "bob", "ann", "ann"]


def test_scheduling_is_fair_for_all_submission_patterns(jobs):
    """One owner has a backlog, two submit whenever their job starts, and one cancels often."""
    rng, served = random.Random(0), Counter()
    for job in [submit_job(jobs, "dan") for _ in range(20)]:
        jobs.cancel(job.id)
    for owner in rng.sample(["ann"] * 15 + ["dan"] * 15 + ["bob", "cat"], 32):
        submit_job(jobs, owner)
    for _ in range(40):
        served[(job := start_next_job(jobs)).owner] += 1
        jobs.cancel(job.id)
        if job.owner in ("bob", "cat"):
            submit_job(jobs, job.owner)
        assert max(served.values()) - min(served[o] for o in ("ann", "bob", "cat", "dan")) <= 2


def test_short_filtered_pages_skip_no_records(jobs, monkeypatch):
    monkeypatch.setattr(store_module, "_READ_BATCH_SIZE", 3)
    monkeypatch.setattr(store_module, "_MAX_RECORDS_FILTERED", 6)
    rng = random.Random(0)
    submitted = [
        submit_job(jobs, target=rng.choice("yzz"), name=rng.choice(["a", None])) for _ in range(30)
    ]
    submitted = [jobs.cancel(job.id) if rng.random() < 0.5 else job for job in submitted]
    for filters in ({}, {"target": "y"}, {"name": "a", "status": "queued"}, {"name": "b"}):
        for limit in (1, 4, 100):
            pages, cursor = [], None
            while cursor or not pages:
                page, cursor = jobs.store.list_page(
                    JobRecord, "ann", cursor=cursor, limit=limit, **filters
                )
                assert len(page) <= limit
                pages.append(page)
            expected = [
                job for job in submitted if all(getattr(job, k) == v for k, v in filters.items())
            ]
            assert [job for page in pages for job in page] == expected[::-1]


def test_idempotency_key_stores_one_dataset(store, tmp_path):
    key = IdempotentRequest("ann", "key", "digest")
    assert add_dataset(store, idempotency=key) == add_dataset(store, idempotency=key)
    assert len(list(tmp_path.glob("blobs/*/*"))) == 2
    with pytest.raises(ProblemError, match="different request"):
        add_dataset(store, idempotency=IdempotentRequest("ann", "key", "other"))


def test_retention_keeps_dependencies_of_unfinished_jobs(jobs, store, tmp_path):
    dataset = add_dataset(store)
    job = submit_job(jobs, dataset_id=dataset.id)
    store.settings.retention_days = 1e-9
    delete_expired(store)
    assert store.find(DatasetRecord, dataset.id) and store.find(JobRecord, job.id)

    complete_job(jobs, start_job(jobs, job))
    store.settings.retention_days = 1
    delete_expired(store)
    assert store.find(JobRecord, job.id)
    store.settings.retention_days = 1e-9
    delete_expired(store)
    for record_type in (DatasetRecord, JobRecord, ModelRecord):
        assert store.list_page(record_type, "ann", cursor=None, limit=1) == ([], None)
    assert not list(tmp_path.glob("blobs/*/*"))


def test_out_of_fold_blob_is_counted_and_deleted_with_job(jobs, store):
    job = store.find(JobRecord, add_model(jobs).job_id)
    assert job.has_predictions and job.n_bytes == len(b"{}" + b"row")
    store.delete(JobRecord, job.id)
    assert not store.blobs.exists(job.predictions_blob)


def test_write_respects_disk_reserve(tmp_path):
    with pytest.raises(ProblemError, match="disk is full"):
        open_blob_store(str(tmp_path), reserve_bytes=2**60).write("models/a", b"x")
    assert not list(tmp_path.glob("*/*"))
