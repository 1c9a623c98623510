import numpy as np
import pandas as pd
import pytest

from riskhull import Auto, InputError, RobustRidge
from riskhull.inspection.promotion import challenge
from tests.support.inspection import fit_single_threaded


def make_table(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "weak"])
    X["colour"] = rng.choice(["red", "green"], n)
    return X, (X.a + X.b + 0.2 * X.weak + rng.normal(size=n) / 2).rename("price")


def fit_and_challenge(estimator, X, y, incumbent):
    return challenge(fit_single_threaded(estimator, X, y), X, y, incumbent)


@pytest.fixture(scope="module")
def old_model():
    X, y = make_table(400)
    return fit_single_threaded(RobustRidge(ignore=["weak"]), X[:200], y[:200]).model_


def test_a_worse_model_is_seldom_promoted_and_a_better_one_usually():
    worse = better = 0
    for seed in range(16):
        X, y = make_table(500, seed)
        full, partial = RobustRidge(), RobustRidge(ignore=["weak"])
        worse += fit_and_challenge(
            partial, X, y, fit_single_threaded(full, X[:150], y[:150]).model_
        ).promoted
        better += fit_and_challenge(
            full, X, y, fit_single_threaded(partial, X[:150], y[:150]).model_
        ).promoted
    assert worse <= 1 and better >= 11


def test_training_rows_match_despite_order_case_and_precision(old_model):
    X, y = make_table(400)
    X = X.assign(colour=X.colour.str.upper(), a=X.a.astype("float32"), b=X.b.map("{:.6f}".format))
    X = X.assign(row_id=np.arange(400) + 7000, more=np.sin(np.arange(400))).iloc[::-1, ::-1]
    y = y[::-1].mask(y.index[::-1] >= 390)
    decision = fit_and_challenge(RobustRidge(), X, y, old_model)
    assert abs(decision.n_rows - 190) <= 1
    assert decision.comparison.difference.value < 0
    assert "needs more columns: 'more', 'weak'" in decision.reason


def test_too_few_unseen_rows_prevent_comparison(old_model):
    X, y = make_table(400)
    decision = fit_and_challenge(RobustRidge(), X[:210], y[:210], old_model)
    assert not decision.promoted and decision.comparison is None
    assert "too few fresh rows" in decision.reason and "10 of the 210" in decision.reason


def test_incumbent_training_rows_are_excluded():
    X, y = make_table(500)
    incumbent = fit_single_threaded(Auto(preset="fast", ignore=["b"]), X[:350], y[:350]).model_
    decision = fit_and_challenge(RobustRidge(), X, y, incumbent)
    assert decision.promoted and decision.n_rows == 150


def test_relabelled_rows_count_as_unseen():
    X, y = make_table(200)
    incumbent = fit_single_threaded(RobustRidge(), X, y[::-1].to_numpy()).model_
    decision = fit_and_challenge(RobustRidge(), X, y, incumbent)
    assert decision.promoted and "changed targets" in decision.reason


def test_rows_that_repeat_by_chance_still_count():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (600, 3))
    y = X @ [1, 1, 1] + rng.normal(size=600) / 2
    incumbent = fit_single_threaded(RobustRidge(ignore=["x0"]), X[:300], y[:300]).model_
    decision = fit_and_challenge(RobustRidge(), X[300:], y[300:], incumbent)
    assert decision.promoted and decision.n_rows == 300


def test_rows_of_known_groups_are_excluded():
    X, y = make_table(600)
    X["who"] = np.arange(600) // 6
    early = (X.who < 50) & (X.index % 2 == 0)
    incumbent = fit_single_threaded(RobustRidge(group_column="who"), X[early], y[early]).model_
    assert fit_and_challenge(RobustRidge(group_column="who"), X, y, incumbent).n_rows == 300


def test_rows_within_incumbent_training_period_are_excluded():
    X, y = make_table(400)
    X["day"] = pd.date_range("2024-01-01", periods=400)
    incumbent = fit_single_threaded(RobustRidge(time_column="day"), X[:301:2], y[:301:2]).model_
    assert fit_and_challenge(RobustRidge(time_column="day"), X, y, incumbent).n_rows == 99


def test_comparison_uses_new_metric_and_allows_new_class():
    X, y = make_table(500)
    labels = pd.cut(y, [-np.inf, 0, 1.5, np.inf], labels=["low", "mid", "high"]).astype(str)
    incumbent = fit_single_threaded(
        Auto(preset="fast"), X[:150], labels[:150].replace("high", "mid").str.title()
    ).model_
    decision = fit_and_challenge(
        Auto(preset="fast", metric="balanced_accuracy"), X[150:], labels[150:], incumbent
    )
    assert decision.promoted and decision.comparison.difference.low > 0
    assert "more classes: 'high'" in decision.reason

    others = fit_and_challenge(Auto(preset="fast"), X[:60], labels[:60].str[0], incumbent)
    assert not others.promoted and "other classes" in others.reason


@pytest.mark.parametrize(
    ("change", "fragment"),
    [
        (
            lambda X, y, old_model: (X, y.rename("cost"), old_model),
            "another target: 'price', not 'cost'",
        ),
        (
            lambda X, y, old_model: (X, y > 0, old_model),
            "as regression, and the new one as classification",
        ),
        (lambda X, y, old_model: (X.drop(columns="b"), y, old_model), "needs the column(s) 'b'"),
        (
            lambda X, y, old_model: (X, y, old_model.model_copy(update={"profile": None})),
            "fit it again",
        ),
    ],
)
def test_incomparable_models_report_reason(old_model, change, fragment):
    decision = fit_and_challenge(Auto(preset="fast"), *change(*make_table(60, seed=1), old_model))
    assert not decision.promoted and decision.comparison is None and fragment in decision.reason


def test_table_other_than_training_table_is_rejected(old_model):
    X, y = make_table(60, seed=1)
    with pytest.raises(InputError, match="fitted on"):
        challenge(fit_single_threaded(RobustRidge(), X, y), X[:40], y[:40], old_model)


def test_classifiers_are_compared_by_log_loss_unless_a_metric_is_named():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2100, 8))
    y = rng.random(2100) < 0.2 / (1 + np.exp(2 - 2 * X[:, 0]))
    y[:2] = True
    incumbent = Auto(preset="fast").fit(X[:100, 1:], y[:100]).model_
    X = np.column_stack([X[:, 1:], X[:, 0]])
    default, named = (
        challenge(Auto(preset="fast", metric=metric).fit(X, y), X, y, incumbent)
        for metric in (None, "error_rate")
    )
    assert default.promoted and default.comparison.difference.metric == "log_loss"
    assert not named.promoted and named.comparison.difference.metric == "error_rate"
