"""Metrics, method comparisons and option validation."""

import csv
import json

import pytest

from tests.support.api import assert_problem, run_job, to_csv
from tests.support.workloads import get_deterministic_result, make_noisy_rows

DATA = make_noisy_rows(150, 3, seed=0)
TABLE = to_csv(DATA)
RHM = {"name": "rhm"}


@pytest.fixture(scope="module")
def job(client):
    return client.post("/v1/fit?target=label&method=rhm&positive_class=b", content=TABLE).json()


def test_query_costs_match_body_costs(client):
    costs = {"a": {"b": 20}}
    query = {"target": "label", "method": "rhm", "costs": json.dumps(costs)}
    by_query = client.post("/v1/fit", params=query, content=TABLE).json()
    assert by_query["risk_estimate"]["metric"] == "cost"
    by_body = run_job(client, {"data": DATA, "method": RHM, "costs": costs})
    assert get_deterministic_result(by_query) == get_deterministic_result(by_body)


def test_query_label_matches_a_numeric_class(client):
    table = to_csv({**DATA, "y": [int(label == "a") for label in DATA["y"]]})
    query = "target=label&method=rhm&metric=f1&positive_class=1"
    model = client.post(f"/v1/fit?{query}", content=table).json()["model_id"]
    response = client.post(f"/v1/models/{model}/predict?threshold=0", content=table).json()
    assert set(response["predictions"]) == {1}


def test_repeated_method_matches_methods(client):
    query = "target=label&method=aggregation&method=rhm&splits=2"
    by_query = client.post(f"/v1/fit?{query}", content=TABLE).json()["result"]["leaderboard"]
    methods = [{"name": "aggregation", "splits": 2}, RHM]
    by_body = run_job(client, {"data": DATA, "methods": methods})["result"]["leaderboard"]
    assert {entry["method"] for entry in by_query} == {"aggregation", "rhm"}
    assert [e["risk_estimate"] for e in by_query] == [e["risk_estimate"] for e in by_body]


@pytest.mark.parametrize(
    ("query", "pointer", "expected_text"),
    [
        ("costs=a:20", "/costs", "dictionary; got 'a:20'"),
        ("costs={a:20}", "/costs", "JSON"),
        ("costs=[1]", "/costs", "dictionary"),
        ('costs={"c":{"a":2}}', "/costs", "'c'"),
        ("metric=mae", "/metric", "mae"),
        ("positive_class=c", "/positive_class", "'c'"),
        ("kernel=gaussian", "/kernel", "aggregation"),
        ("method=rhm&method=auto&splits=2", "/splits", "aggregation"),
        ("seed=1&seed=2", "/seed", "one value"),
        ("sheet=2", "/sheet", "sheet"),
    ],
)
def test_invalid_option_is_rejected(client, query, pointer, expected_text):
    problem = assert_problem(client.post(f"/v1/fit?target=label&{query}", content=TABLE), 422)
    assert problem["errors"][0]["pointer"] == pointer and expected_text in problem["detail"]


@pytest.mark.parametrize(
    ("options", "pointer"),
    [
        ({"method": RHM, "methods": [RHM]}, "/methods"),
        ({"methods": []}, "/methods"),
        ({"methods": [RHM, {"name": "aggregation", "splits": 0}]}, "/methods/1/splits"),
    ],
)
def test_invalid_methods_have_a_pointer(client, options, pointer):
    response = client.post("/v1/jobs", json={"data": DATA, **options})
    assert assert_problem(response, 422)["errors"][0]["pointer"] == pointer


def test_every_route_rejects_unknown_parameters(client):
    for path, operations in client.get("/openapi.json").json()["paths"].items():
        # A link to the report may carry tracking parameters.
        is_exempt = "health" in path or path.endswith(("/readyz", "/report"))
        for method in () if is_exempt else operations:
            query = "colour=red&target=label" if path == "/v1/fit" else "colour=red"
            response = client.request(method, f"{path}?{query}")
            assert response.status_code in (400, 422) and "colour" in response.text, (method, path)


def test_threshold_selects_the_positive_class(client, job):
    response = client.post(
        f"/v1/models/{job['model_id']}/predict?threshold=0.2", content=TABLE
    ).json()
    assert response["predictions"] == [
        "b" if b >= 0.2 else "a" for _, b in response["probabilities"]
    ]


def test_evaluate_compares_with_a_model_or_a_column(client, job):
    path, new_data = f"/v1/models/{job['model_id']}/evaluate", make_noisy_rows(400, 3, seed=1)
    without_x0 = client.post("/v1/fit?target=label&method=rhm&ignore=x0&name=blind", content=TABLE)
    evaluation = client.post(f"{path}?against=blind", json=new_data).json()
    assert evaluation["comparison"]["verdict"] == "better"
    assert evaluation["against_model_id"] == without_x0.json()["model_id"]
    rows = [[*row, label] for row, label in zip(new_data["X"], new_data["y"], strict=True)]
    evaluation = client.post(
        f"{path}?against_column=x3", content=to_csv({**new_data, "X": rows})
    ).json()
    assert evaluation["comparison"]["verdict"] == "worse"
    assert_problem(client.post(f"{path}?against=blind&against_column=x3", json=new_data), 422)
    assert_problem(client.post(f"{path}?against=absent", json=new_data), 404)


def test_out_of_fold_predictions_match_the_risk_estimate(client, job):
    rows = list(csv.DictReader(client.get(f"/v1/jobs/{job['id']}/predictions").text.splitlines()))
    assert [int(row["row"]) for row in rows] == list(range(1, 151))
    n_errors = sum(row["prediction"] != label for row, label in zip(rows, DATA["y"], strict=True))
    assert n_errors / 150 == pytest.approx(job["risk_estimate"]["value"], abs=0.03)
