"""The family `external`: the user's own out-of-fold predictions."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import cross_val_predict

from riskhull import Auto, InputError
from riskhull.model import Model

N_ROWS = 600
RNG = np.random.default_rng(0)
X, HIDDEN, NOISE = RNG.normal(size=(3, N_ROWS))
SIGNAL = X + 2 * HIDDEN


def get_codes(estimator):
    return [notice.code for notice in estimator.result_.notices]


def test_external_candidates_get_weights_errors_and_the_oracle_inequality():
    table = pl.DataFrame({"x": X, "good": SIGNAL, "useless": 3 * SIGNAL + 9})
    fitted = Auto(candidate_columns=["good", "useless"], holdout=0.3).fit(table, SIGNAL + NOISE)
    by_column = {each.hyperparameters.get("column"): each for each in fitted.result_.weights}
    assert by_column["good"].weight > 0.8 and by_column["useless"].weight == 0
    assert by_column["good"].validation_risk == pytest.approx(1, abs=0.1)
    assert by_column["useless"].validation_risk > 4
    # If the columns were features, a learner would come close to `good`.
    assert min(each.validation_risk for each in fitted.result_.weights[1:]) > 2
    (bound,) = (b for b in fitted.result_.diagnostics.bounds if b.name == "oracle_inequality")
    assert bound.terms["candidates"] == fitted.result_.n_candidates and bound.value < 0.1

    candidates = [each.hyperparameters for each in fitted.result_.weights]
    repeated = Auto(**fitted.get_params() | {"candidates": candidates}).fit(table, SIGNAL + NOISE)
    model = Model.from_bytes(repeated.model_.to_bytes())
    assert model.predict(table).predictions == pytest.approx(fitted.predict(table))
    for rows in (table.drop("good"), table.with_columns(good=None)):
        with pytest.raises(InputError, match="good"):
            model.predict(rows)


@pytest.mark.parametrize("options", [{}, {"metric": "rmsle"}])
def test_table_of_only_candidate_columns_is_averaged(options):
    level = 20 + SIGNAL
    table = {"high": level + X / 2, "low": level - X / 2}
    fitted = Auto(candidate_columns=[*table], **options).fit(table, level + NOISE / 5)
    assert [each.weight for each in fitted.result_.weights] == pytest.approx([0.5, 0.5], abs=0.05)
    assert fitted.predict(table) == pytest.approx(level, abs=0.1)


@pytest.mark.parametrize("threshold", [-1, 1])
def test_class_of_a_single_probability_is_inferred(threshold):
    probabilities = expit(1.7 * (SIGNAL - threshold))
    table, y = {"x": X, "p": probabilities}, np.where(threshold < SIGNAL + NOISE, "b", "a")
    fitted = Auto(candidate_columns=["p"], families=["external"]).fit(table, y)
    assert np.abs(fitted.predict_proba(table)[:, 1] - probabilities).mean() < 0.04
    assert ("candidate_class" in get_codes(fitted)) == (threshold < 0)


def test_many_classes_are_matched_by_label():
    probabilities = softmax(np.outer(SIGNAL, [1, 0, -1]), axis=1)
    labels = np.array(["z", "a", "m"])
    y = labels[(probabilities.cumsum(axis=1) < RNG.random((N_ROWS, 1))).sum(axis=1)]
    table = pl.DataFrame(probabilities, [f"own_{label}" for label in labels]).with_columns(x=X)
    fitted = Auto(candidate_columns=["own"], preset="fast").fit(table, y)
    assert fitted.result_.families[0].name == "external"
    assert np.abs(fitted.predict_proba(table) - probabilities[:, [1, 2, 0]]).mean() < 0.05
    with pytest.raises(InputError, match=r"candidate_columns.*own_m"):
        fitted.plan(table.drop("own_m"), y)
    with pytest.raises(InputError, match=r"candidate_columns.*sum to"):
        fitted.plan(table.with_columns(own_m=0.9), y)


def test_predictions_with_an_exposure_are_totals():
    exposure, rate = RNG.uniform(1, 9, N_ROWS), np.exp(SIGNAL / 4)
    table = {"x": X, "years": exposure, "claims": exposure * rate}
    fitted = Auto(candidate_columns=["claims"], families=["external"], exposure_column="years")
    fitted.fit(table, RNG.poisson(exposure * rate))
    assert fitted.predict(table) == pytest.approx(exposure * rate, rel=0.15, abs=0.1)


def test_candidate_columns_do_not_hide_duplicate_rows():
    table = {"x": np.tile(X[:200], 2), "z": np.tile(HIDDEN[:200], 2), "own": NOISE[:400]}
    y = np.tile(NOISE[-200:], 2)
    result = Auto(candidate_columns=["own"], preset="fast").fit(table, y).result_
    assert result.diagnostics.risk_estimate.value > 0.9 * y.std()


@pytest.mark.parametrize("families", [None, ["external"]])
@pytest.mark.parametrize("is_regression", [True, False])
def test_only_the_column_fitted_in_sample_is_reported(is_regression, families):
    features, y = np.column_stack([X, HIDDEN]), SIGNAL + 2 * NOISE
    forest_type = RandomForestRegressor if is_regression else RandomForestClassifier
    forest, y = forest_type(15, min_samples_leaf=3, random_state=0), y if is_regression else y > 0
    method = "predict" if is_regression else "predict_proba"
    columns = {
        "honest": cross_val_predict(forest, features, y, cv=3, method=method),
        "leaked": getattr(forest.fit(features, y), method)(features),
    }
    table = {"x": X, "z": HIDDEN} | {k: v.reshape(N_ROWS, -1)[:, -1] for k, v in columns.items()}
    result = Auto(candidate_columns=[*columns], families=families).fit(table, y).result_
    (message,) = (each.message for each in result.notices if each.code == "candidate_in_sample")
    assert "leaked" in message and "honest" not in message


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (expit(X), {"candidate_columns": ["other"]}, "other"),
        (expit(X), {"candidate_columns": ["p", "P"]}, "twice"),
        (expit(X), {"weight_column": "p"}, "another option"),
        (np.r_[1.5, expit(X[1:])], {}, r"probability.*1\.5"),
        (np.r_[np.nan, expit(X[1:])], {}, "every row"),
        (np.where(X > 0, "high", "low"), {}, "requires numbers"),
    ],
)
def test_invalid_column_is_named_before_fitting(values, options, expected):
    estimator = Auto(**{"candidate_columns": ["p"]} | options)
    with pytest.raises(InputError, match=expected) as error:
        estimator.plan({"x": X, "p": values}, SIGNAL > 0)
    assert error.value.field == "candidate_columns"
