"""The /v2 routes, through NVIDIA's Triton client."""

import base64
import gzip
from pathlib import Path

import numpy as np
import pytest
from tritonclient import http as triton
from tritonclient.utils import InferenceServerException

from tests.support.api import run_job
from tests.support.workloads import make_small_job

SEEDS = Path(__file__).parents[2] / "examples" / "seeds.csv"


@pytest.fixture(scope="module")
def server(service):
    with triton.InferenceServerClient(f"127.0.0.1:{service.port}") as server:
        yield server


def make_tensor(name, datatype, values, binary=False):
    values = np.array(values, dtype=float if datatype == "FP64" else object)
    tensor = triton.InferInput(name, list(values.shape), datatype)
    tensor.set_data_from_numpy(values, binary_data=binary)
    return tensor


def test_health_and_metadata(server, client):
    model = client.post("/v1/fit?target=variety", content=SEEDS.read_bytes()).json()["model_id"]
    assert server.is_server_live() and server.is_server_ready()
    assert server.is_model_ready(model) and not server.is_model_ready("none")
    assert server.get_server_metadata()["name"] == "riskhull"
    metadata = server.get_model_metadata(model)
    assert metadata["inputs"][0] == {"name": "length_mm", "datatype": "FP64", "shape": [-1]}
    assert metadata["outputs"][1] == {"name": "probabilities", "datatype": "FP64", "shape": [-1, 3]}


def test_named_inputs_match_predict(server, client):
    rows = [[i % 7, "abc"[i % 3]] for i in range(60)]
    data = {"X": rows, "y": [n + 2.5 * (c == "a") for n, c in rows], "feature_names": ["n", "c"]}
    model = run_job(client, {"data": data})["model_id"]
    response = server.infer(
        model, [make_tensor("c", "BYTES", ["a", "z"]), make_tensor("n", "FP64", [[1], [2]])]
    )
    expected = client.post(f"/v1/models/{model}/predict", json={"X": [[1, "a"], [2, "z"]]}).json()
    assert response.as_numpy("predictions").tolist() == expected["predictions"]
    assert list(response.get_response()["parameters"]) == ["unseen_category"]


def test_matrix_input_and_its_errors(server, client):
    model, rows = run_job(client, make_small_job())["model_id"], [[3, 0, 0], [-3, 0, 0]]
    response = server.infer(model, [make_tensor("input-0", "FP64", rows)], request_id="7")
    assert response.as_numpy("predictions").tolist() == ["a", "b"]
    assert (
        response.as_numpy("probabilities").shape == (2, 2) and response.get_response()["id"] == "7"
    )
    for name, inputs, message in (
        (model, make_tensor("input-0", "FP64", [[1, 2]]), r"\[400\].*expecting 3"),
        (model, make_tensor("input-0", "FP64", rows, binary=True), "binary_data=False"),
        ("none", make_tensor("input-0", "FP64", rows), r"\[404\] There is no model"),
    ):
        with pytest.raises(InferenceServerException, match=message):
            server.infer(name, [inputs])


@pytest.mark.parametrize("data", [[[[1]] * 3] * 20_000, [1, [2], 3], [[1, 2], 3], "123", None])
def test_malformed_tensor_data_gives_one_error(client, named_model, data):
    inputs = [{"name": "rows", "datatype": "FP64", "shape": [1, 3], "data": data}]
    response = client.post(f"/v2/models/{named_model}/infer", json={"inputs": inputs})
    assert response.status_code == 400 and response.json()["error"].count("Expected") == 1


@pytest.fixture(scope="module")
def named_model(client):
    """A model that drops its first column."""
    rows = [[1, i % 7, "aéc"[i % 3]] for i in range(60)]
    y = [n + 2.5 * (c == "é") for _, n, c in rows]
    data = {"X": rows, "y": y, "feature_names": ["constant", "n", "c"]}
    return run_job(client, {"data": data, "name": "triton"})["model_id"]


def test_versions_are_the_models_of_a_name(server, client, named_model):
    inputs = [make_tensor("n", "FP64", [1]), make_tensor("c", "BYTES", ["a"])]
    assert server.get_model_metadata("triton")["versions"] == [named_model]
    other = run_job(client, make_small_job())["model_id"]
    assert not server.is_model_ready("triton", other) and not server.is_model_ready("triton", "1")
    client.put("/v1/names/triton", json={"model_id": other})
    assert server.is_model_ready("triton", named_model)
    assert len(server.get_model_metadata("triton", named_model)["inputs"]) == 2
    response = server.infer("triton", inputs, model_version=named_model).get_response()
    assert response["model_version"] == named_model


def test_matrix_may_follow_the_metadata(server, named_model):
    assert [each["name"] for each in server.get_model_metadata(named_model)["inputs"]] == ["n", "c"]
    short, full = (
        server.infer(named_model, [make_tensor("rows", "BYTES", [row])]).as_numpy("predictions")
        for row in (["3", "a"], ["1", "3", "a"])
    )
    assert short == full == pytest.approx(3, abs=0.3)


def test_base64_inputs_are_decoded(client, named_model):
    def infer(text, content_type):
        inputs = [
            {"name": "n", "datatype": "FP64", "shape": [1], "data": [1]},
            {"name": "c", "datatype": "BYTES", "shape": [1], "data": [text]},
        ]
        inputs[1]["parameters"] = {"content_type": content_type}
        return client.post(f"/v2/models/{named_model}/infer", json={"inputs": inputs})

    assert infer(base64.b64encode("é".encode()).decode(), "base64").text == infer("é", "str").text
    assert infer("é", "base64").status_code == infer("a", "pickle").status_code == 400


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_compressed_request_is_accepted(server, named_model, algorithm):
    inputs = [make_tensor("n", "FP64", [1]), make_tensor("c", "BYTES", ["a"])]
    response = server.infer(named_model, inputs, request_compression_algorithm=algorithm)
    assert response.get_response() == server.infer(named_model, inputs).get_response()


def test_compressed_request_has_a_size_limit(client, named_model):
    body, headers = gzip.compress(b" " * 17 * 2**20), {"Content-Encoding": "gzip"}
    response = client.post(f"/v2/models/{named_model}/infer", content=body, headers=headers)
    assert response.status_code == 413
