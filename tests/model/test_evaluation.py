"""`Model.evaluate` against a reference model or a column of predictions."""

import numpy as np
import pytest
from sklearn.metrics import mean_poisson_deviance, roc_auc_score

from riskhull import Auto, InputError
from tests.support.metrics import make_metric_data

X, RARE, PROBABILITIES = make_metric_data("classification", 3400, np.random.default_rng(0))
_, COUNTS, MEANS = make_metric_data("regression", 3400, np.random.default_rng(0))
LABELS, N = np.where(RARE, "fraud", "ok"), 400
NOISE = np.random.default_rng(1).random(len(X))


def make_table(rows, **columns):
    features = {f"x{index}": values for index, values in enumerate(X.T)} | columns
    return {name: np.asarray(values)[rows] for name, values in features.items()}


def fit_model(y, **options):
    return Auto(preset="fast", **options).fit(make_table(slice(N)), y[:N]).model_


def evaluate_against(model, y, column):
    return model.evaluate(
        make_table(slice(N, None), reference=column), y[N:], against_column="reference"
    )


@pytest.fixture(scope="module")
def auc_model():
    return fit_model(LABELS, metric="auc")


@pytest.fixture(scope="module")
def count_model():
    return fit_model(COUNTS, task="regression")


@pytest.mark.parametrize(
    ("column", "label"),
    [(PROBABILITIES, "fraud"), (1 - PROBABILITIES, "ok"), (900 * PROBABILITIES - 5, "fraud")],
)
def test_reference_column_of_probabilities_or_scores(auc_model, column, label):
    evaluation = evaluate_against(auc_model, LABELS, column)
    difference = evaluation.risk_estimate.value - roc_auc_score(RARE[N:], PROBABILITIES[N:])
    assert evaluation.comparison.difference.value == pytest.approx(difference)
    assert evaluation.comparison.verdict == "worse"
    assert any(f"of '{label}'" in notice.message for notice in evaluation.notices)


def test_reference_column_of_labels_in_any_format():
    model = fit_model(RARE, costs={1: {0: 20}})
    best = PROBABILITIES > 1 / 21
    evaluations = [
        evaluate_against(model, RARE, column)
        for column in (best, best * 1.0, np.where(best, "1", "0"), PROBABILITIES)
    ]
    assert len({each.comparison.difference.value for each in evaluations}) == 1
    assert evaluate_against(model, RARE, NOISE < 0.5).comparison.verdict == "better"
    assert [bound.name for bound in evaluations[0].bounds] == ["holdout", "mean_cost"]


def test_reference_column_of_numbers(count_model):
    verdicts = [
        evaluate_against(count_model, COUNTS, column).comparison.verdict
        for column in (MEANS, 8 * NOISE)
    ]
    assert verdicts == ["worse", "better"]
    evaluation = evaluate_against(count_model, COUNTS, MEANS)
    capped = next(bound for bound in evaluation.bounds if bound.name == "capped_rmse")
    assert capped.terms["observed"] < capped.value < 1.1 * evaluation.risk_estimate.value
    assert {assumption.status for assumption in capped.assumptions} == {"unverifiable"}


def test_reference_model_with_other_classes(auc_model):
    reference, new_rows = (
        fit_model(np.where(NOISE < 0.1, "audit", np.roll(LABELS, 1))),
        make_table(slice(N, None)),
    )
    assert (
        auc_model.evaluate(new_rows, LABELS[N:], against=reference).comparison.verdict == "better"
    )
    assert (
        auc_model.evaluate(new_rows, LABELS[N:], against=auc_model).comparison.verdict
        == "undecided"
    )


def test_invalid_reference_is_rejected(auc_model, count_model):
    with_missing = np.where(np.arange(len(X)) == N + 2, np.nan, MEANS)
    for model, y, column, pattern in [
        (count_model, COUNTS, with_missing, "empty cell in row 3"),
        (count_model, COUNTS, LABELS, "needs numbers"),
        (auc_model, LABELS, np.where(RARE, "bad", "good"), "needs the labels 'fraud', 'ok'"),
        (fit_model(LABELS, metric="log_loss"), LABELS, LABELS, "needs probabilities"),
        (fit_model(LABELS), LABELS, 100 * PROBABILITIES, "from 0 to 1"),
    ]:
        with pytest.raises(InputError, match=pattern) as error:
            evaluate_against(model, y, column)
        assert error.value.field == "against_column"
    with pytest.raises(InputError, match="cannot be compared"):
        auc_model.evaluate(make_table(slice(N, None)), LABELS[N:], against=count_model)
    with pytest.raises(InputError, match="at least two classes"):
        auc_model.evaluate(make_table(RARE == 0), LABELS[RARE == 0])


