"""Each metric against scikit-learn, and its interval and paired test against simulation."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as sk

from riskhull.core import serialization
from riskhull.core.predictions import Predictions
from riskhull.metrics import METRIC_NAMES, Metric, compare_predictions, compute_paired_difference
from riskhull.metrics.evaluation_set import EvaluationSet
from tests.support.coverage import measure_rmse_coverage
from tests.support.metrics import (
    make_metric,
    make_metric_data,
    make_noisy_predictions,
    simulate_fixed_models,
)

NAIVE_ERROR = 2.5
REFERENCE_METRICS = {
    "error_rate": lambda y, a, **w: sk.zero_one_loss(y, a.decisions, **w),
    "balanced_accuracy": lambda y, a, **w: sk.balanced_accuracy_score(y, a.decisions, **w),
    "log_loss": lambda y, a, **w: sk.log_loss(y, a.required_probabilities, **w),
    "auc": lambda y, a, **w: sk.roc_auc_score(y, a.required_probabilities[:, 1], **w),
    "average_precision": lambda y, a, **w: sk.average_precision_score(
        y, a.required_probabilities[:, 1], **w
    ),
    "f1": lambda y, a, **w: sk.f1_score(y, a.decisions, **w),
    "cost": lambda y, a, **w: np.sum(
        sk.confusion_matrix(y, a.decisions, normalize="all", **w) * [[0, 1], [20, 0]]
    ),
    "rmse": lambda y, a, **w: sk.root_mean_squared_error(y, a.decisions, **w),
    "mae": lambda y, a, **w: sk.mean_absolute_error(y, a.decisions, **w),
    "rmsle": lambda y, a, **w: sk.root_mean_squared_log_error(y, a.decisions, **w),
    "poisson_deviance": lambda y, a, **w: sk.mean_poisson_deviance(y, a.decisions, **w),
    "pinball": lambda y, a, **w: sk.mean_pinball_loss(y, a.decisions, alpha=0.9, **w),
    "tweedie_deviance": lambda y, a, **w: sk.mean_tweedie_deviance(y, a.decisions, power=1.5, **w),
    "wape": lambda y, a, **w: (
        sk.mean_absolute_error(y, a.decisions, **w) / sk.mean_absolute_error(y, 0 * y, **w)
    ),
    "mase": lambda y, a, **w: sk.mean_absolute_error(y, a.decisions, **w) / NAIVE_ERROR,
}


def make_case(name, n=300):
    rng, metric = np.random.default_rng(0), make_metric(name)
    _, y, means = make_metric_data(metric.task, n, rng)
    predictions = make_noisy_predictions(metric.task, means, rng.normal(size=n))
    if predictions.probabilities is not None:  # With ties.
        probabilities = predictions.required_probabilities[:, 1].round(2).clip(0.01, 0.99)
        predictions = replace(
            predictions, probabilities=np.column_stack([1 - probabilities, probabilities])
        )
    weights, naive_errors = rng.uniform(0.5, 2, n), np.full(n, NAIVE_ERROR)
    return metric, EvaluationSet(y, weights, np.arange(n), naive_errors=naive_errors), predictions


def make_multiclass_case(n=300):
    rng = np.random.default_rng(1)
    y = rng.integers(3, size=n)
    probabilities = rng.dirichlet(np.ones(3), n) + 0.3 * np.eye(3)[y]
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return EvaluationSet(y, rng.uniform(0.5, 2, n), np.arange(n)), Predictions(
        probabilities.argmax(1), probabilities
    )


def assert_influence_is_derivative(metric, rows, predictions):
    value, influence = metric.compute_value(rows, predictions)
    perturbation = 1e-6 * np.random.default_rng(2).normal(size=len(rows))
    perturbed_value = metric.compute_value(
        replace(rows, weights=rows.weights + perturbation), predictions
    ).value
    assert perturbed_value - value == pytest.approx(
        perturbation @ influence / rows.total_weight, rel=1e-3
    )


@pytest.mark.parametrize("name", METRIC_NAMES)
def test_metric_matches_scikit_learn_and_serializes(name):
    metric, rows, predictions = make_case(name)
    expected = REFERENCE_METRICS[name](rows.y, predictions, sample_weight=rows.weights)
    assert metric.compute_value(rows, predictions).value == pytest.approx(expected)
    assert_influence_is_derivative(metric, rows, predictions)
    assert serialization.deserialize(Metric, serialization.serialize(metric)) == metric
    assert metric.report_text.claim.format(value=1, target="y", quantile=0.9)


def test_multiclass_is_macro_averaged_unless_positive_is_set():
    rows, predictions = make_multiclass_case()
    weighted, truth = {"sample_weight": rows.weights}, np.eye(3)[rows.y]
    for name, by_class in {
        "f1": sk.f1_score(rows.y, predictions.decisions, average=None, **weighted),
        "average_precision": sk.average_precision_score(
            truth, predictions.required_probabilities, average=None, **weighted
        ),
    }.items():
        for positive, expected in ((None, by_class.mean()), (2, by_class[2])):
            metric = Metric(metric=name, positive=positive)
            assert metric.compute_value(rows, predictions).value == pytest.approx(expected)
            assert_influence_is_derivative(metric, rows, predictions)


@pytest.mark.parametrize("name", METRIC_NAMES)
def test_baseline_is_best_constant_prediction(name):
    metric, rows, _ = make_case(name)
    n = len(rows)
    if metric.task == "regression":
        constants = [Predictions(np.full(n, value)) for value in np.arange(0.05, 12, 0.05)]
    else:
        probabilities = np.tile(rows.compute_class_frequencies(2), (n, 1))
        constants = [Predictions(np.full(n, label), probabilities) for label in (0, 1)]
    values = [metric.compute_value(rows, predictions).value for predictions in constants]
    best = min(values, key=metric.as_loss)
    assert metric.compute_baseline(rows, 2) == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("groups", [0, 5])
@pytest.mark.parametrize("name", METRIC_NAMES)
def test_intervals_cover_and_equal_models_tie(name, groups):
    coverage, false_win_rate = simulate_fixed_models(name, 300, 100, groups)
    assert coverage >= 0.88 and false_win_rate <= 0.1


@pytest.mark.parametrize("name", METRIC_NAMES)
def test_better_model_wins_and_copy_ties(name):
    metric, rng = make_metric(name), np.random.default_rng(0)
    _, y, means = make_metric_data(metric.task, 5000, rng)
    good, bad = (
        make_noisy_predictions(metric.task, means, s * rng.normal(size=5000)) for s in (0, 3)
    )
    rows = replace(EvaluationSet.from_independent_rows(y), naive_errors=np.ones(len(y)))
    verdicts = [
        compare_predictions(metric, rows, *pair, 0.95).verdict
        for pair in [(good, bad), (bad, good)]
    ]
    assert verdicts == ["better", "worse"]
    assert compare_predictions(metric, rows, good, good, 0.95).verdict == "undecided"


@pytest.mark.parametrize("n", [3, 200])
def test_lead_of_three_rows_is_undecided(n):
    rows, correct = EvaluationSet.from_independent_rows(np.zeros(n, int)), np.zeros(n, int)
    incorrect = Predictions((np.arange(n) < 3).astype(int))
    estimate = compute_paired_difference(
        Metric(metric="error_rate"), rows, Predictions(correct), incorrect, 0.95
    )
    assert estimate.value == pytest.approx(-3 / n) and estimate.high >= 0


def test_perfect_score_on_few_positives_has_wide_interval():
    y = (np.arange(200) < 4).astype(int)
    rows, predictions = EvaluationSet.from_independent_rows(y), Predictions(y, np.eye(2)[y])
    for name in ("balanced_accuracy", "auc", "average_precision", "f1"):
        estimate = make_metric(name).compute_estimate(rows, predictions, 0.95)
        assert estimate.value == pytest.approx(1) and estimate.low < 0.85
    assert make_metric("cost").compute_estimate(rows, predictions, 0.95).high > 20 / 200


def test_rmse_interval_covers_under_heavy_tails():
    coverage, open_ended = measure_rmse_coverage("Student 2.1", 500, 100)
    assert coverage >= 0.9 and open_ended > 0.5
    coverage, open_ended = measure_rmse_coverage("normal", 500, 100)
    assert coverage >= 0.9 and open_ended == 0


def test_tuned_f1_threshold_is_near_optimal():
    _, y, means = make_metric_data("classification", 20_000, np.random.default_rng(0))
    metric, probabilities = make_metric("f1"), np.column_stack([1 - means, means])
    decisions = metric.apply_decision_rule(
        probabilities,
        metric.fit_decision_rule(EvaluationSet.from_independent_rows(y), probabilities),
    )
    precision, recall, _ = sk.precision_recall_curve(y, means)
    best = np.max(2 * precision * recall / (precision + recall + 1e-12))
    assert sk.f1_score(y, decisions) > best - 0.01


def test_autocorrelation_reduces_effective_sample_size():
    steps = np.random.default_rng(0).normal(size=2000)
    truth = replace(EvaluationSet.from_independent_rows(np.zeros(2000)), is_time_ordered=True)
    assert truth.estimate_effective_sample(steps).size > 1000
    assert truth.estimate_effective_sample(steps.cumsum()).size < 10
