"""The store operations of the API and of a worker, without any fitting."""

import time

from workers.queue.job_factory import make_fit_job
from workers.storage.records import DatasetRecord, ModelRecord

SPECS = [{"name": "aggregation"}]


def add_dataset(store, owner="ann", idempotency=None):
    fields = {"owner": owner, "created_at": time.time(), "n_rows": 1, "n_columns": 1, "n_bytes": 2}
    dataset = DatasetRecord(id=DatasetRecord.generate_id(), **fields)
    return store.add_dataset(dataset, dict.fromkeys(dataset.blobs, b"x"), idempotency)


def submit_job(jobs, owner="ann", target="y", **fields):
    shape = {"n_rows": 10, "n_columns": 2}
    job = make_fit_job(
        jobs.store.settings, owner, specs=SPECS, options={}, target=target, **shape, **fields
    )
    return jobs.submit(job, {} if job.dataset_id else {job.input_blob: b"rows"})


def start_job(jobs, job):
    jobs.queues.by_name[job.queue_name].remove(job.entry_id)
    return jobs.claim(job.id, job.entry_id, "worker")


def start_next_job(jobs):
    entry_id = jobs.queues.by_name["small"].pop_job_id()
    return jobs.claim(entry_id.partition("-")[0], entry_id, "worker")


def complete_job(jobs, run, name_change=None):
    fields = {"owner": run.owner, "method": run.method, "task": "regression", "target": run.target}
    model = ModelRecord(id=run.run_id, created_at=time.time(), job_id=run.id, **fields)
    blobs = {model.blob: model.id.encode(), run.result_blob: b"{}", run.predictions_blob: b"row"}
    jobs.succeed(run, blobs, model, name_change)
    return model


def add_model(jobs, owner="ann", **fields):
    return complete_job(jobs, start_job(jobs, submit_job(jobs, owner, **fields)))
