"""Killed processes, restarts and full disks, on a dedicated service."""

import os
import signal
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest
from redis import Redis
from rq import Worker

from tests.support.api import (
    WAIT_HEADERS,
    assert_problem,
    list_blob_files,
    run_job,
    start_job,
    to_csv,
)
from tests.support.polling import wait_until
from tests.support.service import ForkedService, run_service
from tests.support.workloads import (
    make_long_job,
    make_noisy_rows,
    make_small_job,
    request_with_retry,
    run_with_kills,
)
from workers.queue.queues import Queues

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Needs Linux process names.")


@pytest.fixture(scope="module")
def isolated_service():
    with run_service(ForkedService, workers=1, worker_timeout_s=3, shutdown_grace_s=0) as service:
        yield service


def wait_for_attempt(service, path, attempt):
    def is_attempt_running():
        job = service.http.get(path).json()
        return (job["status"], job["attempts"]) == ("running", attempt)

    wait_until(is_attempt_running)
    return wait_until(lambda: service.list_processes("job"))[0]


def test_suspended_worker_fails_readiness(isolated_service):
    large = Queues(Redis.from_url(isolated_service.redis_url)).by_name["large"]
    worker = psutil.Process(Worker.all(queue=large)[0].pid)
    worker.suspend()
    try:
        wait_until(lambda: isolated_service.http.get("/readyz").status_code == 503)
        run_job(isolated_service.http, make_small_job())
        assert isolated_service.http.get("/v2/health/ready").is_success
    finally:
        worker.resume()
    wait_until(lambda: isolated_service.http.get("/readyz").is_success)


def test_rq_registries_track_job_states(isolated_service):
    def count_rq_jobs():
        queues = Queues(redis).by_name.values()
        registries = (f"{kind}_job_registry" for kind in ("started", "finished", "failed"))
        return [sum(getattr(queue, kind).count for queue in queues) for kind in registries]

    redis = Redis.from_url(isolated_service.redis_url)
    wait_until(lambda: count_rq_jobs()[0] == 0)
    _, n_finished, n_failed = count_rq_jobs()
    path = start_job(isolated_service.http, make_long_job())
    run_job(isolated_service.http, make_small_job())
    wait_until(lambda: count_rq_jobs() == [1, n_finished + 1, n_failed])
    isolated_service.http.delete(path)
    wait_until(lambda: count_rq_jobs() == [0, n_finished + 1, n_failed + 1])


def test_job_retries_are_limited(isolated_service):
    path = start_job(isolated_service.http, make_long_job())
    child = wait_for_attempt(isolated_service, path, 1)
    child.parent().kill()
    wait_until(lambda: child not in isolated_service.list_processes("job"))
    for attempt in (2, 3):
        wait_for_attempt(isolated_service, path, attempt).kill()
    job = isolated_service.http.get(path, headers=WAIT_HEADERS).json()
    assert (job["status"], job["error"]["type"]) == ("failed", "urn:riskhull:worker-lost")


def test_slow_job_is_moved_out_of_the_small_queue(isolated_service):
    large, underestimated = (
        start_job(isolated_service.http, make_long_job()),
        start_job(isolated_service.http, make_long_job(1_500)),
    )
    run_job(isolated_service.http, make_small_job())
    job = isolated_service.http.get(underestimated).json()
    assert (job["status"], job["attempts"]) == ("queued", 0)
    for path in (underestimated, large):
        assert isolated_service.http.delete(path).status_code == 204
    wait_until(lambda: not isolated_service.list_processes("job"))


@contextmanager
def limit_file_size(processes, n_bytes):
    def set_limit(max_bytes):
        for process in processes():
            with suppress(psutil.NoSuchProcess):
                process.rlimit(psutil.RLIMIT_FSIZE, (max_bytes, psutil.RLIM_INFINITY))

    set_limit(n_bytes)
    try:
        yield
    finally:
        set_limit(psutil.RLIM_INFINITY)


def test_failed_write_leaves_no_blob(isolated_service):
    table = to_csv(make_noisy_rows(300, 500, seed=0))
    dataset = isolated_service.http.post("/v1/datasets", content=table).json()["id"]
    before = list_blob_files(isolated_service)

    def list_writers():
        return [
            process
            for role in ("fork", "calc", "worker")
            for process in isolated_service.list_processes(role)
        ]

    with limit_file_size(list_writers, 400_000):
        assert_problem(isolated_service.http.post("/v1/datasets", content=table), 507)
        request = {"dataset_id": dataset, "target": "label", "method": {"name": "aggregation"}}
        assert (
            "disk is full"
            in run_job(isolated_service.http, request, status="failed")["error"]["detail"]
        )
    assert list_blob_files(isolated_service) <= before


def test_random_kills_lose_and_duplicate_no_job(isolated_service):
    result = run_with_kills(isolated_service, jobs=5, clients=4, kills=4)
    assert len(result.kills) == 4
    assert (result.succeeded_count, result.duplicate_count, result.mismatch_count) == (
        result.job_count,
        0,
        0,
    )


def test_sigint_stops_all_processes_and_restart_resumes_jobs(isolated_service):
    http = isolated_service.http
    request_with_retry(http, "GET", "/readyz")
    job = http.post("/v1/fit?target=label", content=to_csv(make_small_job()["data"])).json()
    predict = f"/v1/models/{job['model_id']}/predict"
    expected = http.post(predict, json={"X": [[1, 2, 3]]}).json()
    unfinished, processes = start_job(http, make_long_job()), isolated_service.list_processes()

    os.kill(isolated_service.pid, signal.SIGINT)
    assert isolated_service.process.wait(20) == 0
    assert psutil.wait_procs(processes, timeout=20)[1] == []

    isolated_service.start()
    assert http.get(f"/v1/jobs/{job['id']}").json() == job
    assert http.get(f"/v1/datasets/{job['dataset_id']}").status_code == 200
    assert http.post(predict, json={"X": [[1, 2, 3]]}).json() == expected
    wait_for_attempt(isolated_service, unfinished, 1)
    http.delete(unfinished)
