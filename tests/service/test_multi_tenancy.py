"""A service with keys, limits and webhooks."""

import json
import stat
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.support.api import WAIT_HEADERS, assert_problem, get_location, run_job, to_csv
from tests.support.polling import wait_until
from tests.support.service import ForkedService, run_service
from tests.support.workloads import make_long_job, make_noisy_rows, make_small_job, read_metric
from workers.queue.webhooks import is_url_allowed
from workers.settings import Settings

SECRET = "whsec_" + "c2lnbmluZy1zZWNyZXQtZm9yLXRlc3Rz"
KEYS = ["ann:key-of-ann", "ann:new-key-of-ann", "key-of-bob", "key-of-carol", "key-of-dave"]


@pytest.fixture(scope="module")
def keyed_service():
    with run_service(
        ForkedService,
        api_keys=",".join(KEYS),
        rate_limit="150/hour",
        storage_limit_mb=1,
        max_upload_mb=2,
        max_json_mb=1,
        max_unfinished_jobs=2,
        job_timeout_s=4,
        job_memory_mb=400,
        job_threads=2,
        webhook_hosts="127.0.0.1",
        webhook_secret=SECRET,
    ) as service:
        yield service


@pytest.fixture
def make_client(keyed_service):
    return lambda name: httpx.Client(
        base_url=keyed_service.url,
        headers={"Authorization": f"Bearer {name}"},
        timeout=90,
        trust_env=False,
    )


def test_only_health_and_docs_need_no_key(keyed_service, make_client):
    for path in ("/healthz", "/readyz", "/docs", "/openapi.json"):
        assert keyed_service.http.get(path, headers={"Host": "riskhull.test"}).status_code == 200
    for path, operations in keyed_service.http.get("/openapi.json").json()["paths"].items():
        for method in operations if "health" not in path and path != "/readyz" else ():
            assert keyed_service.http.request(method, path).status_code == 401
    assert_problem(make_client("wrong").get("/v1/jobs"), 401)


def test_owners_cannot_access_each_others_resources(make_client):
    ann, bob = make_client("key-of-ann"), make_client("key-of-bob")
    table, idempotency_headers = to_csv(make_small_job()["data"]), {"Idempotency-Key": "same"}
    job = ann.post("/v1/fit?target=label", content=table, headers=idempotency_headers).json()
    for kind, name in (("jobs", "id"), ("models", "model_id"), ("datasets", "dataset_id")):
        path = f"/v1/{kind}/{job[name]}"
        assert assert_problem(bob.get(path), 404) == bob.get(f"/v1/{kind}/absent").json()
        assert_problem(bob.delete(path), 404)
        assert job[name] not in bob.get(f"/v1/{kind}").text
        assert make_client("new-key-of-ann").get(path).status_code == 200
    model, path = f"/v1/models/{job['model_id']}", f"/v1/jobs/{job['id']}"
    for route in (f"{model}/export", f"{path}/events", f"{path}/report"):
        assert_problem(bob.get(route), 404)
    for route in (f"{model}/predict", f"{model}/evaluate", f"{path}/cancel"):
        assert_problem(bob.post(route, content=table), 404)
    assert_problem(
        bob.post("/v1/jobs", json={"dataset_id": job["dataset_id"], "target": "label"}), 404
    )
    assert ann.put("/v1/names/hers", json={"model_id": job["model_id"]}).is_success
    assert_problem(bob.put("/v1/names/his", json={"model_id": job["model_id"]}), 404)
    for route in ("/v1/names/hers", "/v1/models/hers", f"{path}/predictions"):
        assert_problem(bob.get(route), 404)
    for route in (f"{model}/drift", f"{model}/refit", "/v1/models/hers/predict"):
        assert_problem(bob.post(route, content=table), 404)
    assert (
        bob.post("/v1/fit?target=label", content=table, headers=idempotency_headers).json()["id"]
        != job["id"]
    )


def test_rate_limit_is_per_key(make_client):
    carol = make_client("key-of-carol")
    responses = [carol.get("/v1/jobs") for _ in range(155)]
    assert responses[149].status_code == 200
    assert assert_problem(responses[-1], 429) and int(responses[-1].headers["retry-after"]) >= 1
    assert make_client("key-of-bob").get("/v1/jobs").status_code == 200


def test_storage_is_limited_and_freed_by_delete(make_client):
    dave, table = make_client("key-of-dave"), to_csv(make_noisy_rows(4_000, 10, seed=0))
    first = dave.post("/v1/datasets", content=table)
    assert "1 MB" in assert_problem(dave.post("/v1/datasets", content=table), 413)["detail"]
    dave.delete(get_location(first))
    assert dave.post("/v1/datasets", content=table).status_code == 201


