"""The protocol between the API process and a compute process, over a socket pair.

A message is a `FRAME_HEADER`, a pickled value and a raw HTTP body. The body, which is the only
untrusted byte stream, is never unpickled.
"""

import pickle
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

# The lengths of the pickle and of the body.
FRAME_HEADER = struct.Struct("<QQ")
# A compute process sends its pid when it is ready.
HANDSHAKE = struct.Struct("<Q")


class Call(NamedTuple):
    """Run `function(context, *args)`, or `function(context, body, *args)` if `has_body`."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    has_body: bool
    owner: str
    root_path: str
    request_id: str | None


class MemoryLimit(NamedTuple):
    """Asks to be killed if the RSS grows by more than `n_bytes`. Replaces the previous limit."""

    baseline_rss: int
    n_bytes: float


class ResponseHead(NamedTuple):
    status: int
    headers: list[tuple[bytes, bytes]]


class CallResult(NamedTuple):
    value: Any
    """The return value, a `ResponseHead` in place of a `Response`, or a `ProblemError`."""
    is_exiting: bool
    """The process exits after this call, to release the memory that it has accumulated."""
    is_redis_down: bool


def encode_message(message: Call | MemoryLimit | CallResult, n_body_bytes: int = 0) -> bytes:
    """The caller sends the body separately."""
    pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return FRAME_HEADER.pack(len(pickled), n_body_bytes) + pickled
