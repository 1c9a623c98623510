"""Routes that store, list and delete data sets."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from api_schemas.base import PageQuery
from api_schemas.datasets import Dataset, DatasetPage, DatasetQuery
from service.operations import datasets, responses
from service.routes.openapi import describe_body, describe_errors
from service.routes.parameters import IdempotencyKey, RecordId, resolve_idempotency_key
from service.runtime import actions
from service.runtime.session import SessionDep
from workers.storage.records import DatasetRecord

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])


@router.post(
    "",
    status_code=201,
    response_model=Dataset,
    responses=describe_errors(413, 507),
    openapi_extra=describe_body(table=True, required=False),
)
async def create_dataset(
    session: SessionDep, query: Annotated[DatasetQuery, Query()], key: IdempotencyKey = None
) -> Response:
    """Store a table for jobs to train on. The response shows how each column was parsed."""
    body = await session.read_body()
    idempotency, record = await resolve_idempotency_key(session, DatasetRecord, body, key)
    if record is None:
        record = await session.run_in_process(
            datasets.store_dataset,
            query,
            idempotency,
            body=body,
            is_small=body.is_small and query.url is None,
        )
    response = await session.run_in_process(responses.get_dataset, record, is_small=True)
    response.status_code = 201
    response.headers["Location"] = f"{session.root_url}v1/datasets/{record.id}"
    return response


@router.get("", response_model=DatasetPage)
async def list_datasets(session: SessionDep, query: Annotated[PageQuery, Query()]) -> Response:
    """List your data sets, newest first."""
    return await session.run_in_process(responses.list_datasets, query, is_small=query.is_small)


@router.get("/{id}", response_model=Dataset, responses=describe_errors(404))
async def get_dataset(session: SessionDep, id: RecordId) -> Response:
    """Get a data set's columns."""
    record = await session.get_record(DatasetRecord, id)
    return await session.run_in_process(responses.get_dataset, record, is_small=True)


@router.delete("/{id}", status_code=204, responses=describe_errors(404, 409))
async def delete_dataset(session: SessionDep, id: RecordId) -> None:
    """Delete a data set, unless an unfinished job needs it. Models fitted on it are kept."""
    await actions.delete_dataset(session, id)
