"""A service started on the data of an earlier release returns the recorded responses."""

import json
import zipfile

import pytest
from redis import Redis

from tests.stored.record import ARCHIVES, assert_matches_recording
from tests.support.service import WAIT, ForkedService, run_service


@pytest.mark.parametrize("path", ARCHIVES, ids=lambda path: path.stem)
def test_service_reads_stored_datasets_jobs_and_models(path):
    with zipfile.ZipFile(path) as archive, run_service(ForkedService, workers=1) as service:
        http, redis = service.http, Redis.from_url(service.redis_url)
        archive.extractall(service.data_dir)
        for key, value in json.loads(archive.read("redis.json")).items():
            (redis.zadd if isinstance(value, dict) else redis.set)(key, value)
        for request, expected in json.loads(archive.read("exchanges.json")):
            assert_matches_recording(http.request(**request).json(), expected)

        jobs = http.get("/v1/jobs").json()["items"]
        assert http.get(f"/v1/jobs/{jobs[0]['id']}/predictions").text.startswith("prediction,")
        oldest = http.get(f"/v1/models/{jobs[-1]['model_id']}").json()
        request = {"dataset_id": jobs[-1]["dataset_id"], "target": oldest["target"]}
        assert http.post("/v1/jobs", json=request, headers=WAIT).json()["result"]["n_rows"] == 60
