"""API key authentication, rate limiting and cross-site request checks."""

import hashlib
import ipaddress
import math
import re
import time

import limits
from limits.storage import MemoryStorage
from limits.strategies import SlidingWindowCounterRateLimiter
from starlette.datastructures import Headers

from api_schemas.problems import ProblemError
from workers.settings import LOCAL_OWNER, Settings, make_named_owner

_DEFAULT_RATE_LIMIT = "60000/minute"
_HOST_HEADER = re.compile(r"\[?(.*?)\]?(?::\d+)?")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _is_cross_origin(headers: Headers, allowed_hosts: list[str]) -> bool:
    """Following a link does not count: it changes no state, and the linking page cannot read it."""
    origin, site = headers.get("origin"), headers.get("sec-fetch-site")
    if site is None:
        # Only browsers send Sec-Fetch-Site, and only over HTTPS or to a loopback host.
        return origin is not None and origin.partition("://")[2] not in allowed_hosts
    is_navigation = origin is None and headers.get("sec-fetch-dest") == "document"
    return site not in ("same-origin", "none") and not is_navigation


def check_local_request(headers: Headers) -> None:
    """Protect a service without API keys from CSRF and, by checking `Host`, DNS rebinding."""
    host = headers.get("host", "")
    hostname = _HOST_HEADER.fullmatch(host)
    if not (hostname and is_loopback(hostname[1])) or _is_cross_origin(headers, [host]):
        raise ProblemError(
            "foreign-request",
            "Without API keys, `Host` must be a loopback host and cross-origin requests are "
            "rejected. Set RISKHULL_API_KEYS to serve other clients.",
        )


def check_same_origin(headers: Headers) -> None:
    """Protect a request that creates, uses or deletes a login session from CSRF."""
    if _is_cross_origin(headers, [headers.get("host", ""), *headers.getlist("x-forwarded-host")]):
        raise ProblemError(
            "foreign-request",
            "A cross-origin request cannot use your sign-in. If it came from this service's own "
            "page, the proxy must forward `Host` or set `X-Forwarded-Host`.",
        )


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


class Authenticator:
    """Maps API keys to owners, and enforces each owner's rate limit."""

    def __init__(self, settings: Settings) -> None:
        # Keys are looked up by digest, so that lookup time reveals nothing about them.
        self._owners: dict[str | None, str] = {}
        for entry in settings.api_keys:
            name, _, key = entry.get_secret_value().rpartition(":")
            digest = hash_secret(key)
            self._owners[digest] = make_named_owner(name) if name else f"key-{digest[:16]}"
        rate = settings.rate_limit or (_DEFAULT_RATE_LIMIT if self._owners else None)
        self._rate = limits.parse(rate) if rate else None
        # Counted in memory: with a durable Redis, every request would cost a disk write.
        self._limiter = SlidingWindowCounterRateLimiter(MemoryStorage())

    def authenticate_key(self, key_digest: str | None) -> str:
        """Return the key's owner, or raise a 401 or 429 problem."""
        owner = self._owners.get(key_digest) if self._owners else LOCAL_OWNER
        if owner is None:
            detail = "Send a valid key in the header `Authorization: Bearer KEY`."
            raise ProblemError("unauthorized", detail, headers={"WWW-Authenticate": "Bearer"})
        if self._rate is not None and not self._limiter.hit(self._rate, owner):
            wait_s = self._limiter.get_window_stats(self._rate, owner).reset_time - time.time()
            headers = {"Retry-After": str(max(1, math.ceil(wait_s)))}
            detail = f"This key has exceeded its rate limit of {self._rate}."
            raise ProblemError("rate-limit", detail, headers=headers)
        return owner
