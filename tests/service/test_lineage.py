"""What jobs and models record of their data and options, and what a refit repeats."""

import hashlib
import io
import json
from importlib.metadata import version

import polars as pl
import pytest

from tests.support.api import (
    WAIT_HEADERS,
    assert_problem,
    get_location,
    occupy_general_workers,
    run_job,
    to_csv,
)
from tests.support.workloads import make_noisy_rows

ROWS = make_noisy_rows(60, 2, seed=0)
TABLE = to_csv(ROWS)


def fit_table(client, table=TABLE, **query):
    response = client.post("/v1/fit", params={"target": "label", **query}, content=table)
    assert response.status_code == 200 and response.json()["status"] == "succeeded", response.text
    return response.json()


def test_job_and_model_record_their_lineage(client):
    tags = {"team": "risk:eu", "run": "lineage"}
    job = fit_table(client, tags=json.dumps(tags), filename="loans 2026.csv")
    model = client.get(f"/v1/models/{job['model_id']}").json()
    dataset = client.get(f"/v1/datasets/{job['dataset_id']}").json()

    digest = hashlib.sha256(TABLE.encode()).hexdigest()
    assert (dataset["sha256"], dataset["filename"]) == (digest, "loans 2026.csv")
    for item in (job, model):
        assert (item["dataset_sha256"], item["filename"]) == (digest, "loans 2026.csv")
        assert (item["tags"], item["riskhull_version"]) == (tags, version("riskhull"))


def test_inline_hash_depends_only_on_the_rows(client):
    requests = {"data": ROWS}, {"data": ROWS, "seed": 1}, {"data": make_noisy_rows(60, 2, seed=1)}
    first, second, third = (run_job(client, request)["dataset_sha256"] for request in requests)
    assert first == second != third


@pytest.mark.parametrize("collection", ["jobs", "models"])
def test_lists_filter_by_tags_and_words(client, collection):
    def list_regions(**query):
        items = client.get(f"/v1/{collection}", params=query).json()["items"]
        return [item["tags"]["region"] for item in items]

    for region in ("North", "South"):
        run_job(client, {"data": ROWS, "tags": {"suite": collection, "region": region}})
    assert list_regions(tag=f"suite:{collection}") == ["South", "North"]
    assert list_regions(tag=[f"suite:{collection}", "region:North"]) == ["North"]
    assert list_regions(search=f"south SUITE:{collection}") == ["South"]
    assert_problem(client.get(f"/v1/{collection}?tag=suite"), 422)


def test_query_takes_lists_and_objects(client):
    table = to_csv(ROWS | {"y": [row[0] + row[1] ** 2 for row in ROWS["X"]]})
    for lambdas in ([0.125, 0.25], [0.5]):
        result = fit_table(client, table, method="robust_ridge", lambdas=lambdas)["result"]
        assert result["hyperparameters"]["lambda"] in lambdas
    labels = client.post(
        f"/v1/models/{fit_table(client, class_weight='{"a": 1e9, "b": 1}')['model_id']}/predict",
        content=TABLE,
    ).json()["predictions"]
    assert set(labels) == {"a"}
    for name, value in (("tags", '{"a": 1}'), ("tags", "{a"), ("costs", "5")):
        response = client.post("/v1/fit", params={"target": "label", name: value}, content=TABLE)
        assert assert_problem(response, 422)["errors"][0]["pointer"].startswith(f"/{name}")


def test_request_holds_the_values_that_were_used(client):
    job = fit_table(client, TABLE.replace(",", ";"), seed=3, preset="fast")
    request = job["request"]
    assert request == client.get(f"/v1/models/{job['model_id']}").json()["request"]
    expected = {"seed": 3, "task": "classification", "metric": "error_rate", "target": "label"}
    assert request.items() >= expected.items() and request["separator"] in (";", "semicolon")
    assert request["method"].items() >= {"name": "auto", "preset": "fast"}.items()


def test_refit_keeps_the_task_the_schema_and_the_options(client):
    def make_table(label_count):
        rows = range(10 * label_count)
        return pl.DataFrame(
            {
                "x": [row % label_count + row / 1000 for row in rows],
                "day": [f"{1 + row % 11:02}/{1 + row % 7:02}/2024" for row in rows],
                "note": [row % 2 for row in rows],
                "label": [row % label_count for row in rows],
            }
        )

    def refit(job, content):
        refitted = client.post(f"/v1/models/{job['model_id']}/refit", content=content).json()
        assert refitted.get("status") == "succeeded", refitted
        return refitted

    options = {"date_order": "day_first", "separator": "comma", "ignore": "note", "seed": 7}
    options |= {"preset": "fast", "tags": '{"a": "b"}'}
    first = fit_table(client, make_table(6).write_csv(), **options)
    client.delete(f"/v1/jobs/{first['id']}")
    second = refit(first, make_table(30).drop("note").write_csv())
    assert len(second["result"]["classes"]) == 30 and second["tags"] == {"a": "b"}
    for name in ("task", "date_order", "ignore", "seed", "method"):
        assert second["request"][name] == first["request"][name]
    make_table(6).write_parquet(parquet := io.BytesIO())
    assert refit(second, parquet.getvalue())["request"]["date_order"] == "day_first"


def test_stale_job_reports_that_it_left_the_name(client):
    model_id = fit_table(client)["model_id"]
    blockers = occupy_general_workers(client)
    request = {"data": ROWS, "name": "rolled-back", "time_budget_s": 10}
    path = get_location(client.post("/v1/jobs", json=request))
    client.put("/v1/names/rolled-back", json={"model_id": model_id})
    for blocker in blockers:
        client.delete(blocker)
    promotion = client.get(path, headers=WAIT_HEADERS).json()["result"]["promotion"]
    assert not promotion["promoted"] and "after this job was submitted" in promotion["reason"]
    assert client.get("/v1/names/rolled-back").json()["model_id"] == model_id


def test_query_takes_the_options_of_auto(client):
    options = {"families": ["linear", "additive"], "monotone": {"x0": 1}}
    job = fit_table(client, families=options["families"], monotone=json.dumps(options["monotone"]))
    assert job["request"]["method"].items() >= options.items()
    candidates = [each["hyperparameters"] for each in job["result"]["weights"]]
    for text in (json.dumps(candidates), list(map(json.dumps, candidates))):
        assert fit_table(client, candidates=text)["request"]["method"]["candidates"] == candidates
    response = client.post("/v1/fit?target=label&families=forest", content=TABLE)
    assert "'forest'" in assert_problem(response, 422)["detail"]
