"""API responses built from records and their blobs."""

from typing import Any

from msgspec.structs import asdict

from api_schemas.datasets import Dataset, DatasetSummary
from api_schemas.jobs import Job, JobResult, JobSummary, PredictionFile
from api_schemas.models import ModelSummary
from workers.storage.documents import load_document
from workers.storage.records import DatasetRecord, JobRecord, ModelRecord
from workers.storage.store import Store


def build_dataset_summary(dataset: DatasetRecord) -> DatasetSummary:
    return DatasetSummary.model_validate(dataset, from_attributes=True)


def build_dataset_response(store: Store, dataset: DatasetRecord) -> Dataset:
    """Include the columns, which are read from a blob."""
    stored = load_document(Dataset, store.read_blob(dataset, dataset.description_blob))
    return stored.model_copy(update={"n_bytes": dataset.n_bytes})


def build_model_summaries(store: Store, models: list[ModelRecord]) -> list[ModelSummary]:
    """A model has a report for as long as its job exists."""
    jobs = store.find_all(JobRecord, [model.job_id.encode() for model in models])
    urls = {job.id: _get_report_url(job.id) for job in jobs}
    return [
        ModelSummary(**asdict(model), name=model.name, report_url=urls.get(model.job_id))
        for model in models
    ]


def build_job_summary(job: JobRecord) -> JobSummary:
    return JobSummary(**_get_job_fields(job))


def build_job_response(store: Store, job: JobRecord) -> Job:
    """Include the result, which is read from a blob."""
    response = Job(**_get_job_fields(job), result=None, predictions=None)
    if job.status == "succeeded":
        blob = store.read_blob(job, job.result_blob)
        if job.kind == "fit":
            response.result = load_document(JobResult, blob)
        else:
            file = load_document(PredictionFile, blob)
            response.predictions = file.model_copy(update={"model_id": job.model_id})
    return response


def _get_report_url(job_id: str) -> str:
    return f"/v1/jobs/{job_id}/report"


def _get_job_fields(job: JobRecord) -> dict[str, Any]:
    return {
        **asdict(job),
        "progress": {"fraction": job.fraction, "stage": job.stage},
        "report_url": _get_report_url(job.id) if job.has_report else None,
    }
