"""The `select_candidates` contract, for the four methods from the papers."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from riskhull import BesovClassifier, RiskHullMachine, RobustRidge, SVMAggregation
from riskhull.core.runtime import Runtime, limit_blas_threads
from riskhull.core.serialization import deserialize, serialize
from riskhull.methods.aggregation import estimator, fitting
from riskhull.methods.rhm import eigenbasis
from riskhull.preprocessing.features import Features
from riskhull.training.data import TrainingData

METHODS = {
    "aggregation": SVMAggregation(),
    "thesis": SVMAggregation(preset="thesis", kernel="gaussian"),
    "rhm": RiskHullMachine(rank=40),
    "besov": BesovClassifier(spins=2, basis="hat"),
    "robust_ridge": RobustRidge(),
    "robust kernel": RobustRidge(
        estimator="ridge", features="laplace", sigmas=[1.0], lambdas=[1e-3, 1e-2]
    ),
}


class DataCaptured(Exception):
    pass


class DataCapturingEstimator(RiskHullMachine):
    def select_candidates(self, data):
        raise DataCaptured(data)


def make_training_data(method, n=300):
    """`TrainingData` with five folds and 100 holdout rows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n + 100, 2))
    y = X[:, 0] + 0.2 * rng.normal(size=len(X))
    if "classification" in method.tasks:
        y = np.digitize(y, [-0.5, 0.5])
    with pytest.raises(DataCaptured) as error_info:
        DataCapturingEstimator(standardize=False).fit(X[:n], y[:n], runtime=Runtime(threads=1))
    return replace(error_info.value.args[0], holdout=Features.from_dense(X[n:]))


@dataclass(frozen=True)
class SerializingRuntime(Runtime):
    """Serializes the data, each task and its result, as a distributed fit does."""

    def execute_tasks(self, data, tasks, report):
        copy = deserialize(TrainingData, serialize(data))
        results = [deserialize(type(task), serialize(task)).run(copy) for task in tasks]
        return [deserialize(type(tasks[0]).result_type, serialize(result)) for result in results]


@pytest.fixture(params=["small", "large"])
def _table_size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(estimator, "_MAX_EXACT_ROWS", 200)
        monkeypatch.setattr(fitting, "ROWS_PER_PARTITION", 150)
        monkeypatch.setattr(eigenbasis, "MAX_IN_MEMORY_ROWS", 200)
        monkeypatch.setattr(eigenbasis, "_SAMPLE_ROWS", 200)
    with limit_blas_threads():
        yield


@pytest.mark.usefixtures("_table_size")
@pytest.mark.parametrize("name", METHODS)
def test_all_candidates_score_holdout_without_learning_from_it(name):
    data = make_training_data(METHODS[name])
    selection = METHODS[name].select_candidates(data)
    served = sum(predictor.predict(data.holdout) for predictor in selection.predictors)
    assert selection.holdout_scores.shape == (len(selection.candidates), *served.shape)
    blend = np.tensordot(selection.weights, selection.holdout_scores, 1)
    assert np.corrcoef(blend.ravel(), served.ravel())[0, 1] > 0.9
    assert not selection.candidates_independent
    without_holdout = METHODS[name].select_candidates(
        replace(data, holdout=None, runtime=SerializingRuntime(threads=1))
    )
    assert without_holdout.holdout_scores is None
    assert np.array_equal(
        sum(predictor.predict(data.holdout) for predictor in without_holdout.predictors), served
    )
    assert np.array_equal(
        without_holdout.out_of_fold.cross_fitted, selection.out_of_fold.cross_fitted
    )


@pytest.mark.usefixtures("_table_size")
@pytest.mark.parametrize("name", ["aggregation", "thesis", "rhm", "besov"])
def test_class_without_training_rows_is_not_predicted(name):
    data = make_training_data(METHODS[name])
    selection = METHODS[name].select_candidates(replace(data, n_classes=4))
    served = sum(predictor.predict(data.holdout) for predictor in selection.predictors)
    assert np.isfinite(selection.holdout_scores).all()
    assert served.shape[1] == 4 and np.mean(served.argmax(axis=1) == 3) < 0.02


@pytest.mark.parametrize("name", ["aggregation", "rhm"])
def test_later_labels_do_not_affect_earlier_scores(name):
    data = make_training_data(METHODS[name])
    splitter = data.splitter.with_times(np.arange(300) // 3)
    data = replace(data, splitter=splitter, splits=splitter.make_folds())
    changed = np.where(np.arange(300) >= 225, 2 - data.y, data.y)
    before, after = (
        METHODS[name].select_candidates(replace(data, y=y)).out_of_fold for y in (data.y, changed)
    )
    early = before.rows < 228
    np.testing.assert_allclose(after.cross_fitted[early], before.cross_fitted[early], atol=1e-4)


@pytest.mark.usefixtures("_table_size")
@pytest.mark.parametrize("name", ["aggregation", "besov"])
def test_hinge_loss_predicts_rare_class_under_balanced_accuracy(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1600, 2))
    y = rng.random(1600) < 0.25 * (X[:, 0] > 0.8)
    fit = replace(METHODS[name], metric="balanced_accuracy").fit(X[:600], y[:600])
    predictions, truth = fit.predict(X[600:]), y[600:]
    assert (predictions[truth].mean() + 1 - predictions[~truth].mean()) / 2 > 0.75
