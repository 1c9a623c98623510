"""`riskhull backup` and `riskhull restore`, for a service that is running or stopped."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from redis import RedisError

from api_schemas.problems import ProblemError
from workers.backup.archive import BackupError, open_backup, write_backup
from workers.backup.restore import restore_backup
from workers.errors import convert_storage_error
from workers.processes.local_redis import (
    DataDirectoryLockedError,
    create_data_directory,
    lock_local_redis,
)
from workers.processes.redis_checks import wait_for_redis
from workers.processes.supervisor import Supervisor, interrupt_on_stop_signals
from workers.settings import Settings
from workers.storage.blobs import BlobStoreError
from workers.storage.orphans import describe_orphans
from workers.storage.store import Store

_STORAGE_TIMEOUT_S = 60


def run_backup(settings: Settings, path: Path) -> None:
    if settings.redis_url is None and not (settings.data_dir / "redis").is_dir():
        raise BackupError(
            f"No service data found in {settings.data_dir}. "
            "Use the same --data-dir or REDIS_URL as the service."
        )
    if path.is_dir() or not path.parent.is_dir():
        raise BackupError(f"{path} must be a file path in an existing directory.")
    with _convert_storage_errors(settings), _open_store(settings) as store:
        snapshot, missing = write_backup(store, path)
        print(f"Saved {snapshot.format_counts()} to {path}.")
        _report_orphans(store)
    if missing:
        raise BackupError(
            f"{len(missing):,} blobs are missing from the blob store, such as {missing[0]}. "
            "Records that refer to them cannot be restored from this file."
        )


def run_restore(settings: Settings, path: Path) -> None:
    with _convert_storage_errors(settings), open_backup(path) as backup:
        if settings.redis_url is None or settings.blob_url is None:
            create_data_directory(settings.data_dir)
        with _open_store(settings) as store:
            added = restore_backup(store, backup)
            print(f"The backup holds {backup.snapshot.format_counts()}.")
            print(f"Added {added.format_counts()}.")
            _report_orphans(store)


def _report_orphans(store: Store) -> None:
    if message := describe_orphans(store):
        print(f"riskhull: {message}", file=sys.stderr)


@contextmanager
def _open_store(settings: Settings) -> Iterator[Store]:
    """Connect to the service's Redis. A stopped private Redis runs for the block's duration."""
    os.umask(0o077)
    interrupt_on_stop_signals()
    with ExitStack() as stack:
        url, hint = settings.redis_url, "Check REDIS_URL."
        if url is None:
            try:
                redis = stack.enter_context(lock_local_redis(settings.data_dir))
            except DataDirectoryLockedError as error:
                url, hint = error.url, "See the service's log."
            else:
                supervisor = stack.enter_context(Supervisor(stop_timeout_s=30))
                supervisor.start("riskhull-redis", redis.run)
                url, hint = redis.url, f"See {redis.log_file}."
        wait_for_redis(url, hint)
        try:
            yield Store(
                settings.model_copy(update={"redis_url": url}), retry_timeout_s=_STORAGE_TIMEOUT_S
            )
        except KeyboardInterrupt:
            raise BackupError("Interrupted. Run the command again.") from None


@contextmanager
def _convert_storage_errors(settings: Settings) -> Iterator[None]:
    try:
        yield
    except ProblemError as error:
        raise BackupError(error.problem.detail) from None
    except (RedisError, BlobStoreError) as error:
        raise BackupError(convert_storage_error(error, settings).problem.detail) from None
    except OSError as error:
        raise BackupError(str(error)) from None
