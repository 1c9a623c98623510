"""JSON logs on standard error. They contain ids and numbers, never user data."""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

log = logging.getLogger("riskhull")
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "pid": record.process,
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[0]:
            # An exception's message may contain user data, so only its type and stack are logged.
            entry["exception"] = record.exc_info[0].__name__
            frames = traceback.extract_tb(record.exc_info[2])
            entry["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return json.dumps({name: value for name, value in entry.items() if value is not None})


def log_event(
    message: str, *, level: int = logging.INFO, exc_info: bool = False, **fields: object
) -> None:
    """Log one JSON line with additional `fields`, which must contain no user data."""
    log.log(level, message, exc_info=exc_info, extra={"fields": fields})


def configure_logging() -> None:
    """Send all logs and warnings to standard error as JSON lines."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
