"""Migrations of what earlier releases stored in Redis.

Records are upgraded when they are first read. Table and document blobs need no migration: later
formats only added fields with defaults.
"""

from contextlib import suppress

import msgspec
from redis import ResponseError

from riskhull.core.errors import ModelFileError
from workers.storage.blobs import BlobStore
from workers.storage.keys import make_record_key, make_webhook_schedule_key
from workers.storage.records import JobRecord, ModelRecord, Record
from workers.storage.redis_client import Client

# Format 1 had one webhook schedule for all owners.
FORMAT_1_WEBHOOKS_KEY = "riskhull:webhooks"
# Format 1 stored these in one dictionary with the method's own options.
_COMMON_OPTIONS = frozenset(
    {"task", "categorical", "ignore", "standardize", "seed", "confidence", "holdout"}
    | {"class_weight", "weight_column", "group_column", "time_column", "repeated_rows"}
    | {"time_budget_s"}
)
_COMPARE_AND_SET_SCRIPT = """
if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('SET', KEYS[1], ARGV[2]) end
"""


def decode_record[R: Record](record_type: type[R], stored: bytes) -> R:
    """Decode a record without I/O, which leaves out the fields that `load_record` backfills."""
    record = msgspec.json.decode(stored, type=record_type)
    if isinstance(record, JobRecord) and (record.format, record.kind) == (1, "fit"):
        method_options = {k: v for k, v in record.options.items() if k not in _COMMON_OPTIONS}
        record.specs = [{"name": record.method, **method_options}]
        record.options = {k: v for k, v in record.options.items() if k in _COMMON_OPTIONS}
    return record


def load_record[R: Record](
    record_type: type[R], stored: bytes, redis: Client, blobs: BlobStore
) -> R:
    """Decode a record. A job or model of format 1 is backfilled from its blobs and written back."""
    record = decode_record(record_type, stored)
    match record:
        case JobRecord(format=1):
            _backfill_job(record, blobs)
        case ModelRecord(format=1):
            _backfill_model(record, redis, blobs)
        case _:
            return record
    record.format = 2
    with suppress(ResponseError):  # A full Redis refuses the write, but must remain readable.
        key = make_record_key(record_type, record.id)
        redis.eval(_COMPARE_AND_SET_SCRIPT, 1, key, stored, msgspec.json.encode(record))
    return record


def _backfill_job(job: JobRecord, blobs: BlobStore) -> None:
    if job.has_report:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            result = msgspec.json.decode(blobs.read(job.result_blob))["content"]
            job.risk_estimate = result["diagnostics"]["risk_estimate"]


def _backfill_model(model: ModelRecord, redis: Client, blobs: BlobStore) -> None:
    if stored_job := redis.get(make_record_key(JobRecord, model.job_id)):
        job = load_record(JobRecord, stored_job, redis, blobs)
        model.target, model.risk_estimate = job.target, job.risk_estimate
    else:  # The risk estimate was deleted with the job.
        from riskhull.model import Model  # Slow to import, and a backup needs it only here.

        with suppress(FileNotFoundError, ModelFileError):
            model.target = Model.from_bytes(blobs.read(model.blob)).target.name


def read_unmigrated_webhooks(redis: Client) -> dict[str, float]:
    """Return the due time of each job id that `migrate_webhooks` has yet to move."""
    schedule = redis.zrange(FORMAT_1_WEBHOOKS_KEY, 0, -1, withscores=True)
    return {job_id.decode(): due_at for job_id, due_at in schedule}


def migrate_webhooks(redis: Client) -> None:
    """Move pending webhooks to their owners' schedules."""
    for job_id, due_at in read_unmigrated_webhooks(redis).items():
        with redis.pipeline() as pipe:
            if stored := redis.get(make_record_key(JobRecord, job_id)):
                owner = decode_record(JobRecord, stored).owner
                pipe.zadd(make_webhook_schedule_key(owner), {job_id: due_at})
            pipe.zrem(FORMAT_1_WEBHOOKS_KEY, job_id).execute()
