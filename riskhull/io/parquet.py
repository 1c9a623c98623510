"""Parquet files. Size limits are checked against the footer, and again while strings are read."""

import io
import zipfile
from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from riskhull.core import limits
from riskhull.core.errors import InputError
from riskhull.io.arrow import build_table, is_nested, translate_arrow_errors
from riskhull.io.compression import read_member, translate_archive_errors
from riskhull.io.formats import is_parquet_part
from riskhull.io.options import ReadOptions
from riskhull.parsing.normalization import make_sort_key
from riskhull.tables.column import quote
from riskhull.tables.inference import convert_numeric_text
from riskhull.tables.table import Table

_BATCH_ROWS, _SMALL_BATCH_ROWS = 2**20, 256
_BUFFER_BYTES, _CELL_BYTES = 2**16, 16
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# These encodings cannot be read as a dictionary, and the second shares prefixes between values.
_DELTA_ENCODINGS = {"DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"}


def read_parquet(body: bytes, options: ReadOptions) -> Table:
    """Read the flat columns. Nested columns are represented without their values."""
    with translate_arrow_errors("Parquet"):
        return build_table(*iter_parquet_batches(pa.BufferReader(body)))


def read_zipped_parquet(body: bytes, options: ReadOptions) -> Table:
    """Read the parts of a Parquet directory as one table. A directory `KEY=VALUE` adds a column."""
    with translate_archive_errors("zip"), zipfile.ZipFile(io.BytesIO(body)) as archive:
        members = [member for member in archive.infolist() if is_parquet_part(member.filename)]
        limits.check_expanded_size(sum(member.file_size for member in members))
        members.sort(key=lambda member: make_sort_key(member.filename))
        contents = {member.filename: read_member(archive, member) for member in members}
    with translate_arrow_errors("Parquet"):
        files = {path: _open_file(pa.BufferReader(content)) for path, content in contents.items()}
        limits.check_expanded_size(sum(_measure_file(file)[0] for file in files.values()))
        keys = {path: _parse_partition_keys(path, file) for path, file in files.items()}
        first = members[0].filename
        for path, file in files.items():
            if (set(file.schema_arrow.names), keys[path].keys()) != (
                set(files[first].schema_arrow.names),
                keys[first].keys(),
            ):
                raise InputError(
                    f"{quote(first)} and {quote(path)} in the zip file have different columns. "
                    "Send one table."
                )
        n_rows = sum(file.metadata.num_rows for file in files.values())
        schema = files[first].schema_arrow
        limits.check_shape(n_rows, len(schema) + len(keys[first]))
        for key in keys[first]:
            schema = schema.append(pa.field(key, pa.string()))

        def iter_batches() -> Iterator[pa.RecordBatch]:
            for path, content in contents.items():
                for batch in iter_parquet_batches(pa.BufferReader(content))[1]:
                    for key, value in keys[path].items():
                        codes = pa.repeat(0, len(batch))
                        values = pa.DictionaryArray.from_arrays(codes, pa.array([value], "string"))
                        batch = batch.append_column(key, values)
                    yield batch

        table = build_table(schema, iter_batches(), n_rows)
    return table.with_columns(
        [convert_numeric_text(c) if c.name in keys[first] else c for c in table.columns]
    )


def iter_parquet_batches(
    source: IO[bytes], max_cells: int | None = None
) -> tuple[pa.Schema, Iterator[pa.RecordBatch], int]:
    """Return the schema, batches of the flat columns, and the row count.

    With `max_cells`, the caller holds one batch at a time, so the limit on cells does not apply.
    """
    file = _open_file(source)
    schema, footer = file.schema_arrow, file.metadata
    n_rows = sum(footer.row_group(index).num_rows for index in range(footer.num_row_groups))
    limits.check_shape(n_rows, 1 if max_cells else len(schema))
    n_bytes, string_columns, dictionary_indices = _measure_file(file)
    limits.check_expanded_size(n_bytes)
    # Dictionary-encoded strings take no more memory than they do in the file's pages.
    streaming = {"buffer_size": _BUFFER_BYTES, "pre_buffer": False} if max_cells else {}
    file = _open_file(source, metadata=footer, read_dictionary=dictionary_indices, **streaming)
    encoded = {field.name for field in file.schema_arrow if pa.types.is_dictionary(field.type)}
    batch_rows = _BATCH_ROWS if encoded.issuperset(string_columns) else _SMALL_BATCH_ROWS
    if max_cells:
        row_cells = max(len(schema), n_bytes // max(n_rows, 1) // _CELL_BYTES, 1)
        batch_rows = min(batch_rows, max_cells // row_cells + 1)
    flat_names = [field.name for field in schema if not is_nested(field.type)]
    batches = (
        batch
        for index in range(footer.num_row_groups)
        for batch in file.iter_batches(batch_rows, row_groups=[index], columns=flat_names)
    )
    return schema, batches, n_rows


def _measure_file(file: pq.ParquetFile) -> tuple[int, list[str], list[int]]:
    """Return the flat columns' size, the string columns, and those that may be dictionaries."""
    groups = [file.metadata.row_group(index) for index in range(file.metadata.num_row_groups)]
    n_rows = sum(group.num_rows for group in groups)
    flat_names = {field.name for field in file.schema_arrow if not is_nested(field.type)}
    n_bytes, string_columns, dictionary_indices = 0, [], []
    for index, leaf in enumerate(file.schema):
        if leaf.path not in flat_names:
            continue
        chunks = [group.column(index) for group in groups]
        stored_bytes = sum(chunk.total_uncompressed_size for chunk in chunks)
        n_bytes += max(stored_bytes, n_rows * leaf.length)
        if leaf.physical_type == "BYTE_ARRAY":
            string_columns.append(leaf.path)
            if all(_DELTA_ENCODINGS.isdisjoint(chunk.encodings) for chunk in chunks):
                dictionary_indices.append(index)
    return n_bytes, string_columns, dictionary_indices


def _parse_partition_keys(path: str, file: pq.ParquetFile) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in path.split("/")[:-1] if "=" in part)
    return {
        unquote(key): None if value == _NULL_PARTITION else unquote(value)
        for key, value in pairs
        if unquote(key) not in file.schema_arrow.names
    }


def _open_file(source: IO[bytes], **kwargs: Any) -> pq.ParquetFile:
    return pq.ParquetFile(
        source, coerce_int96_timestamp_unit="us", arrow_extensions_enabled=False, **kwargs
    )
