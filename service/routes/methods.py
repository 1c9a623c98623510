"""The route that lists the fitting methods."""

from fastapi import APIRouter

from api_schemas.methods import MethodList, describe_methods
from service.runtime.session import SessionDep

router = APIRouter(prefix="/v1/methods", tags=["methods"])


@router.get("")
async def list_methods(session: SessionDep) -> MethodList:
    """List each method with its tasks, options and defaults."""
    return describe_methods()
