"""Routes that manage model names."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from api_schemas.base import PageQuery
from api_schemas.names import Name, NamePage, NameRequest
from service.http.json_parser import parse_json
from service.operations import responses
from service.routes.openapi import describe_body, describe_errors
from service.runtime import actions
from service.runtime.session import SessionDep
from workers.storage.names import NameRegistry

router = APIRouter(prefix="/v1/names", tags=["names"])

ModelName = Annotated[
    str,
    Path(description="Up to 64 letters, digits, dots, dashes and underscores.", examples=["churn"]),
]


@router.get("", response_model=NamePage)
async def list_names(session: SessionDep, query: Annotated[PageQuery, Query()]) -> Response:
    """List your names."""
    return await session.run_in_process(responses.list_names, query, is_small=query.is_small)


@router.get("/{name}", responses=describe_errors(404))
async def get_name(session: SessionDep, name: ModelName) -> Name:
    """Get a name's current model and its history."""
    return await session.run_in_thread(NameRegistry(session.store).get, session.owner, name)


@router.put(
    "/{name}", responses=describe_errors(404, 413, 507), openapi_extra=describe_body(NameRequest)
)
async def point_name(session: SessionDep, name: ModelName) -> Name:
    """Create or reassign a name atomically. To roll back, assign a model from its history."""
    request = parse_json((await session.read_small_body()).to_bytes(), NameRequest)
    return await actions.assign_name(session, name, request.model_id)


@router.delete("/{name}", status_code=204, responses=describe_errors(404))
async def delete_name(session: SessionDep, name: ModelName) -> None:
    """Delete a name and its history. Its model is kept."""
    await actions.delete_name(session, name)
