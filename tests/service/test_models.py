import csv
import json

import pytest

import riskhull
from riskhull.model import Model
from service.compute.context import ModelCache
from tests.support.api import assert_problem, run_job, to_csv
from tests.support.workloads import make_noisy_rows, make_small_job
from workers.settings import Settings
from workers.storage.records import ModelRecord
from workers.storage.store import Store

NEW_DATA = make_noisy_rows(30, 3, seed=9)


@pytest.fixture(scope="module")
def job(client):
    return run_job(client, {**make_small_job(), "data": make_noisy_rows(120, 3, seed=1)})


@pytest.fixture(scope="module")
def model_path(job):
    return f"/v1/models/{job['model_id']}"


def test_all_body_formats_match_the_exported_model(client, model_path, tmp_path):
    (tmp_path / "model").write_bytes(client.get(f"{model_path}/export").content)
    expected = (
        riskhull.load(tmp_path / "model").predict(NEW_DATA["X"]).model_dump(exclude_none=True)
    )
    records = [{"x2": c, "note": "hi", "x0": a, "x1": b} for a, b, c in NEW_DATA["X"]]
    for body in (
        json.dumps({"X": NEW_DATA["X"]}),
        json.dumps({"records": records}),
        json.dumps(records),
        "\n".join(map(json.dumps, records)),
        to_csv(NEW_DATA),
    ):
        response = client.post(f"{model_path}/predict", content=body).json()
        assert response["predictions"] == expected["predictions"]
        assert response["probabilities"][0] == pytest.approx(expected["probabilities"][0], abs=1e-5)


@pytest.mark.parametrize("route", ["predict", "evaluate"])
def test_too_many_probabilities_are_rejected(client, route):
    data = {"X": [[row % 7, row] for row in range(300)], "y": [f"c{i // 6}" for i in range(300)]}
    job = run_job(client, {"data": data, "method": {"name": "rhm"}})
    table = "x0,x1,y\n" + "1,2,c3\n" * 400_001
    response = client.post(f"/v1/models/{job['model_id']}/{route}", content=table)
    assert "batch job" in assert_problem(response, 413)["detail"]


@pytest.mark.parametrize("by_class", [False, True])
def test_sets_contain_the_prediction_in_json_and_csv(client, model_path, by_class):
    request = {"json": {"X": NEW_DATA["X"]}, "params": {"coverage": 0.9, "by_class": by_class}}
    response = client.post(f"{model_path}/predict", **request).json()
    assert all(map(list.__contains__, response["sets"], response["predictions"], strict=True))
    text = client.post(f"{model_path}/predict", headers={"Accept": "text/csv"}, **request).text
    rows = list(csv.DictReader(text.splitlines()))
    assert [json.loads(row["set"]) for row in rows] == response["sets"]
    assert [float(row["probability_a"]) for row in rows] == [
        p[0] for p in response["probabilities"]
    ]


@pytest.mark.parametrize(
    ("query", "body", "pointer"),
    [
        ("", {"X": [[1, 2]]}, "/X"),
        ("", {"records": [{"x0": 1}]}, "/records"),
        ("", {"rows": [[1, 2, 3]]}, "/rows"),
        ("", {}, "/X"),
        ("separator=tab", {"X": [[1, 2, 3]]}, "/separator"),
        ("coverage=2", {"X": [[1, 2, 3]]}, "/coverage"),
        ("coverage=0.99999", {"X": [[1, 2, 3]]}, "/coverage"),
        ("coverge=0.9", {"X": [[1, 2, 3]]}, "/coverge"),
    ],
)
def test_invalid_rows_have_a_pointer(client, model_path, query, body, pointer):
    response = client.post(f"{model_path}/predict?{query}", json=body)
    assert assert_problem(response, 422)["errors"][0]["pointer"] == pointer


def test_bare_object_error_suggests_records(client, model_path):
    response = client.post(f"{model_path}/predict", json={"x0": 1, "x1": 2, "x2": 3})
    assert '{"records": [' in assert_problem(response, 422)["detail"]


@pytest.mark.parametrize(
    "body",
    [
        "x0,x1,x2\n9,0,0\n,,\n-9,0,0\n",
        '{"X": [[9, 0, 0], [null, null, null], [-9, 0, 0]]}',
        '{"records": [{"x0": 9, "x1": 0, "x2": 0, "tags": ["a"]}, {}, {"x0": -9}]}',
        '[{"x0": 9, "x1": 0, "x2": 0}, {}, {"x0": -9}]',
        '{"x0": 9, "x1": 0, "x2": 0}\n{}\n{"x0": -9}\n',
    ],
)
def test_all_missing_row_gets_a_prediction(client, model_path, body):
    headers = {"Content-Type": "application/json"}
    expected = client.post(f"{model_path}/predict", json={"X": [[None] * 3]}).json()[
        "probabilities"
    ]
    probabilities = client.post(f"{model_path}/predict", content=body, headers=headers).json()[
        "probabilities"
    ]
    assert len(probabilities) == 3 and probabilities[1] == pytest.approx(expected[0])


