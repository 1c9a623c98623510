"""The uvicorn server that runs the application."""

import socket

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from service.runtime.backend import Backend
from workers.settings import Settings

_MAX_HEADER_BYTES = 2**17


class _HeaderLimitProtocol(HttpToolsProtocol):
    """uvicorn's httptools protocol buffers headers of any size, before authentication."""

    _n_header_bytes: int | None = None

    def data_received(self, data: bytes | memoryview) -> None:
        if self._n_header_bytes is not None:
            self._n_header_bytes += len(data)
        super().data_received(data)
        if (self._n_header_bytes or 0) > _MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers exceed the limit of {_MAX_HEADER_BYTES:,} bytes.")

    def on_message_begin(self) -> None:
        self._n_header_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._n_header_bytes = None
        super().on_headers_complete()


def serve_api(app: FastAPI, settings: Settings, listener: socket.socket) -> None:
    """Serve requests on `listener` until a termination signal arrives."""
    app.state.backend = backend = Backend(settings, listener)

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            backend.watcher.close()
            await super().shutdown(sockets)

    config = uvicorn.Config(
        app,
        http=_HeaderLimitProtocol,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=max(1, round(settings.shutdown_grace_s)),
    )
    Server(config).run([listener])
