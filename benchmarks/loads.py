"""Isolation between API keys under expensive requests, and latency during an outage."""

import gzip
import io
import math
import socket
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx
import polars as pl
import psutil

from benchmarks.printing import Row, Rows, print_table
from riskhull.core.limits import MB
from tests.support.measurement import sample_periodically, time_call
from tests.support.service import WAIT, Service, run_service
from tests.support.workloads import make_noisy_rows, make_small_job

_TIMEOUT_S = 120
_MAX_GROWTH_MB = 4_000
_ROW = {"X": [[0.5] * 3]}

type Requests = list[Callable[[], int]]


@dataclass
class _Tenant:
    service: Service
    key: str

    def __post_init__(self) -> None:
        self.http = httpx.Client(
            base_url=self.service.url,
            headers={"Authorization": f"Bearer {self.key}"},
            timeout=_TIMEOUT_S,
            trust_env=False,
        )
        self.job = self.run_job(make_small_job())
        self.predict_path = f"/v1/models/{self.job['model_id']}/predict"

    def run_job(self, request: dict[str, Any]) -> dict[str, Any]:
        return self.http.post("/v1/jobs", json=request, headers=WAIT).raise_for_status().json()

    def prepare_request(self, path: str, body: bytes | None = None) -> Callable[[], int]:
        """Return a function that sends the request and returns its status, or 0 on timeout."""

        def send() -> int:
            with suppress(httpx.TimeoutException):
                return self.http.request("POST" if body else "GET", path, content=body).status_code
            return 0

        return send


def _make_nested_tensor(n_rows: int, tenant: _Tenant) -> Requests:
    rows = b",".join([b"[[1],[2],[3]]"] * n_rows)
    body = b'{"inputs":[{"name":"x","datatype":"FP64","shape":[1,3],"data":[%s]}]}' % rows
    return [tenant.prepare_request(f"/v2/models/{tenant.job['model_id']}/infer", body)]


