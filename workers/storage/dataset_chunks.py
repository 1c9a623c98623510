"""A stored data set as chunks of rows."""

from collections.abc import Generator, Sequence

from riskhull.core.limits import MB
from riskhull.io.options import ReadOptions
from riskhull.tables.chunk import Chunk
from workers.storage.records import DatasetRecord
from workers.storage.store import Store
from workers.storage.table_blob import load_table

_MAX_SINGLE_CHUNK_BYTES = 4 * MB


def iter_dataset_chunks(
    store: Store, dataset: DatasetRecord, keep: Sequence[str]
) -> Generator[Chunk]:
    """Stream the source file, or yield the parsed table as one chunk.

    The table serves a data set of an earlier release, which has no source file, and a small one
    without `keep`, for which importing the file readers would take longer than predicting.
    """
    # These imports start threads, which a worker must not have when it forks.
    import pyarrow as pa

    if dataset.source_blob in dataset.blobs and (keep or dataset.n_bytes > _MAX_SINGLE_CHUNK_BYTES):
        from riskhull.io.chunks import iter_chunks

        with store.open_blob(dataset, dataset.source_blob) as source:
            yield from iter_chunks(source, ReadOptions(**dataset.read_options), keep=keep)
        return
    table, kept = load_table(store.read_blob(dataset, dataset.table_blob)), {}
    for name in keep:
        column = table.column(name, field="keep").to_text()
        indices = pa.array(column.values, mask=column.values < 0)
        kept[column.name] = pa.array(column.categories, pa.string()).take(indices)
    yield Chunk(table, pa.table(kept), 1.0)
