"""The webhook allowlist, schedule and signing secrets."""

import base64
import secrets

import httpx

from api_schemas.problems import make_field_error
from workers.settings import Settings
from workers.storage.keys import WEBHOOK_SECRETS_KEY, make_webhook_schedule_key
from workers.storage.records import JobRecord
from workers.storage.redis_client import Client
from workers.storage.store import Store


def schedule_webhook(pipe: Client, job: JobRecord, due_at: float) -> None:
    pipe.zadd(make_webhook_schedule_key(job.owner), {job.id: due_at})


def generate_secret() -> str:
    """Return a random secret in the Standard Webhooks format."""
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def get_signing_secret(store: Store, owner: str) -> str:
    """Return the owner's secret, creating it on first use."""
    while not (secret := store.redis.hget(WEBHOOK_SECRETS_KEY, owner)):
        store.redis.hsetnx(WEBHOOK_SECRETS_KEY, owner, generate_secret())
    return secret.decode()


def delete_signing_secret(store: Store, owner: str) -> None:
    store.redis.hdel(WEBHOOK_SECRETS_KEY, owner)


def is_url_allowed(url: str, settings: Settings) -> bool:
    """Return whether the URL's host is in `webhook_hosts`."""
    try:
        # Validate with the parser that sends the request, so that the two cannot disagree.
        parsed = httpx.URL(url)
        port = parsed.port or (443 if parsed.scheme == "https" else 80)
        host = f"[{parsed.host}]" if ":" in parsed.host else parsed.host
    except httpx.InvalidURL, UnicodeError:
        return False
    allowed = {entry.lower() for entry in settings.webhook_hosts}
    return parsed.scheme in ("http", "https") and bool({host, f"{host}:{port}"} & allowed)


def check_url_allowed(url: str | None, settings: Settings) -> None:
    """Raise a 422 for a `webhook_url` that is not allowed."""
    if url is not None and not is_url_allowed(url, settings):
        raise make_field_error(
            "/webhook_url",
            "`webhook_url` must be an http or https address on a host that the operator "
            "has listed in RISKHULL_WEBHOOK_HOSTS.",
        )
