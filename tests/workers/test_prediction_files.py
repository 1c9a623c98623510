"""The CSV and Parquet writers, checked with independent readers."""

import csv
import io
from datetime import date
from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from riskhull import Auto
from riskhull.core.result import Prediction
from workers.predictions.columns import get_prediction_columns
from workers.predictions.files import format_blocks
from workers.predictions.parquet_writer import convert_out_of_fold_csv
from workers.tasks import fitting

X = np.random.default_rng(0).normal(size=(45, 2))


def parse_csv(content):
    return list(csv.reader(io.StringIO(content.decode(), newline="")))


@pytest.mark.parametrize("y", [['=a,"b"', "line\nbreak", "é"] * 15, X[:, 0] > 0, X[:, 0] * 1e-7])
def test_out_of_fold_files_hold_the_exact_predictions(y, monkeypatch):
    monkeypatch.setattr(fitting, "BLOCK_VALUE_COUNT", 20)
    out_of_fold = Auto().fit(X, y).out_of_fold_
    expected, content = out_of_fold.prediction, fitting.format_out_of_fold_csv(out_of_fold)
    convert_out_of_fold_csv(io.BytesIO(content), expected.classes or (), file := io.BytesIO())

    frame = pl.read_parquet(file.getvalue())
    assert frame.columns == parse_csv(content)[0]
    assert frame["row"].to_list() == out_of_fold.rows.tolist()
    assert frame["prediction"].to_list() == expected.predictions
    if expected.classes:
        assert frame[:, 2:].to_numpy().tolist() == expected.probabilities


def test_kept_values_are_copied_exactly():
    kept = {
        "id": pa.array([2**62 + 1, None]),
        "text": pa.array(['a,"b"', "-1,5"]),
        "=formula": pa.array(["=1+1", "-2+3"]),
        "day": pa.array([date(2026, 1, 2), None]),
        "time": pa.array([1, None], pa.timestamp("ns")),
        "price": pa.array([Decimal("1.50"), None]),
        "ratio": pa.array([0.1, None], pa.float32()),
        "prediction": pa.array([[1, 2], None]),
    }
    groups = get_prediction_columns(Prediction(predictions=[1.5, 2], notices=[]), [1, 2], kept)

    header, first, second = parse_csv(format_blocks([groups], "csv"))
    assert header[:4] + header[-2:] == [
        "row",
        "id",
        "text",
        "'=formula",
        "input_prediction",
        "prediction",
    ]
    assert first[1:5] == [str(2**62 + 1), 'a,"b"', "'=1+1", "2026-01-02"]
    assert first[5:9] == ["1970-01-01 00:00:00.000000001", "1.50", "0.1", "[1,2]"]
    assert second[:5] == ["2", "", "-1,5", "'-2+3", ""]
    frame = pl.read_parquet(format_blocks([groups, groups], "parquet"))
    assert len(frame) == 4
    for series, array in zip(frame[:2, 1:-1], kept.values(), strict=True):
        assert series.equals(pl.Series(array), check_dtypes=True)


def test_csv_escapes_spreadsheet_formulas():
    def write_rows(**fields):
        columns = get_prediction_columns(Prediction(**fields, notices=[]))
        return parse_csv(format_blocks([columns], "csv"))

    labels = ["=1+1", "@x", "-1", "-a", "a,b"]
    rows = write_rows(predictions=labels, classes=labels, probabilities=[[0.2] * 5] * 5)
    assert [row[0] for row in rows] == ["prediction", "'=1+1", "'@x", "-1", "'-a", "a,b"]
    rows = write_rows(predictions=[-1.5], intervals=[[-2, 0]])
    assert rows == [["prediction", "low", "high"], ["-1.5", "-2.0", "0.0"]]
