import pytest

from tests.support.cluster import run_redis_server
from workers.queue.jobs import JobManager
from workers.settings import Settings
from workers.storage.store import Store


@pytest.fixture
def redis(tmp_path):
    """A private Redis server's process and URL."""
    with run_redis_server(tmp_path, "--appendfsync", "no") as server:
        yield server


@pytest.fixture
def store(redis, tmp_path):
    return Store(Settings(redis_url=redis[1], data_dir=tmp_path), retry_timeout_s=3)


@pytest.fixture
def jobs(store):
    """A job manager whose queues no worker reads."""
    return JobManager(store)
