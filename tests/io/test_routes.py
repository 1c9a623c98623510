"""File reading through each route of a running service."""

import gzip
import io
from pathlib import Path

import pytest
import xlsxwriter

from riskhull.core import limits

PLAIN_CSV = (Path(__file__).parents[2] / "examples" / "seeds.csv").read_text()
GERMAN_CSV = ("Saatgut für 2024\n\n" + PLAIN_CSV.translate(str.maketrans(",.", ";,"))).encode(
    "cp1252"
)


def post_fit(client, body, **query):
    return client.post("/v1/fit", content=body, params={"target": "variety", **query})


def fit_without_last_rows(client, body):
    """Return the model's path. `evaluate` refuses a table of only training rows."""
    lines = (body.encode() if isinstance(body, str) else body).splitlines(keepends=True)
    return f"/v1/models/{post_fit(client, b''.join(lines[:-20])).json()['result']['model_id']}"


def test_localized_csv_gives_equal_results_on_every_route(client):
    results = []
    for body in (PLAIN_CSV, GERMAN_CSV):
        model = fit_without_last_rows(client, body)
        columns = client.post("/v1/datasets", content=body).json()["columns"]
        predicted = client.post(f"{model}/predict", content=body).json()
        evaluated = client.post(f"{model}/evaluate", content=body).json()
        types = [column["type"] for column in columns]
        results.append((types, predicted["probabilities"], evaluated["risk_estimate"]))
    assert results[0] == results[1]
    assert results[0][0] == ["number", "number", "number", "category"]


def test_markup_and_formulas_are_escaped(client):
    body = (
        PLAIN_CSV.replace("amber", "<script>").replace("durum", "=1+1").replace("mass_mg", "<img>")
    )
    job = post_fit(client, body).json()
    page = client.get(f"/v1/jobs/{job['id']}/report").text
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "<img>" not in page
    path = f"/v1/models/{job['result']['model_id']}/predict"
    assert "=1+1" in client.post(path, content=body).json()["predictions"]
    lines = client.post(path, content=body, headers={"Accept": "text/csv"}).text.splitlines()
    assert any("=1+1" in line for line in lines[1:])
    assert not any(cell.strip('"').startswith("=") for line in lines for cell in line.split(","))


@pytest.mark.parametrize(
    ("rows", "pointer"),
    [("[[1], [NaN]]", "/data/X/1/0"), ("[[Infinity]]", "/data/X/0/0"), ("[[1], []]", "/data/X/1")],
)
def test_invalid_json_row_error_has_pointer(client, rows, pointer):
    body = f'{{"data": {{"X": {rows}, "y": [0, 1]}}}}'
    response = client.post("/v1/jobs", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code == 422
    assert response.json()["errors"][0]["pointer"] == pointer


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (
            gzip.compress(b"a,variety\n" + b"1,2\n" * (limits.MAX_ROWS + 1), 1),
            413,
            "5,000,000 rows",
        ),
        ("a," * limits.MAX_COLUMNS + "variety\n", 413, "10,000 columns"),
        ("a,variety\n" + "".join(f"{i},c{i // 3}\n" for i in range(3300)), 422, "limit is 1,000"),
        ('[{"a":' + "[" * 10**6, 422, "depth limit"),
        (PLAIN_CSV.replace("variety", "varietal"), 422, "Did you mean 'varietal'"),
        (PLAIN_CSV.partition("\n")[2], 422, "no header row"),
    ],
    ids=["rows", "columns", "classes", "nesting", "target", "header"],
)
def test_error_response_has_status_and_cause(client, body, status, message):
    response = post_fit(client, body)
    assert response.status_code == status
    assert message in response.json()["detail"]


def write_xlsx(text):
    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"in_memory": True, "strings_to_numbers": True}) as book:
        for name, lines in (("Old", text.splitlines()[:9]), ("New", text.splitlines())):
            sheet = book.add_worksheet(name)
            for index, line in enumerate(["Seeds", "", *lines]):
                sheet.write_row(index, 0, line.split(","))
    return output.getvalue()


def test_workbook_with_all_missing_row_works_on_every_route(client):
    header, first, rest = PLAIN_CSV.split("\n", 2)
    with_missing_row = f"{header}\n{first}\n,,,\n{rest}"
    model = f"/v1/models/{post_fit(client, PLAIN_CSV).json()['result']['model_id']}"
    expected = client.post(f"{model}/predict", content=PLAIN_CSV).json()["predictions"]
    partial_model = fit_without_last_rows(client, PLAIN_CSV)
    for body, query in ((with_missing_row, {}), (write_xlsx(with_missing_row), {"sheet": "New"})):
        refitted = f"/v1/models/{post_fit(client, body, **query).json()['result']['model_id']}"
        predicted = client.post(f"{refitted}/predict", content=body, params=query).json()
        assert predicted["predictions"][:1] + predicted["predictions"][2:] == expected
        evaluated = client.post(f"{partial_model}/evaluate", content=body, params=query).json()
        assert evaluated["n_rows"] + evaluated["n_training_rows"] == 150
        assert client.post("/v1/datasets", content=body, params=query).json()["n_rows"] == 151
    for path in ("/v1/datasets", f"{model}/predict", f"{model}/evaluate"):
        response = client.post(path, content=PLAIN_CSV, params={"sheet": "New"})
        assert response.status_code == 422
        assert "`sheet` does not apply" in response.json()["detail"]
