"""Blobs without a record. They are reported but never deleted, as the records may be restored."""

from workers.storage.records import DatasetRecord, JobRecord, ModelRecord
from workers.storage.store import Store

_BLOB_DIRECTORIES = ("datasets", "inputs", "models", "results", "predictions")


def find_orphans(store: Store) -> set[str]:
    """Return the blobs that are neither referenced by a record nor scheduled for deletion."""
    orphans = _list_stored_blobs(store) - store.garbage.list_names()
    for job in store.iter_records(JobRecord):
        orphans.difference_update(job.blobs, [] if job.is_finished else job.run_blobs)
    for record_type in (DatasetRecord, ModelRecord):
        for record in store.iter_records(record_type):
            orphans.difference_update(record.blobs)
    # If a record was deleted during the scan, its blobs are now scheduled or deleted.
    return orphans and (orphans - store.garbage.list_names()) & _list_stored_blobs(store)


def describe_orphans(store: Store) -> str | None:
    """Return a message for the operator, or None if there are no orphans."""
    if not (orphans := find_orphans(store)):
        return None
    return (
        f"Blobs without a record in Redis: {len(orphans):,}, such as {min(orphans)}. "
        "They are kept. If Redis has lost its data, check REDIS_URL, or run `riskhull restore`."
    )


def _list_stored_blobs(store: Store) -> set[str]:
    return {name for directory in _BLOB_DIRECTORIES for name in store.blobs.list_names(directory)}