def test_id_of_another_resource_type_is_explained(client, job):
    assert (
        "`job_id`"
        in assert_problem(client.get(f"/v1/jobs/{job['model_id']}/report"), 404)["detail"]
    )
    assert "`model_id`" in assert_problem(client.get(f"/v1/models/{job['id']}"), 404)["detail"]


def test_evaluate_matches_the_prediction_error_rate(client, model_path):
    predicted = client.post(f"{model_path}/predict", json={"X": NEW_DATA["X"]}).json()[
        "predictions"
    ]
    error = sum(map(str.__ne__, predicted, NEW_DATA["y"], strict=True)) / 30
    evaluation = client.post(f"{model_path}/evaluate", json=NEW_DATA).json()
    assert evaluation["risk_estimate"]["value"] == pytest.approx(error)
    assert evaluation["bounds"][0]["value"] > error
    table = to_csv(NEW_DATA).replace("label", "y")
    assert client.post(f"{model_path}/evaluate", content=table).json() == evaluation
    assert_problem(client.post(f"{model_path}/evaluate", json={"X": NEW_DATA["X"]}), 422)


def test_report_csp_forbids_scripts(client, job):
    response = client.get(f"/v1/jobs/{job['id']}/report")
    assert response.headers["content-type"].startswith("text/html") and "<svg" in response.text
    assert "default-src 'none'" in response.headers["content-security-policy"]


def test_deleted_model_is_not_served_from_the_cache(client):
    path = f"/v1/models/{run_job(client, make_small_job())['model_id']}"
    assert client.post(f"{path}/predict", json={"X": [[1, 2, 3]]}).is_success
    client.delete(path)
    assert_problem(client.post(f"{path}/predict", json={"X": [[1, 2, 3]]}), 404)


def test_model_cache_evicts_the_least_recently_used(service, client):
    settings = Settings(redis_url=service.redis_url, data_dir=service.data_dir, model_cache_mb=0.25)
    store = Store(settings, retry_timeout_s=1)
    cache = ModelCache(store)
    a, b, c = (
        store.find(ModelRecord, run_job(client, make_small_job())["model_id"]) for _ in "abc"
    )
    first_a, first_b = cache.load_model(a), cache.load_model(b)
    assert cache.load_model(a) is first_a
    cache.load_model(c)
    assert cache.load_model(a) is first_a and cache.load_model(b) is not first_b


def test_onnx_export_matches_the_library(client):
    job = run_job(client, make_small_job() | {"name": "exported"})
    response = client.get("/v1/models/exported/export?format=onnx")
    model = Model.from_bytes(client.get("/v1/models/exported/export").content)
    assert response.content == model.to_onnx()
    assert response.headers["content-disposition"] == 'attachment; filename="exported.onnx"'
    assert response.headers["riskhull-model"] == job["model_id"]
    assert "horizon" in assert_problem(client.post("/v1/models/exported/forecast"), 422)["detail"]


def test_evaluate_takes_a_metric_and_segment_columns(client):
    job = run_job(
        client, {"data": make_noisy_rows(100, 2, seed=0), "method": {"name": "aggregation"}}
    )
    path, rows = f"/v1/models/{job['model_id']}", make_noisy_rows(200, 2, seed=1)
    records = [
        {"x0": x0, "x1": x1, "y": y, "side": "left" if x1 < 0 else "right"}
        for (x0, x1), y in zip(rows["X"], rows["y"], strict=True)
    ]
    response = client.post(f"{path}/evaluate?metric=auc&by=side", json={"records": records})
    model = Model.from_bytes(client.get(f"{path}/export").content)
    expected = model.evaluate(records, metric="auc", by=["side"]).model_dump(mode="json")
    assert response.json().items() >= expected.items() and len(expected["segments"]) == 2
    assert client.get(path).json()["stores_training_rows"] is True
    for name, value in (("metric", "rmse"), ("by", "absent")):
        response = client.post(f"{path}/evaluate?{name}={value}", json={"records": records})
        assert assert_problem(response, 422)["errors"][0]["pointer"] == f"/{name}"
