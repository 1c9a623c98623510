"""A prediction job: from a stored table and a model to a CSV and a Parquet file."""

from api_schemas.jobs import PredictionFile
from riskhull.model import Model
from workers.predictions.batch import write_predictions
from workers.queue.runs import Run
from workers.storage.dataset_chunks import iter_dataset_chunks
from workers.storage.documents import dump_document
from workers.storage.objects import resolve_object
from workers.storage.records import DatasetRecord, ModelRecord

_OUTPUT_RETRY_TIMEOUT_S = 60


def predict_dataset(run: Run) -> None:
    """Both formats are stored, so that a download only moves bytes."""
    job, store = run.record, run.jobs.store
    assert job.model_id is not None and job.dataset_id is not None
    record = store.get(ModelRecord, job.model_id, job.owner)
    dataset = store.get(DatasetRecord, job.dataset_id, job.owner)
    with (
        run.track_progress() as progress,
        store.blobs.create(job.predictions_blob) as csv_file,
        store.blobs.create(job.parquet_blob) as parquet_file,
    ):
        n_rows, notices = write_predictions(
            Model.from_bytes(store.blobs.read(record.blob)),
            iter_dataset_chunks(store, dataset, job.keep),
            {"csv": csv_file, "parquet": parquet_file},
            options=job.options,
            row_numbers=job.row_numbers,
            progress=lambda fraction: progress(fraction, "predicting"),
        )
        sizes = {job.predictions_blob: csv_file.tell(), job.parquet_blob: parquet_file.tell()}
    if url := job.output_url:
        bucket, key = resolve_object(
            store.settings, job.owner, url, "write", _OUTPUT_RETRY_TIMEOUT_S
        )
        blob = job.parquet_blob if url.lower().endswith(".parquet") else job.predictions_blob
        with store.blobs.open(blob) as file:
            bucket.upload(key, file)
    summary = PredictionFile(
        url=f"/v1/jobs/{job.id}/predictions",
        output_url=job.output_url,
        model_id=record.id,
        n_rows=n_rows,
        n_bytes=sizes[job.predictions_blob],
        notices=notices,
    )
    run.jobs.succeed(job, {job.result_blob: dump_document(summary)}, written_sizes=sizes)
