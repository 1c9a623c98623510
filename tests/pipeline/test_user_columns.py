"""`fold_column`, `holdout_column`, `exposure_column`, `segment_columns` and the request."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.model_selection import cross_val_score

from riskhull import Auto, InputError, MethodComparison, RiskHullMachine, RobustRidge
from riskhull.core.options import JOB_OPTION_NAMES
from riskhull.methods import METHODS, make_estimator
from tests.support.estimators import make_fast_estimator

RNG = np.random.default_rng(0)
X = pl.DataFrame(RNG.normal(size=(240, 2)), schema=["a", "b"])
Y = X["a"].to_numpy() + 0.5 * RNG.normal(size=240)
INDEX = np.arange(240)
SPECS = [{"name": name} for name in METHODS] + [{"name": "aggregation", "preset": "thesis"}]


@pytest.mark.parametrize("spec", SPECS, ids=str)
def test_every_method_validates_on_the_given_folds(spec):
    # Each fold has its own labelling rule, which only a model that saw the fold can learn.
    folds = INDEX % 3
    table = X.with_columns(fold=folds, site=folds + 0.01 * X["b"], test=INDEX >= 210)
    y = (folds == 1) * 1.0 if spec["name"] == "robust_ridge" else folds == 1
    options = {"fold_column": "fold", "holdout_column": "test"}
    if spec["name"] == "robust_ridge":
        options["task"] = "regression"
    fitted = make_estimator([spec], options).fit(table, y)
    result = fitted.result_
    assert (result.n_rows, result.n_sealed_rows) == (210, 30)
    assert fitted.model_.encoder.columns == ["a", "b", "site"]
    assert fitted.out_of_fold_.rows.tolist() == list(range(1, 241))
    assert result.diagnostics.risk_estimate.value > 0.25
    assert result.diagnostics.bounds[0].guarantee == "finite_sample"


@pytest.mark.parametrize("method", ["auto", "rhm", "robust_ridge"])
def test_given_folds_keep_the_interval_narrow(method):
    given = make_fast_estimator(method, fold_column="fold").fit(X.with_columns(fold=INDEX % 5), Y)
    first, second = (
        f.result_.diagnostics.risk_estimate for f in (given, make_fast_estimator(method).fit(X, Y))
    )
    assert first.value == pytest.approx(second.value, rel=0.1)
    assert first.high - first.low == pytest.approx(second.high - second.low, rel=0.3)


def test_marked_rows_do_not_affect_predictions():
    table = X.with_columns(test=np.where(INDEX % 4 == 0, "TRUE", "false"))
    changed = np.where(INDEX % 4 == 0, Y + 9, Y)
    first, second = (Auto(preset="fast", holdout_column="test").fit(table, y) for y in (Y, changed))
    assert np.array_equal(first.predict(X), second.predict(X))
    assert (
        first.result_.diagnostics.bounds[0].value < 2 < second.result_.diagnostics.bounds[0].value
    )


def test_marked_rows_that_share_detected_groups_prove_nothing():
    shops = RNG.permutation(240) % 30
    table = X.with_columns(shop_id=shops, test=INDEX < 60)
    y = Y + 2 * np.random.default_rng(0).normal(size=30)[shops]
    diagnostics = RobustRidge(holdout_column="test").fit(table, y).result_.diagnostics
    assert diagnostics.scenario == "new_groups" and diagnostics.bounds[0].guarantee == "plug_in"


@pytest.mark.parametrize(
    ("options", "values", "pattern"),
    [
        ({"fold_column": "absent"}, INDEX, "absent"),
        ({"fold_column": "c"}, INDEX * 0, "'c' has 1 among"),
        ({"fold_column": "c"}, INDEX, "'c' has 240 among"),
        ({"fold_column": "c"}, [None, *INDEX[1:] % 3], "empty cell in row 1"),
        ({"fold_column": "c", "time_column": "a"}, INDEX % 3, "'c' and `time_column` 'a'"),
        ({"fold_column": "c", "group_column": "g"}, INDEX % 3, "'c' divides a group"),
        ({"holdout_column": "c"}, INDEX % 3, "'c' holds '2' in row 3"),
        ({"holdout_column": "c"}, INDEX < 0, "'c' marks no row"),
        ({"holdout_column": "c"}, INDEX >= 0, "'c' leaves only 0 rows"),
        ({"holdout_column": "c", "holdout": 0.2}, INDEX < 9, "'c' and `holdout` '0.2'"),
        ({"holdout_column": "c", "group_column": "g"}, INDEX < 9, "'c' divides a group"),
        ({"exposure_column": "c"}, INDEX - 3, "'c' holds '-3' in row 1"),
        ({"exposure_column": "c"}, INDEX, "'c' holds '0' in row 1"),
        ({"exposure_column": "c", "metric": "rmsle"}, INDEX + 1, "'c' cannot be used"),
        ({"segment_columns": ["absent"]}, INDEX, "absent"),
    ],
)
def test_invalid_column_is_rejected_by_name(options, values, pattern):
    table = X.with_columns(c=pl.Series(np.array(values).tolist()), g=INDEX // 2)
    with pytest.raises(InputError, match=pattern) as error:
        Auto(**options).plan(table, np.abs(Y))
    assert error.value.field == next(iter(options))


@pytest.mark.parametrize("method", ["auto", "rhm"])
def test_exposure_scales_predictions_and_risk_describes_totals(method):
    rng = np.random.default_rng(0)
    x, years = rng.normal(size=1500), rng.uniform(0.1, 6, size=1500)
    y = rng.poisson(years * np.exp(0.5 * x))
    fitted = make_fast_estimator(method, exposure_column="years", holdout=0.2).fit(
        {"x": x, "years": years}, y
    )
    one, three = fitted.predict({"x": [0.5, 0.5], "years": [1, 3]})
    assert three == pytest.approx(3 * one)
    rates = fitted.predict({"x": x, "years": np.ones(1500)})
    assert np.mean(np.abs(rates / np.exp(0.5 * x) - 1)) < 0.15
    diagnostics, out_of_fold = fitted.result_.diagnostics, fitted.out_of_fold_
    deviance = mean_poisson_deviance(y, out_of_fold.prediction.predictions)
    assert diagnostics.risk_estimate.metric == "poisson_deviance"
    assert diagnostics.risk_estimate.value == pytest.approx(deviance, rel=0.05)
    assert diagnostics.oracle.best == pytest.approx(deviance, rel=0.1)
    errors = np.abs(fitted.predict({"x": x, "years": years}) - y)
    assert diagnostics.bounds[0].value == pytest.approx(np.quantile(errors, 0.92), rel=0.2)


def test_segments_refer_to_the_original_rows():
    is_noisy = INDEX % 3 == 0
    y = np.where(
        INDEX % 10 == 1, np.nan, X["a"].to_numpy() + RNG.normal(size=240) * (0.1 + is_noisy)
    )
    table = X.with_columns(kind=np.where(is_noisy, "noisy", "clean"))
    fitted = RobustRidge(segment_columns=["kind"], ignore=["kind"], holdout=0.2).fit(table, y)
    clean, noisy = fitted.result_.diagnostics.segments
    assert (clean.value, clean.n_rows, noisy.value, noisy.n_rows) == ("clean", 144, "noisy", 72)
    assert clean.risk_estimate.high < 0.3 < 0.7 < noisy.risk_estimate.low
    assert noisy.mean_target == pytest.approx(np.nanmean(y[is_noisy]))


def test_request_has_every_option_and_reproduces_the_fit():
    table = X.with_columns(kind=np.array(["u", "v", "w"])[INDEX % 3])
    estimator = MethodComparison(methods=["rhm", "aggregation"], metric="auc")
    y = np.where(Y > 0.5, "yes", "no")
    request = json.loads(json.dumps(estimator.fit(table, y).model_.request))
    assert request == estimator.get_request(estimator.plan(table, y))
    specs = request.pop("methods")
    assert request.keys() == JOB_OPTION_NAMES
    assert (request["task"], request["positive_class"]) == ("classification", "yes")
    assert (request["categorical"], specs[0]["alpha"], specs[1]["splits"]) == (["kind"], 1, 5)
    repeated = make_estimator(specs, request).fit(table, y)
    assert np.array_equal(repeated.predict_proba(table), estimator.predict_proba(table))


def test_refit_keeps_the_task_and_the_schema():
    table = X.with_columns(code=np.array(["1", "2", "x"])[INDEX % 3], note=INDEX)
    model = RiskHullMachine(ignore=["note"]).fit(table, INDEX % 4).model_
    later = X.with_columns(code=np.array(["1", "2", "3"])[INDEX % 3])
    refitted = make_estimator(**model.recipe)
    refitted.fit(later, INDEX % 23, schema=model.encoder.input_schema)
    assert len(refitted.classes_) == 23
    assert refitted.model_.encoder.input_schema["code"].type == "category"


@pytest.mark.parametrize("labels", [(" yes ", "no"), ("N/A", "ok"), ("10", "9"), (1.0, 2.0)])
def test_classes_and_predictions_are_values_of_y(labels):
    y = np.where(Y > 0, *labels)
    fitted = RiskHullMachine(task="classification").fit(X, y)
    assert fitted.classes_.tolist() == sorted(labels)
    assert fitted.score(X, y) > 0.8 and log_loss(y, fitted.predict_proba(X)) < 0.45
    assert cross_val_score(fitted, X.to_numpy(), y, scoring="neg_log_loss", cv=2).min() > -0.6


def test_second_fit_leaves_no_stale_attribute():
    estimator = RiskHullMachine().fit(X, Y > 0).fit(X.to_numpy(), Y)
    assert not hasattr(estimator, "classes_") and not hasattr(estimator, "feature_names_in_")


@pytest.mark.parametrize("method", ["auto", "rhm", "robust_ridge"])
def test_tiny_target_is_fitted_like_its_multiple(method):
    expected, tiny = (make_fast_estimator(method).fit(X, scale * Y) for scale in (1, 1e-170))
    assert tiny.predict(X) * 1e170 == pytest.approx(expected.predict(X), abs=0.02)
    first, second = (fit.result_.diagnostics.risk_estimate for fit in (expected, tiny))
    assert second.value * 1e170 == pytest.approx(first.value, rel=0.02)
