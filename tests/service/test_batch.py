import io
from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest

from tests.support.api import (
    WAIT_HEADERS,
    assert_problem,
    get_location,
    occupy_general_workers,
    run_job,
)
from tests.support.workloads import make_noisy_rows

PARQUET = {"Accept": "application/vnd.apache.parquet"}


def fit_model(client):
    request = {"data": make_noisy_rows(100, 2, seed=0), "method": {"name": "aggregation"}}
    return f"/v1/models/{run_job(client, request)['model_id']}"


@pytest.fixture(scope="module")
def model_path(client):
    return fit_model(client)


def upload_dataset(client, table):
    return client.post("/v1/datasets", content=table).json()["id"]


def test_batch_output_matches_predict(client, model_path):
    values = np.random.default_rng(0).normal(size=(110_000, 2)).round(2)
    table = pl.DataFrame(values, schema=["x1", "x0"]).write_csv() + "1.5,NA\n"
    request = {"dataset_id": upload_dataset(client, table), "coverage": 0.9}
    job = client.post(f"{model_path}/batch", json=request, headers=WAIT_HEADERS).json()
    file, path = job["predictions"], f"/v1/jobs/{job['id']}"
    assert (job["kind"], job["result"], file["n_rows"]) == ("predict", None, 110_001)
    direct = client.post(
        f"{model_path}/predict?coverage=0.9", content=table, headers={"Accept": "text/csv"}
    )
    assert client.get(file["url"]).content == direct.content
    codes = ", ".join(notice["code"] for notice in file["notices"])
    assert "missing_imputed" in codes and codes == direct.headers["riskhull-notices"]
    assert job["model_id"] in assert_problem(client.get(f"{path}/report"), 409)["detail"]
    assert client.delete(path).status_code == 204 and client.get(model_path).status_code == 200
    assert_problem(client.get(file["url"]), 404)


def test_invalid_batch_is_rejected_before_queueing(client, model_path):
    def get_error_detail(table, **options):
        request = {"dataset_id": upload_dataset(client, table), **options}
        return assert_problem(client.post(f"{model_path}/batch", json=request), 422)["detail"]

    assert "'x1'" in get_error_detail("x0,other\n1,2\n")
    assert "'id'" in get_error_detail("x0,x1\n1,2\n", keep=["id"])
    assert "S3_WRITE_PREFIXES" in get_error_detail("x0,x1\n1,2\n", output_url="s3://a/b.csv")
    assert "at most" in get_error_detail("x0,x1\n1,2\n", coverage=0.9999)
    assert_problem(client.post(f"{model_path}/batch", json={"dataset_id": "none"}), 404)


def test_model_cannot_be_deleted_while_a_job_needs_it(client):
    model_path = fit_model(client)
    blockers = occupy_general_workers(client)
    request = {"dataset_id": upload_dataset(client, "x0,x1\n" + "1,2\n" * 3_000)}
    path = get_location(client.post(f"{model_path}/batch", json=request))
    assert "still needs this model" in assert_problem(client.delete(model_path), 409)["detail"]
    assert_problem(client.get(f"{path}/predictions"), 409)
    for blocker in blockers:
        client.delete(blocker)
    assert client.get(path, headers=WAIT_HEADERS).json()["status"] == "succeeded"
    assert client.delete(model_path).status_code == 204
    assert client.get(f"{path}/predictions").text.count("\n") == 3_001


def run_batch(client, model_path, table, **options):
    request = {"dataset_id": upload_dataset(client, table), **options}
    job = client.post(f"{model_path}/batch", json=request, headers=WAIT_HEADERS).json()
    assert job.get("status") == "succeeded", job
    return job["predictions"]