@pytest.mark.parametrize(("path", "limit"), [("/v1/datasets", "2 MB"), ("/v1/jobs", "1 MB")])
def test_oversized_body_is_rejected_with_or_without_content_length(make_client, path, limit):
    for content in (b"1" * 3_000_000, iter([b"1" * 100_000] * 30)):
        assert (
            limit
            in assert_problem(make_client("key-of-bob").post(path, content=content), 413)["detail"]
        )


def test_full_queue_and_job_timeout_affect_only_their_owner(make_client):
    ann = make_client("key-of-ann")
    paths = [get_location(ann.post("/v1/jobs", json=make_long_job(1_200))) for _ in "ab"]
    rejected = ann.post("/v1/jobs", json=make_small_job())
    assert assert_problem(rejected, 429) and rejected.headers["retry-after"]
    run_job(make_client("key-of-bob"), make_small_job())
    for path in paths:
        assert ann.get(path, headers=WAIT_HEADERS).json()["error"]["type"].endswith("out-of-time")


def test_fit_is_subsampled_to_the_memory_limit_or_rejected(make_client):
    ann = make_client("key-of-ann")
    request = {
        "data": make_noisy_rows(5_000, 9, seed=0),
        "method": {"name": "aggregation", "splits": 1},
    }
    result = run_job(ann, request)["result"]
    assert result["n_rows"] < 5_000 and "400 MB" in result["notices"][-1]["message"]
    request["method"] |= {"splits": 20, "sigmas": [*range(1, 33)], "alphas": [*range(1, 33)]}
    assert "400 MB" in assert_problem(ann.post("/v1/jobs", json=request), 413)["detail"]


@contextmanager
def run_webhook_receiver(statuses):
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            calls.append((self.path, dict(self.headers), body))
            self.send_response(statuses[min(len(calls), len(statuses)) - 1])
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", calls
        server.shutdown()


def test_webhook_is_signed_retried_and_not_redirected(make_client):
    with run_webhook_receiver([307, 204]) as (url, calls):
        job = run_job(make_client("key-of-bob"), {**make_small_job(), "webhook_url": url})
        wait_until(lambda: len(calls) == 2)
    assert [path for path, _, _ in calls] == ["/hook", "/hook"]
    assert len({headers["webhook-id"] for _, headers, _ in calls}) == 1
    assert all(Webhook(SECRET).verify(body, headers) == job for _, headers, body in calls)


def test_each_key_has_its_own_webhook_secret(make_client):
    ann, bob = make_client("key-of-ann"), make_client("key-of-bob")
    first, other = (http.get("/v1/webhook-secret").json()["secret"] for http in (ann, bob))
    with run_webhook_receiver([204]) as (url, calls):
        job = run_job(ann, {**make_small_job(), "webhook_url": url})
        _, headers, body = wait_until(lambda: calls)[0]
    assert Webhook(first).verify(body, headers) == job
    with pytest.raises(WebhookVerificationError):
        Webhook(other).verify(body, headers)
    assert ann.delete("/v1/webhook-secret").status_code == 204
    assert ann.get("/v1/webhook-secret").json()["secret"] != first


def test_only_listed_webhook_hosts_are_allowed():
    settings = Settings(webhook_hosts="Hooks.test, other.test:8443", webhook_secret=SECRET)
    for url in ("https://hooks.test/a", "http://HOOKS.test:81", "https://other.test:8443/"):
        assert is_url_allowed(url, settings)
    for url in (
        "https://other.test/",
        "https://hooks.test.else.test/",
        "https://hooks.test@else.test/",
        "ftp://hooks.test/",
        "hooks.test",
        "http://[",
    ):
        assert not is_url_allowed(url, settings)


def test_logs_are_json_with_ids_and_without_data_or_keys(keyed_service, make_client):
    ann, table = (
        make_client("key-of-ann"),
        to_csv(make_small_job()["data"]).replace("label", "diagnosis"),
    )
    job = ann.post(
        "/v1/fit?target=diagnosis", content=table, headers={"X-Request-ID": "r-1"}
    ).json()
    assert_problem(ann.post("/v1/fit?target=diagnosys", content=table), 422)
    assert read_metric(ann, "riskhull_jobs_finished_total", status="succeeded") >= 1
    assert read_metric(ann, "riskhull_request_seconds_count", operation="fit", status="422") == 1
    text = keyed_service.log_file.read_text()
    entries = [json.loads(line) for line in text.splitlines()]
    assert any(
        (entry.get("job_id"), entry.get("request_id")) == (job["id"], "r-1") for entry in entries
    )
    assert not any(word in text for word in ("diagnos", "key-of", SECRET))


def test_data_directory_is_private(keyed_service):
    for path in (keyed_service.data_dir, *keyed_service.data_dir.glob("*/*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "elsewhere.test"}, 403),
        ({"Host": "localhost.elsewhere.test"}, 403),
        ({"Origin": "http://elsewhere.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "[::1]"}, 200),
    ],
)
def test_without_keys_only_local_requests_are_served(client, headers, status):
    assert client.get("/v1/jobs", headers=headers).status_code == status
