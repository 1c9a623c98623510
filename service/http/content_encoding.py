"""The `Content-Encoding` of a request body."""

import zlib

from api_schemas.problems import ProblemError, make_field_error
from riskhull.core.limits import MB
from riskhull.tables.column import quote

_WINDOW_BITS = {"gzip": zlib.MAX_WBITS | 16, "deflate": zlib.MAX_WBITS}


def decode_body(body: bytes, encoding: str, limit_mb: float) -> bytes:
    """Decompress `body` to at most `limit_mb`. An empty `encoding` means none."""
    if (encoding := encoding.strip().lower()) in ("", "identity"):
        return body
    if encoding not in _WINDOW_BITS:
        detail = f"`Content-Encoding` must be gzip or deflate, not {quote(encoding)}."
        raise make_field_error("/Content-Encoding", detail)
    try:
        content = zlib.decompressobj(_WINDOW_BITS[encoding]).decompress(
            body, int(limit_mb * MB) + 1
        )
    except zlib.error:
        raise make_field_error("", f"The body is not valid {encoding} data.") from None
    if len(content) > limit_mb * MB:
        raise ProblemError("too-large", f"The body expands past the limit of {limit_mb:g} MB.")
    return content
