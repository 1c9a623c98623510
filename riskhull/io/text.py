"""Encoding, newline and byte-counting utilities for text formats."""

import numpy as np

from riskhull.core import limits
from riskhull.core.errors import InputError
from riskhull.core.result import Notice
from riskhull.tables.column import quote

ENCODING_NOTICE = Notice(
    code="encoding_assumed",
    message="The file is not UTF-8, and was read as Windows-1252. Set `encoding` to override.",
)

_CHUNK_BYTES = 2**20


def transcode_to_utf8(body: bytes, encoding: str | None) -> tuple[bytes, list[Notice]]:
    """Return UTF-8 without a byte-order mark, and a notice if the encoding was assumed."""
    if encoding is not None:
        try:
            return body.decode(encoding).removeprefix("\ufeff").encode(), []
        except (LookupError, ValueError) as error:
            message = f"The file cannot be read as {quote(encoding)}: {str(error)[:200]}."
            raise InputError(message, field="encoding") from error
    if body.isascii():
        return body, []
    from bs4 import UnicodeDammit  # Slow to import.

    # Spreadsheets write these encodings. Single-byte code pages cannot be detected in short text.
    decoded = UnicodeDammit(body, user_encodings=["utf-8", "windows-1252"])
    detected, text = decoded.original_encoding or "", decoded.unicode_markup or ""
    is_supported = detected.startswith(("utf", "windows-1252"))
    if decoded.markup and (decoded.contains_replacement_characters or not is_supported):
        raise InputError(
            "The file is not text in UTF-8, UTF-16 or Windows-1252. Set `encoding`.",
            field="encoding",
        )
    notices = [ENCODING_NOTICE] * (detected == "windows-1252")
    return decoded.markup if detected == "utf-8" else text.encode(), notices


def normalize_newlines(text: bytes) -> bytes:
    """Convert CR line endings to LF, and reject a line longer than `MAX_LINE_BYTES`."""
    head = text[:_CHUNK_BYTES]
    if b"\r" in head and count_byte(head, "\r") > count_byte(head, "\n"):
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    start = 0
    while len(text) - start > limits.MAX_LINE_BYTES:
        start = text.rfind(b"\n", start, start + limits.MAX_LINE_BYTES + 1) + 1
        if not start:
            limits.check_line_length(len(text))
    return text


def count_byte(text: bytes, character: str, start: int = 0) -> int:
    """Like `bytes.count`, but faster, and it releases the GIL."""
    data = np.frombuffer(text, np.uint8)
    chunks = (data[i : i + _CHUNK_BYTES] for i in range(start, len(data), _CHUNK_BYTES))
    return sum(int(np.count_nonzero(chunk == ord(character))) for chunk in chunks)


def find_line_offset(text: bytes, n_lines: int) -> int:
    """Return the byte offset that follows the first `n_lines` lines."""
    end = 0
    for _ in range(n_lines):
        end = text.find(b"\n", end) + 1 or len(text)
    return end
