import numpy as np
import pytest

from riskhull import Auto, InputError, Model, RobustRidge
from riskhull.methods import METHODS
from riskhull.model.scenario import ScenarioModel
from tests.support import inspection
from tests.support.estimators import make_fast_estimator
from tests.support.inspection import (
    compute_contributions,
    compute_exact_shapley,
    fit_single_threaded,
    get_background,
)


def assert_contributions_sum_to_output(response):
    expected = response.predictions
    if response.classes:
        pairs = zip(response.probabilities, response.predictions, strict=True)
        expected = [row[response.classes.index(label)] for row, label in pairs]
    sums = np.add(response.base, [sum(item.values()) for item in response.contributions])
    assert sums == pytest.approx(expected, rel=1e-10, abs=1e-12)


@pytest.mark.parametrize("name", METHODS)
def test_contributions_are_within_five_percent_of_exact_shapley_values(name):
    rng = np.random.default_rng(0)
    X, y = inspection.make_interactions(200, 8, rng)
    X[:, 6] = X[:, 6] > 0
    task = METHODS[name].tasks[0]
    model = fit_single_threaded(
        make_fast_estimator(name, task=task), X, y > 0 if task == "classification" else y
    ).model_
    truth = np.array([compute_exact_shapley(model, get_background(model), row) for row in X[:2]])
    assert (
        inspection.compute_relative_errors(compute_contributions(model, X[:2]), truth).max() < 0.05
    )
    assert_contributions_sum_to_output(model.predict(X[:2], explain=True))


@pytest.mark.parametrize("width", [1, 3, 12, 100])
def test_linear_contributions_equal_slopes_times_centered_values(width, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(512, width))
    fitted = fit_single_threaded(
        RobustRidge(), X, X @ rng.normal(size=width) + rng.normal(size=512) - 200
    )
    slopes, scored = np.array(list(fitted.result_.coefficients.values())), []
    scores = ScenarioModel.predict_scores
    monkeypatch.setattr(
        ScenarioModel,
        "predict_scores",
        lambda self, rows: scored.append(len(rows)) or scores(self, rows),
    )
    actual = compute_contributions(fitted.model_, X[:1])[0]
    assert actual == pytest.approx(slopes * (X[0] - X.mean(axis=0)), abs=1e-6)
    assert sum(scored) <= fitted.model_.estimate_explanation_cost() + 1


@pytest.fixture(scope="module")
def mixed_type_case():
    rng = np.random.default_rng(0)
    X = inspection.make_mixed_table(300, rng)
    y = np.where(X.review.str.contains("bal"), 0, 1 + (X.colour == "red"))
    return fit_single_threaded(
        Auto(preset="fast"), X, np.array(["a", "b", "c"])[y]
    ).model_, inspection.make_mixed_table(4, rng, later=90)


def test_contributions_are_keyed_by_input_column(mixed_type_case):
    model, new = mixed_type_case
    new = new.assign(colour="red", review="bel ben ber bes bil bin", brand="unheard of")
    response = model.predict(new, explain=True)
    assert_contributions_sum_to_output(response)
    for effects in response.contributions:
        assert list(effects) == model.encoder.columns
        assert max(effects, key=effects.get) in ("colour", "review")


def test_contributions_are_independent_of_batch_and_serialization(mixed_type_case):
    model, new = mixed_type_case
    together = compute_contributions(model, new)
    assert (together == compute_contributions(Model.from_bytes(model.to_bytes()), new)).all()
    assert together[2:3] == pytest.approx(compute_contributions(model, new[2:3]), abs=1e-7)
    (_, block) = model.parse_rows(new).split_blocks(2)
    effects = model.predict_parsed(block, explain=True).contributions[0]
    assert together[2] == pytest.approx(list(effects.values()), abs=1e-7)
    assert model.predict(new[:0], explain=True).contributions == []


def test_each_row_is_explained_in_its_own_scenario():
    rng = np.random.default_rng(0)
    patient, x = np.arange(400) // 8, rng.normal(size=400)
    y = x + 3 * rng.normal(size=50)[patient] + 0.2 * rng.normal(size=400)
    model = fit_single_threaded(
        Auto(preset="fast"), {"patient_id": [f"p{i}" for i in patient], "x": x}, y
    ).model_
    response = model.predict({"patient_id": ["p3", "new"], "x": [1.0, 1.0]}, explain=True)
    assert response.scenarios == ["like_training", "new_groups"]
    assert [item["patient_id"] == 0 for item in response.contributions] == [False, True]
    assert_contributions_sum_to_output(response)


def test_a_threshold_changes_the_class_that_is_explained():
    X, y = inspection.make_interactions(100, 6, np.random.default_rng(0))
    assert_contributions_sum_to_output(
        fit_single_threaded(Auto(preset="fast"), X, y > 0.5).model_.predict(
            X[:3], explain=True, threshold=0.01
        )
    )


def test_model_without_profile_predicts_but_rejects_explain_and_drift(mixed_type_case):
    model, new = mixed_type_case
    old = model.model_copy(update={"profile": None})
    assert old.predict(new).predictions == model.predict(new).predictions
    with pytest.raises(InputError, match="fit it again"):
        old.predict(new, explain=True)
    with pytest.raises(InputError, match="fit it again"):
        old.drift(new)
