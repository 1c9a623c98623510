"""The layout of Redis keys. Stored data depends on these names, so they must not change."""

from workers.storage.records import QueueName, Record

OWNERS_KEY = "riskhull:owners"
UNFINISHED_JOBS_KEY = "riskhull:unfinished"
TOTALS_KEY = "riskhull:totals"
WEBHOOK_SECRETS_KEY = "riskhull:webhook-secrets"
GARBAGE_SCHEDULE_KEY = "riskhull:garbage"
GARBAGE_PAUSE_KEY = "riskhull:garbage-holds"
IDEMPOTENCY_PREFIX = "riskhull:idempotency:"
INDEX_PREFIX = "riskhull:index:"


def make_record_key(record_type: type[Record], record_id: str) -> str:
    """String: the record's JSON."""
    return f"riskhull:{record_type.prefix}:{record_id}"


def make_index_key(record_type: type[Record], owner: str) -> str:
    """Sorted set: the owner's record ids."""
    return f"{INDEX_PREFIX}{record_type.prefix}:{owner}"


def make_readers_key(record_id: str) -> str:
    """Set: the unfinished jobs that depend on a data set or model."""
    return f"riskhull:readers:{record_id}"


def make_usage_key(owner: str) -> str:
    """Counter: the bytes that the owner stores."""
    return f"riskhull:usage:{owner}"


def make_unfinished_key(owner: str) -> str:
    """Set: the owner's queued and running jobs."""
    return f"{UNFINISHED_JOBS_KEY}:{owner}"


def make_start_tags_key(queue_name: QueueName) -> str:
    """Hash: each owner's last start tag, and the queue's virtual time."""
    return f"riskhull:turns:{queue_name}"


def make_webhook_schedule_key(owner: str) -> str:
    """Sorted set: job ids by the time at which their webhook is due."""
    return f"riskhull:webhooks:{owner}"


# Owners may contain colons and names may not, so putting the name first prevents collisions.
def make_name_key(owner: str, name: str) -> str:
    """String: the id of the name's model."""
    return f"riskhull:name:{name}:{owner}"


def make_name_history_key(owner: str, name: str) -> str:
    """String: the `NameRecord`'s JSON."""
    return f"riskhull:name-history:{name}:{owner}"


def make_name_index_key(owner: str) -> str:
    """Sorted set: the owner's names."""
    return f"{INDEX_PREFIX}name:{owner}"


def make_name_version_key(owner: str) -> str:
    """Counter: every change to the owner's names watches and increments it."""
    return f"riskhull:name-changes:{owner}"


def make_name_decisions_key(owner: str) -> str:
    """Sorted set: names, deleted ones included, by the time of their last `PUT` or `DELETE`."""
    return f"riskhull:name-decisions:{owner}"
