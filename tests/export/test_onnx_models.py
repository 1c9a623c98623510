"""Whole exported models agree with `Model.predict` in onnxruntime."""

import json
import zipfile
from pathlib import Path

import numpy as np
import onnx
import polars as pl
import pytest

pytest.importorskip("onnxruntime")

import riskhull
from riskhull.methods import METHODS
from tests.stored.record import ARCHIVES
from tests.support.estimators import make_fast_estimator
from tests.support.onnx_runner import build_feeds, measure_disagreement, open_session
from tests.support.scenario_tables import TABLE_CASES

EXAMPLES = Path(__file__).parents[2] / "examples"


def assert_agrees(model, X):
    assert model.export_formats == ["riskhull", "onnx"]
    content = model.to_onnx()
    onnx.checker.check_model(content, full_check=True)
    session = open_session(content)
    error, mismatch_count = measure_disagreement(session, model, X)
    assert error < 1e-4 and mismatch_count == 0
    return session


def make_table(row_count, seed=0):
    """Rows with missing values, and a latent target. Other seeds have unseen categories."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, row_count)) * (1 + seed)
    codes = rng.zipf(1.5, row_count) % 40
    X = pl.DataFrame(
        {
            "a": np.where(rng.random(row_count) < 0.1, np.nan, a),
            "b": b,
            "kind": [f"kind {code}" if code != 3 else None for code in codes],
            "side": rng.choice(["left", "right", "middle"][: 2 + seed], row_count),
        }
    )
    return X, np.sin(2 * a) + a * b + codes % 2 + 0.3 * rng.normal(size=row_count)


TARGETS = {
    "regression": lambda latent: latent,
    "binary": lambda latent: latent > 0.5,
    "multiclass": lambda latent: np.array(["low", "mid", "high"])[np.digitize(latent, [0, 1])],
}


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        (name, kind)
        for name, method in METHODS.items()
        for kind in TARGETS
        if ("regression" if kind == "regression" else "classification") in method.tasks
    ],
)
def test_every_method_and_task(name, kind):
    X, latent = make_table(120)
    model = make_fast_estimator(name).fit(X, TARGETS[kind](latent)).model_
    assert_agrees(model, pl.concat([X, make_table(200, seed=1)[0]]))


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "mae"},
        {"metric": "rmsle"},
        {"metric": "poisson_deviance"},
        {"metric": "tweedie_deviance"},
        {"exposure_column": "years"},
        {"quantile": 0.9},
        {"quantile": 0.2, "time_column": "day"},
        {"metric": "f1", "task": "classification"},
        {"costs": {"7": {"3": 9}}, "task": "classification"},
    ],
    ids=str,
)
def test_decision_rules(options):
    X, latent = make_table(200)
    X = X.with_columns(day=np.datetime64("2024-01-01") + np.arange(200) // 2)
    X = X.with_columns(years=np.linspace(0.5, 3, 200))
    y = np.where(latent > 1, 7, 3) if "task" in options else np.exp(latent / 2)
    model = make_fast_estimator("auto", **options).fit(X, y).model_
    assert_agrees(model, pl.concat([X, X.with_columns(pl.col("day").dt.offset_by("60d"))]))


@pytest.mark.parametrize("case", ["patients with an id", "patients without an id", "forty shops"])
def test_each_row_is_served_by_its_scenario(case):
    training, new_rows = TABLE_CASES[case].generate(300, np.random.default_rng(0))
    model = make_fast_estimator("auto").fit(training.drop("y"), training["y"]).model_
    rows = pl.concat([training, new_rows[:100]])
    assert set(model.predict(rows).scenarios) == {"like_training", "new_groups"}
    assert_agrees(model, rows)


@pytest.mark.parametrize("path", ARCHIVES, ids=lambda path: path.stem)
def test_models_of_earlier_formats(path):
    with zipfile.ZipFile(path) as archive:
        requests = [request for request, _ in json.loads(archive.read("exchanges.json"))]
        for name in (name for name in archive.namelist() if name.endswith(".model")):
            model = riskhull.Model.from_bytes(archive.read(name))
            url = f"{Path(name).stem}/predict"
            content = next(each["content"] for each in requests if url in each["url"])
            if not model.encoder.ngram_spans:
                assert_agrees(model, riskhull.read_table(content.encode()))


def test_interface_and_batch_sizes():
    X, y = riskhull.read_table(EXAMPLES / "churn.csv").split_target("churned")
    model = riskhull.DyadicClassifier().fit(X, y).model_
    session = assert_agrees(model, X)
    inputs = {node.name: (node.type, node.shape) for node in session.get_inputs()}
    assert list(inputs) == X.names
    assert inputs["age"] == ("tensor(double)", ["N", 1])
    assert inputs["plan"] == ("tensor(string)", ["N", 1])
    assert [node.name for node in session.get_outputs()] == ["predictions", "probabilities"]
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["no", "yes"]
    for row_count in (0, 1):
        feeds = {name: each[:row_count] for name, each in build_feeds(session, model, X).items()}
        assert [each.shape for each in session.run(None, feeds)] == [(row_count,), (row_count, 2)]


def test_column_names_do_not_collide_with_generated_names():
    X, latent = make_table(60)
    X.columns = ["_0", "_1", "größe / m²", "_a"]
    assert_agrees(riskhull.RobustRidge().fit(X, latent).model_, X)


def test_free_text_is_refused_with_its_cause():
    X, y = riskhull.read_table(EXAMPLES / "tickets.csv").split_target("team")
    model = riskhull.DyadicClassifier().fit(X, y).model_
    assert model.export_formats == ["riskhull"]
    with pytest.raises(riskhull.InputError, match="free text in 'message'"):
        model.to_onnx()


def test_forecast_is_refused_with_its_cause():
    X, y = riskhull.read_table(EXAMPLES / "sales.csv").split_target("loaves")
    model = make_fast_estimator("auto", horizon=3).fit(X, y).model_
    assert model.export_formats == ["riskhull"]
    with pytest.raises(riskhull.InputError, match="A forecast model cannot be exported"):
        model.to_onnx()


def test_column_with_the_name_of_an_output_is_refused():
    X, latent = make_table(60)
    model = riskhull.RobustRidge().fit(X.rename({"b": "predictions"}), latent).model_
    assert model.export_formats == ["riskhull"]
    with pytest.raises(riskhull.InputError, match="'predictions' cannot name an input"):
        model.to_onnx()