def _make_invalid_json(field: bytes, row: bytes, end: bytes, tenant: _Tenant) -> Requests:
    """The body has 40 MB of rows, and the error is in its last bytes."""
    body = b'{"%s":[%s%s' % (field, row * (40 * MB // len(row)), end)
    return [tenant.prepare_request(tenant.predict_path, body)]


def _make_expanding_parquet(tenant: _Tenant) -> Requests:
    column = pl.Series("cell", [b"x" * 100_000]).gather([0] * 20_000)
    file = io.BytesIO()
    column.to_frame().write_parquet(file)
    return [tenant.prepare_request("/v1/datasets", file.getvalue())]


def _make_long_line(tenant: _Tenant) -> Requests:
    body = gzip.compress(b"a,b\n" + b"1,2\n" * 100 + b"1," * (200 * MB), compresslevel=6)
    return [tenant.prepare_request("/v1/datasets", body)]


def _make_expanding_gzip(tenant: _Tenant) -> Requests:
    """The file is within every size limit, so only the memory limit stops it."""
    rows = gzip.compress((b"x" * 1_000 + b",1\n") * 100_000)
    return [tenant.prepare_request("/v1/datasets", gzip.compress(b"a,b\n") + rows * 10)]


def _make_long_labels(tenant: _Tenant) -> Requests:
    request = make_small_job()
    request["data"]["y"] = [label * 100_000 for label in request["data"]["y"]]
    path = f"/v1/models/{tenant.run_job(request)['model_id']}/predict"
    return [tenant.prepare_request(path, b"x0,x1,x2\n" + b"1,2,3\n" * 10_000)]


def _make_gzipped_predictions(tenant: _Tenant) -> Requests:
    data = make_noisy_rows(2_000, 3, seed=0)
    model = tenant.run_job({"data": data, "method": {"name": "aggregation"}})
    body = gzip.compress(b"x0,x1,x2\n" + b"1,2,3\n" * 300_000)
    return [tenant.prepare_request(f"/v1/models/{model['model_id']}/predict", body)] * 4


def _make_report_requests(tenant: _Tenant) -> Requests:
    return [tenant.prepare_request(tenant.job["report_url"])] * 60


def _make_disconnects(tenant: _Tenant) -> Requests:
    body = b"x0,x1,x2\n" + b"1.00001,2.00001,3.00001\n" * (38 * MB // 24)
    head = (
        f"POST {tenant.predict_path} HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: Bearer {tenant.key}\r\nContent-Length: {len(body)}\r\n\r\n"
    )

    def send_and_disconnect() -> int:
        address = "127.0.0.1", tenant.service.port
        with socket.create_connection(address, _TIMEOUT_S) as connection:
            connection.sendall(head.encode())
            connection.sendall(body)
        return 499

    return [send_and_disconnect] * 40


_LOADS: dict[str, Callable[[_Tenant], Requests]] = {
    "A tensor of 3.7 MB, nested too deep": partial(_make_nested_tensor, 270_000),
    "The same at 15 MB": partial(_make_nested_tensor, 1_150_000),
    "JSON of 40 MB, cut short": partial(_make_invalid_json, b"X", b"[1,2,3.5],", b"[1,"),
    "JSON of 40 MB, with a late NaN": partial(
        _make_invalid_json, b"records", b'{"a":1.5},', b'{"a":NaN}]}'
    ),
    "JSON of 40 MB, with a late short row": partial(
        _make_invalid_json, b"X", b"[1,2,3.5],", b"[1]]}"
    ),
    "JSON of 40 MB, with cells for rows": partial(_make_invalid_json, b"X", b"1,", b"1]}"),
    "A Parquet file that expands to 2 GB": _make_expanding_parquet,
    "A gzip file with a line of 400 MB": _make_long_line,
    "A gzip file of 1 GB of equal rows": _make_expanding_gzip,
    "10,000 labels of 100,000 characters": _make_long_labels,
    "Four gzipped predictions of 300,000 rows": _make_gzipped_predictions,
    "60 reports at once": _make_report_requests,
    "40 clients send 38 MB and hang up": _make_disconnects,
}


def _get_api_memory_mb(service: Service) -> float:
    """Sum the API's processes, counting memory that is inherited from the fork server once."""
    sizes = []
    for process in service.list_processes():
        with suppress(psutil.NoSuchProcess):
            if (name := process.name()).endswith(("api", "fork", "calc")):
                memory = process.memory_info()
                sizes.append((name, (memory.rss - memory.shared) / MB))
    inherited = dict(sizes).get("riskhull-fork", 0)
    return inherited + sum(max(size - inherited, 0) for _, size in sizes)


def _measure_load(name: str, requests: Requests, other: _Tenant) -> Row:
    service, baseline_mb = other.service, _get_api_memory_mb(other.service)

    def get_growth_mb() -> float:
        if (growth_mb := _get_api_memory_mb(service) - baseline_mb) > _MAX_GROWTH_MB:
            service.process.kill()
        return growth_mb

    def time_request(method: str, path: str, **request: Any) -> float:
        with suppress(httpx.HTTPError):
            response, seconds = time_call(other.http.request, method, path, **request)
            response.raise_for_status()
            return seconds
        return math.inf

    with (
        sample_periodically(get_growth_mb, interval_s=0.1) as growth_mb,
        sample_periodically(partial(time_request, "GET", "/healthz"), interval_s=0.05) as health,
        sample_periodically(
            partial(time_request, "POST", other.predict_path, json=_ROW), interval_s=0.05
        ) as predictions,
        ThreadPoolExecutor(len(requests)) as pool,
    ):
        statuses, seconds = time_call(lambda: Counter(pool.map(lambda send: send(), requests)))
        time.sleep(1)
    return [name, dict(statuses), seconds, max(growth_mb), max(health), max(predictions)]


def _measure_backlog(busy: _Tenant, other: _Tenant) -> Rows:
    request = {"data": make_noisy_rows(1_000, 10, seed=0)}
    ids = [busy.http.post("/v1/jobs", json=request).json()["id"] for _ in range(100)]
    timing = other.run_job(request)["result"]["timing"]
    for job_id in reversed(ids):
        busy.http.delete(f"/v1/jobs/{job_id}")
    yield "Wait behind another key's 100 small jobs, s", timing["queued_s"], "one job's time"
    yield "One such job's time, s", timing["fit_s"], ""


def _measure_webhook_isolation(busy: _Tenant, other: _Tenant) -> Rows:
    with ExitStack() as stack:
        hanging, responsive = (
            stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=128)) for _ in "ab"
        )

        def make_request(receiver: socket.socket) -> dict[str, Any]:
            port = receiver.getsockname()[1]
            return {**make_small_job(), "webhook_url": f"http://127.0.0.1:{port}"}

        for _ in range(64):
            busy.run_job(make_request(hanging))
        other.run_job(make_request(responsive))
        responsive.settimeout(_TIMEOUT_S)
        seconds = time_call(lambda: responsive.accept()[0].close())[1]
    yield "Webhook behind another key's 64 that hang, s", seconds, "under 1"


def _measure_redis_outage(tenant: _Tenant) -> Rows:
    requests = [tenant.prepare_request(path) for path in ("/v1/jobs", "/v1/names/a", "/readyz")]
    requests += [
        tenant.prepare_request(path, b"a,b\n1,2\n")
        for path in ("/v1/datasets", tenant.predict_path)
    ]
    (redis,) = tenant.service.list_processes("redis")
    redis.suspend()
    try:
        with ThreadPoolExecutor(100) as pool:
            responses = list(pool.map(time_call, requests * 20))
    finally:
        redis.resume()
    assert {status for status, _ in responses} == {503}
    yield "Slowest 503 of 100 with Redis frozen, s", max(s for _, s in responses), "under 5"


def main(only: str = "") -> None:
    """Measure another key's latency under each load whose name contains `only`."""
    with run_service(api_keys="busy,other", webhook_hosts="127.0.0.1") as service:
        busy, other = map(partial(_Tenant, service), ("busy", "other"))
        limits = ["Growth, MB", "/healthz, s (under 0.2)", "Another key's row, s (under 1)"]
        loads = ((name, load(busy)) for name, load in _LOADS.items() if only in name)
        header = ["Load", "Replies", "Seconds", *limits]
        print_table(header, (_measure_load(name, requests, other) for name, requests in loads))
        if not only:
            rows = [*_measure_backlog(busy, other), *_measure_webhook_isolation(busy, other)]
            rows += _measure_redis_outage(other)
            print_table(["Measure", "Value", "Target"], rows)
