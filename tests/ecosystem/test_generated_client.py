"""A client from openapi-python-client, used as it is generated."""

import io
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_generated_client_fits_predicts_and_parses_errors(service, tmp_path, monkeypatch):
    tools = Path(sys.executable).parent
    command = [tools / "openapi-python-client", "generate", "--meta", "none", "--fail-on-warning"]
    monkeypatch.setenv("PATH", str(tools), prepend=os.pathsep)
    subprocess.run([*command, "--path", ROOT / "openapi.yaml"], cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    from riskhull_client import Client, models
    from riskhull_client.api.datasets import create_dataset
    from riskhull_client.api.jobs import create_job, fit, get_job, refit
    from riskhull_client.api.models import predict
    from riskhull_client.api.names import point_name
    from riskhull_client.types import File

    client = Client(service.url, raise_on_unexpected_status=True, httpx_args={"trust_env": False})
    table = (ROOT / "examples" / "seeds.csv").read_bytes()
    dataset = create_dataset.sync(client=client, body=File(io.BytesIO(table)))
    method = models.AggregationMethod(name="aggregation", splits=3)
    request = models.JobRequest(dataset_id=dataset.id, target="variety", method=method)
    job = get_job.sync(
        create_job.sync(client=client, body=request).id, client=client, prefer="wait=60"
    )
    assert job.result.diagnostics.risk_estimate.value < job.result.diagnostics.baseline

    rows = models.PredictRequest(x=[[5.0, 3.32, 37.76]])
    response = predict.sync(job.result.model_id, client=client, body=rows, coverage=0.9)
    assert response.predictions[0] in response.sets[0]

    point_name.sync("generated", client=client, body=models.NameRequest(model_id=job.model_id))
    refitted = refit.sync("generated", client=client, body=File(io.BytesIO(table)))
    assert refitted.risk_estimate == job.risk_estimate
    assert predict.sync("generated", client=client, body=rows).model_id == job.model_id

    for target, expected_type in (("variety", models.Job), ("varety", models.Problem)):
        result = fit.sync(client=client, body=File(io.BytesIO(table)), target=target)
        assert isinstance(result, expected_type)
    assert "Did you mean 'variety'" in result.errors[0].detail
