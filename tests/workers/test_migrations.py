"""Migration of format 1 records. `queued-format-1.zip` holds that release's unfinished jobs."""

import json
import zipfile
from pathlib import Path

import pytest

from api_schemas.problems import ProblemError
from riskhull.model import Model
from tests.support.polling import wait_until
from workers.queue.job_factory import get_recipe
from workers.settings import Settings
from workers.storage.keys import make_record_key
from workers.storage.names import NameRegistry
from workers.storage.records import JobRecord, ModelRecord
from workers.storage.responses import build_job_response
from workers.storage.store import Store

FINISHED = Path(__file__).parents[1] / "stored" / "format-1.zip"
QUEUED = Path(__file__).with_name("queued-format-1.zip")


def test_unfinished_format_1_jobs_run_with_their_options(service):
    store = Store(
        Settings(redis_url=service.redis_url, data_dir=service.data_dir), retry_timeout_s=30
    )
    with zipfile.ZipFile(QUEUED) as queued, zipfile.ZipFile(FINISHED) as finished:
        commands, records = queued.read("commands.json"), json.loads(finished.read("redis.json"))
        dependency_keys = [key for key in records if key.rpartition(":")[2].encode() in commands]
        for archive, ids in (
            (queued, ["job_"]),
            (finished, [key[-26:] for key in dependency_keys]),
        ):
            for name in archive.namelist():
                if any(record_id in name for record_id in ids) and "results" not in name:
                    store.blobs.write(name.removeprefix("blobs/"), archive.read(name))
    with store.redis.pipeline() as pipe:
        for key in dependency_keys:
            pipe.set(key, records[key].replace('"local"', '"earlier"'))
        for command in json.loads(commands):
            pipe.execute_command(*(argument.encode("latin-1") for argument in command))
        pipe.execute()

    wait_until(lambda: not store.redis.exists("riskhull:unfinished:earlier"), 120)
    jobs, _ = store.list_page(JobRecord, "earlier", cursor=None, limit=9)
    assert [(job.status, job.attempts) for job in jobs] == [("succeeded", n) for n in (1, 2, 1, 1)]
    batch, *_, aggregation = jobs
    assert store.blobs.read(batch.predictions_blob).startswith(b"prediction,low,high\r\n")
    assert build_job_response(store, aggregation).result.method == "aggregation"
    assert Model.from_bytes(store.blobs.read(f"models/{aggregation.model_id}.model")).recipe == {
        "specs": [{"name": "aggregation", "splits": 2}],
        "options": {"seed": 3, "ignore": ["b"], "task": "classification"},
    }


def test_finished_format_1_records_are_backfilled(store, tmp_path):
    with zipfile.ZipFile(FINISHED) as archive:
        archive.extractall(tmp_path)
        for key, value in json.loads(archive.read("redis.json")).items():
            (store.redis.zadd if isinstance(value, dict) else store.redis.set)(key, value)
    oldest = store.redis.zrange("riskhull:index:job:local", 0, 0)[0].decode()
    store.redis.delete(make_record_key(JobRecord, oldest))

    (*models, orphan), _ = store.list_page(ModelRecord, "local", cursor=None, limit=99)
    for model in models:
        job = store.find(JobRecord, model.job_id)
        estimate = build_job_response(store, job).result.diagnostics.risk_estimate
        assert model.risk_estimate == job.risk_estimate == estimate.model_dump()
        assert model.target == job.target and not job.has_predictions
        assert json.loads(store.redis.get(make_record_key(ModelRecord, model.id)))["format"] == 2
    assert (orphan.target, orphan.risk_estimate) == ("rent", None)
    assert NameRegistry(store).assign("local", "rents", orphan.id).model_id == orphan.id

    loaded = Model.from_bytes(store.blobs.read(orphan.blob))
    expected_specs = [{"name": "aggregation", "preset": "thesis"}]
    assert get_recipe(store, models[2], loaded) == (expected_specs, {"task": "regression"})
    with pytest.raises(ProblemError, match="fit it again"):
        get_recipe(store, orphan, loaded)