def test_kept_csv_values_keep_their_spelling(client, model_path):
    table = "id,x0,price,x1\n007,1,1.50,2\n12345678901234567890,-1,NA,0\n"
    url = run_batch(client, model_path, table, keep=["id", "price"])["url"]
    header, first, second = client.get(url).text.split()
    assert header == "row,id,price,prediction,probability_a,probability_b"
    assert first.startswith("1,007,1.50,") and second.startswith("2,12345678901234567890,NA,")

    path = f"{model_path}/predict?keep=id&keep=price"
    direct = client.post(path, content=table, headers={"Accept": "text/csv"})
    assert direct.content == client.get(url).content
    assert client.post(path, content=table).json()["kept"]["price"] == ["1.50", "NA"]
    numbered = run_batch(client, model_path, table, row_numbers=True)["url"]
    assert client.get(numbered).text.startswith("row,prediction,")


def test_kept_parquet_values_keep_their_type(client, model_path):
    frame = pl.DataFrame(
        {
            "id": [2**62 + 1, None],
            "day": [date(2026, 1, 2), None],
            "time": [datetime(2026, 1, 2, 3, tzinfo=UTC), None],
            "x0": pl.Series([1.5, -1], dtype=pl.Float32),
            "x1": pl.Series([1, 2], dtype=pl.Int8),
        }
    )
    frame.write_parquet(table := io.BytesIO())
    options = {"keep": frame.columns, "coverage": 0.8, "explain": True}
    url = run_batch(client, model_path, table.getvalue(), **options)["url"]
    output = pl.read_parquet(client.get(url, headers=PARQUET).content)
    assert output[frame.columns].schema == frame.schema and output[frame.columns].equals(frame)

    request = {"url": f"{model_path}/predict", "params": options, "content": table.getvalue()}
    assert pl.read_parquet(client.post(**request, headers=PARQUET).content).equals(output)
    expected = client.post(**request).json()
    assert output["set"].to_list() == expected["sets"]
    assert expected["kept"]["id"] == [2**62 + 1, None]


def test_kept_json_values_are_echoed(client, model_path):
    records = [{"id": " 007", "x0": 1, "x1": 2.5}, {"id": {"a": 1}, "x0": None, "x1": 3}]
    path = f"{model_path}/predict?keep=id"
    assert client.post(path, json={"records": records}).json()["kept"] == {"id": [" 007", {"a": 1}]}
    assert client.post(path, json={"records": records}, headers=PARQUET).status_code == 200
    response = client.post(f"{model_path}/predict?keep=x1", json={"X": [[1, 2], [3, None]]})
    assert response.json()["kept"] == {"x1": [2, None]}
    assert "'id'" in assert_problem(client.post(path, json={"X": [[1, 2]]}), 422)["detail"]


def test_rows_stay_aligned_across_chunks(client, model_path):
    frame = pl.DataFrame(np.random.default_rng(0).integers(9, size=(90_000, 40)))
    frame = frame.rename({"column_0": "x0", "column_1": "x1"}).with_row_index("id", 1)
    file = run_batch(client, model_path, frame.write_csv() + "90001,NA" + ",1" * 39, keep=["id"])
    output = pl.read_csv(client.get(file["url"]).content)
    assert output["row"].to_list() == output["id"].to_list() == [*range(1, 90_002)]
    direct = client.post(f"{model_path}/predict", content=frame["x0", "x1"].write_csv()).json()
    assert output["prediction"].to_list()[:-1] == direct["predictions"]
    messages = {notice["code"]: notice["message"] for notice in file["notices"]}
    assert "to 90,001: " in messages["missing_imputed"]


def test_out_of_fold_predictions_as_parquet(client):
    path = f"/v1/jobs/{run_job(client, {'data': make_noisy_rows(60, 2, seed=0)})['id']}/predictions"
    frame = pl.read_parquet(client.get(path, headers=PARQUET).content)
    assert frame.equals(pl.read_csv(client.get(path).content))


def test_skipped_lines_are_counted_in_row_numbers(client, model_path):
    table = "x0,x1\n1,2\n\n3,4\n"
    assert client.post(f"{model_path}/predict", content=table).json()["rows"] == [1, 3]
    assert "rows" not in client.post(f"{model_path}/predict", json={"X": [[1, 2]]}).json()
    url = run_batch(client, model_path, table, row_numbers=True)["url"]
    assert pl.read_csv(client.get(url).content)["row"].to_list() == [1, 3]
