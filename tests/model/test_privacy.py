"""A model, its result, its report and its notices reveal no free text and no rare category."""

import io
import zipfile

import numpy as np
import pytest

from riskhull.inspection.background import Background
from riskhull.inspection.column_kinds import get_column_kinds
from riskhull.methods import METHODS
from riskhull.preprocessing.embeddings import SETTING
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.report import render_report
from riskhull.tables.sources import as_table
from tests.support.inspection import fit_single_threaded

MARKER = "zqxmarker"


def make_marked_table(n_rows):
    """Texts of which a third repeat, and over 100 categories with a few rows each."""
    rng = np.random.default_rng(0)
    y, words = rng.integers(2, size=n_rows), np.array(["bill", "card", "late", "fee", "app"])
    notes = [
        f"{' '.join(rng.choice(words, 4))} {'good' if label else 'poor'} {MARKER}note{row}"
        for row, label in enumerate(y)
    ]
    notes[: n_rows // 3] = [
        f"{MARKER} the same complaint again {label}" for label in y[: n_rows // 3]
    ]
    emails = [f"{MARKER}{code}@example.com" for code in rng.permutation(n_rows) % 120]
    return {"note": notes, "email": emails, "income": rng.lognormal(10, 1, n_rows).round(2)}, y


@pytest.mark.parametrize("name", METHODS)
def test_markers_appear_in_no_output(name, monkeypatch):
    monkeypatch.setenv(SETTING, "none")
    (X, y), task = make_marked_table(240), METHODS[name].tasks[0]
    options = {"text": ["note"], "categorical": ["email"], "segment_columns": ["email"]}
    fitted = fit_single_threaded(METHODS[name](task=task, **options), X, y)
    shifted = {"note": ["late fee"] * 30, "email": ["a@b.c"] * 30, "income": [1e12] * 30}
    outputs = [
        fitted.result_.model_dump_json(),
        render_report(fitted.result_, fitted.model_),
        fitted.model_.predict(shifted).model_dump_json(),
        fitted.model_.drift(shifted).model_dump_json(),
        fitted.model_.drift({k: [v[-1]] * 99 for k, v in X.items()}).model_dump_json(),
    ]
    assert "90% of the training rows" in outputs[2]
    for extreme in (min(X["income"]), max(X["income"])):
        assert f"{extreme:.6g}" not in outputs[2] + outputs[3]
    assert MARKER not in "".join(outputs).lower()
    with zipfile.ZipFile(io.BytesIO(fitted.model_.to_bytes())) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not any(MARKER.encode(encoding) in content for encoding in ("utf-8", "utf-32-le"))
    kinds = {each.kind for scenario in fitted.model_.scenarios for each in scenario.predictors}
    if "kernel" in kinds or name == "robust_ridge":
        assert fitted.model_.stores_training_rows == ("kernel" in kinds)


@pytest.mark.parametrize("n_rows", [4, 20, 64, 500])
def test_background_holds_no_training_number(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 5))
    encoder = TableEncoder.fit(table := as_table(X), standardize=True)
    numbers = Background.fit(encoder.parse(table), get_column_kinds(encoder)).numbers
    assert not np.isin(numbers, X).any()
    assert numbers.mean(axis=1) == pytest.approx(X.mean(axis=0))
