"""Compiling or loading every learner's numba code, including code that a tiny fit would skip."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riskhull.core.runtime import Runtime
from riskhull.learners.base import CandidateTask, TaskResult
from riskhull.learners.extra_trees import ExtraTreesTask
from riskhull.learners.families import DEFAULT_FAMILIES
from riskhull.learners.families.base import RoundBudget, TrialSummary
from riskhull.metrics import Metric
from riskhull.model_selection.splitters import KFold
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.tables.sources import as_table
from riskhull.training.data import TrainingData

_N_ROWS, _ROUND_SECONDS = 150, 0.02


def warm_up() -> None:
    rng, splitter = np.random.default_rng(0), KFold(_N_ROWS, seed=0)
    x, z = rng.normal(size=(2, _N_ROWS))
    shops = [f"shop {index % 70}" for index in range(_N_ROWS)]
    table = as_table({"x": x, "z": z, "n": np.arange(_N_ROWS) % 9, "shop": shops})
    encoder = TableEncoder.fit(table, standardize=True)
    regression = TrainingData(
        encoded=encoder.transform(table)[0],
        features=encoder.features,
        category_columns=encoder.category_columns,
        y=x,
        n_classes=0,
        metric=Metric(metric="rmse"),
        weights=np.ones(_N_ROWS),
        splitter=splitter,
        splits=splitter.make_folds(2),
        runtime=Runtime(threads=1),
    )
    labels, metric = (x > 0).astype(np.int64), Metric(metric="error_rate")
    for data in (regression, replace(regression, y=labels, n_classes=2, metric=metric)):
        for task, result in run_sample_tasks(data, (0,)):
            weights = np.ones(len(task.get_hyperparameters()))
            task.build_predictor([result.predictor], weights).predict(data.encoded)
    ExtraTreesTask(n_estimators=1, interactions=True, folds=(0,)).run(regression)


def run_sample_tasks(
    data: TrainingData, folds: tuple[int, ...]
) -> Iterator[tuple[CandidateTask, TaskResult]]:
    """Plan two small rounds of every family for `folds`, and run each task on fold 0."""
    for family in DEFAULT_FAMILIES:
        history: tuple[TrialSummary, ...] = ()
        for round_index in range(2):
            budget = RoundBudget(data, _ROUND_SECONDS, round_index, folds, history)
            for proposal in family.propose_tasks(data, budget):
                (task,) = proposal.split_by_folds(data, (0,))
                result, weights = task.run(data), np.ones(len(task.get_hyperparameters()))
                history += (TrialSummary(proposal, result.best_iteration, weights),)
                yield task, result
