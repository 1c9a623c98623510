"""Decompression of gzip, bzip2, xz, Zstandard and zip files, within the size limits."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from pathlib import PurePosixPath
from shutil import copyfileobj
from typing import IO, Any

from riskhull.core import limits
from riskhull.core.errors import InputError
from riskhull.core.result import Notice
from riskhull.io.formats import Format, is_line_delimited
from riskhull.io.text import count_byte
from riskhull.tables.column import format_list, quote

DECOMPRESSORS: dict[Format, Callable[[IO[bytes]], Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "Zstandard": zstd.open,
}

_CHUNK_BYTES = 2**20
_DEFAULT_EXPECTED_BYTES = 2**27
_MAX_PREAMBLE_LINES = 20_000
_DECOMPRESSION_ERRORS = (zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)
_HIDDEN_PATH = re.compile(r"(^|/)(__MACOSX/|\.[^./])")
_DOCUMENT = re.compile(r"(readme|licen[cs]e|index$).*|.*\.(names|md|pdf|html?|docx?|png)", re.I)


@contextmanager
def translate_archive_errors(file_format: Format) -> Iterator[None]:
    """Re-raise a decompressor's errors as `InputError`."""
    try:
        yield
    except InputError:
        raise
    except RuntimeError as error:
        message = "The zip file has a password or unsupported compression. Send it uncompressed."
        raise InputError(message) from error
    except (OSError, EOFError, ValueError, *_DECOMPRESSION_ERRORS) as error:
        raise InputError(f"The {file_format} file is damaged or truncated.") from error


def decompress(body: bytes, file_format: Format) -> bytes:
    # Only gzip records the uncompressed size, in its last four bytes.
    is_gzip = file_format == "gzip"
    expected_bytes = int.from_bytes(body[-4:], "little") if is_gzip else _DEFAULT_EXPECTED_BYTES
    with translate_archive_errors(file_format):
        return _read_stream(lambda: DECOMPRESSORS[file_format](io.BytesIO(body)), expected_bytes)


def unzip(body: bytes) -> tuple[bytes, list[Notice]]:
    """Return the only table in a zip archive, and a notice that lists its other files."""
    with translate_archive_errors("zip"), zipfile.ZipFile(io.BytesIO(body)) as archive:
        files = [
            m for m in archive.infolist() if m.file_size and not _HIDDEN_PATH.search(m.filename)
        ]
        tables = [m for m in files if not _DOCUMENT.fullmatch(PurePosixPath(m.filename).name)]
        # A .txt file is treated as documentation unless it is the largest file.
        largest = max((m.file_size for m in tables if not m.filename.endswith(".txt")), default=0)
        tables = [m for m in tables if not m.filename.endswith(".txt") or m.file_size > largest]
        tables = tables or files
        if len(tables) != 1:
            names = f": {format_list([member.filename for member in tables])}" if tables else ""
            raise InputError(f"The zip file contains {len(tables)} files{names}. Send one table.")
        (table,) = tables
        limits.check_expanded_size(table.file_size)
        content = _read_stream(lambda: archive.open(table), table.file_size)
    if not (skipped := [member.filename for member in files if member is not table]):
        return content, []
    message = f"Read {quote(table.filename)} from the zip file and skipped {format_list(skipped)}."
    return content, [Notice(code="files_skipped", message=message)]


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Read in chunks, so that a member that understates its size is never fully decompressed."""
    with archive.open(member) as stream:
        copyfileobj(stream, content := io.BytesIO(), _CHUNK_BYTES)
    return content.getvalue()


def _read_stream(open_stream: Callable[[], Any], expected_bytes: int) -> bytes:
    """Buffer at most `expected_bytes`. A longer stream is measured first, then read again."""
    buffer = io.BytesIO()
    n_bytes = 0
    with open_stream() as stream:
        for chunk in _iter_checked_chunks(stream):
            n_bytes += len(chunk)
            limits.check_expanded_size(n_bytes)
            if n_bytes <= expected_bytes <= limits.MAX_EXPANDED_BYTES:
                buffer.write(chunk)
    return buffer.getvalue() if n_bytes == buffer.tell() else _read_stream(open_stream, n_bytes)


def _iter_checked_chunks(stream: Any) -> Iterator[bytes]:
    """Yield chunks, and reject text as soon as a line, a cell or the row count exceeds a limit."""
    chunk = stream.read(_CHUNK_BYTES)
    has_lines = is_line_delimited(chunk)
    n_lines = line_bytes = n_quotes = bytes_since_quote = 0
    in_quoted_cell = False
    while chunk:
        if has_lines:
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
            line_bytes = line_bytes + len(chunk) if end < 0 else len(chunk) - end - 1
            n_lines += count_byte(chunk, "\n")
            limits.check_line_length(line_bytes)
            limits.check_shape(n_lines - _MAX_PREAMBLE_LINES, 1)
            bytes_since_quote += len(chunk)
            if (last_quote := chunk.rfind(b'"')) >= 0:
                n_quotes += count_byte(chunk, '"')
                bytes_since_quote = len(chunk) - last_quote
                # A quote inside a cell, as in 5", does not open a quoted cell.
                starts_cell = last_quote > 0 and chunk[last_quote - 1] in b",;|\t\n"
                in_quoted_cell = starts_cell and n_quotes % 2 == 1
            if in_quoted_cell:
                # A UTF-8 character takes up to four bytes.
                limits.check_cell_length(bytes_since_quote // 4, "in quotes")
        yield chunk
        chunk = stream.read(_CHUNK_BYTES)
