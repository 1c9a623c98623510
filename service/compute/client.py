"""The API process's connection to one compute process."""

import asyncio
import math
import pickle
import socket
from collections import deque
from contextlib import suppress
from typing import Self

import psutil

from api_schemas.problems import ProblemError
from riskhull.core.limits import MB
from service.compute import messages
from service.compute.messages import FRAME_HEADER, HANDSHAKE, Call, CallResult, MemoryLimit

PROCESS_EXIT_ERRORS = (asyncio.IncompleteReadError, ConnectionError, psutil.NoSuchProcess)
_CHUNK_BYTES = MB


class ComputeProcess:
    """Handles one call at a time."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, pid: int
    ) -> None:
        self._reader, self._writer = reader, writer
        self._process = psutil.Process(pid)
        self._initial_rss = self._rss = self._process.memory_info().rss
        self._n_unread_bytes, self._is_exiting = 0, False
        self.memory_limit = MemoryLimit(0, math.inf)
        self.is_idle = True
        self.kill_reason: ProblemError | None = None

    @classmethod
    async def connect(cls, channel: socket.socket) -> Self:
        reader, writer = await asyncio.open_unix_connection(sock=channel, limit=_CHUNK_BYTES)
        try:
            return cls(reader, writer, *HANDSHAKE.unpack(await reader.readexactly(HANDSHAKE.size)))
        except BaseException:
            writer.close()
            raise

    @property
    def is_alive(self) -> bool:
        return not (self._is_exiting or self._reader.at_eof() or self._writer.is_closing())

    @property
    def rss_growth(self) -> int:
        """The last measured RSS, excluding the memory shared with the fork server."""
        return self._rss - self._initial_rss

    @property
    def exceeds_memory_limit(self) -> bool:
        return self._rss > self.memory_limit.baseline_rss + self.memory_limit.n_bytes

    def measure_rss(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self._rss = self._process.memory_info().rss

    async def send_call(self, call: Call, chunks: deque[bytes]) -> tuple[CallResult, int]:
        """Consume `chunks`. Return the result and the size of the body for `read_body`."""
        self.is_idle = False
        head = messages.encode_message(call, sum(map(len, chunks)))
        self._writer.write(head + (chunks.popleft() if chunks else b""))
        while chunks:
            await self._writer.drain()
            if self._writer.is_closing():
                raise ConnectionResetError
            self._writer.write(chunks.popleft())
        while True:
            header = await self._reader.readexactly(FRAME_HEADER.size)
            n_pickle_bytes, self._n_unread_bytes = FRAME_HEADER.unpack(header)
            message = pickle.loads(await self._reader.readexactly(n_pickle_bytes))
            if isinstance(message, CallResult):
                self._is_exiting = message.is_exiting
                return message, self._n_unread_bytes
            self.memory_limit = message

    async def read_body(self) -> deque[bytes]:
        """Read the response body, which completes the call."""
        chunks: deque[bytes] = deque()
        while self._n_unread_bytes:
            chunks.append(await self._reader.readexactly(min(self._n_unread_bytes, _CHUNK_BYTES)))
            self._n_unread_bytes -= len(chunks[-1])
        self.is_idle = True
        return chunks

    def kill(self, reason: ProblemError | None = None) -> None:
        """The pool raises `reason` in the call that is in progress."""
        self.kill_reason, self._rss = self.kill_reason or reason, self._initial_rss
        with suppress(psutil.NoSuchProcess):
            self._process.kill()
        if not self._writer.is_closing():
            self._writer.transport.abort()
