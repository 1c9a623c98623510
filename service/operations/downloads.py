"""Downloads that are converted on request."""

import io

from fastapi import Response

from service.compute.context import Context
from workers.predictions.files import MEDIA_TYPES
from workers.storage.records import JobRecord, ModelRecord
from workers.storage.responses import build_job_response


def export_onnx(context: Context, record: ModelRecord) -> Response:
    return Response(context.load_model(record).to_onnx(), media_type="application/octet-stream")


def convert_out_of_fold_to_parquet(context: Context, job: JobRecord) -> Response:
    from workers.predictions.parquet_writer import convert_out_of_fold_csv

    result = build_job_response(context.store, job).result
    assert result is not None
    with context.store.open_blob(job, job.predictions_blob) as source:
        convert_out_of_fold_csv(source, result.classes or (), file := io.BytesIO())
    return Response(file.getbuffer(), media_type=MEDIA_TYPES["parquet"])
