"""Detection may change the splits, but must not take information from the model."""

import numpy as np
import polars as pl
import pytest

from riskhull import Auto, Model, RobustRidge
from tests.model_selection.test_scenarios import detect, generate


@pytest.mark.parametrize("name", ["months_as_member", "active_user", "lines_of_code"])
@pytest.mark.parametrize("seed", range(3))
def test_measurement_is_not_an_entity(name, seed):
    rng = np.random.default_rng(seed)
    count = np.exp(rng.normal(2.5, 0.8, size=1200)).round().astype(int)
    y = rng.random(1200) < 1 / (1 + np.exp(5 - 2 * np.log1p(count)))
    related = count * np.exp(0.01 * rng.normal(size=1200))
    rows, detected = detect(pl.DataFrame({name: count, "z": related + (count % 2), "y": y}))
    assert not detected and rows.schema[name].type == "number"


def test_repeated_titles_keep_their_words():
    rng = np.random.default_rng(0)
    words = np.array([[f"{stem}{letter}" for letter in "abcdefgh"] for stem in ("oven", "phone")])
    filler = np.array([f"model{a}{b}" for a in "abcdefgh" for b in "abcdefgh"])
    y = rng.integers(2, size=500)
    titles = [" ".join([rng.choice(words[label]), *rng.choice(filler, 4)]) for label in y]
    table = pl.DataFrame({"title": titles, "mass": rng.random(500), "y": y})
    train = table[rng.integers(300, size=600)].with_columns(price=rng.normal(size=600))
    rows, detected = detect(train, repeated_rows="independent")
    assert detected == [("new_groups", "title")] and rows.schema["title"].type == "text"
    fitted = Auto(preset="fast").fit(train.drop("y"), train["y"])
    assert fitted.score(table[300:].with_columns(price=0.0), y[300:]) > 0.95


def test_unnamed_numeric_entity_stays_a_number_and_is_routed_by_value():
    train, new = generate("patients under another name")
    model = Model.from_bytes(Auto(preset="fast").fit(train.drop("y"), train["y"]).model_.to_bytes())
    assert model.encoder.input_schema["who"].type == "number"
    scenarios = model.predict(pl.concat([train[:3], new[:3]])).scenarios
    assert scenarios == ["like_training"] * 3 + ["new_groups"] * 3


@pytest.mark.parametrize("name", ["customer_no", "Order Number", "SR_NO", "key"])
def test_id_assigned_after_sorting_by_target_is_dropped(name):
    rng = np.random.default_rng(0)
    X = {name: 10_000 + rng.integers(1, 8, size=300).cumsum(), "x": rng.normal(size=300)}
    fitted = Auto(preset="fast").fit(X, np.sort(rng.integers(2, size=300)))
    assert fitted.model_.encoder.columns == ["x"]
    assert fitted.result_.diagnostics.risk_estimate.value > 0.35


def test_increasing_id_orders_a_drifting_table():
    table = generate("random walk")[0].drop("day")
    keys = np.random.default_rng(0).integers(1, 9, size=len(table)).cumsum()
    assert detect(table.with_columns(key=keys))[1] == [("later_rows", "key")]


def test_sorted_measurement_stays_a_feature():
    rng = np.random.default_rng(0)
    area = np.unique(np.exp(rng.normal(9, 0.7, size=300)).astype(int))
    X = {"area": area, "x": rng.normal(size=len(area))}
    fitted = RobustRidge().fit(X, 3.0 * area)
    assert fitted.predict({"area": [9000], "x": [0]}) == pytest.approx(27_000, rel=0.01)


@pytest.mark.parametrize("start", [0.5, 10])
def test_evenly_spaced_dose_stays_a_feature(start):
    dose = start + 2 * np.arange(150)
    X = {"dose": dose, "x": np.random.default_rng(0).normal(size=150)}
    assert "dose" in RobustRidge().fit(X, 3.0 * dose + X["x"]).model_.encoder.columns


def test_similar_rows_with_different_targets_are_not_called_copies():
    rng = np.random.default_rng(0)
    source = np.arange(600) // 4
    X = rng.normal(size=(150, 6))[source] + 0.01 * rng.normal(size=(600, 6))
    y = rng.normal(size=150)[source] + 0.6 * rng.normal(size=600)
    rows, detected = detect(pl.DataFrame(X).with_columns(y=y))
    assert rows.splitter.is_iid and detected == [("new_groups", None)]
    assert "repeated_rows" not in {notice.code for notice in rows.notices}


def test_confidence_changes_only_intervals():
    rng = np.random.default_rng(0)
    shops, x = rng.integers(40, size=400), rng.normal(size=400)
    X = {"shop_id": shops, "x": x}
    y = x + 0.45 * rng.normal(size=40)[shops] + rng.normal(size=400)
    narrow, wide = (RobustRidge(confidence=level).fit(X, y) for level in (0.5, 0.9999))
    assert len(narrow.model_.scenarios) == len(wide.model_.scenarios) == 2
    assert np.array_equal(narrow.predict(X), wide.predict(X))
    first, second = (fit.result_.diagnostics.risk_estimate for fit in (narrow, wide))
    assert first.value == second.value and second.low < first.low
