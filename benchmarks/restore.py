"""Restores into a running service whose retention time every record has passed."""

import tempfile
from pathlib import Path

from benchmarks.printing import print_table
from tests.support.cluster import run_redis_server
from tests.support.service import run_service
from tests.workers.factories import add_model
from workers.backup.archive import open_backup, write_backup
from workers.backup.restore import restore_backup
from workers.queue.jobs import JobManager
from workers.settings import Settings
from workers.storage.names import NameRegistry
from workers.storage.records import get_model_blob
from workers.storage.store import Store


def _write_named_models(directory: Path, count: int) -> Path:
    with run_redis_server(directory, "--appendfsync", "no") as (_, url):
        store = Store(Settings(redis_url=url, data_dir=directory), retry_timeout_s=3)
        for index in range(count):
            model = add_model(JobManager(store), "local")
            NameRegistry(store).assign("local", f"model-{index}", model.id)
        write_backup(store, path := directory / "backup.zip")
    return path


def main(restores: int = 20, models: int = 60) -> None:
    """Count the named models, and their jobs, that survive each restore."""
    with tempfile.TemporaryDirectory() as directory, run_service(retention_days=1e-9) as service:
        path, counts = _write_named_models(Path(directory), models), [0, 0, 0]
        settings = Settings(redis_url=service.redis_url, data_dir=service.data_dir)
        store, http = Store(settings, retry_timeout_s=3), service.http
        for _ in range(restores):
            with open_backup(path) as backup:
                restore_backup(store, backup)
            items = http.get("/v1/models?limit=1000").json()["items"]
            for item in items:
                counts[0] += store.blobs.exists(get_model_blob(item["id"]))
                counts[1] += http.delete(f"/v1/names/{item['name']}").is_success
                counts[2] += item["report_url"] is not None
                http.delete(f"/v1/models/{item['id']}")
                http.delete(f"/v1/jobs/{item['job_id']}")
    print_table(["Restored", "Model files", "Names", "Jobs"], [[restores * models, *counts]])
