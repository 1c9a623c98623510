"""One authenticated request's access to storage, threads and compute processes.

The API process only moves bytes and reads small records. Any work that grows with the input goes
through `Session.run_in_process`.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import copy_context
from typing import Annotated, Any, cast

from fastapi import Depends, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.requests import ClientDisconnect

from api_schemas.problems import ProblemError
from riskhull.core.limits import MB
from service.compute.messages import Call, ResponseHead
from service.http.accept import select_media_type
from service.http.query import reject_ignored_parameters
from service.http.urls import get_root_url
from service.runtime import login_sessions
from service.runtime.auth import check_same_origin, hash_secret
from service.runtime.backend import Backend
from service.runtime.body import SMALL_BODY_BYTES, RequestBody
from workers.logs import request_id
from workers.storage.records import ModelRecord, Record

_THREAD_TIMEOUT_S = 4.5
# Shorter work does not justify a task that listens for a disconnect.
_DISCONNECT_LISTENER_DELAY_S = 0.02
_DISCONNECT_GRACE_S = 0.002
_DOWNLOAD_BUFFER_BYTES = 8 * MB
_BEARER_SCHEME = HTTPBearer(
    auto_error=False,
    scheme_name="ApiKey",
    description="One of RISKHULL_API_KEYS. Not required if that setting is empty.",
)


class Session(AsyncExitStack):
    """Holds buffer reservations, so exit it only after the response has been sent."""

    def __init__(self, request: Request, owner: str) -> None:
        super().__init__()
        self.request, self.owner = request, owner
        self.backend: Backend = request.app.state.backend
        self.settings, self.store = self.backend.settings, self.backend.store
        self.root_path: str = request.scope["root_path"]
        self._has_reached_redis = False
        request.state.owner = owner

    @property
    def root_url(self) -> str:
        return get_root_url(self.request.scope)

    def negotiate_format[Format](self, offered: dict[Format, str]) -> Format:
        """Return the key of the media type that `Accept` prefers. The first is the default."""
        formats = {media_type: key for key, media_type in offered.items()}
        accept = ",".join(self.request.headers.getlist("accept"))
        return formats[select_media_type(accept, list(formats))]

    async def get_record[R: Record](self, record_type: type[R], record_id: str) -> R:
        self._has_reached_redis = True
        return await self.backend.reader.get_record(record_type, record_id, self.owner)

    async def get_model(self, id_or_name: str) -> ModelRecord:
        self._has_reached_redis = True
        return await self.backend.reader.get_model(id_or_name, self.owner)

    async def read_body(self, limit_mb: float | None = None) -> RequestBody:
        """`limit_mb` defaults to the limit for a table upload."""
        limit_mb = self.settings.max_upload_mb if limit_mb is None else limit_mb
        body = RequestBody()
        self.push_async_callback(body.release)
        await body.read_from(self.request, limit_mb, self.owner, self.backend.request_budget)
        if body.n_bytes > MB:
            # Cancelling a call costs a process, so wait for a disconnect that follows the body.
            await asyncio.sleep(_DISCONNECT_GRACE_S)
            if await self.request.is_disconnected():
                raise ClientDisconnect
        return body

    async def read_small_body(self) -> RequestBody:
        """Read a body that is small enough to parse in the API process."""
        return await self.read_body(SMALL_BODY_BYTES / MB)

    async def run_in_thread[T](self, function: Callable[..., T], *args: Any) -> T:
        """Run a short blocking call to Redis or the blob store."""
        loop, backend = asyncio.get_running_loop(), self.backend
        async with asyncio.timeout(_THREAD_TIMEOUT_S), backend.thread_slots.acquire(self.owner):
            return await loop.run_in_executor(backend.threads, copy_context().run, function, *args)

    async def run_in_process[T](
        self,
        function: Callable[..., T],
        *args: Any,
        body: RequestBody | None = None,
        is_small: bool | None = None,
    ) -> T:
        """Run `function(context, *args)` or `function(context, body, *args)` in a compute process.

        `function` and `args` must be picklable, and the result a `Response` or a small value.
        `is_small` selects the subpool, and defaults to `body.is_small`. The call is killed when
        it exceeds its time or memory limit, or when the client disconnects.
        """
        if is_small is None:
            is_small = body is not None and body.is_small
        if not self._has_reached_redis:
            # Fail before queueing, or the queued requests would time out on Redis one by one.
            await self.backend.reader.ping()
        call = Call(function, args, body is not None, self.owner, self.root_path, request_id.get())
        async with (
            self.cancel_on_disconnect(),
            self.backend.pool.acquire(self.owner, is_small=is_small) as process,
        ):
            result, n_bytes = await process.send_call(call, body.chunks if body else deque())
            if result.is_redis_down:
                # The queued requests passed the check above before the outage began.
                self.backend.pool.fail_waiters(result.value)
            if body is not None:
                await body.release()
            if n_bytes > SMALL_BODY_BYTES:
                await self.backend.response_budget.reserve_bytes(self.owner, n_bytes, self)
            chunks = await process.read_body()
        value = result.value
        if isinstance(value, ProblemError):
            raise value
        return cast(T, _make_response(value, chunks) if isinstance(value, ResponseHead) else value)

    async def stream_download(self, record: Record, blob: str, media_type: str) -> Response:
        budget = self.backend.response_budget
        async with self.cancel_on_disconnect():
            await budget.reserve_bytes(self.owner, _DOWNLOAD_BUFFER_BYTES, self)
        chunks = await self.run_in_thread(self.store.stream_blob, record, blob)
        return StreamingResponse(chunks, media_type=media_type)

    @asynccontextmanager
    async def cancel_on_disconnect(self) -> AsyncIterator[None]:
        """Raise `ClientDisconnect` if the client disconnects. Read the request body first."""
        listener: asyncio.Task[None] | None = None

        async def wait_for_disconnect() -> None:
            while (await self.request.receive())["type"] != "http.disconnect":
                pass
            timeout.reschedule(0)

        def start_listener() -> None:
            nonlocal listener
            listener = asyncio.create_task(wait_for_disconnect())

        timer = asyncio.get_running_loop().call_later(_DISCONNECT_LISTENER_DELAY_S, start_listener)
        try:
            async with asyncio.timeout(None) as timeout:
                yield
        except TimeoutError:
            if timeout.expired():
                raise ClientDisconnect from None
            raise
        finally:
            timer.cancel()
            if listener is not None:
                listener.cancel()


def _make_response(head: ResponseHead, chunks: deque[bytes]) -> Response:
    async def drain_chunks() -> AsyncIterator[bytes]:
        while chunks:
            yield chunks.popleft()

    is_small = sum(map(len, chunks)) <= SMALL_BODY_BYTES
    response = Response(b"".join(chunks)) if is_small else StreamingResponse(drain_chunks())
    response.status_code, response.raw_headers = head
    return response


async def authenticate_request(request: Request, api_key: str | None) -> str:
    """Return the owner of `api_key` or, without one, of the request's login cookie."""
    backend: Backend = request.app.state.backend
    key_digest = hash_secret(api_key) if api_key else None
    uses_cookie = key_digest is None and backend.settings.api_keys
    if uses_cookie and (token := request.cookies.get(login_sessions.get_cookie_name(request))):
        check_same_origin(request.headers)
        key_digest = await login_sessions.find_key_digest(backend.reader, token)
    return backend.authenticator.authenticate_key(key_digest)


async def _open_session(
    request: Request,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER_SCHEME)],
) -> AsyncIterator[Session]:
    owner = await authenticate_request(request, bearer.credentials if bearer else None)
    async with Session(request, owner) as session:
        reject_ignored_parameters(request)
        yield session


SessionDep = Annotated[Session, Depends(_open_session)]
