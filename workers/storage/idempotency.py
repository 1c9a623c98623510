"""The mapping from an `Idempotency-Key` to the record that its request created."""

import hashlib
from dataclasses import dataclass

from api_schemas.problems import make_field_error
from workers.storage.keys import IDEMPOTENCY_PREFIX
from workers.storage.redis_client import Client

_TTL_S = 86_400


@dataclass(frozen=True)
class IdempotentRequest:
    """One request's key, and the digest of its path, query and body."""

    owner: str
    key: str
    fingerprint: str

    @property
    def redis_key(self) -> str:
        return f"{IDEMPOTENCY_PREFIX}{self.owner}:{hashlib.sha256(self.key.encode()).hexdigest()}"

    def get_record_id(self, redis: Client) -> str | None:
        """Return the id of the record that an earlier request with this key created."""
        if not (stored := redis.get(self.redis_key)):
            return None
        record_id, fingerprint = stored.decode().split()
        if fingerprint != self.fingerprint:
            raise make_field_error(
                "/Idempotency-Key",
                "This Idempotency-Key was used with a different request. Send a new key.",
                kind="idempotency-mismatch",
            )
        return record_id

    def set_record_id(self, pipe: Client, record_id: str) -> None:
        pipe.set(self.redis_key, f"{record_id} {self.fingerprint}", ex=_TTL_S)
