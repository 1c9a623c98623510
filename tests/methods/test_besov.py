import threading
import time

import numpy as np
import polars as pl
import pytest

from riskhull import BesovClassifier, InputError, Model
from riskhull.core.runtime import Runtime
from riskhull.methods.besov import estimator
from tests.support.bayes_rules import RULES, BayesRule, label_checkerboard, label_mixed

THESIS_OPTIONS = {"basis": "daubechies", "order": 4, "spins": 1, "alphas": [1e-3]}


def make_classifier(**options):
    return BesovClassifier(**{"spins": 2, **options})


def get_notice_codes(model):
    return {notice.code for notice in model.result_.notices}


def find_by_name(items, name):
    return next(item for item in items if item.name == name)


@pytest.fixture(scope="module")
def noisy_board():
    rule = RULES["checkerboard, 6 noise columns"]
    X, y = rule.generate(0)
    return rule, X, BesovClassifier().fit(X, y)


def test_recovers_checkerboard_and_its_columns_among_noise(noisy_board):
    rule, _, model = noisy_board
    result = model.result_
    assert rule.compute_disagreement(model.predict) < 10
    assert result.details["duality_gap"] <= 1e-6
    assert result.details["fits"] == 8
    assert result.details["thesis_rates_apply"] is False
    assert {column.name for column in result.columns[:2]} == set(model.model_.input_names[:2])
    assert result.columns[0].share + result.columns[1].share > 0.9
    (energy,) = find_by_name(result.diagnostics.curves, "energy_by_level").series
    assert sum(energy.y) == pytest.approx(1)
    assert sum(energy.y[:4]) > 0.7


def test_serialized_model_gives_same_predictions(noisy_board):
    _, X, model = noisy_board
    loaded = Model.from_bytes(model.model_.to_bytes())
    extreme_rows = np.vstack([X[:50], X[:5] * 1e6, -X[:5]])
    assert loaded.predict(extreme_rows) == model.model_.predict(extreme_rows)


def test_thesis_rates_apply_to_thesis_estimator():
    X, y = RULES["jumps"].generate(0)
    model = BesovClassifier(**THESIS_OPTIONS).fit(X, y)
    bound = find_by_name(model.result_.diagnostics.bounds, "besov_oracle")
    assert model.result_.details["thesis_rates_apply"] is True
    assert (bound.guarantee, bound.value, bound.confidence) == ("up_to_constants", None, None)
    assert (bound.terms["s"], bound.terms["u"]) == (1.5, 1)
    assert bound.terms["implied_constant"] == pytest.approx(bound.terms["alpha"] * 500 ** (2 / 3))
    assert RULES["jumps"].compute_disagreement(model.predict) < 5


@pytest.mark.parametrize(
    ("change", "digits", "failing"),
    [
        ({"order": 2}, 9, "smoother"),
        ({"alphas": None}, 9, "fixed in advance"),
        ({"alphas": [1e-3, 1e-2]}, 9, "fixed in advance"),
        ({"spins": 2}, 9, "one fit"),
        ({}, 1, "density"),
    ],
)
def test_thesis_rates_do_not_apply_if_an_assumption_fails(change, digits, failing):
    X, y = RULES["jumps"].generate(0)
    result = BesovClassifier(**THESIS_OPTIONS | change).fit(X.round(digits), y).result_
    bound = find_by_name(result.diagnostics.bounds, "besov_oracle")
    (failed,) = [
        assumption.statement for assumption in bound.assumptions if assumption.status == "fails"
    ]
    assert failing in failed and result.details["thesis_rates_apply"] is False


@pytest.mark.parametrize(
    ("options", "gap"),
    [
        ({"penalty": "squared"}, 1e-6),
        ({"p": 1.5}, 1e-2),
        ({"p": 2, "q": 2, "penalty": "squared"}, 1e-2),
    ],
)
def test_other_norms_and_penalties_converge(options, gap):
    rule = RULES["checkerboard"]
    model = make_classifier(basis="haar", **options).fit(*rule.generate(1))
    assert model.result_.details["duality_gap"] <= gap
    assert rule.compute_disagreement(model.predict) < 15


def test_alphas_option_sets_candidates():
    result = (
        make_classifier(basis="hat", alphas=[1e-3, 10, 1e-3])
        .fit(*RULES["jumps"].generate(0))
        .result_
    )
    assert (result.n_candidates, result.hyperparameters["alpha"]) == (2, 1e-3)


def test_multiclass_fit_is_independent_of_thread_count():
    X = np.random.default_rng(0).random((400, 4))
    y = np.array(list("abcd"))[2 * (X[:, 0] > 0.3) + (X[:, 1] > 0.6)]
    before = threading.active_count()
    one, three = (
        make_classifier().fit(X[:300], y[:300], runtime=Runtime(threads=t)) for t in (1, 3)
    )
    assert threading.active_count() == before
    assert one.result_ == three.result_
    assert one.model_.to_bytes() == three.model_.to_bytes()
    assert one.score(X[300:], y[300:]) > 0.93


