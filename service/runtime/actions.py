"""Request handling that the API routes and the pages share."""

from api_schemas.jobs import BatchRequest, JobRequest
from api_schemas.names import Name
from api_schemas.problems import ProblemError
from service.operations import submission
from service.runtime.session import Session
from workers.storage.idempotency import IdempotentRequest
from workers.storage.names import NameRegistry
from workers.storage.records import DatasetRecord, JobRecord, ModelRecord


async def fit_dataset(
    session: Session, request: JobRequest, idempotency: IdempotentRequest | None = None
) -> JobRecord:
    assert request.dataset_id is not None
    dataset = await session.get_record(DatasetRecord, request.dataset_id)
    args = dataset, request, idempotency
    return await session.run_in_process(
        submission.submit_dataset_fit, *args, is_small=dataset.is_small
    )


async def predict_dataset(
    session: Session,
    id_or_name: str,
    request: BatchRequest,
    idempotency: IdempotentRequest | None = None,
) -> JobRecord:
    dataset = await session.get_record(DatasetRecord, request.dataset_id)
    args = await session.get_model(id_or_name), dataset, request, idempotency
    return await session.run_in_process(submission.submit_batch, *args, is_small=dataset.is_small)


async def cancel_job(session: Session, job_id: str) -> JobRecord:
    job = await session.get_record(JobRecord, job_id)
    if latest := await session.run_in_thread(session.backend.jobs.cancel, job.id):
        job = latest
    if job.status != "canceled":
        raise ProblemError("conflict", f"The job has already {job.status}.")
    return job


async def delete_dataset(session: Session, dataset_id: str) -> None:
    dataset = await session.get_record(DatasetRecord, dataset_id)
    await session.run_in_thread(session.store.delete, DatasetRecord, dataset.id)


async def delete_job(session: Session, job_id: str) -> None:
    job = await session.get_record(JobRecord, job_id)
    await session.run_in_thread(session.backend.jobs.cancel, job.id)
    await session.run_in_thread(session.store.delete, JobRecord, job.id)


async def delete_model(session: Session, id_or_name: str) -> None:
    model = await session.get_model(id_or_name)
    await session.run_in_thread(session.store.delete, ModelRecord, model.id)


async def assign_name(session: Session, name: str, model_id: str) -> Name:
    registry = NameRegistry(session.store)
    return await session.run_in_thread(registry.assign, session.owner, name, model_id)


async def delete_name(session: Session, name: str) -> None:
    await session.run_in_thread(NameRegistry(session.store).delete, session.owner, name)
