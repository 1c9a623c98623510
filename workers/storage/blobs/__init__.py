"""Data sets, models and results, as named blobs behind one URL."""

from pathlib import Path

from fsspec.core import split_protocol, url_to_fs

from workers.storage.blobs.base import (
    BlobRefusedError,
    BlobStore,
    BlobStoreError,
    Content,
    make_disk_full_error,
)
from workers.storage.blobs.local import LocalBlobStore
from workers.storage.blobs.remote import RemoteBlobStore

__all__ = [
    "BlobRefusedError",
    "BlobStore",
    "BlobStoreError",
    "Content",
    "make_disk_full_error",
    "open_blob_store",
]


def open_blob_store(url: str, *, reserve_bytes: int = 0, retry_timeout_s: float = 0) -> BlobStore:
    """`reserve_bytes` applies to a local store, and `retry_timeout_s` to a remote one."""
    if split_protocol(url)[0] in (None, "file", "local"):
        return LocalBlobStore(Path(url_to_fs(url)[1]), reserve_bytes)
    return RemoteBlobStore(url, retry_timeout_s)
