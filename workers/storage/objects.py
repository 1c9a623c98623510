"""Users' own S3 objects, which a key reaches only under the prefixes that the operator allows."""

import re
from typing import Literal

from api_schemas.problems import make_field_error
from riskhull.core.limits import MB
from riskhull.tables.column import quote
from workers.settings import LOCAL_OWNER, Settings, make_named_owner
from workers.storage.blobs import BlobRefusedError
from workers.storage.blobs.remote import RemoteBlobStore

# s3fs reads `?` as a version, and a server may read a backslash as a slash.
_OBJECT_URL = re.compile(r"s3://([A-Za-z0-9][\w.-]*)/([^?\\\x00-\x1f\x7f]+)", re.ASCII)


def resolve_object(
    settings: Settings, owner: str, url: str, access: Literal["read", "write"], timeout_s: float = 0
) -> tuple[RemoteBlobStore, str]:
    """Return the object's bucket and key, or raise a 422 if `owner` may not access it."""
    field, match = "url" if access == "read" else "output_url", _OBJECT_URL.fullmatch(url)
    # Some servers resolve dot segments, which would lead out of a prefix.
    if not match or {"", ".", ".."} & {segment.strip() for segment in match[2].split("/")}:
        detail = f"`{field}` must have the form s3://BUCKET/KEY, but is {quote(url)}."
        raise make_field_error(f"/{field}", detail)
    entries = settings.s3_read_prefixes if access == "read" else settings.s3_write_prefixes
    is_allowed = any(
        _is_under(url, f"s3://{path}")
        for name, _, path in (entry.partition("s3://") for entry in entries)
        if owner == (make_named_owner(name.removesuffix("=")) if name else LOCAL_OWNER)
    )
    # The blob store holds every key's data, even if an allowed prefix contains it.
    blob_prefix = (settings.blob_url or "").replace("s3a://", "s3://")
    if not is_allowed or _is_under(url, blob_prefix):
        raise make_field_error(
            f"/{field}",
            f"`{field}` {quote(url)} is not under a prefix that the operator has listed for this "
            f"key in RISKHULL_S3_{access.upper()}_PREFIXES.",
        )
    return RemoteBlobStore(f"s3://{match[1]}", timeout_s, f"The S3 server of `{field}`"), match[2]


def _is_under(url: str, prefix: str) -> bool:
    return url.startswith(f"{prefix.rstrip('/')}/")


def read_object(settings: Settings, owner: str, url: str, timeout_s: float) -> bytes:
    """Read a table's file, within the size limit of an upload."""
    bucket, key = resolve_object(settings, owner, url, "read", timeout_s)
    try:
        with bucket.open(key) as file:
            if file.seek(0, 2) > settings.max_upload_mb * MB:
                detail = f"{quote(url)} exceeds the limit of {settings.max_upload_mb:g} MB."
                raise make_field_error("/url", detail, kind="too-large")
            file.seek(0)
            return file.read()
    except FileNotFoundError:
        raise make_field_error("/url", f"`url`: there is no object {quote(url)}.") from None
    except BlobRefusedError as error:
        raise make_field_error("/url", str(error)) from None
