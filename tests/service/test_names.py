"""Model names, refits, promotion, explanations and drift."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import WAIT_HEADERS, assert_problem, run_job, to_csv
from tests.support.workloads import make_noisy_rows, make_small_job

ROW = {"X": [[1, 2, 3]]}
TENSOR = {"inputs": [{"name": "rows", "datatype": "FP64", "shape": [1, 3], "data": [1, 2, 3]}]}
FAST_METHOD = "method=aggregation&splits=2"


@pytest.fixture(scope="module")
def models(client):
    return [run_job(client, make_small_job(seed))["model_id"] for seed in range(2)]


def assign_name(client, name, model):
    return client.put(f"/v1/names/{name}", json={"model_id": model})


def fit_csv(client, path, data):
    job = client.post(path, content=to_csv(data)).json()
    assert job["status"] == "succeeded", job
    return job


def test_name_is_accepted_wherever_an_id_is(client, models):
    model, path, new_data = models[0], "/v1/models/v1.churn", make_noisy_rows(30, 3, seed=9)
    assert assign_name(client, "v1.churn", model).json()["model_id"] == model
    assert client.get(path).json() == client.get(f"/v1/models/{model}").json()
    assert client.get(f"{path}/export").content == client.get(f"/v1/models/{model}/export").content
    for route, body in (("predict", ROW), ("evaluate", new_data), ("drift", {"X": new_data["X"]})):
        assert client.post(f"{path}/{route}", json=body).json()["model_id"] == model
    csv_response = client.post(f"{path}/predict", json=ROW, headers={"Accept": "text/csv"})
    assert csv_response.headers["riskhull-model"] == model
    dataset = client.post("/v1/datasets", content=to_csv(new_data)).json()["id"]
    batch = client.post(f"{path}/batch", json={"dataset_id": dataset}, headers=WAIT_HEADERS).json()
    assert client.get(batch["predictions"]["url"]).headers["riskhull-model"] == model
    inferred = client.post("/v2/models/v1.churn/infer", json=TENSOR).json()
    assert (inferred["model_name"], inferred["model_version"]) == ("v1.churn", model)
    assert client.get("/v2/models/v1.churn/ready").json() == {"name": "v1.churn", "ready": True}
    for route in (path, f"/v1/models/{model}"):
        assert_problem(client.delete(route), 409)
    assert client.delete("/v1/names/v1.churn").status_code == 204
    assert_problem(client.post(f"{path}/predict", json=ROW), 404)


def test_predictions_are_consistent_during_reassignment(client, models):
    expected = {
        model_id: client.post(f"/v1/models/{model_id}/predict", json=ROW).json()
        for model_id in models
    }
    assign_name(client, "moving", models[0])
    with ThreadPoolExecutor(3) as pool:
        responses = pool.map(
            lambda _: client.post("/v1/models/moving/predict", json=ROW), range(90)
        )
        for model in models[::-1] * 5:
            name = assign_name(client, "moving", model).json()
            assert client.post("/v1/models/moving/predict", json=ROW).json() == expected[model]
    assert all(response.json() == expected[response.json()["model_id"]] for response in responses)
    assert [move["model_id"] for move in name["history"]] == [*models * 5, models[0]]
    assert name == client.get("/v1/names/moving").json()
    assert name in client.get("/v1/names").json()["items"]


def test_invalid_names_are_rejected(client, models):
    for name in ("has space", "x" * 65, models[1]):
        assert_problem(assign_name(client, name, models[0]), 422)
        assert_problem(client.post("/v1/jobs", json={**make_small_job(), "name": name}), 422)
    assert_problem(assign_name(client, "fine", "absent"), 404)
    assert "no such name" in assert_problem(client.get("/v1/names/fine"), 404)["detail"]
    job = client.get(f"/v1/models/{models[0]}").json()["job_id"]
    assert "id of a job" in assert_problem(assign_name(client, "fine", job), 404)["detail"]
    problem = assert_problem(
        client.post("/v1/jobs", json={**make_small_job(), "promote": "if_better"}), 422
    )
    assert "`name`" in problem["detail"]


def test_refit_keeps_options_and_promotes_only_if_better(client):
    noise = {**make_noisy_rows(200, 3, seed=0), "y": make_noisy_rows(200, 3, seed=1)["y"]}
    first = fit_csv(
        client, f"/v1/fit?target=label&{FAST_METHOD}&ignore=x2&seed=3&name=monthly", noise
    )
    refit, table = "/v1/models/monthly/refit", make_noisy_rows(600, 3, seed=2)
    unnamed = fit_csv(client, refit, table)
    direct = fit_csv(client, f"/v1/fit?target=label&{FAST_METHOD}&ignore=x2&seed=3", table)
    assert unnamed["result"]["weights"] == direct["result"]["weights"]
    assert client.get("/v1/names/monthly").json()["model_id"] == first["model_id"]

    better = fit_csv(client, f"{refit}?promote=if_better", table)
    decision = better["result"]["promotion"]
    assert decision["promoted"] and decision["previous_model_id"] == first["model_id"]
    fresh = make_noisy_rows(200, 3, seed=3)
    no_better = fit_csv(client, f"{refit}?promote=if_better&name=monthly&ignore=x0", fresh)
    assert not no_better["result"]["promotion"]["promoted"]
    assert client.get("/v1/names/monthly").json()["model_id"] == better["model_id"]
    for query in ("target=x0", "method=rhm"):
        assert_problem(client.post(f"{refit}?{query}", content=to_csv(table)), 422)


def test_refit_with_a_new_metric_drops_the_old_metrics_options(client):
    data = make_small_job()["data"]
    first, second = sorted(set(data["y"]))
    costs = f"costs={json.dumps({first: {second: 5}})}"
    job = fit_csv(client, f"/v1/fit?target=label&{costs}", data)
    for query, metric in (("metric=cost", "cost"), ("metric=auc", "auc"), (costs, "cost")):
        job = fit_csv(client, f"/v1/models/{job['model_id']}/refit?{query}", data)
        assert job["risk_estimate"]["metric"] == metric
    path = f"/v1/models/{job['model_id']}/refit?metric=auc&{costs}"
    assert_problem(client.post(path, content=to_csv(data)), 422)


def test_lists_include_summaries_and_support_filters(client):
    table = to_csv(make_small_job()["data"]).replace("label", "listed")
    job = client.post(f"/v1/fit?target=listed&{FAST_METHOD}&name=in-list", content=table).json()
    for kind, expected in (("jobs", job["id"]), ("models", job["model_id"])):
        for query in ("name=in-list", "target=listed"):
            (item,) = client.get(f"/v1/{kind}?{query}").json()["items"]
            assert (item["id"], item["target"], item["name"]) == (expected, "listed", "in-list")
            assert item["risk_estimate"] == job["result"]["diagnostics"]["risk_estimate"]
            assert item["report_url"] == f"/v1/jobs/{job['id']}/report"
        assert client.get(f"/v1/{kind}?target=listed&status=succeeded").json()["items"]
        assert not client.get(f"/v1/{kind}?target=listed&status=failed").json()["items"]
    client.delete(f"/v1/jobs/{job['id']}")
    assert client.get("/v1/models/in-list").json()["report_url"] is None


def test_contributions_sum_to_the_prediction_in_json_and_batch(client, models):
    path, rows = f"/v1/models/{models[0]}", make_noisy_rows(5, 3, seed=3)
    response = client.post(f"{path}/predict?explain=true", content=to_csv(rows)).json()
    explained = zip(
        response["base"], response["contributions"], response["probabilities"], strict=True
    )
    for base, contributions, probabilities in explained:
        assert base + sum(contributions.values()) == pytest.approx(max(probabilities))
    request = {"dataset_id": client.post("/v1/datasets", content=to_csv(rows)).json()["id"]}
    job = client.post(
        f"{path}/batch", json={**request, "explain": True}, headers=WAIT_HEADERS
    ).json()
    direct = client.post(
        f"{path}/predict?explain=true", content=to_csv(rows), headers={"Accept": "text/csv"}
    )
    assert "contribution_x0" in direct.text
    assert client.get(job["predictions"]["url"]).text == direct.text


def test_drift_reports_the_changed_column(client):
    model = fit_csv(client, f"/v1/fit?target=label&{FAST_METHOD}", make_noisy_rows(300, 3, seed=0))[
        "model_id"
    ]
    rows = make_noisy_rows(200, 3, seed=1)["X"]
    assert not client.post(f"/v1/models/{model}/drift", json={"X": rows}).json()["drifted"]
    rescaled = {"X": [[a, 100 * b, c] for a, b, c in rows]}
    drift = client.post(f"/v1/models/{model}/drift", json=rescaled).json()
    assert drift["drifted"] and drift["columns"][0]["name"] == "x1"
    notices = client.post(f"/v1/models/{model}/predict", json=rescaled).json()["notices"]
    assert any(notice["code"] == "drift" and "x1" in notice["message"] for notice in notices)
