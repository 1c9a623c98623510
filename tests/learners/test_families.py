"""Properties of every family's tasks, and of the default portfolio."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from riskhull.core.serialization import deserialize, serialize
from riskhull.learners.base import TaskResult
from riskhull.learners.families import DEFAULT_FAMILIES
from riskhull.learners.families.base import RoundBudget, TrialSummary
from riskhull.learners.kernel_ridge import Kernel, KernelTask
from riskhull.learners.portfolio import TREE_CONFIGS, TREE_SCHEDULES
from riskhull.learners.target_encoding import fit_encodings
from riskhull.methods.auto.warmup import run_sample_tasks
from riskhull.model_selection.splitters import KFold, create_splitter
from tests.support.training_data import make_training_data

N_ROWS, FOLDS = 240, (0, 1, 2)


def make_mixed_data(scenario, n_classes):
    rng = np.random.default_rng(0)
    x, shop, day = rng.normal(size=N_ROWS), rng.integers(80, size=N_ROWS), np.arange(N_ROWS)
    X = {
        "x": x,
        "day": day,
        "shop": [f"shop {index}" for index in shop],
        "kind": rng.choice(list("abc"), N_ROWS),
    }
    y = np.exp(x + np.sin(shop) / 2 + day / N_ROWS + 0.2 * rng.normal(size=N_ROWS))
    y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes)) if n_classes else y
    structure = {"rows": {}, "groups": {"groups": day // 4}, "times": {"times": day}}[scenario]
    return make_training_data(X, y, create_splitter(N_ROWS, 0, **structure), n_classes)


@pytest.mark.parametrize(
    ("scenario", "n_classes"), [("rows", 0), ("groups", 5), ("times", 0), ("times", 2)]
)
def test_tasks_serialize_and_predictions_are_batch_independent(scenario, n_classes):
    data, families = make_mixed_data(scenario, n_classes), set()
    for task, result in run_sample_tasks(data, FOLDS):
        candidates = task.get_hyperparameters()
        families.add(candidates[0]["family"])
        repeated = deserialize(type(task), serialize(task)).run(replace(data))
        assert np.array_equal(repeated.fold_scores[0], result.fold_scores[0])
        weights = np.random.default_rng(0).dirichlet(np.ones(len(candidates)))
        restored = deserialize(TaskResult, serialize(result))
        predictor = task.build_predictor([restored.predictor], weights)
        scores = predictor.predict(data.encoded)
        assert scores[:9] == pytest.approx(
            np.tensordot(weights, result.holdout_scores, 1), abs=0.01
        )
        assert np.array_equal(predictor.predict(data.encoded.take(np.array([77]))), scores[[77]])
        if task.family not in ("kernel ridge", "sparse linear"):  # These serve a fit on all rows.
            expected = result.fold_scores[0][0]
            assert scores[data.splits[0].validation] == pytest.approx(expected, abs=0.02)
    assert {"boosted trees", "neural network", "kernel ridge", "sparse linear"} < families


@pytest.mark.parametrize("scenario", ["rows", "groups", "times"])
def test_validation_scores_ignore_own_same_group_and_later_targets(scenario):
    data = make_mixed_data(scenario, 2)
    valid = data.splits[0].validation
    rows = {"rows": valid[:1], "groups": valid[:4], "times": np.arange(valid[0], N_ROWS)}[scenario]
    flipped = replace(data, y=np.where(np.isin(np.arange(N_ROWS), rows), 1 - data.y, data.y))
    for task, _ in run_sample_tasks(data, FOLDS):
        # Validation rows may affect early stopping, so train for a single iteration.
        limits = {name: 1 for name in ("n_estimators", "last_checkpoint") if hasattr(task, name)}
        task = task.with_params(**limits)
        before, after = (task.run(variant).fold_scores[0][:, 0] for variant in (data, flipped))
        assert after == pytest.approx(before, abs=1e-3), task


@pytest.mark.parametrize("scenario", ["rows", "times"])
def test_every_round_proposes_serializable_tasks(scenario):
    data = make_mixed_data(scenario, 0)
    for family in DEFAULT_FAMILIES:
        history = ()
        for round_index in range(8):
            budget = RoundBudget(data, 100.0, round_index, FOLDS, history)
            for task in family.propose_tasks(data, budget):
                assert deserialize(type(task), serialize(task)) == task
                history += (TrialSummary(task, 10, np.zeros(1)),)


def test_tree_schedules_name_existing_configs():
    assert {name for names in TREE_SCHEDULES.values() for name in names} <= TREE_CONFIGS.keys()


def test_target_encoding_of_training_row_excludes_its_group():
    rng, n = np.random.default_rng(1), 3000
    shop, train = rng.integers(300, size=n), np.arange(2000)
    X, y = {"shop": [f"shop {index}" for index in shop]}, np.sin(shop) + 0.3 * rng.normal(size=n)
    data = make_training_data(X, y, create_splitter(n, 0, groups=np.arange(n) // 2))
    shifted = replace(data, y=data.y + 3 * np.isin(np.arange(n), [6, 2500]))
    (before,), (after,) = (fit_encodings(variant, train, [0]) for variant in (data, shifted))
    changes = np.abs(after.cross_fitted - before.cross_fitted)[0]
    assert changes[6] < 0.03 < 0.3 < changes[shop[train] == shop[6]].max()
    assert before.table[0, 0] == 0
    assert np.corrcoef(before.cross_fitted[0], np.sin(shop[train]))[0, 1] > 0.9


@pytest.mark.parametrize("grouped", [False, True])
def test_local_kernel_scores_equal_refit_without_group(grouped):
    rng, n = np.random.default_rng(6), 900
    X = rng.normal(size=(n, 2))
    splitter = (
        create_splitter(n, 0, groups=rng.integers(n // 3, size=n)) if grouped else KFold(n, 0)
    )
    data = make_training_data(X, np.sin(3 * X[:, 0]) + rng.normal(size=n), splitter)
    task = KernelTask(kernels=(Kernel("laplace", 1.5, 0.1),), partition_size=300, folds=FOLDS)
    result, groups, row = task.run(data), splitter.get_group_indices(), data.splits[0].validation[0]
    model = result.predictor
    P = model.space(data.X)
    (region,) = model.partition.assign_rows(P[[row]])
    centers = model.centers[model.offsets[region] : model.offsets[region + 1]]
    assert len(model.offsets) == 4 and len(centers) == pytest.approx(1.7 * n / 3, abs=5)
    assert np.isin(np.argsort(cdist(P[[row]], P)[0])[:10], centers).all()

    def predict_after_refit(train):
        system = np.ones((len(train) + 1, len(train) + 1))
        kernel = np.exp(-1.5 * cdist(P[[*train, row]], P[train]))
        system[:-1, :-1], system[-1, -1] = kernel[:-1] + 0.1 * np.eye(len(train)), 0
        return np.append(kernel[-1], 1) @ np.linalg.solve(system, np.append(data.y[train], 0))

    served = model.predict_dense(data.X[[row]]).item()
    assert served == pytest.approx(predict_after_refit(centers), abs=2e-3)
    expected = predict_after_refit(centers[groups[centers] != groups[row]])
    assert result.fold_scores[0][0, 0, 0] == pytest.approx(expected, abs=2e-3)
