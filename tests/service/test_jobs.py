import json
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from riskhull.methods import DEFAULT_METHOD, METHODS
from tests.support.api import (
    WAIT_HEADERS,
    assert_problem,
    get_location,
    list_blob_files,
    run_job,
    start_job,
    to_csv,
)
from tests.support.polling import wait_until
from tests.support.workloads import (
    get_deterministic_result,
    make_long_job,
    make_noisy_rows,
    make_small_job,
)

TABLE = to_csv(make_noisy_rows(40, 3, seed=0))
ROWS = '"X": [[1, 2], [3, 4], [5, 6], [7, 8]], "y": ["a", "b", "a", "b"]'


def test_fit_accepts_csv_with_a_form_content_type(client):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    job = client.post("/v1/fit?target=label&ignore=x2", content=TABLE, headers=form).json()
    assert (job["status"], job["result"]["method"]) == ("succeeded", DEFAULT_METHOD)
    assert sum(entry["weight"] for entry in job["result"]["weights"]) == pytest.approx(1)
    assert client.get(f"/v1/datasets/{job['dataset_id']}").json()["n_rows"] == 40
    assert client.get(f"/v1/jobs/{job['id']}").json() == job


def test_inline_stored_and_uploaded_data_give_the_same_result(client):
    method = {"name": "aggregation", "kernel": "gaussian", "splits": 3}
    inline = run_job(client, {**make_small_job(), "method": method})
    dataset = client.post("/v1/datasets", content=TABLE).json()
    stored = run_job(client, {"dataset_id": dataset["id"], "target": "label", "method": method})
    query = "target=label&method=aggregation&kernel=gaussian&splits=3&separator=semicolon"
    raw = client.post(f"/v1/fit?{query}", content=TABLE.replace(",", ";")).json()
    assert (
        get_deterministic_result(inline)
        == get_deterministic_result(stored)
        == get_deterministic_result(raw)
    )


def test_feature_may_be_named_y(client):
    request = make_small_job()
    request["data"]["feature_names"] = ["x", "y", "z"]
    model = client.get(f"/v1/models/{run_job(client, request)['model_id']}").json()
    assert model["feature_names"] == ["x", "y", "z"]


@pytest.mark.parametrize(
    ("body", "pointer"),
    [
        ("", ""),
        ("null", ""),
        ("[]", ""),
        ("{}", "/data"),
        ('{"data": {"X": [[1, NaN]], "y": [1]}}', "/data/X/0/1"),
        ('{"data": {"X": [[1, 1e999]], "y": [1]}}', "/data/X/0/1"),
        ('{"data": {"X": [[1, 2], [3]], "y": [1, 2]}}', "/data/X/1"),
        ('{"data": {"X": [[1, [2]]], "y": [1]}}', "/data/X/0/1"),
        ('{"data": {"X": [[1], [2]], "y": [1]}}', "/data/y"),
        ('{"data": {"X": null, "y": null}}', "/data/X"),
        ('{"data": {"X": [[1], [2], [3], [4]], "y": ["a", "a", "a", "a"]}}', "/data/y"),
        ('{"data": {ROWS, "feature_names": ["a"]}}', "/data/feature_names"),
        ('{"data": {ROWS}, "sed": 1}', "/sed"),
        ('{"data": {ROWS}, "confidence": Infinity}', "/confidence"),
        ('{"data": {ROWS}, "ignore": ["absent"]}', "/ignore"),
        ('{"data": {ROWS}, "method": {"name": "magic"}}', "/method"),
        ('{"data": {ROWS}, "method": {"name": "aggregation", "splits": 0}}', "/method/splits"),
        ('{"data": {ROWS}, "webhook_url": "http://127.0.0.1/"}', "/webhook_url"),
        ('{"dataset_id": "data_0"}', "/target"),
        pytest.param('{"seed": ' + "[" * 50_000 + "]" * 50_000 + "}", "", id="deep"),
    ],
)
def test_invalid_request_has_a_pointer_and_stores_nothing(service, client, body, pointer):
    before = list_blob_files(service)
    response = client.post("/v1/jobs", content=body.replace("ROWS", ROWS))
    assert assert_problem(response, 422)["errors"][0]["pointer"] == pointer
    assert list_blob_files(service) <= before


