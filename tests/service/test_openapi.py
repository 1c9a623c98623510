import subprocess
import sys
from pathlib import Path

import yaml

from tests.support.api import WAIT_HEADERS, run_job, to_csv
from tests.support.workloads import make_small_job

OPENAPI_FILE = Path(__file__).parents[2] / "openapi.yaml"


def test_committed_document_is_current(client):
    served = client.get("/openapi.json").json()
    assert yaml.safe_load(OPENAPI_FILE.read_text("utf-8")) == served, "Run ./scripts/openapi."


def test_every_field_operation_and_parameter_is_described(client):
    document = client.get("/openapi.json").json()
    for name, schema in document["components"]["schemas"].items():
        for field, details in schema.get("properties", {}).items():
            assert details.get("description") or "$ref" in details, f"{name}.{field}"
    for path in document["paths"].values():
        for operation in path.values():
            assert operation["description"] and operation["operationId"].count("_") <= 1
            assert all(
                parameter.get("description") for parameter in operation.get("parameters", [])
            )


def test_examples_are_valid_requests(client):
    document = client.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    job = client.post(
        "/v1/jobs", json=schemas["JobRequest"]["examples"][0], headers=WAIT_HEADERS
    ).json()
    for route, name in (("predict", "PredictRequest"), ("evaluate", "EvaluateRequest")):
        path = f"/v1/models/{job['model_id']}/{route}"
        assert client.post(path, json=schemas[name]["examples"][0]).status_code == 200
    table = schemas["RecordTable"]["examples"][0]
    job = client.post("/v1/fit?target=label", json=table).json()
    batch = schemas["BatchRequest"]["examples"][0] | {"dataset_id": job["dataset_id"]}
    job = client.post(
        f"/v1/models/{job['model_id']}/batch", json=batch, headers=WAIT_HEADERS
    ).json()
    assert job["status"] == "succeeded"


def test_fuzzed_requests_get_responses_that_match_the_schema(service, client, tmp_path):
    job = client.post("/v1/fit?target=label", content=to_csv(make_small_job()["data"])).json()
    ids = {"jobs": job["id"], "models": job["model_id"], "datasets": job["dataset_id"]}
    (tmp_path / "schemathesis.toml").write_text(
        'parameters = { Prefer = "wait=0" }\n'
        + "".join(
            f'[[operations]]\ninclude-path-regex = "^/v[12]/{kind}/"\n'
            f'parameters = {{ id = "{name}", Prefer = "wait=0" }}\n'
            for kind, name in ids.items()
        )
    )
    checks = (
        "not_a_server_error,status_code_conformance,"
        "content_type_conformance,response_schema_conformance"
    )
    options = (
        f"--checks {checks} --phases examples,fuzzing --max-examples 10 --seed 1 "
        "--no-shrink --exclude-method DELETE --exclude-operation-id get_report "
        "--suppress-health-check all"
    )
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
    run = subprocess.run([*command, *options.split()], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-6000:] + run.stderr[-2000:]
    run_job(client, make_small_job())


def test_refit_parameters_have_no_defaults(client):
    operation = client.get("/openapi.json").json()["paths"]["/v1/models/{id}/refit"]["post"]
    assert not any("default" in parameter["schema"] for parameter in operation["parameters"])
