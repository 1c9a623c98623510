"""The service under a path prefix, behind a real nginx that is otherwise at its defaults."""

import os
import re
import shutil
import subprocess
from urllib.parse import urljoin

import httpx
import pytest

from tests.support.api import WAIT_HEADERS, assert_problem, to_csv
from tests.support.polling import wait_until
from tests.support.service import find_free_port
from tests.support.workloads import make_long_job, make_small_job
from workers.processes.conda import install_conda_program

TABLE = to_csv(make_small_job()["data"])
FIT = "v1/fit?target=label&method=aggregation"
LOCATIONS = {
    "/ml/declared": "proxy_set_header X-Forwarded-Prefix /ml/declared;",
    "/ml/forwarded": "proxy_set_header X-Forwarded-For $remote_addr;",
    "/ml/plain": "",
    "/ml/http10": "proxy_http_version 1.0;",
}


@pytest.fixture(scope="module")
def nginx(service, tmp_path_factory):
    program = shutil.which("nginx") or install_conda_program("nginx", "nginx")
    directory, port = tmp_path_factory.mktemp("nginx"), find_free_port()
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temp_paths = "".join(f"{kind}_temp_path {directory}/{kind};" for kind in kinds)
    locations = "".join(
        f"location {prefix}/ {{ proxy_pass {service.url}/; {line} }}"
        for prefix, line in LOCATIONS.items()
    )
    # Started by root, nginx would look for the group `nobody`, which some systems lack.
    user = "user root root;" if os.getuid() == 0 else ""
    (directory / "nginx.conf").write_text(
        f"{user} daemon off; master_process off; pid {directory}/pid; events {{}}"
        f"http {{ access_log off; {temp_paths} server {{ listen 127.0.0.1:{port}; {locations} }} }}"
    )
    with subprocess.Popen([program, "-e", "stderr", "-c", directory / "nginx.conf"]) as process:
        try:
            wait_until((directory / "pid").exists)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def make_client(nginx, prefix):
    return httpx.Client(base_url=f"{nginx}{prefix}/", timeout=90, trust_env=False)


@pytest.fixture
def http(nginx):
    with make_client(nginx, "/ml/declared") as client:
        yield client


@pytest.mark.parametrize("prefix", LOCATIONS)
def test_links_keep_the_prefix(nginx, prefix):
    with make_client(nginx, prefix) as http:
        for path in ("v1/datasets", FIT):
            created = http.post(path, content=TABLE)
            assert (
                http.get(urljoin(str(created.url), created.headers["location"])).json()
                == created.json()
            )
        page = http.get("docs")
        links = re.findall(r'(?:href=|src=|fetch\()"([^"]+)"', page.text)
        assert len(links) == 4
        assert all(http.get(urljoin(str(page.url), link)).is_success for link in links)
        assert set(http.get("v2/models/absent").json()) == {"error"}


@pytest.mark.parametrize("prefix", LOCATIONS)
def test_page_links_stay_under_the_prefix(nginx, prefix):
    with make_client(nginx, prefix) as http:
        table = http.post("tables", files={"file": TABLE}, follow_redirects=True)
        job = http.post(FIT, content=TABLE).json()
        paths = "", "jobs", f"jobs/{job['id']}", f"models/{job['model_id']}"
        for page in (table, *(http.get(path, follow_redirects=True) for path in paths)):
            links = re.findall(r'(?:href|action)="(?!data:|#)([^"]+)"', page.text)
            assert page.status_code == 200 and links
            for link in links:
                assert urljoin(str(page.url), link).startswith(f"{nginx}{prefix}/")


def test_declared_prefix_appears_in_responses(nginx, http):
    job = http.post(FIT, content=TABLE).json()
    assert job["report_url"] == f"/ml/declared/v1/jobs/{job['id']}/report"
    request = {"dataset_id": job["dataset_id"]}
    batch = http.post(
        f"v1/models/{job['model_id']}/batch", json=request, headers=WAIT_HEADERS
    ).json()
    assert http.get(nginx + batch["predictions"]["url"]).text.count("\n") == 41
    assert http.get("openapi.json").json()["servers"] == [{"url": "/ml/declared"}]


def test_invalid_forwarded_prefix_is_ignored(client):
    for prefix in ("//elsewhere.test", "http://elsewhere.test", "/a/../b", "/a\\b"):
        created = client.post("/v1/datasets", content=TABLE, headers={"X-Forwarded-Prefix": prefix})
        assert created.headers["location"] == f"../v1/datasets/{created.json()['id']}"


def test_events_are_unbuffered_and_reconnect_after_the_last_gets_204(http):
    path = f"v1/jobs/{http.post('v1/jobs', json=make_long_job()).json()['id']}"
    with http.stream("GET", f"{path}/events") as stream:
        lines = stream.iter_lines()
        assert next(lines) in ("event: queued", "event: running")
        http.post(f"{path}/cancel")
        last_id = [line[4:] for line in lines if line.startswith("id: ")][-1]
    assert http.get(f"{path}/events", headers={"Last-Event-ID": last_id}).status_code == 204
    for headers in ({}, {"Last-Event-ID": "running"}):
        assert "event: canceled" in http.get(f"{path}/events", headers=headers).text


@pytest.mark.parametrize(
    ("lines", "applied"),
    [
        (["respond-async"], "respond-async"),
        (["return=minimal", "wait=0"], "wait=0"),
        (['note="a, wait=60"; b, WAIT = "0"', "wait=60"], "wait=0"),
        (["respond-async, wait=0.1"], "respond-async, wait=0.1"),
    ],
)
def test_all_prefer_header_lines_are_parsed(http, lines, applied):
    request = make_long_job()
    query = f"{FIT}&kernel=gaussian&splits=20"
    headers = [("Prefer", line) for line in lines]
    response = http.post(query, content=to_csv(request["data"]), headers=headers)
    http.delete(f"v1/jobs/{response.json()['id']}")
    assert (response.status_code, response.headers["preference-applied"]) == (202, applied)


def test_idempotency_key_works_with_and_without_the_proxy(client, http):
    idempotency_headers = {"Idempotency-Key": "upload-1"}
    first = http.post("v1/datasets", content=TABLE, headers=idempotency_headers)
    repeated = client.post("/v1/datasets", content=TABLE, headers=idempotency_headers)
    assert (repeated.status_code, repeated.json()) == (201, first.json())
    assert_problem(
        http.post("v1/datasets", content=TABLE + "1,2,3,a\n", headers=idempotency_headers), 422
    )
    assert_problem(http.post(FIT, content=TABLE, headers=idempotency_headers), 422)
