"""The error and the calibration by segment, and the Tweedie deviance."""

import numpy as np
import pytest
from sklearn.metrics import mean_tweedie_deviance

from riskhull.core.predictions import Predictions
from riskhull.metrics import Metric
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.metrics.segments import compute_segments
from riskhull.tables.sources import as_column
from tests.support.metrics import make_metric, make_metric_data, make_noisy_predictions


def compute_mae_segments(values):
    truth = EvaluationSet.from_independent_rows(np.arange(len(values), dtype=float))
    columns = [as_column(values, "c")]
    return compute_segments(Metric(metric="mae"), truth, Predictions(2 * truth.y), columns, 0.95)


def test_categories_merge_spellings_and_keep_missing_values_apart():
    segments = compute_mae_segments(["red", "Red", "red", "blue", None, "blue"])
    assert [(s.value, s.n_rows) for s in segments] == [("red", 3), ("blue", 2), (None, 1)]
    assert [s.risk_estimate.value for s in segments] == [1, 4, 4]
    assert [(s.mean_prediction, s.mean_target) for s in segments] == [(2, 1), (8, 4), (8, 4)]
    assert segments[1].bias.value == 4 and segments[2].bias is None


def test_numbers_are_binned_and_rare_categories_are_pooled():
    segments = compute_mae_segments(np.arange(100) + 0.123)
    assert [s.value for s in segments[:2]] == ["under 20", "20 to under 40"]
    assert [s.n_rows for s in segments] == [20, 20, 20, 19, 21]  # The last edge is rounded to 79.
    segments = compute_mae_segments(["big"] * 10 + [f"c{index % 150}" for index in range(300)])
    assert [(s.value, s.n_rows) for s in segments] == [("big", 10), ("(other)", 300)]
    assert [s.value for s in compute_mae_segments([None] * 3)] == [None]


@pytest.mark.parametrize("name", ["error_rate", "log_loss", "rmse", "poisson_deviance"])
@pytest.mark.parametrize("n_rows", [30, 200])
def test_intervals_cover_the_true_error_and_bias(name, n_rows):
    metric, rng, n_segments = make_metric(name), np.random.default_rng(n_rows), 100

    def sample_segments(size, count):
        _, y, means = make_metric_data(metric.task, size * count, rng)
        predictions = make_noisy_predictions(metric.task, means, rng.normal(0.3, 0.5, len(y)))
        column = as_column([f"s{row % count}" for row in range(len(y))], "c")
        truth = EvaluationSet.from_independent_rows(y)
        return compute_segments(metric, truth, predictions, [column], 0.95)

    (population,) = sample_segments(100_000, 1)
    segments = [each for _ in range(3) for each in sample_segments(n_rows, n_segments)]
    for field in ("risk_estimate", "bias"):
        value, estimates = getattr(population, field).value, [getattr(s, field) for s in segments]
        coverage = np.mean([e.low <= value <= (e.high or np.inf) for e in estimates])
        assert coverage >= 0.9


@pytest.mark.parametrize("power", [1, 1.001, 1.5, 1.9, 2])
def test_tweedie_deviance_matches_scikit_learn(power):
    rng = np.random.default_rng(0)
    y, means = rng.gamma(2, 50, 200) * (rng.random(200) < power / 2), rng.gamma(5, 10, 200)
    truth = EvaluationSet(y, rng.uniform(0.5, 2, 200), np.arange(200))
    metric = Metric(metric="tweedie_deviance", tweedie_power=power)
    expected = mean_tweedie_deviance(y, means, sample_weight=truth.weights, power=power)
    assert metric.compute_value(truth, Predictions(means)).value == pytest.approx(expected)


def test_rmse_of_tiny_errors_does_not_underflow():
    truth = EvaluationSet.from_independent_rows(1e-170 * np.array([3.0, -3, 3, -3]))
    assert Metric(metric="rmse").compute_value(
        truth, Predictions(0 * truth.y)
    ).value == pytest.approx(3e-170, abs=0, rel=1e-9)
