"""The forecast route. The library's tests cover the forecasts themselves."""

import io
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from riskhull.model import Model
from tests.support.api import assert_problem

DAYS = [date(2026, 1, 1) + timedelta(days) for days in range(120)]
NOISE = np.random.default_rng(0).normal(size=(2, len(DAYS)))
HISTORY = pl.DataFrame(
    {"day": day, "shop": shop, "step": 1, "sales": base + 5 * day.weekday() + noise}
    for shop, base, noises in zip("ab", (50, 200), NOISE, strict=True)
    for day, noise in zip(DAYS, noises, strict=True)
)


@pytest.fixture(scope="module")
def model_path(client):
    query = {"target": "sales", "horizon": 7, "series_column": ["shop", "step"]}
    job = client.post("/v1/fit", params=query, content=HISTORY.write_csv()).json()
    assert job["result"]["diagnostics"]["forecast"]["n_series"] == 2, job
    return f"/v1/models/{job['model_id']}"


@pytest.mark.parametrize("body", [b"", b"{}", b'{"records": []}'])
def test_forecast_without_rows_matches_the_library(client, model_path, body):
    headers = {"Content-Type": "application/json"}
    response = client.post(f"{model_path}/forecast?coverage=0.8", content=body, headers=headers)
    model = Model.from_bytes(client.get(f"{model_path}/export").content)
    assert response.json()["forecasts"] == model.forecast(coverage=0.8).forecasts
    assert len(response.json()["forecasts"]) == 14


def test_rows_extend_the_history_in_any_format(client, model_path):
    rows = pl.DataFrame({"day": ["2026-05-01"], "shop": ["a"], "step": [1], "sales": [70.0]})
    rows.write_parquet(parquet := io.BytesIO())
    bodies = (
        {"content": rows.write_csv()},
        {"content": parquet.getvalue()},
        {"json": {"records": rows.to_dicts()}},
    )
    first, *others = (
        client.post(f"{model_path}/forecast?horizon=1", **body).json() for body in bodies
    )
    assert [point["time"] for point in first["forecasts"]] == ["2026-05-02", "2026-05-01"]
    assert others == [first, first]


@pytest.mark.parametrize(
    ("accept", "read"),
    [("text/csv", pl.read_csv), ("application/vnd.apache.parquet", pl.read_parquet)],
)
def test_forecast_as_a_file(client, model_path, accept, read):
    frame = read(client.post(f"{model_path}/forecast", headers={"Accept": accept}).content)
    expected = client.post(f"{model_path}/forecast").json()["forecasts"]
    assert frame.columns == ["shop", "input_step", "time", "step", "prediction", "low", "high"]
    assert frame["high"].to_list() == [point["high"] for point in expected]


def test_unservable_requests_are_rejected(client, model_path):
    for query in ("horizon=0", "horizon=100000000", "coverage=1"):
        problem = assert_problem(client.post(f"{model_path}/forecast?{query}"), 422)
        assert query.partition("=")[0] in problem["detail"]
    assert client.get(model_path).json()["export_formats"] == ["riskhull"]
    problem = assert_problem(client.get(f"{model_path}/export?format=onnx"), 422)
    assert "forecast" in problem["detail"]
