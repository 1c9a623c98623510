"""Readiness checks. Each returns the failure reason, or None if the service is ready."""

from collections.abc import Callable

from redis import RedisError

from api_schemas.problems import ProblemError
from workers.errors import convert_storage_error
from workers.queue.jobs import JobManager
from workers.storage.redis_client import check_writable
from workers.storage.store import Store


def check_job_readiness(jobs: JobManager) -> str | None:
    """Jobs need a worker, and write access to Redis and the blob store."""

    def check() -> None:
        check_writable(jobs.store.redis)
        # The worker that is reserved for small jobs does not count.
        states = jobs.queues.get_worker_states(jobs.queues.by_name["large"]).values()
        if not set(states) - {"suspended"}:
            raise ProblemError("unavailable", "No worker is listening on the queue of large jobs.")
        jobs.store.blobs.check_writable()

    return _get_failure_reason(jobs.store, check)


def check_prediction_readiness(store: Store) -> str | None:
    """Predictions need only read access to Redis and the blob store."""

    def check() -> None:
        store.redis.ping()
        store.blobs.check_readable()

    return _get_failure_reason(store, check)


def _get_failure_reason(store: Store, check: Callable[[], None]) -> str | None:
    try:
        check()
    except ProblemError as error:
        return error.problem.detail
    except (RedisError, OSError) as error:
        return convert_storage_error(error, store.settings).problem.detail
    return None
