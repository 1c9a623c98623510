"""A forecasting model through the routes that every model has."""

import io

import numpy as np
import polars as pl
import pytest

from tests.support.api import WAIT_HEADERS

N_STORES, N_DAYS = 6, 170
RNG = np.random.default_rng(0)
LEVELS = 100 + RNG.normal(0, 4, (N_STORES, N_DAYS)).cumsum(axis=1)
TABLE = pl.DataFrame(
    {
        "store": np.array([*"abcdef"]).repeat(N_DAYS),
        "day": np.tile(np.datetime64("2025-01-01") + np.arange(N_DAYS), N_STORES),
        "sales": (LEVELS + RNG.normal(size=LEVELS.shape) + 10 * (np.arange(N_DAYS) % 7)).ravel(),
    }
)
IS_EARLY = np.tile(np.arange(N_DAYS) < 100, N_STORES)
NEXT_DAYS = TABLE.filter(~IS_EARLY).group_by("store", maintain_order=True).head(5)
MODEL = "/v1/models/store-sales"


def test_forecast_is_served_evaluated_refitted_and_promoted(client):
    query = {"target": "sales", "horizon": 5, "name": "store-sales"}
    client.post("/v1/fit", params=query, content=TABLE.filter(IS_EARLY).write_csv())
    forecasts = client.post(f"{MODEL}/forecast").json()["forecasts"]
    expected = pytest.approx([point["prediction"] for point in forecasts])

    reply = client.post(f"{MODEL}/predict?explain=true", content=NEXT_DAYS.write_csv()).json()
    assert reply["predictions"] == expected
    effects = [sum(each.values()) for each in reply["contributions"]]
    assert np.add(reply["base"], effects).tolist() == expected

    dataset = client.post("/v1/datasets", content=NEXT_DAYS.write_csv()).json()
    request = {"dataset_id": dataset["id"]}
    batch = client.post(f"{MODEL}/batch", json=request, headers=WAIT_HEADERS).json()
    output = client.get(f"/v1/jobs/{batch['id']}/predictions").content
    assert pl.read_csv(io.BytesIO(output))["prediction"].to_list() == expected

    evaluation = client.post(f"{MODEL}/evaluate?metric=mase", content=NEXT_DAYS.write_csv()).json()
    assert evaluation["n_rows"] == len(NEXT_DAYS)
    assert evaluation["risk_estimate"]["value"] < evaluation["baseline"]

    refit = f"{MODEL}/refit?promote=if_better"
    result = client.post(refit, content=TABLE.write_csv(), headers=WAIT_HEADERS).json()["result"]
    assert result["diagnostics"]["forecast"]["horizon"] == 5
    assert result["promotion"]["promoted"], result["promotion"]
    assert client.post(f"{MODEL}/forecast").json()["forecasts"][0]["time"] == "2025-06-20"
