"""Conversion of library, Redis and blob store errors to problem details."""

import errno
import shutil
from contextlib import suppress

from redis import OutOfMemoryError, RedisError, ResponseError
from redis.exceptions import AuthenticationError, NoPermissionError

from api_schemas.problems import ProblemError, make_field_error
from riskhull.core.errors import InputError
from riskhull.core.limits import MB, TooLargeError
from workers.settings import Settings
from workers.storage.blobs import BlobRefusedError, BlobStoreError, make_disk_full_error
from workers.storage.redis_failover import DemotedError


def convert_input_error(error: InputError, pointers: dict[str, str] | None = None) -> ProblemError:
    """`pointers` maps fields to their JSON pointers in the request. The default is `/FIELD`."""
    field = error.field or "X"
    # By default, X is the whole request body.
    pointer = {"X": "", "y": "/target", **(pointers or {})}.get(field, f"/{field}")
    kind = "too-large" if isinstance(error, TooLargeError) else "invalid-input"
    return make_field_error(pointer, str(error), kind=kind)


def make_out_of_memory_error(settings: Settings) -> ProblemError:
    return ProblemError(
        "out-of-memory",
        f"The job needed more memory than its limit of {settings.job_memory_mb} MB. "
        "Use fewer rows or columns, or increase RISKHULL_JOB_MEMORY_MB.",
    )


def convert_storage_error(error: RedisError | OSError, settings: Settings) -> ProblemError:
    """The message states the cause, but reveals no address or path."""
    match error:
        case OutOfMemoryError():
            return ProblemError(
                "disk-full",
                "The service's Redis is full (`maxmemory`), so nothing was stored. "
                "Delete jobs, data sets or models, or ask the operator for more memory.",
            )
        case ResponseError() if "MISCONF" in str(error):
            return ProblemError(
                "disk-full",
                "The service's Redis cannot write to its disk, which is probably full. "
                "The operator must free some space.",
            )
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return make_disk_full_error()
        case RedisError() | TimeoutError() if _is_disk_exhausted(settings):
            return ProblemError(
                "disk-full",
                "Redis has stopped because the service's disk is full. "
                "It restarts automatically when the operator frees some space.",
            )
        case BlobRefusedError():
            return ProblemError("unavailable", f"{error} The operator must check its settings.")
        case DemotedError():
            cause = "Redis is a read-only replica."
        case AuthenticationError() | NoPermissionError():
            cause = "Redis refuses the service's credentials, or one of its commands."
        case RedisError():
            cause = "Redis does not answer."
        case TimeoutError():
            cause = "Redis or the blob store does not answer."
        case BlobStoreError():
            cause = str(error)
        case FileNotFoundError():
            cause = "A stored file is missing from the blob store."
        case _:
            cause = "The blob store cannot be used."
    return ProblemError("unavailable", f"{cause} Try again shortly.", headers={"Retry-After": "2"})


def _is_disk_exhausted(settings: Settings) -> bool:
    with suppress(OSError):
        return shutil.disk_usage(settings.data_dir / "redis").free < MB / 4
    return False
