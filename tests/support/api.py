"""Requests and assertions for tests of the HTTP API."""

from tests.support.polling import wait_until
from tests.support.workloads import make_long_job, read_metric

WAIT_HEADERS = {"Prefer": "wait=60"}


def assert_problem(response, status):
    """Assert that the response is an RFC 9457 problem with this status, and return its body."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert body["status"] == status and body["type"] and body["title"] and body["detail"]
    return body


def run_job(http, request, status="succeeded"):
    """Submit a job, wait until it finishes with `status`, and return it."""
    response = http.post("/v1/jobs", json=request, headers=WAIT_HEADERS)
    assert response.status_code == 200 and response.json()["status"] == status, response.text
    return response.json()


def get_location(response):
    """Return the path of the `Location` header, resolved against the request's URL."""
    return response.url.join(response.headers["location"]).path


def start_job(http, request):
    """Submit a job, wait until it is running, and return its path."""
    path = get_location(http.post("/v1/jobs", json=request))
    wait_until(lambda: http.get(path).json()["status"] == "running")
    return path


def occupy_general_workers(http):
    """Start a long job on every worker but the one for small jobs, and return their paths."""
    worker_count = int(read_metric(http, "riskhull_workers"))
    return [start_job(http, make_long_job()) for _ in range(worker_count - 1)]


def to_csv(data):
    header = [*(f"x{index}" for index in range(len(data["X"][0]))), "label"]
    rows = [header, *([*row, label] for row, label in zip(data["X"], data["y"], strict=True))]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def list_blob_files(service):
    return {path for path in (service.data_dir / "blobs").rglob("*") if path.is_file()}
