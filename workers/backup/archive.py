"""The backup file: a zip archive of the snapshot and, under `blobs/`, its records' blobs."""

import fcntl
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from workers.backup.snapshot import SNAPSHOT_MEMBER, Snapshot, take_snapshot
from workers.storage.blobs.local import sync_directory
from workers.storage.keys import IDEMPOTENCY_PREFIX
from workers.storage.store import Store

_BLOB_NAME = re.compile(r"[a-z]+/\w+\.[a-z]+", re.ASCII)
_TEMPORARY_PREFIX = ".riskhull-backup-"
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    OSError,
    RuntimeError,
    ValueError,
)


class BackupError(Exception):
    """A backup or restore failed. The message is for the operator."""


def write_backup(store: Store, path: Path) -> tuple[Snapshot, list[str]]:
    """Return the snapshot and the names of the blobs that are missing from the store.

    The file is written atomically. A backup with missing blobs never replaces an existing file.
    """
    _remove_abandoned_files(path.parent)
    with _create_temporary_file(path.parent) as (file, temporary_path):
        with zipfile.ZipFile(file, "w") as archive, store.garbage.pause():
            snapshot = take_snapshot(store)
            content = msgspec.json.encode(snapshot)
            archive.writestr(SNAPSHOT_MEMBER, content, zipfile.ZIP_DEFLATED)
            blob_names = [name for record in snapshot.records for name in record.blobs]
            missing = [name for name in blob_names if not _copy_blob(store, name, archive)]
        file.flush()
        os.fsync(file.fileno())
        if missing and (len(missing) == len(blob_names) or path.exists()):
            raise BackupError(
                f"The blob store lacks {len(missing):,} of {len(blob_names):,} blobs, such as "
                f"{missing[0]}, so {path} was not written. Check that --data-dir and "
                "RISKHULL_BLOB_URL match the service's. To back up the rest, choose a new path."
            )
        temporary_path.replace(path)
    sync_directory(path.parent)
    return snapshot, missing


@contextmanager
def _create_temporary_file(directory: Path) -> Iterator[tuple[BinaryIO, Path]]:
    """Yield a private file. Its lock shows other backups that its writer is alive."""
    descriptor, name = tempfile.mkstemp(dir=directory, prefix=_TEMPORARY_PREFIX)
    try:
        with os.fdopen(descriptor, "wb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file, Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def _remove_abandoned_files(directory: Path) -> None:
    """Remove the temporary files of backups that were killed."""
    for path in directory.glob(f"{_TEMPORARY_PREFIX}*"):
        with suppress(OSError), path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # An empty file may be a new one that its writer has yet to lock.
            if path.stat().st_size:
                path.unlink()


def _copy_blob(store: Store, name: str, archive: zipfile.ZipFile) -> bool:
    try:
        chunks = store.blobs.stream(name)
    except FileNotFoundError:
        return False
    with archive.open(f"blobs/{name}", "w", force_zip64=True) as member:
        member.writelines(chunks)
    return True


class Backup:
    """An open backup file whose checksums and names have been validated."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._members = archive, set(archive.namelist())
        self.snapshot = msgspec.json.decode(archive.read(SNAPSHOT_MEMBER), type=Snapshot)
        blobs = [name for record in self.snapshot.records for name in record.blobs]
        if (
            not all(map(_BLOB_NAME.fullmatch, blobs))
            or not all(key.startswith(IDEMPOTENCY_PREFIX) for key in self.snapshot.idempotency)
            or archive.testzip() is not None
        ):
            raise zipfile.BadZipFile

    def read_blobs(self, names: list[str]) -> dict[str, bytes] | None:
        """Return None if any blob was already missing when the backup was written."""
        if not all(f"blobs/{name}" in self._members for name in names):
            return None
        return {name: self._archive.read(f"blobs/{name}") for name in names}


@contextmanager
def open_backup(path: Path) -> Iterator[Backup]:
    """Verify the whole file first, so that restoring a corrupt one changes nothing."""
    with path.open("rb") as file:
        try:
            backup = Backup(zipfile.ZipFile(file))
        except msgspec.ValidationError:
            raise BackupError(f"{path} is from a later release. Upgrade Riskhull.") from None
        except _CORRUPTION_ERRORS:
            raise BackupError(f"{path} is damaged, or is not from `riskhull backup`.") from None
        yield backup
