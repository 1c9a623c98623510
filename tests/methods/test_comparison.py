"""`MethodComparison`."""

import numpy as np
import pytest

from riskhull import InputError, MethodComparison, RobustRidge
from riskhull.core import serialization
from riskhull.core.runtime import Runtime
from riskhull.methods import make_estimator

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3))
NONLINEAR_Y = np.sin(2 * X[:, 0]) + np.abs(X[:, 1]) + 0.2 * RNG.normal(size=300)


def test_best_method_is_served_and_others_are_compared_with_it():
    methods = [
        "robust_ridge",
        {"name": "rhm", "kernel": "matern32"},
        RobustRidge(estimator="ridge"),
    ]
    fitted = MethodComparison(methods=methods, holdout=0.2).fit(X, NONLINEAR_Y)
    first, *others = fitted.result_.leaderboard
    assert (first.method, first.options) == ("rhm", {"kernel": "matern32"}) and first.tied_with_best
    assert fitted.result_.method == fitted.model_.method == "rhm"
    assert first.difference.low == first.difference.value == first.difference.high == 0
    for entry in others:
        difference = entry.risk_estimate.value - first.risk_estimate.value
        assert (
            not entry.tied_with_best
            and 0 < entry.difference.low < difference < entry.difference.high
        )
    risk = fitted.result_.diagnostics.risk_estimate
    assert (risk.metric, risk.value) == ("rmse", pytest.approx(first.risk_estimate.value))
    refitted = make_estimator(**fitted.model_.recipe).fit(X, NONLINEAR_Y)
    assert np.array_equal(refitted.predict(X), fitted.predict(X))


def test_equal_methods_tie_and_estimate_corrects_for_selection():
    specs = [{"name": "rhm", "sigmas": [sigma]} for sigma in (0.1, 0.5, 2, 8)]
    n_significant, estimates, best = 0, [], []
    for seed in range(25):
        y = np.random.default_rng(seed).integers(2, size=150)
        result = (
            MethodComparison(methods=specs, seed=seed, metric="error_rate").fit(X[:150], y).result_
        )
        n_significant += any(entry.verdict == "worse" for entry in result.leaderboard)
        estimates.append(result.diagnostics.risk_estimate.value)
        best.append(result.leaderboard[0].risk_estimate.value)
    assert n_significant <= 2
    assert np.mean(best) < np.mean(estimates) == pytest.approx(0.5, abs=0.03)


def test_classifiers_are_ranked_by_log_loss_unless_a_metric_is_named():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(800, 4))
    y = rng.random(800) < 1 / (1 + np.exp(4 - 1.3 * features[:, 0]))
    methods = [{"name": "dyadic", "penalties": [1000]}, "rhm"]
    fitted = MethodComparison(methods=methods).fit(features, y)
    best, constant = fitted.result_.leaderboard
    assert fitted.result_.method == best.method == "rhm"
    assert (best.verdict, constant.verdict) == ("best", "worse")
    assert (best.risk_estimate.metric, best.difference.metric) == ("error_rate", "log_loss")
    named = MethodComparison(methods=methods, metric="error_rate").fit(features, y)
    assert named.result_.leaderboard[0].comparison_estimate.metric == "error_rate"


def test_large_insignificant_difference_is_undecided_and_not_tied():
    y = X[:, 0] + 0.1 * np.random.default_rng(0).normal(size=300)
    features = X.copy()
    features[0, 0], y[0] = 25, 25
    methods = ["robust_ridge", {"name": "rhm", "sigmas": [1]}, "robust_ridge"]
    best, same, other = MethodComparison(methods=methods).fit(features, y).result_.leaderboard
    assert other.risk_estimate.value > 2 * best.risk_estimate.value
    assert (same.verdict, same.tied_with_best) == ("no_worse", True)
    assert (other.verdict, other.tied_with_best) == ("undecided", False)


def test_serialized_tasks_give_same_result():
    class SerializingRuntime(Runtime):
        def execute_tasks(self, data, tasks, report):
            def round_trip(value):
                return serialization.deserialize(type(value), serialization.serialize(value))

            return [round_trip(round_trip(task).run(round_trip(data))) for task in tasks]

    comparison = MethodComparison(methods=["auto", "rhm", "robust_ridge"], holdout=0.2)
    expected = comparison.fit(X, NONLINEAR_Y).predict(X)
    assert np.array_equal(
        comparison.fit(X, NONLINEAR_Y, runtime=SerializingRuntime()).predict(X), expected
    )


@pytest.mark.parametrize(
    ("methods", "pattern"),
    [
        (None, "must name"),
        (["auto"], "at least 2"),
        (["auto", "forest"], "no method 'forest'"),
        (["auto", {"name": "rhm", "seed": 1}], "given once"),
        (["auto", {"name": "rhm", "p": 9}], "`p`"),
        (["besov", "robust_ridge"], "cannot be compared"),
        (["auto", {"name": "rhm", "inverse": True}], "on its own"),
        (["auto", "besov"], "`besov` does classification only"),
    ],
)
def test_invalid_method_list_is_rejected(methods, pattern):
    with pytest.raises(InputError, match=pattern):
        MethodComparison(methods=methods).plan(X, NONLINEAR_Y)
