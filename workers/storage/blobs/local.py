"""Blobs as files in a local directory."""

import errno
import io
import os
import secrets
import shutil
from collections.abc import Buffer, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from workers.storage.blobs.base import (
    BlobStore,
    BlobStoreError,
    Content,
    make_disk_full_error,
)

_TEMPORARY_DIRECTORY = "partial"
_NO_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class _SpaceCheckedFile(io.FileIO):
    def __init__(self, path: Path, check_space: Callable[[int], None]) -> None:
        super().__init__(path, "x")
        self._check_space = check_space

    def write(self, content: Buffer, /) -> int:
        self._check_space(memoryview(content).nbytes)
        return super().write(content)


class LocalBlobStore(BlobStore):
    """Writes go to a temporary file that is then renamed, which makes them atomic."""

    def __init__(self, root: Path, reserve_bytes: int) -> None:
        self._root, self._reserve_bytes = root, reserve_bytes

    def write(self, name: str, content: Content, *, durable: bool = True) -> None:
        with self.create(name, durable=durable) as file:
            file.write(content)

    @contextmanager
    def create(self, name: str, *, durable: bool = True) -> Iterator[BinaryIO]:
        # Each writer has its own temporary file, because two restores may write the same blob.
        path, directory = self._root / name, self._root / _TEMPORARY_DIRECTORY
        temporary_path = directory / (_get_temporary_prefix(name) + secrets.token_hex(8))
        try:
            self._check_space(0)
            for parent in (directory, path.parent):
                parent.mkdir(mode=0o700, exist_ok=True)
            with io.BufferedWriter(_SpaceCheckedFile(temporary_path, self._check_space)) as file:
                yield file
                file.flush()
                if durable:
                    os.fsync(file.fileno())
            temporary_path.replace(path)
            if durable:
                sync_directory(path.parent)
        except OSError as error:
            if error.errno not in _NO_SPACE_ERRNOS:
                raise
            raise make_disk_full_error() from None
        finally:
            temporary_path.unlink(missing_ok=True)

    def _check_space(self, n_bytes: int) -> None:
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Redis exits when it cannot append to its log, so `reserve_bytes` stay free for it.
        if shutil.disk_usage(self._root).free < n_bytes + self._reserve_bytes:
            raise make_disk_full_error()

    def read(self, name: str) -> bytes:
        return (self._root / name).read_bytes()

    def open(self, name: str) -> BinaryIO:
        return (self._root / name).open("rb")

    def exists(self, name: str) -> bool:
        return (self._root / name).exists()

    def delete(self, name: str) -> None:
        abandoned = (self._root / _TEMPORARY_DIRECTORY).glob(f"{_get_temporary_prefix(name)}*")
        for path in (self._root / name, *abandoned):
            path.unlink(missing_ok=True)

    def list_names(self, directory: str) -> set[str]:
        paths = (self._root / directory).glob("*")
        return {f"{directory}/{path.name}" for path in paths}

    def check_writable(self) -> None:
        self._check_space(0)
        if not os.access(self._root, os.W_OK):
            raise BlobStoreError("The blob store's directory is not writable.")


def _get_temporary_prefix(name: str) -> str:
    return f"{name.replace('/', '-')}."


def sync_directory(path: Path) -> None:
    """Make a rename in this directory durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
