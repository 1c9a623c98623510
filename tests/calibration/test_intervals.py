"""Prediction intervals and sets."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest

from riskhull import Auto, InputError
from riskhull.calibration.calibrator_fitting import fit_calibrator
from riskhull.calibration.conformal import ConformalScores
from riskhull.calibration.sets import PredictionSets
from riskhull.core.predictions import PredictOptions
from riskhull.metrics.evaluation_set import EvaluationSet
from tests.support.coverage import (
    REGRESSION_TARGETS,
    measure_interval_coverage,
    measure_set_coverage,
)


def predict_intervals(model, X, coverage=0.9):
    response = model.predict(X, coverage=coverage)
    return *np.array(response.intervals).T, [
        n for n in response.notices if n.code == "out_of_range"
    ]


def make_dates(start, stop):
    return [(date(2020, 1, 1) + timedelta(day)).isoformat() for day in range(start, stop)]


@pytest.mark.parametrize("distribution", REGRESSION_TARGETS)
def test_intervals_cover_every_quintile(distribution):
    actual = [
        measure_interval_coverage("auto", distribution, 500, seed, preset="fast")
        for seed in range(2)
    ]
    quintiles = np.mean([item[0] for item in actual], axis=0)
    assert quintiles.min() > 0.82 and 0.87 < quintiles.mean() < 0.96
    assert (actual[0][2] >= 0) == (distribution in ("log-normal", "counts with many zeros"))


def test_intervals_follow_skewed_errors_and_widen_out_of_range():
    rng = np.random.default_rng(0)
    table = {
        "size": rng.random(400),
        "other": rng.random(400),
        "day": rng.permutation(make_dates(0, 400)),
    }
    model = (
        Auto(preset="fast").fit(table, 3 * table["size"] - 0.2 * rng.exponential(size=400)).model_
    )
    row = {"size": [0.5], "other": [0.5], "day": make_dates(200, 201)}
    low, high, notices = predict_intervals(model, row)
    (middle,) = model.predict(row).predictions
    assert middle - low > 1.4 * (high - middle) and not notices

    far_low, far_high, (notice,) = predict_intervals(model, row | {"size": [3.0]})
    assert far_low < 8.8 < far_high and "'size'" in notice.message and "other" not in notice.message
    later_low, later_high, notices = predict_intervals(model, row | {"day": make_dates(1200, 1201)})
    assert later_high - later_low > 1.3 * (high - low) and not notices


def test_intervals_grow_with_the_horizon_of_a_random_walk():
    coverages, growth = [], []
    for seed in range(6):
        steps = np.random.default_rng(seed).normal(size=(200, 340))
        steps[:, :300] = steps[0, :300]
        walks = steps.cumsum(axis=1)
        model = (
            Auto(preset="fast", time_column="day")
            .fit({"day": make_dates(0, 300)}, walks[0, :300])
            .model_
        )
        low, high, notices = predict_intervals(model, {"day": make_dates(300, 340)})
        coverages.append(np.mean((low <= walks[:, 300:]) & (walks[:, 300:] <= high)))
        growth.append((high - low)[-1] / (high - low)[0])
        assert not notices
    assert np.mean(coverages) > 0.85 and np.median(growth) > 1.5


def test_nine_rows_support_at_most_ninety_percent_coverage():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9, 2))
    model = Auto(preset="fast").fit(X, rng.normal(size=9)).model_
    low, high, _ = predict_intervals(model, X)
    assert (low < high).all()
    for coverage in (0.95, 1.5):
        with pytest.raises(InputError, match=r"at most 0\.9\.|between 0 and 1"):
            predict_intervals(model, X, coverage)


@pytest.mark.parametrize(
    "distribution", ["two even classes", "a class of 7%", "five uneven classes"]
)
def test_sets_cover_every_class_and_quintile_by_default(distribution):
    quintiles, by_class, _ = measure_set_coverage("auto", distribution, 600, 0)
    assert quintiles.min() > 0.82 and np.nanmin(by_class) > 0.84


def test_subsampling_keeps_rare_class_and_overall_quantile():
    rng, labels = np.random.default_rng(0), (np.arange(300_000) % 10_000 == 7).astype(int)
    scores = rng.random(len(labels))
    actual = ConformalScores.fit(scores, np.ones(len(labels)), labels)
    assert actual.count_scores(1) == 30 and actual.count_scores() < 51_000
    assert actual.get_quantile(0.9) == pytest.approx(0.9, abs=0.01)


def test_class_without_rows_has_probability_and_set_column():
    rng = np.random.default_rng(0)
    rows = EvaluationSet.from_independent_rows(rng.integers(2, size=200))
    scores = np.eye(3)[rows.y] + rng.normal(size=(200, 3))
    probabilities = fit_calibrator(scores, rows, keep_threshold=False)[1](scores)
    sets = PredictionSets.fit(probabilities, rows)
    assert sets.compute_set_mask(probabilities, 0.9, ["a", "b", "c"], None).shape == (200, 3)
    with pytest.raises(InputError, match="0 validated rows of 'c'"):
        sets.compute_set_mask(probabilities, 0.9, ["a", "b", "c"], True)


def test_ordered_calibration_uses_only_earlier_rows():
    rng = np.random.default_rng(0)
    rows = replace(
        EvaluationSet.from_independent_rows(rng.integers(2, size=500)), is_time_ordered=True
    )
    scores, changed = rng.normal(size=(500, 1)), replace(rows, y=np.r_[rows.y[:300], [1] * 200])
    before, after = (
        fit_calibrator(scores, subset, keep_threshold=False)[1](scores)
        for subset in (rows, changed)
    )
    assert before[:400] == pytest.approx(after[:400]) and after[400:, 1].mean() > 0.55


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_holdout_restores_coverage_after_optimistic_validation(task):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2300, 2))
    y = X[:, 0] + np.where(np.arange(2300) < 300, 0.2, 1.5) * rng.normal(size=2300)
    y = y if task == "regression" else (y > 0).astype(int)
    model = Auto(preset="fast").fit(X[:300], y[:300]).model_
    features, served, truth = model.parse_rows(X[300:]).transform(), model.scenarios[0], y[300:]
    scores, holdout = served.predict_scores(features), np.arange(1000)
    adjusted = served.postprocessor.with_holdout(
        features.take(holdout), scores[holdout], truth[holdout]
    )
    before, after = (
        h.predict(features, scores, model.classes, PredictOptions(0.9))
        for h in (served.postprocessor, adjusted)
    )

    def is_covered(predictions):
        if task == "classification":
            return predictions.set_mask[np.arange(len(truth)), truth]
        return (predictions.intervals[:, 0] <= truth) & (truth <= predictions.intervals[:, 1])

    assert is_covered(before).mean() < 0.8 and is_covered(after)[:1000].mean() >= 0.9
    assert is_covered(after)[1000:].mean() == pytest.approx(0.9, abs=0.04)
    assert (before.decisions == after.decisions).all()


@pytest.mark.parametrize("seed", range(20))
def test_set_never_grows_as_the_model_gets_surer(seed):
    rng = np.random.default_rng(seed)
    positive, grid = rng.beta(1, 2, 300), np.linspace(0.5, 1, 200)
    rows = EvaluationSet.from_independent_rows((rng.random(300) < positive).astype(int))
    sets = PredictionSets.fit(np.column_stack([1 - positive, positive]), rows)
    for coverage in (0.8, 0.9):
        for path in (np.column_stack([1 - grid, grid]), np.column_stack([grid, 1 - grid])):
            sizes = sets.compute_set_mask(path[1:], coverage, ["no", "yes"], None).sum(axis=1)
            assert (np.diff(sizes) <= 0).all()
