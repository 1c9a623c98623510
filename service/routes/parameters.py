"""The path parameters and headers that several routes share."""

from typing import Annotated

from fastapi import Header, Path

from service.http.urls import get_route_path
from service.runtime.body import RequestBody
from service.runtime.session import Session
from workers.storage.idempotency import IdempotentRequest
from workers.storage.records import DatasetRecord, JobRecord

RecordId = Annotated[str, Path(description="The `id` that the service assigned.")]
ModelId = Annotated[str, Path(description="The model's `id`, or a name that points at it.")]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=255,
        description="For 24 hours, a repeated request with this key returns the same resource.",
    ),
]


async def resolve_idempotency_key[R: (DatasetRecord, JobRecord)](
    session: Session, record_type: type[R], body: RequestBody, key: str | None
) -> tuple[IdempotentRequest | None, R | None]:
    """Return the request's fingerprint, and the record that an identical request has created."""
    if not key:
        return None, None
    target = f"{get_route_path(session.request.scope)}?{session.request.url.query}\n"
    request = IdempotentRequest(session.owner, key, await body.compute_digest(target))
    record = await session.run_in_thread(
        session.store.find_by_idempotency_key, record_type, request
    )
    if record is not None:
        await body.release()
    return request, record
