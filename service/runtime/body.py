"""Buffering of request and response bodies in the API process, within a memory budget."""

import asyncio
import hashlib
from collections import deque
from contextlib import AsyncExitStack

from fastapi import Request
from starlette.requests import ClientDisconnect

from api_schemas.problems import ProblemError
from riskhull.core.limits import MB
from service.compute.semaphore import FairSemaphore

# uvicorn buffers this much for each connection anyway, so it needs no reservation.
SMALL_BODY_BYTES = 2**16
IDLE_TIMEOUT_S = 60
_BYTES_PER_OWNER = 256 * MB


class BufferBudget(FairSemaphore):
    """Limits the body bytes that the API process holds, for each owner and in total."""

    def __init__(self) -> None:
        super().__init__(owner_limit=_BYTES_PER_OWNER, total_limit=4 * _BYTES_PER_OWNER)

    async def reserve_bytes(self, owner: str, n_bytes: float, exit_stack: AsyncExitStack) -> None:
        """Wait for capacity, and hold it until `exit_stack` closes."""
        # The cap admits one oversized body at a time, and leaves capacity for smaller ones.
        amount = int(min(n_bytes, self.owner_limit * 3 // 4))
        await exit_stack.enter_async_context(self.acquire(owner, amount))


class RequestBody:
    """Kept in chunks, because joining a large body would block the event loop."""

    def __init__(self) -> None:
        self.chunks: deque[bytes] = deque()
        self.n_bytes = 0
        self._reservation = AsyncExitStack()

    @property
    def is_small(self) -> bool:
        """Only for text: binary and compressed formats, which all have NUL bytes, can expand."""
        return self.n_bytes <= SMALL_BODY_BYTES and not any(b"\0" in part for part in self.chunks)

    def to_bytes(self) -> bytes:
        return b"".join(self.chunks)

    async def release(self) -> None:
        self.chunks.clear()
        await self._reservation.aclose()

    async def compute_digest(self, prefix: str) -> str:
        """Return the SHA-256 of `prefix` and the body. Yields to the event loop between chunks."""
        digest = hashlib.sha256(prefix.encode())
        for chunk in self.chunks:
            digest.update(chunk)
            await asyncio.sleep(0)
        return digest.hexdigest()

    async def read_from(
        self, request: Request, limit_mb: float, owner: str, budget: BufferBudget
    ) -> None:
        limit_bytes = limit_mb * MB
        content_length = int(request.headers.get("content-length", 0))
        has_more = True
        while max(content_length, self.n_bytes) <= limit_bytes:
            if not has_more:
                return
            chunk, has_more = await _receive_chunk(request)
            if self.n_bytes <= SMALL_BODY_BYTES < self.n_bytes + len(chunk):
                await budget.reserve_bytes(owner, content_length or limit_bytes, self._reservation)
            self.chunks.append(chunk)
            self.n_bytes += len(chunk)
        raise ProblemError(
            "too-large",
            f"The body exceeds the limit of {limit_mb:g} MB ({int(limit_bytes):,} bytes). "
            "Send fewer rows, or upload the table as gzip or Parquet.",
        )


async def _receive_chunk(request: Request) -> tuple[bytes, bool]:
    try:
        async with asyncio.timeout(IDLE_TIMEOUT_S):
            message = await request.receive()
    except TimeoutError:
        detail = f"No body data arrived for {IDLE_TIMEOUT_S} s. Send the request again."
        raise ProblemError("body-stalled", detail, headers={"Connection": "close"}) from None
    if message["type"] == "http.disconnect":
        raise ClientDisconnect
    return message.get("body", b""), message.get("more_body", False)