@pytest.mark.parametrize(
    ("query", "expected_text"),
    [("target=lable", "label"), ("", "target"), ("target=label&sed=1", "sed")],
)
def test_invalid_fit_query_names_the_cause(service, client, query, expected_text):
    before = list_blob_files(service)
    assert (
        expected_text
        in assert_problem(client.post(f"/v1/fit?{query}", content=TABLE), 422)["detail"]
    )
    assert list_blob_files(service) <= before


def test_unknown_resources_and_methods_give_problems(client):
    for path in ("/v1/jobs/none", "/v1/models/none", "/v1/datasets/none", "/v1/none"):
        assert_problem(client.get(path), 404)
    assert_problem(client.put("/v1/jobs"), 405)


def test_event_stream_ends_with_the_finished_job(client):
    path = get_location(client.post("/v1/jobs", json={"data": make_noisy_rows(600, 5, seed=0)}))
    lines = client.get(f"{path}/events").text.splitlines()
    jobs = [json.loads(line[6:]) for line in lines if line.startswith("data: ")]
    fractions = [job["progress"]["fraction"] for job in jobs]
    assert fractions == sorted(fractions) and fractions[-1] == 1
    assert jobs[-1] == client.get(path).json()


def test_long_jobs_do_not_block_small_ones_and_can_be_cancelled(service, client):
    request = make_long_job()
    dataset = client.post("/v1/datasets", content=to_csv(request.pop("data"))).json()["id"]
    request |= {"dataset_id": dataset, "target": "label"}
    general_workers = len(service.list_processes("worker")) - 1
    paths = [start_job(client, request) for _ in range(general_workers)]
    waiting = client.post("/v1/jobs", json=request, headers={"Prefer": "wait=0.2"})
    assert (waiting.status_code, waiting.json()["status"]) == (202, "queued")
    done = run_job(client, make_small_job())
    assert_problem(client.post(f"/v1/jobs/{done['id']}/cancel"), 409)
    assert_problem(client.delete(f"/v1/datasets/{dataset}"), 409)
    assert_problem(client.get(f"{paths[0]}/report"), 409)

    children = service.list_processes("job")
    for path in [get_location(waiting), *paths, *paths]:
        assert client.post(f"{path}/cancel").json()["status"] == "canceled"
    assert children and psutil.wait_procs(children, timeout=20)[1] == []
    assert client.delete(f"/v1/datasets/{dataset}").status_code == 204


def test_concurrent_idempotent_requests_create_one_job(client):
    def post_job(request):
        return client.post(
            "/v1/jobs", json=request, headers={"Idempotency-Key": "k1", **WAIT_HEADERS}
        )

    with ThreadPoolExecutor(8) as pool:
        assert (
            len({response.json()["id"] for response in pool.map(post_job, [make_small_job()] * 8)})
            == 1
        )
    assert assert_problem(post_job(make_small_job(1)), 422)["type"].endswith("idempotency-mismatch")


def test_pagination_lists_each_item_once_newest_first(client):
    created = [client.post("/v1/datasets", content=TABLE).json()["id"] for _ in range(5)]
    listed_ids, query = [], {"limit": 2}
    while True:
        page = client.get("/v1/datasets", params=query).json()
        listed_ids += [item["id"] for item in page["items"]]
        query["cursor"] = page["next_cursor"]
        if page["next_cursor"] is None:
            break
    assert listed_ids[:5] == created[::-1] and len(set(listed_ids)) == len(listed_ids)


def test_delete_removes_all_blobs(service, client):
    before = list_blob_files(service)
    for job in (
        run_job(client, make_small_job()),
        client.post("/v1/fit?target=label", content=TABLE).json(),
    ):
        owned = {"jobs": job["id"], "models": job["model_id"], "datasets": job["dataset_id"]}
        for path in [f"/v1/{kind}/{name}" for kind, name in owned.items() if name]:
            assert client.get(path).status_code == 200
            assert client.delete(path).status_code == 204
            assert_problem(client.get(path), 404)
    wait_until(lambda: list_blob_files(service) <= before)


def test_methods_match_the_registry(client):
    methods = {item["name"]: item for item in client.get("/v1/methods").json()["items"]}
    assert methods.keys() == METHODS.keys() and methods[DEFAULT_METHOD]["default"]
    assert methods["aggregation"]["defaults"]["kernel"] == "laplace"
