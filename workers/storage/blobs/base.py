"""The blob store interface and its errors."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from typing import BinaryIO

from api_schemas.problems import ProblemError
from riskhull.core.limits import MB

type Content = bytes | memoryview

CHUNK_BYTES = 4 * MB
PROBE_BLOB = "ready"


class BlobStoreError(OSError):
    """A blob store operation failed after retries. The message is safe to show to users."""


class BlobRefusedError(BlobStoreError):
    """The store has answered with a refusal, which a retry would only repeat."""


def make_disk_full_error() -> ProblemError:
    return ProblemError(
        "disk-full",
        "The service's disk is full, so nothing was stored. "
        "Delete data sets or models, or ask the operator for more space.",
    )


class BlobStore(ABC):
    """Reading a missing blob raises `FileNotFoundError`."""

    @abstractmethod
    def write(self, name: str, content: Content, *, durable: bool = True) -> None:
        """Write a blob atomically. A `durable` blob survives a crash."""

    @abstractmethod
    def create(self, name: str) -> AbstractContextManager[BinaryIO]:
        """Yield a file to write. It becomes a durable blob, atomically, unless the block raises."""

    @abstractmethod
    def open(self, name: str) -> BinaryIO:
        """Return the blob as a seekable file."""

    @abstractmethod
    def read(self, name: str) -> bytes: ...

    def stream(self, name: str) -> Iterator[bytes]:
        """Return the blob's chunks. A missing blob raises here, before iteration starts."""
        return _iter_chunks(self.open(name))

    @abstractmethod
    def exists(self, name: str) -> bool: ...

    @abstractmethod
    def delete(self, name: str) -> None: ...

    @abstractmethod
    def list_names(self, directory: str) -> set[str]:
        """Return the names that start with `directory/`."""

    @abstractmethod
    def check_writable(self) -> None:
        """Raise what a small write would raise."""

    def check_readable(self) -> None:
        """Raise what a read would raise."""
        with suppress(FileNotFoundError):
            self.read(PROBE_BLOB)


def _iter_chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk
