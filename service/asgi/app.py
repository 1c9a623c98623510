"""The FastAPI application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from service.asgi.middleware import RequestMiddleware, handle_exception
from service.pages import routes as pages
from service.routes import datasets, inference, jobs, methods, models, names, system
from service.routes.openapi import build_openapi, describe_errors


@asynccontextmanager
async def _run_backend(app: FastAPI) -> AsyncIterator[None]:
    watcher_task = asyncio.create_task(app.state.backend.watcher.listen_forever())
    await app.state.backend.pool.start()
    yield
    watcher_task.cancel()


def create_app() -> FastAPI:
    """The app can describe itself, but needs `state.backend` from `serve_api` to serve requests."""
    app = FastAPI(
        title="Riskhull",
        version=version("riskhull"),
        description="Post a table; get a model and an honest account of its error.",
        lifespan=_run_backend,
        docs=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    for resource in (jobs, models, names, datasets, methods):
        app.include_router(resource.router, responses=describe_errors(401, 403, 422, 429, 503))
    app.include_router(inference.router)
    app.include_router(system.router, responses=describe_errors(403))
    app.include_router(pages.router)
    app.mount("/docs", system.swagger_files)
    app.add_middleware(RequestMiddleware)
    # Replace FastAPI's default handlers. All other exceptions reach the middleware.
    app.add_exception_handler(HTTPException, handle_exception)
    app.add_exception_handler(RequestValidationError, handle_exception)
    app.openapi = partial(build_openapi, app)  # type: ignore[method-assign]
    return app