def test_row_weights_decide_between_conflicting_rows():
    rng = np.random.default_rng(0)
    X = rng.random((400, 1))
    heavy = rng.random(400) < 0.3
    y = (X[:, 0] > 0.5) == heavy
    model = make_classifier().fit(X, y, sample_weight=np.where(heavy, 20, 1))
    assert model.score(X, X[:, 0] > 0.5) > 0.9


def test_screening_does_not_bias_estimate_on_random_labels():
    estimates = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        model = make_classifier(seed=seed, spins=1).fit(
            rng.random((100, 150)), rng.permutation(100) % 2
        )
        estimates.append(model.result_.diagnostics.risk_estimate.value)
    assert np.median(estimates) > 0.42


@pytest.mark.parametrize(
    ("shape", "y"),
    [((6, 2), [0, 0, 1, 1, 2, 2]), ((41, 3), [0] * 20 + [1] * 20 + [2]), ((50, 600), [0, 1] * 25)],
)
@pytest.mark.parametrize("p", [1, 1.5])
def test_edge_case_tables_fit(shape, y, p):
    X = np.random.default_rng(0).normal(size=shape) + np.array(y)[:, None]
    model = make_classifier(p=p).fit(X, y)
    assert "not_converged" not in get_notice_codes(model)
    assert list(model.predict(X)) == list(model.classes_[model.predict_proba(X).argmax(axis=1)])


@pytest.mark.parametrize("options", [{}, {"p": 2}, {"basis": "daubechies"}, {"alphas": [1e12]}])
def test_feature_constant_in_a_fold_predicts_majority_class(options):
    model = make_classifier(**options).fit(0.5 + np.eye(30)[:, 29:], [0] * 10 + [1] * 20)
    assert set(model.predict(np.full((2, 1), 0.5))) == {1}


def test_class_absent_from_early_folds():
    x = np.random.default_rng(0).random(200)
    y = np.where((np.arange(200) > 170) & (x > 0.7), 2, x > 0.4)
    model = make_classifier(time_column="t").fit(pl.DataFrame({"x": x, "t": np.arange(200)}), y)
    assert list(model.predict(pl.DataFrame({"x": [0.1, 0.5], "t": [0, 0]}))) == [0, 1]


def test_large_table_is_fitted_in_subsets(monkeypatch):
    monkeypatch.setattr(estimator, "_MAX_FIT_ROWS", 400)
    rule, fractions = BayesRule(label_checkerboard, 3000, 4), []
    runtime = Runtime(threads=1, progress=lambda fraction, stage: fractions.append(fraction))
    model = make_classifier().fit(*rule.generate(0), runtime=runtime)
    details = model.result_.details
    assert (details["fits"], details["rows_per_fit"]) == (8, 400)
    assert details["duality_gap"] <= 1e-6
    assert "approximation" in get_notice_codes(model)
    assert rule.compute_disagreement(model.predict) < 10
    assert fractions == sorted(fractions)


def test_expired_budget_predicts_majority_class():
    X, y = BayesRule(label_mixed, 300, 20).generate(0)
    runtime = Runtime(started=time.monotonic() - 10)
    model = BesovClassifier(time_budget_s=1).fit(X, y, runtime=runtime)
    assert "time_budget" in get_notice_codes(model)
    assert len(set(model.predict(X))) == 1


@pytest.mark.parametrize("n_clock_reads", [12, 40, 90, 200])
def test_only_fully_validated_candidates_remain_at_any_deadline(monkeypatch, n_clock_reads):
    clock = iter(np.arange(1_000_000) / n_clock_reads * 100)
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    X, y = RULES["jumps"].generate(0)
    model = make_classifier(time_budget_s=100).fit(X, y, runtime=Runtime(threads=1, started=0))
    monkeypatch.undo()
    assert model.result_.n_candidates < 20
    assert model.result_.diagnostics.oracle.worst < 0.6
    assert model.score(X, y) >= 0.5


@pytest.mark.parametrize(
    ("options", "columns", "field"),
    [
        ({"basis": "daubechies"}, 6, "basis"),
        ({"basis": "daubechies"}, 3000, "basis"),
        ({"basis": "daubechies", "levels": 12}, 2, "basis"),
        ({"basis": "daubechies", "order": 10}, 3, "basis"),
        ({"q": 2}, 2, "q"),
        ({"p": 2.5}, 2, "p"),
        ({"smoothness": 0}, 2, "smoothness"),
        ({"task": "regression"}, 2, "task"),
    ],
)
def test_invalid_options_are_rejected_before_fitting(options, columns, field):
    X = np.random.default_rng(0).random((40, columns))
    with pytest.raises(InputError) as error_info:
        BesovClassifier(**options).plan(X, np.arange(40) % 2)
    assert error_info.value.field == field
