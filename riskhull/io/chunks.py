"""Reads a table in chunks of rows, so that memory use does not grow with the file."""

import codecs
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import IO

import numpy as np
import polars as pl
import pyarrow as pa

from riskhull.core import limits
from riskhull.core.errors import InputError
from riskhull.io.arrow import build_table, iter_arrow_batches, translate_arrow_errors
from riskhull.io.compression import DECOMPRESSORS, translate_archive_errors
from riskhull.io.csv import count_continuation_bytes, parse_csv
from riskhull.io.csv_dialect import Dialect, collapse_whitespace, detect_dialect
from riskhull.io.formats import Format, detect_binary_format, detect_text_format
from riskhull.io.options import ReadOptions
from riskhull.io.parquet import iter_parquet_batches
from riskhull.io.reader import check_options, finish_table, read_content, unpack
from riskhull.io.text import ENCODING_NOTICE, count_byte, normalize_newlines
from riskhull.tables.chunk import Chunk
from riskhull.tables.table import Table

CHUNK_CELLS = 1_000_000
CHUNK_CHARACTERS = 2**22
_PREFIX_BYTES = 2**16
_ENCODINGS_BY_MARK = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def iter_chunks(
    source: bytes | IO[bytes], options: ReadOptions, *, keep: Sequence[str] = ()
) -> Iterator[Chunk]:
    """Yield the rows of `read_table` in at least one chunk. A file object must be seekable.

    CSV, which may be compressed, and Parquet are streamed. Other formats are one chunk. A total
    row is recognized only if the rows that it sums are in its chunk.
    """
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    file.seek(0)
    file_format = detect_binary_format(file.read(_PREFIX_BYTES))
    if file_format == "Parquet":
        yield from _iter_parquet_chunks(file, options, keep)
    elif encoding := _find_csv_encoding(file, file_format, options):
        yield from _iter_csv_chunks(file, file_format, encoding, options, keep)
    else:
        file.seek(0)
        yield from _iter_loaded_chunks(file.read(limits.MAX_BYTES + 1), options, keep)


def _iter_loaded_chunks(body: bytes, options: ReadOptions, keep: Sequence[str]) -> Iterator[Chunk]:
    body, file_format, notices = unpack(body, options.encoding)
    chunks: Iterator[Chunk]
    if file_format == "Parquet":
        chunks = _iter_parquet_chunks(io.BytesIO(body), options, keep)
    elif file_format == "CSV":
        chunks = _iter_csv_chunks(io.BytesIO(body), None, "utf-8", options, keep)
    else:
        table = read_content(body, file_format, options)
        chunks = iter([Chunk(table, _get_kept(body, file_format, table, keep), 1.0)])
    for chunk in chunks:
        chunk.table.notices += notices
        notices = []
        yield chunk


def _get_kept(body: bytes, file_format: Format, table: Table, keep: Sequence[str]) -> pa.Table:
    names = _resolve_names(table, keep)
    if names and file_format == "Arrow":
        schema, batches, _ = iter_arrow_batches(body)
        if set(names) <= set(schema.names):
            return pa.Table.from_batches(batches, schema).select(names).take(table.row_numbers - 1)
    return pa.table({name: _to_arrow(table, name) for name in names})


def _to_arrow(table: Table, name: str) -> pa.Array:
    column = table.column(name)
    column.require_single_values("keep")
    if column.spellings:
        column = column.to_text()
    if column.storage == "text":
        codes = pa.array(column.values, mask=column.values < 0)
        return pa.array(column.categories, pa.large_string()).take(codes)
    if column.storage == "date":
        microseconds = pa.array(np.round(column.values * 1e6), from_pandas=True).cast(pa.int64())
        return microseconds.cast(pa.timestamp("us", column.time_zone))
    array = pa.array(column.values, from_pandas=True)
    dtype = {"integer": pa.int64(), "boolean": pa.bool_()}.get(column.storage, array.type)
    return array.cast(dtype, safe=False) if pa.types.is_floating(array.type) else array


def _resolve_names(table: Table, keep: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(table.column(name, field="keep").name for name in keep))


def _iter_parquet_chunks(
    file: IO[bytes], options: ReadOptions, keep: Sequence[str]
) -> Iterator[Chunk]:
    check_options("Parquet", options)
    with translate_arrow_errors("Parquet"):
        schema, batches, n_rows = iter_parquet_batches(file, max_cells=CHUNK_CELLS)
        start = 0
        for batch in batches if n_rows else [pa.RecordBatch.from_pylist([], schema)]:
            table = build_table(schema, [batch], len(batch), first_row=start)
            table = finish_table(table.with_source_rows(start + np.arange(len(batch))), options)
            kept = {
                name: batch[name].cast(schema.field(name).type).take(table.row_numbers - 1 - start)
                if name in batch.schema.names
                else _to_arrow(table, name)
                for name in _resolve_names(table, keep)
            }
            start += len(batch)
            yield Chunk(table, pa.table(kept), start / n_rows if n_rows else 1.0)


