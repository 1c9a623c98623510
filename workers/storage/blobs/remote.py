"""Blobs in S3 or another fsspec filesystem."""

import io
import shutil
import tempfile
import time
from collections.abc import Buffer, Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any, BinaryIO

from fsspec import AbstractFileSystem, get_filesystem_class
from fsspec.core import split_protocol, url_to_fs

from api_schemas.problems import ProblemError
from riskhull.core.limits import MB
from workers.storage.blobs.base import (
    CHUNK_BYTES,
    PROBE_BLOB,
    BlobRefusedError,
    BlobStore,
    BlobStoreError,
    Content,
)

_MIN_SOCKET_TIMEOUT_S = 4
_MIN_BYTES_PER_SECOND = MB
_INITIAL_BACKOFF_S, _MAX_BACKOFF_S = 0.1, 2.0


_PART_BYTES = 16 * MB
_TRANSIENT_CODES = {"RequestTimeout", "OperationAborted", "ConditionalRequestConflict"}
_TRANSIENT_CODES |= {"408", "429", "SlowDown", "TooManyRequests", "IncompleteBody"}


def _convert_error(error: Exception, subject: str) -> Exception:
    """Return a plain `BlobStoreError` only if a retry may succeed."""
    # s3fs raises a built-in exception, caused by botocore's, which holds the S3 response.
    response = getattr(error.__cause__ or error, "response", None)
    response = response if isinstance(response, dict) else {}
    status = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    code = str(response.get("Error", {}).get("Code") or status)[:100]
    cause = f" (S3 error {code})" if status else ""
    if code == "NoSuchBucket":
        return BlobRefusedError(f"{subject} has no such bucket{cause}.")
    if isinstance(error, FileNotFoundError | MemoryError):
        return error
    if isinstance(error, PermissionError):
        return BlobRefusedError(f"{subject} refuses the service's credentials{cause}.")
    if status == HTTPStatus.INSUFFICIENT_STORAGE:
        return ProblemError("disk-full", f"{subject} is full{cause}, so nothing was stored.")
    is_transient = not _TRANSIENT_CODES.isdisjoint((code, str(status)))
    if (300 <= status < 500 and not is_transient) or status == HTTPStatus.NOT_IMPLEMENTED:
        return BlobRefusedError(f"{subject} refuses the request{cause}.")
    return BlobStoreError(f"{subject} does not answer{cause}.")


class _RangeReader(io.RawIOBase):
    """A seekable file of which each read is one range request."""

    def __init__(self, size: int, read_range: Callable[[int, int], bytes]) -> None:
        self._size, self._read_range, self._position = size, read_range, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readall(self) -> bytes:
        return self.read(max(self._size - self._position, 0)) or b""

    def readinto(self, buffer: Buffer, /) -> int:
        view = memoryview(buffer).cast("B")
        if (end := min(self._position + len(view), self._size)) <= self._position:
            return 0
        content = self._read_range(self._position, end)
        view[: len(content)] = content
        self._position += len(content)
        return len(content)


class RemoteBlobStore(BlobStore):
    """Failed calls are retried for `retry_timeout_s`. Error messages start with `subject`."""

    def __init__(self, url: str, retry_timeout_s: float, subject: str = "The blob store") -> None:
        self._url, self._retry_timeout_s, self._subject = url, retry_timeout_s, subject
        self._socket_timeout_s = max(_MIN_SOCKET_TIMEOUT_S, retry_timeout_s / 8)
        protocol = split_protocol(url)[0]
        get_filesystem_class(protocol)  # Imports it once, before jobs are forked.
        self._is_s3 = protocol in ("s3", "s3a")

    def _get_filesystem(self) -> tuple[AbstractFileSystem, str]:
        # Looked up at each use: fsspec keeps one client per process, which makes forking safe.
        if not self._is_s3:
            return url_to_fs(self._url)
        # The retries of botocore and s3fs multiply and miss some transient errors, so disable both.
        config = {
            "connect_timeout": self._socket_timeout_s,
            "read_timeout": self._socket_timeout_s,
            "retries": {"total_max_attempts": 1},
            # Some compatible servers reject the checksum headers that botocore adds by default.
            "request_checksum_calculation": "when_required",
            "response_checksum_validation": "when_required",
        }
        filesystem, root = url_to_fs(self._url, config_kwargs=config, use_listings_cache=False)
        filesystem.retries = 1
        return filesystem, root

    def _retry_call[T](self, name: str, call: Callable[[Any, str], T]) -> T:
        deadline, backoff_s = time.monotonic() + self._retry_timeout_s, _INITIAL_BACKOFF_S
        while True:
            try:
                filesystem, root = self._get_filesystem()
                return call(filesystem, f"{root}/{name}")
            except Exception as error:
                if (converted := _convert_error(error, self._subject)) is error:
                    raise
                if type(converted) is not BlobStoreError or time.monotonic() + backoff_s > deadline:
                    raise converted from error
            time.sleep(backoff_s)
            backoff_s = min(2 * backoff_s, _MAX_BACKOFF_S)

    def write(self, name: str, content: Content, *, durable: bool = True) -> None:
        # The socket timeouts do not cover sending to an unresponsive server.
        timeout_s = self._socket_timeout_s + len(content) / _MIN_BYTES_PER_SECOND
        options = {"timeout": timeout_s} if self._is_s3 else {}
        self._retry_call(name, lambda fs, path: fs.pipe_file(path, bytes(content), **options))

    @contextmanager
    def create(self, name: str) -> Iterator[BinaryIO]:
        with tempfile.TemporaryFile() as file:
            yield file
            self.upload(name, file)

    def upload(self, name: str, source: BinaryIO) -> None:
        """Copy a seekable file in parts. The blob appears only when all have arrived."""

        def upload_parts(filesystem: Any, path: str) -> None:
            source.seek(0)
            file = filesystem.open(path, "wb", block_size=_PART_BYTES, autocommit=False)
            try:
                shutil.copyfileobj(source, file, CHUNK_BYTES)
                file.close()
                file.commit()
            except Exception:
                with suppress(Exception):
                    file.discard()
                raise

        self._retry_call(name, upload_parts)

    def read(self, name: str) -> bytes:
        return self._retry_call(name, lambda fs, path: fs.cat_file(path))

    def open(self, name: str) -> BinaryIO:
        size = self._retry_call(name, lambda fs, path: fs.size(path))

        def read_range(start: int, end: int) -> bytes:
            return self._retry_call(name, lambda fs, path: fs.cat_file(path, start=start, end=end))

        return io.BufferedReader(_RangeReader(size, read_range), CHUNK_BYTES)

    def exists(self, name: str) -> bool:
        return self._retry_call(name, lambda fs, path: fs.exists(path))

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._retry_call(name, lambda fs, path: fs.rm_file(path))

    def list_names(self, directory: str) -> set[str]:
        try:
            paths = self._retry_call(directory, lambda fs, path: fs.ls(path, detail=False))
        except FileNotFoundError:
            return set()
        return {f"{directory}/{name}" for path in paths if (name := path.rpartition("/")[2])}

    def check_readable(self) -> None:
        # A range makes it a GET. The reply to a HEAD does not tell a missing key from a bucket.
        with suppress(FileNotFoundError):
            self._retry_call(PROBE_BLOB, lambda fs, path: fs.cat_file(path, start=0, end=1))

    def check_writable(self) -> None:
        self.write(PROBE_BLOB, b"")
