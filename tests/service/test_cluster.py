"""An API and two one-core machines that share a real Redis and a real S3 server."""

import io
import json
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from redis import Redis
from s3fs import S3FileSystem

from riskhull.core.result import FitResult
from riskhull.methods import make_estimator
from tests.support.api import WAIT_HEADERS, assert_problem, run_job, start_job
from tests.support.cluster import run_cluster, run_redis_server, run_s3_server
from tests.support.polling import wait_until
from tests.support.service import ForkedService, make_service_environment
from tests.support.workloads import make_long_job, make_small_job
from workers.queue.queues import Queues
from workers.readiness import check_prediction_readiness
from workers.settings import Settings
from workers.storage.blobs import open_blob_store
from workers.storage.names import NameRegistry
from workers.storage.orphans import find_orphans
from workers.storage.store import Store

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Needs Linux process names.")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60_000, 3)).round(3)
FRAME = pl.DataFrame(X).with_columns(target=X[:, 0] * X[:, 1] > RNG.normal(size=len(X)))
SPECS = {
    "auto": [{"name": "auto"}],
    "aggregation": [{"name": "aggregation", "splits": 1}],
    "comparison": [{"name": "rhm", "rank": 500}, {"name": "besov", "basis": "haar", "levels": 3}],
}


def get_table(case):
    """Tasks must outlast the delay before they are distributed, and those of `auto` are quick."""
    return FRAME if case == "auto" else FRAME[:21_000]


@pytest.fixture(scope="module")
def s3():
    with tempfile.TemporaryDirectory() as directory, run_s3_server(Path(directory)) as server:
        yield server


@pytest.fixture(scope="module")
def cluster(s3):
    prefixes = {"s3_read_prefixes": "s3://riskhull/in", "s3_write_prefixes": "s3://riskhull/out"}
    with run_cluster(
        s3[1],
        ForkedService,
        blob_url="s3://riskhull/blobs",
        worker_timeout_s=3,
        shutdown_grace_s=0,
        **prefixes,
    ) as cluster:
        cluster.add_machine()
        cluster.add_machine()
        cluster.wait_for_workers()
        yield cluster


@pytest.fixture(scope="module")
def make_request(cluster):
    def request(case, **options):
        get_table(case).write_parquet(table := io.BytesIO())
        dataset = cluster.api.http.post("/v1/datasets", content=table.getvalue()).json()["id"]
        specs = SPECS[case]
        methods = {"methods": specs} if specs[1:] else {"method": specs[0] | options}
        return {"dataset_id": dataset, "target": "target", **methods}

    return request


def count_remote_tasks(cluster, job):
    lines = [
        line for machine in cluster.machines for line in machine.log_file.read_text().splitlines()
    ]
    events = [json.loads(line) for line in lines if job["id"] in line]
    return sum(event.get("from_helpers", 0) for event in events)


def get_task_queue(cluster):
    return Queues(Redis.from_url(cluster.api.settings["redis_url"])).fit_tasks


def list_job_processes(cluster):
    return [child for machine in cluster.machines for child in machine.list_processes("job")]


def drop_timings(result):
    """Return the `FitResult` fields without the leaderboard's `fit_s`."""
    leaderboard = [entry | {"fit_s": None} for entry in result["leaderboard"] or ()]
    return {name: result[name] for name in FitResult.model_fields} | {"leaderboard": leaderboard}


@cache
def fit_locally(case):
    table = get_table(case)
    fitted = make_estimator(SPECS[case], {}).fit(table.drop("target"), table["target"])
    return drop_timings(fitted.result_.model_dump(mode="json")), fitted.model_.to_bytes()


def fetch_result(cluster, job):
    model = cluster.api.http.get(f"/v1/models/{job['model_id']}/export").content
    return drop_timings(job["result"]), model


def start_distributed_job(cluster, request):
    """Return the path of a new job and a process that runs its tasks on another worker."""
    wait_until(lambda: not list_job_processes(cluster))
    path = start_job(cluster.api.http, request)
    task_workers = [
        task_process
        for machine in cluster.machines
        for task_process in machine.list_processes("helper")
    ]
    return path, wait_until(
        lambda: [job for worker in task_workers for job in worker.children()], 60
    )[0]


def test_fit_and_predict_need_no_shared_directory(cluster):
    job = run_job(cluster.api.http, make_small_job())
    response = cluster.api.http.post(
        f"/v1/models/{job['model_id']}/predict", json={"X": [[3, 0, 0]]}
    )
    assert response.json()["predictions"] == ["a"] and count_remote_tasks(cluster, job) == 0
    dataset = cluster.api.http.post("/v1/datasets", content="x0,x1,x2\n3,0,0\n").json()["id"]
    path = f"/v1/models/{job['model_id']}/batch"
    batch = cluster.api.http.post(path, json={"dataset_id": dataset}, headers=WAIT_HEADERS).json()
    assert cluster.api.http.get(batch["predictions"]["url"]).text.split()[1].startswith("a,")
    assert cluster.api.http.get("/readyz").is_success
    assert not any(role.data_dir.exists() for role in (cluster.api, *cluster.machines))


@pytest.fixture
def bucket(s3, monkeypatch):
    for name, value in s3[1].items():
        monkeypatch.setenv(name, value)
    S3FileSystem.clear_instance_cache()
    yield open_blob_store("s3://riskhull")
    S3FileSystem.clear_instance_cache()


