"""Storing and loading data sets."""

import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from api_schemas.datasets import Dataset, DatasetQuery, SourceOptions
from api_schemas.problems import make_field_error
from riskhull.io.options import ReadOptions
from riskhull.tables.table import Table
from service.compute.context import Context
from workers.storage.blobs import Content
from workers.storage.documents import dump_document
from workers.storage.idempotency import IdempotentRequest
from workers.storage.objects import read_object
from workers.storage.records import DatasetRecord
from workers.storage.responses import build_dataset_summary
from workers.storage.table_blob import dump_table, load_table

_OBJECT_RETRY_TIMEOUT_S = 3


class Upload(NamedTuple):
    """A table with the file that it was read from."""

    table: Table
    source: bytes
    sha256: str
    filename: str | None
    read_options: dict[str, Any]
    """Those that the user set, for this file or for the model that it refits."""


def read_upload(
    context: Context, source: bytes, options: SourceOptions, defaults: dict[str, Any] | None = None
) -> Upload:
    """`defaults` are read options that apply only if the file's format has them."""
    with ThreadPoolExecutor(1) as pool:
        digest = pool.submit(hashlib.sha256, source)
        table = context.read_table(source, options, ReadOptions(**defaults or {}))
    applied = {k: v for k, v in (defaults or {}).items() if table.read_options.get(k) is not None}
    applied |= options.model_dump(include=set(ReadOptions.model_fields), exclude_none=True)
    return Upload(table, source, digest.result().hexdigest(), options.filename, applied)


def store_dataset(
    context: Context, body: bytes, query: DatasetQuery, idempotency: IdempotentRequest | None
) -> DatasetRecord:
    if query.url is not None:
        if body:
            raise make_field_error("/url", "Send either a body or `url`, not both.")
        body = read_object(context.settings, context.owner, query.url, _OBJECT_RETRY_TIMEOUT_S)
        query.filename = query.filename or query.url.rpartition("/")[2][-255:]
    record, blobs = serialize_dataset(context.owner, read_upload(context, body, query))
    return context.store.add_dataset(record, blobs, idempotency=idempotency)


def serialize_dataset(owner: str, upload: Upload) -> tuple[DatasetRecord, dict[str, Content]]:
    """Return the record and the blobs of a new data set, without storing them."""
    table = upload.table
    record = DatasetRecord(
        id=DatasetRecord.generate_id(),
        owner=owner,
        created_at=time.time(),
        n_rows=table.n_rows,
        n_columns=len(table.names),
        filename=upload.filename,
        sha256=upload.sha256,
        read_options=upload.read_options,
        used_read_options=ReadOptions(**table.read_options).model_dump(),
    )
    summary = dict(build_dataset_summary(record))
    description = Dataset(**summary, columns=table.describe(), notices=table.notices)
    blobs: dict[str, Content] = {
        record.source_blob: upload.source,
        record.table_blob: dump_table(table),
        record.description_blob: dump_document(description),
    }
    record.n_bytes = sum(map(len, blobs.values()))
    return record, blobs


def load_dataset(context: Context, dataset: DatasetRecord) -> Table:
    return load_table(context.store.read_blob(dataset, dataset.table_blob))
