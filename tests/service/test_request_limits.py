"""Per-request limits. A suspended process simulates work of unbounded duration."""

import gzip
import io
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest

from tests.support.api import assert_problem, run_job
from tests.support.polling import wait_until
from tests.support.service import ForkedService, run_service
from tests.support.workloads import make_small_job, read_metric, request_with_retry

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Needs Linux process names.")
ROW = {"X": [[1, 2, 3]]}
GZIP_ROW = gzip.compress(b"x0,x1,x2\n1,2,3\n")


@pytest.fixture(scope="module")
def limited_service():
    settings = {"request_memory_mb": 250, "request_timeout_s": 4, "max_reply_mb": 1}
    with run_service(
        ForkedService, api_keys="ann,bob", workers=1, root_path="/ml/", **settings
    ) as service:
        service.http.headers["Authorization"] = "Bearer ann"
        yield service


@pytest.fixture(scope="module")
def bob(limited_service):
    headers = {"Authorization": "Bearer bob"}
    with httpx.Client(
        base_url=limited_service.url, headers=headers, timeout=60, trust_env=False
    ) as http:
        yield http


def fit_predict_path(http, request=None):
    return f"/v1/models/{run_job(http, request or make_small_job())['model_id']}/predict"


@pytest.fixture(scope="module")
def predict_path(limited_service):
    return fit_predict_path(limited_service.http)


@contextmanager
def suspend_processes(processes):
    for process in processes:
        process.suspend()
    try:
        yield processes
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def send_raw_post(service, path, body, content_length=None):
    connection = socket.create_connection(("127.0.0.1", service.port))
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ann\r\n"
    connection.sendall(
        f"{head}Content-Length: {content_length or len(body)}\r\n\r\n".encode() + body
    )
    return connection


def warm_up_pool(service, predict_path):
    """Make one call in each subpool, and return all compute processes."""
    for request in ({"json": ROW}, {"content": GZIP_ROW}):
        assert service.http.post(predict_path, **request).is_success
    return service.list_processes("calc")


def test_disconnect_kills_the_compute_process(limited_service, predict_path):
    with suspend_processes(warm_up_pool(limited_service, predict_path)) as processes:
        send_raw_post(limited_service, predict_path, GZIP_ROW).close()
        wait_until(
            lambda: read_metric(
                limited_service.http, "riskhull_request_seconds_count", status="499"
            )
        )
        wait_until(lambda: not all(process.is_running() for process in processes))


def test_timeout_kills_the_call_without_blocking_others(limited_service, predict_path):
    with (
        ThreadPoolExecutor(1) as pool,
        suspend_processes(warm_up_pool(limited_service, predict_path)),
    ):
        slow_request = pool.submit(limited_service.http.post, predict_path, json=ROW)
        assert (
            limited_service.http.get("/healthz").is_success
            and limited_service.http.get("/readyz").is_success
        )
        assert "time limit of 4 s" in assert_problem(slow_request.result(), 413)["detail"]
    assert limited_service.http.post(predict_path, json=ROW).is_success


def test_memory_limit_kills_the_call(limited_service):
    table = gzip.compress(b"a,b\n" + (b"1," + b"x" * 1_000 + b"\n") * 300_000, compresslevel=1)
    assert (
        "250 MB"
        in assert_problem(limited_service.http.post("/v1/datasets", content=table), 413)["detail"]
    )
    assert limited_service.http.post("/v1/datasets", content=GZIP_ROW).status_code == 201


def test_late_json_error_is_found_without_building_rows(limited_service, predict_path):
    rows = b'{"records":[' + b'{"a":1.5,"b":2.5,"c":3.5},' * 900_000
    problem = assert_problem(limited_service.http.post(predict_path, content=rows + b"[1]]}"), 422)
    assert problem["errors"][0]["pointer"] == "/records/900000"


def test_stalled_uploads_block_only_their_owners_large_bodies(limited_service, bob, predict_path):
    bob_path, table = fit_predict_path(bob), b"x0,x1,x2\n" + b"1.00001,2.00001,3.00001\n" * 4_000
    stalled = [
        send_raw_post(limited_service, predict_path, table, content_length=2**26) for _ in range(6)
    ]
    assert limited_service.http.post(predict_path, json=ROW).is_success
    assert bob.post(bob_path, content=table).is_success
    with pytest.raises(httpx.TimeoutException):
        limited_service.http.post(predict_path, content=table, timeout=0.5)
    for connection in stalled:
        connection.close()
    assert limited_service.http.post(predict_path, content=io.BytesIO(table)).is_success


def test_response_size_is_limited(limited_service):
    request = make_small_job()
    request["data"]["y"] = [label * 20_000 for label in request["data"]["y"]]
    path = fit_predict_path(limited_service.http, request)
    assert (
        len(limited_service.http.post(path, json={"X": ROW["X"] * 30}).json()["predictions"]) == 30
    )
    assert (
        "1 MB"
        in assert_problem(limited_service.http.post(path, json={"X": ROW["X"] * 60}), 413)["detail"]
    )
    tensor = {"name": "rows", "datatype": "FP64", "shape": [60, 3], "data": [1] * 180}
    infer = path.replace("v1", "v2").replace("predict", "infer")
    assert limited_service.http.post(infer, json={"inputs": [tensor]}).status_code == 413


def test_header_and_query_sizes_are_limited(limited_service):
    with socket.create_connection(("127.0.0.1", limited_service.port)) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX-Long: ")
        with pytest.raises(ConnectionError):
            for _ in range(100):
                connection.sendall(b"a" * 2**20)
    query = "&".join(f"{number}=1" for number in range(5_000))
    assert (
        "100 parameters"
        in assert_problem(limited_service.http.get(f"/v1/jobs?{query}"), 422)["detail"]
    )


def test_hung_redis_gives_503_to_concurrent_requests(limited_service, predict_path):
    requests = [("POST", predict_path), ("POST", "/v1/datasets"), ("GET", "/v1/jobs/none")] * 15
    requests += [("GET", path) for path in ("/v1/jobs", "/v1/names/a", "/readyz")]
    with (
        suspend_processes(limited_service.list_processes("redis")),
        ThreadPoolExecutor(len(requests)) as pool,
    ):
        for response in pool.map(
            lambda args: limited_service.http.request(*args, timeout=15), requests
        ):
            assert assert_problem(response, 503) and response.headers["retry-after"]
    assert request_with_retry(limited_service.http, "POST", predict_path, json=ROW).is_success


@pytest.mark.parametrize("role", ["calc", "fork"])
def test_killed_processes_are_replaced(limited_service, predict_path, role):
    old_processes = set(limited_service.list_processes("calc"))
    for process in limited_service.list_processes(role):
        process.kill()
    wait_until(lambda: not old_processes & set(limited_service.list_processes("calc")))
    assert request_with_retry(limited_service.http, "POST", predict_path, json=ROW).is_success
    wait_until(
        lambda: limited_service.list_processes("fork") and limited_service.list_processes("calc")
    )


def test_root_path_works_whether_or_not_the_proxy_strips_it(limited_service):
    for prefix in ("", "/ml"):
        created = limited_service.http.post(f"{prefix}/v1/datasets", content=GZIP_ROW)
        assert created.status_code == 201, created.text
        assert created.headers["location"] == f"/ml/v1/datasets/{created.json()['id']}"
