"""Browser login sessions: a cookie holds a random token, which Redis maps to an API key's digest.

The browser never stores the key. Signing out or removing the key invalidates the token.
"""

import re
import secrets
from typing import Literal

import msgspec
from fastapi import Request, Response
from redis import Redis

from service.runtime.auth import hash_secret
from service.runtime.record_reader import RecordReader

_TTL_S = 30 * 86_400
# Older sessions are evicted, so that repeated sign-ins cannot fill Redis.
_MAX_SESSIONS_PER_KEY = 1_000
_PORT = re.compile(r":([0-9]+)$")


class _LoginSession(msgspec.Struct, kw_only=True):
    format: Literal[1] = 1
    key_digest: str


def _make_redis_key(token: str) -> str:
    return f"riskhull:sign-in:{hash_secret(token)}"


def create_session(redis: Redis, key_digest: str) -> str:
    """Return the new session's token."""
    token, index_key = secrets.token_urlsafe(32), f"riskhull:sign-ins:{key_digest}"
    session_key = _make_redis_key(token)
    with redis.pipeline() as pipeline:
        pipeline.set(session_key, msgspec.json.encode(_LoginSession(key_digest=key_digest)), _TTL_S)
        pipeline.lpush(index_key, session_key)
        pipeline.expire(index_key, _TTL_S)
        pipeline.lrange(index_key, _MAX_SESSIONS_PER_KEY, -1)
        pipeline.ltrim(index_key, 0, _MAX_SESSIONS_PER_KEY - 1)
        *_, evicted_keys, _ = pipeline.execute()
    if evicted_keys:
        redis.delete(*evicted_keys)
    return token


async def find_key_digest(reader: RecordReader, token: str) -> str | None:
    """Return None if the session has expired or has another format."""
    stored = await reader.read_value(_make_redis_key(token))
    try:
        return msgspec.json.decode(stored or b"", type=_LoginSession).key_digest
    except msgspec.DecodeError:
        return None


def delete_session(redis: Redis, token: str) -> None:
    redis.delete(_make_redis_key(token))


def get_cookie_name(request: Request) -> str:
    """The name includes the port, because browsers share cookies among a host's ports."""
    port = _PORT.search(request.headers.get("x-forwarded-host") or request.headers.get("host", ""))
    return f"riskhull-{port[1]}" if port else "riskhull"


def set_cookie(request: Request, response: Response, token: str | None) -> None:
    """`token=None` deletes the cookie."""
    response.set_cookie(
        get_cookie_name(request),
        token or "",
        max_age=_TTL_S if token else 0,
        path=None,  # The browser's default is the proxy's path prefix, even an undeclared one.
        secure=request.headers.get("origin", "").startswith("https:"),
        httponly=True,
        samesite="lax",
    )
