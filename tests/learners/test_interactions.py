"""The search for interactions, and extra trees."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from riskhull.core.serialization import deserialize, serialize
from riskhull.learners.base import TaskResult
from riskhull.learners.hyperparameters import create_task
from riskhull.learners.interactions import find_interactions
from riskhull.model_selection.splitters import KFold, create_splitter
from riskhull.training.data import predict_class
from tests.support.training_data import make_training_data

N_ROWS = 3000


def make_table(effect, seed=0):
    rng = np.random.default_rng(seed)
    X = {name: rng.lognormal(0, 2, N_ROWS) for name in "abcd"}
    X["end"] = (start := rng.uniform(0, 1000, N_ROWS)) + rng.normal(size=N_ROWS)
    shop, item = rng.integers(15, size=(2, N_ROWS))
    X |= {"start": start, "code": 7 * rng.integers(300, size=N_ROWS)}
    X |= {"shop": [f"shop {i}" for i in shop], "item": [f"item {i}" for i in item]}
    signal = {
        "none": np.zeros(N_ROWS),
        "ratio": np.sin(3 * np.log(X["a"] / X["b"])) + np.sign(X["a"] - X["b"]),
        "difference": X["end"] - start,
        "integer": rng.normal(size=2100)[X["code"]],
        "cross": rng.normal(size=(15, 15))[shop, item],
    }[effect]
    return X, signal + 0.3 * rng.normal(size=N_ROWS)


def compute_fold_error(data, **candidate):
    result = create_task(candidate).with_params(folds=(0,)).run(data)
    return np.std(result.fold_scores[0][0, :, 0] - data.y[data.splits[0].validation]), result


@pytest.mark.parametrize("effect", ["ratio", "difference", "integer", "cross"])
def test_interactions_lower_the_error_and_are_stored(effect):
    data = make_training_data(*make_table(effect), KFold(N_ROWS, 0))
    plain_error, _ = compute_fold_error(data, family="boosted trees")
    error, result = compute_fold_error(data, family="boosted trees", interactions=True)
    assert error < 0.75 * plain_error
    predictor, rows = (
        deserialize(TaskResult, serialize(result)).predictor,
        data.splits[0].validation,
    )
    scores = predictor.predict(data.encoded.take(rows))
    assert scores == pytest.approx(result.fold_scores[0][0], abs=1e-4)
    assert np.array_equal(predictor.predict(data.encoded.take(rows[:1])), scores[:1])
    assert predictor.predict(data.encoded.take(rows[:0])).shape == (0, 1)


def test_noise_rarely_yields_interactions():
    tables = (make_table("none", seed) for seed in range(10))
    found = [find_interactions(make_training_data(*t, KFold(N_ROWS, 0)), 0, True) for t in tables]
    assert sum(interactions is not None for interactions, _ in found) <= 1


@pytest.mark.parametrize("effect", ["ratio", "cross"])
def test_search_ignores_validation_targets(effect):
    data = make_training_data(*make_table(effect), KFold(N_ROWS, 0))
    y = data.y.copy()
    y[data.splits[0].validation] *= -1
    before, after = (find_interactions(variant, 0, True) for variant in (data, replace(data, y=y)))
    assert serialize(before[0]) == serialize(after[0]) and np.array_equal(before[1], after[1])


def test_cross_of_training_row_excludes_its_group():
    groups = np.arange(N_ROWS) // 10
    y = np.random.default_rng(0).normal(size=N_ROWS // 10)[groups]
    data = make_training_data({"x": groups}, y, create_splitter(N_ROWS, 0, groups=groups))
    interactions, bins = find_interactions(data, 0, True)
    assert not np.ptp(bins, axis=1).any()
    assert (interactions(data.encoded.take(data.splits[0].validation)) == bins[:, :1]).all()


def test_constrained_feature_is_no_operand():
    data = make_training_data(*make_table("ratio"), KFold(N_ROWS, 0))
    constraints = np.array([feature.column == "a" for feature in data.features], np.int8)
    interactions, _ = find_interactions(replace(data, monotone_constraints=constraints), 0, True)
    assert interactions is None or not constraints[interactions.operands.features].any()


def test_extra_trees_match_the_accuracy_of_scikit_learn():
    rng = np.random.default_rng(0)
    X = rng.random((N_ROWS, 5))
    y = np.sin(6 * X[:, 0] * X[:, 1]) + X[:, 2] + 0.2 * rng.normal(size=N_ROWS)
    data, options = make_training_data(X, y, KFold(N_ROWS, 0)), {"max_features": 4}
    options |= {"n_estimators": 30, "min_samples_leaf": 2}
    train, valid = data.splits[0].train, data.splits[0].validation
    reference = ExtraTreesRegressor(**options, random_state=0).fit(X[train], data.y[train])
    error, _ = compute_fold_error(data, family="extra trees", **options)
    assert error == pytest.approx(np.std(reference.predict(X[valid]) - data.y[valid]), rel=0.06)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_fully_grown_extra_trees_reproduce_training_targets(n_classes):
    rng, n = np.random.default_rng(1), 900
    X = rng.normal(size=(n, 4))
    y = rng.integers(n_classes, size=n) if n_classes else 1.0 * (np.arange(n) % 400 == 399)
    data = make_training_data(X, y, KFold(n, 0), n_classes)
    task = create_task({"family": "extra trees", "n_estimators": 3, "min_samples_leaf": 1})
    scores = task.run(data).predictor.predict(data.encoded)
    if n_classes:
        assert np.array_equal(predict_class(scores), y)
    else:
        assert scores == pytest.approx(data.targets, abs=0.02)
