"""A candidate's reported hyperparameters determine its fit."""

import json

import numpy as np
import pytest

from riskhull.learners.hyperparameters import create_task
from riskhull.methods.auto.warmup import run_sample_tasks
from tests.learners.test_families import FOLDS, make_mixed_data


@pytest.mark.parametrize(("scenario", "n_classes"), [("rows", 0), ("groups", 3), ("times", 2)])
def test_each_candidate_fitted_alone_gives_the_same_scores(scenario, n_classes):
    data = make_mixed_data(scenario, n_classes)
    for task, result in run_sample_tasks(data, FOLDS):
        for index, candidate in enumerate(task.get_hyperparameters()):
            posted = json.loads(json.dumps(candidate | result.fitted_params))
            scores = create_task(posted).with_params(folds=task.folds).run(data).fold_scores[0]
            assert np.array_equal(scores[0], result.fold_scores[0][index]), candidate


def test_trees_without_early_stopping_have_the_requested_count():
    task = create_task({"family": "boosted trees", "n_estimators": 77, "learning_rate": 0.5})
    result = task.with_params(folds=FOLDS).run(make_mixed_data("rows", 2))
    assert [len(member.leaves) for member in result.predictor.members] == [77] * 3
