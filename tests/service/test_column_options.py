"""Options that name columns or candidates, by JSON and by file upload, against the library."""

import json

import numpy as np
import polars as pl
import pytest

from riskhull import Auto
from riskhull.core.options import JOB_OPTION_NAMES
from tests.support.api import run_job

RNG, ROWS = np.random.default_rng(0), np.arange(120)
AGE, YEARS = RNG.uniform(18, 80, len(ROWS)).round(1), RNG.uniform(0.1, 1, len(ROWS)).round(2)
COSTS = (YEARS * (AGE + RNG.uniform(0, 30, len(ROWS)))).round(2)
COLUMNS = {
    "fold_column": {"fold": ROWS % 4},
    "holdout_column": {"test": np.where(ROWS % 5 == 0, "test", "train")},
    "candidate_columns": {"tariff": (YEARS * (AGE + 15)).round(2)},
}


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("fold_column", "fold"),
        ("holdout_column", "test"),
        ("exposure_column", "years"),
        ("families", ["additive", "boosted trees"]),
        ("candidates", [{"family": "linear", "alpha": 10.0}, {"family": "boosted trees"}]),
        ("candidate_columns", ["tariff"]),
        ("monotone", {"age": -1}),
    ],
)
def test_fit_and_prediction_match_the_library(client, option, value):
    X = pl.DataFrame({"age": AGE, "years": YEARS, **COLUMNS.get(option, {})})
    # New rows have no fold and no holdout mark.
    new_rows = X[:5].drop("fold", "test", strict=False)
    expected = Auto(preset="fast", **{option: value}).fit(X, COSTS)

    request = {"data": {"X": X.rows(), "y": COSTS.tolist(), "feature_names": X.columns}}
    request["method"] = {"name": "auto", "preset": "fast"}
    (request if option in JOB_OPTION_NAMES else request["method"])[option] = value
    text = json.dumps(value) if option in ("candidates", "monotone") else value
    query = {"target": "cost", "preset": "fast", option: text}
    upload = client.post("/v1/fit", params=query, content=X.with_columns(cost=COSTS).write_csv())
    assert upload.status_code == 200, upload.text

    for job in (run_job(client, request), upload.json()):
        risk = expected.result_.diagnostics.risk_estimate
        assert job["risk_estimate"]["value"] == pytest.approx(risk.value)
        assert (job["request"] | job["request"]["method"])[option] == value
        for body in ({"json": {"records": new_rows.to_dicts()}}, {"content": new_rows.write_csv()}):
            response = client.post(f"/v1/models/{job['model_id']}/predict", **body).json()
            assert response["predictions"] == pytest.approx(expected.predict(new_rows))