def test_few_groups_widen_the_interval():
    rng = np.random.default_rng(0)
    shop = np.r_[np.arange(N) % 20, 20 + np.arange(len(X) - N) % 5]
    y = X[:, 0] + rng.normal(size=25)[shop]
    model = (
        Auto(preset="fast", group_column="shop").fit(make_table(slice(N), shop=shop), y[:N]).model_
    )
    grouped, ungrouped = (
        model.evaluate(make_table(slice(N, None), **columns), y[N:]).risk_estimate
        for columns in ({"shop": shop}, {})
    )
    assert grouped.value == ungrouped.value
    assert grouped.high - grouped.low > 5 * (ungrouped.high - ungrouped.low)


def test_weights_apply_and_segments_match_their_rows():
    weights = np.where(NOISE < 0.2, 50.0, 1.0) * (NOISE < 0.99)
    model = Auto(preset="fast", task="regression", weight_column="w")
    model = model.fit(make_table(slice(N), w=weights), COUNTS[:N]).model_
    new_rows = make_table(slice(N, None), w=weights, region=np.where(RARE, "north", "south"))
    errors = np.abs(model.predict(new_rows).predictions - COUNTS[N:])
    evaluation = model.evaluate(new_rows, COUNTS[N:], metric="mae", by="region")
    assert evaluation.risk_estimate.value == pytest.approx(np.average(errors, weights=weights[N:]))
    expected = np.average(errors, weights=weights[N:] * RARE[N:])
    assert evaluation.segments[1].risk_estimate.value == pytest.approx(expected)
    unweighted = model.evaluate(make_table(slice(N, None)), COUNTS[N:])
    assert "unweighted" in [notice.code for notice in unweighted.notices]


@pytest.mark.parametrize(
    ("option", "value"),
    [("metric", "auc"), ("metric", "mase"), ("metric", "pinball"), ("by", "absent")],
)
def test_invalid_metric_or_segment_column_is_rejected(count_model, option, value):
    with pytest.raises(InputError, match=value) as error:
        count_model.evaluate(make_table(slice(N, None)), COUNTS[N:], **{option: value})
    assert error.value.field == option


def test_training_rows_are_left_out_and_counted(count_model):
    fresh = count_model.evaluate(make_table(slice(N, None)), COUNTS[N:])
    mixed = count_model.evaluate(make_table(slice(None)), COUNTS)
    assert (fresh.n_training_rows, mixed.n_training_rows, mixed.n_rows) == (0, N, len(X) - N)
    assert mixed.risk_estimate == fresh.risk_estimate and mixed.bounds == fresh.bounds
    with pytest.raises(InputError, match="400 of the 400 labelled rows are training rows"):
        count_model.evaluate(make_table(slice(N)), COUNTS[:N])


def test_new_rows_with_frequent_values_are_kept():
    flags = (X[:, :3] > 0).astype(int)
    evaluation = (
        Auto(preset="fast").fit(flags[:N], LABELS[:N]).model_.evaluate(flags[N:], LABELS[N:])
    )
    assert (evaluation.n_rows, evaluation.n_training_rows) == (len(X) - N, 0)


def test_predictions_and_explanations_are_proportional_to_exposure():
    years = 0.1 + NOISE
    claims = np.random.default_rng(0).poisson(MEANS * years)
    model = (
        Auto(preset="fast", exposure_column="years")
        .fit(make_table(slice(N), years=years), claims[:N])
        .model_
    )
    assert model.required_columns[-1] == "years" and model.metric.metric == "poisson_deviance"
    once, thrice = (
        model.predict(make_table(slice(N, N + 2), years=factor * years), coverage=0.9, explain=True)
        for factor in (1, 3)
    )
    np.testing.assert_allclose(thrice.predictions, 3 * np.array(once.predictions))
    np.testing.assert_allclose(thrice.intervals, 3 * np.array(once.intervals))
    total = thrice.base[1] + sum(thrice.contributions[1].values())
    assert total == pytest.approx(thrice.predictions[1])
    new_rows = make_table(slice(N, None), years=years)
    expected = mean_poisson_deviance(claims[N:], model.predict(new_rows).predictions)
    assert model.evaluate(new_rows, claims[N:]).risk_estimate.value == pytest.approx(expected)
    for columns, pattern in [({}, "needs the column 'years'"), ({"years": -years}, "zero or more")]:
        with pytest.raises(InputError, match=pattern):
            model.predict(make_table(slice(N, None), **columns))