def _open_stream(file: IO[bytes], compression: Format | None) -> IO[bytes]:
    file.seek(0)
    return DECOMPRESSORS[compression](file) if compression else file


def _find_csv_encoding(
    file: IO[bytes], compression: Format | None, options: ReadOptions
) -> str | None:
    """Return the encoding that `read_table` would use, or None if the file is not streamed."""
    if compression and compression not in DECOMPRESSORS:
        return None
    with translate_archive_errors(compression or "CSV"):
        stream = _open_stream(file, compression)
        prefix = stream.read(_PREFIX_BYTES)
        if len(prefix) < _PREFIX_BYTES or detect_binary_format(prefix):
            return None
        marked = (name for mark, name in _ENCODINGS_BY_MARK.items() if prefix.startswith(mark))
        encoding = options.encoding or next(marked, None)
        try:
            text = prefix.decode(encoding or "utf-8", "ignore").removeprefix("\ufeff").encode()
        except LookupError:
            return None
        if detect_text_format(normalize_newlines(text)) != "CSV":
            return None
        if encoding:
            return encoding
        decoder, n_bytes = codecs.getincrementaldecoder("utf-8")(), 0
        try:
            while prefix:
                limits.check_expanded_size(n_bytes := n_bytes + len(prefix))
                decoder.decode(prefix)
                prefix = stream.read(CHUNK_CHARACTERS)
        except UnicodeDecodeError:
            return "windows-1252"
        return "utf-8"


def _iter_blocks(file: IO[bytes], compression: Format | None, encoding: str) -> Iterator[bytes]:
    """Yield the text as UTF-8, in blocks of whole lines."""
    stream = io.TextIOWrapper(_open_stream(file, compression), encoding, newline="")
    n_bytes = 0
    try:
        while True:
            with translate_archive_errors(compression or "CSV"):
                try:
                    text = stream.read(CHUNK_CHARACTERS) + stream.readline(
                        limits.MAX_LINE_BYTES + 1
                    )
                except UnicodeError as error:
                    message = f"The file cannot be read as {encoding!r}. Set `encoding`."
                    raise InputError(message, field="encoding") from error
            if not text:
                return
            block = (text if n_bytes else text.removeprefix("\ufeff")).encode()
            limits.check_expanded_size(n_bytes := n_bytes + len(block))
            yield normalize_newlines(block)
    finally:
        if not stream.closed:
            stream.detach()  # The caller owns the file.


def _iter_csv_chunks(
    file: IO[bytes],
    compression: Format | None,
    encoding: str,
    options: ReadOptions,
    keep: Sequence[str],
) -> Iterator[Chunk]:
    check_options("CSV", options)
    file_bytes = file.seek(0, io.SEEK_END)
    blocks = _iter_blocks(file, compression, encoding)
    text, dialect = detect_dialect(next(blocks, b""), options)
    if dialect.separator == " ":
        blocks = map(collapse_whitespace, blocks)
    is_assumed = encoding == "windows-1252" and not options.encoding
    notices = [ENCODING_NOTICE] * is_assumed
    following = b""
    while text:
        # Footnotes are found only below data rows, so a short last block is not parsed alone.
        if 2 * len(following) < CHUNK_CHARACTERS:
            following += next(blocks, b"")
        is_short = 2 * len(following) < CHUNK_CHARACTERS
        if (
            end := len(following)
            if is_short
            else count_continuation_bytes(text, following, dialect)
        ):
            limits.check_line_length(len(text) - 8 * CHUNK_CHARACTERS)
            text, following = text + following[:end], following[end:]
            continue
        parsed = parse_csv(text, dialect, options, keep=keep, is_last=not following)
        table = finish_table(parsed.table, options)
        table.notices += notices
        limits.check_shape(parsed.end_row - 1, 1)
        rows = np.searchsorted(parsed.table.row_numbers, table.row_numbers)
        kept = parsed.kept.select(pl.all().replace("", None).gather(rows))
        fraction = file.tell() / file_bytes if following else 1.0
        yield Chunk(table, kept.to_arrow(compat_level=pl.CompatLevel.oldest()), fraction)
        header = replace(dialect.header, start=0, first_row=parsed.end_row, notices=[])
        line_offset = dialect.line_offset + count_byte(text, "\n")
        dialect = Dialect(dialect.separator, header, line_offset)
        text, following, notices = following, b"", []