def test_batch_reads_and_writes_allowed_objects(cluster, bucket):
    http = cluster.api.http
    for key in ("in/rows.csv", "private/rows.csv"):
        bucket.write(key, b"id,x0,x1,x2\n007,3,0,0\n")
    for key in ("private/rows.csv", "in/absent.csv"):
        assert (
            key in assert_problem(http.post(f"/v1/datasets?url=s3://riskhull/{key}"), 422)["detail"]
        )
    dataset = http.post("/v1/datasets?url=s3://riskhull/in/rows.csv").json()
    assert (dataset["filename"], dataset["n_rows"]) == ("rows.csv", 1)

    path = f"/v1/models/{run_job(http, make_small_job())['model_id']}/batch"
    request = {"dataset_id": dataset["id"], "keep": ["id"]}
    assert_problem(http.post(path, json=request | {"output_url": "s3://riskhull/in/a.csv"}), 422)
    for key, accept in (("out/a.csv", "text/csv"), ("out/a.parquet", "application/*")):
        request["output_url"] = f"s3://riskhull/{key}"
        file = http.post(path, json=request, headers=WAIT_HEADERS).json()["predictions"]
        assert bucket.read(key) == http.get(file["url"], headers={"Accept": accept}).content
    assert pl.read_parquet(bucket.read("out/a.parquet")).row(0)[:3] == (1, "007", "a")


def test_multipart_upload_is_complete(bucket):
    content = RNG.bytes(17 * 2**20)
    with bucket.create("parts/a") as file:
        file.write(content)
    assert b"".join(bucket.stream("parts/a")) == content


def test_readiness_needs_the_bucket(cluster, bucket):
    def check_readiness(url):
        settings = Settings(redis_url=cluster.api.settings["redis_url"], blob_url=url)
        return check_prediction_readiness(Store(settings, retry_timeout_s=0))

    assert check_readiness("s3://riskhull/empty") is None
    assert "NoSuchBucket" in check_readiness("s3://absent/blobs")


@pytest.mark.parametrize("case", SPECS)
def test_distributed_fit_matches_local_fit(cluster, make_request, case):
    finished_tasks = get_task_queue(cluster).finished_job_registry
    before = finished_tasks.count
    job = run_job(cluster.api.http, make_request(case))
    assert count_remote_tasks(cluster, job) > 0 and finished_tasks.count > before
    assert job["attempts"] == 1 and fetch_result(cluster, job) == fit_locally(case)
    assert get_task_queue(cluster).count == 0


@pytest.mark.parametrize("kill_parent", [False, True])
def test_killed_task_worker_does_not_change_the_result(cluster, make_request, kill_parent):
    path, task_process = start_distributed_job(cluster, make_request("aggregation"))
    (task_process.parent() if kill_parent else task_process).kill()
    job = cluster.api.http.get(path, headers=WAIT_HEADERS).json()
    assert job["attempts"] == 1 and fetch_result(cluster, job) == fit_locally("aggregation")


def test_task_worker_is_preempted_and_cancel_stops_all_processes(cluster, make_request):
    http, slow_request = cluster.api.http, make_request("aggregation", kernel="gaussian", splits=20)
    path, task_process = start_distributed_job(cluster, slow_request)
    other = start_job(http, make_long_job())
    wait_until(lambda: not task_process.is_running())
    http.delete(other)
    assert http.get(path).json()["status"] == "running"
    http.post(f"{path}/cancel")

    path, _ = start_distributed_job(cluster, slow_request)
    http.post(f"{path}/cancel")
    wait_until(lambda: not list_job_processes(cluster), 3)
    wait_until(lambda: not get_task_queue(cluster).count)


def test_s3_backup_restores_to_a_directory(cluster, s3, tmp_path):
    def run_command(*arguments, **settings):
        variables = make_service_environment(**settings) | s3[1]
        subprocess.run([sys.executable, "-m", "service", *arguments], env=variables, check=True)

    job = run_job(cluster.api.http, {**make_small_job(), "name": "kept"})
    run_command("backup", file := tmp_path / "backup.zip", **cluster.api.settings)
    run_command("restore", file, "--data-dir", directory := tmp_path / "new")
    with run_redis_server(directory) as (_, url):
        store = Store(Settings(redis_url=url, data_dir=directory), retry_timeout_s=30)
        model = store.blobs.read(NameRegistry(store).resolve("local", "kept").blob)
        assert model == fetch_result(cluster, job)[1] and not find_orphans(store)


def test_job_over_the_memory_limit_fails_without_affecting_others(cluster):
    for machine in cluster.machines:
        machine.stop()
    cluster.add_machine(job_memory_mb=420)
    job = run_job(cluster.api.http, make_long_job(5_000), status="failed")
    assert "420 MB" in job["error"]["detail"] and job["attempts"] == 1
    run_job(cluster.api.http, make_small_job())


def test_unavailable_blob_store_gives_503(cluster, s3):
    s3[0].kill()
    assert "blob store" in assert_problem(cluster.api.http.get("/readyz"), 503)["detail"]
    assert_problem(cluster.api.http.post("/v1/datasets", content="a,b\n1,2\n"), 503)
