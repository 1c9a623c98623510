"""`auto`'s options `candidate_columns`, `candidates` and `monotone`, on real tables."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from benchmarks.field_peers import (
    TARGET,
    FieldTable,
    make_lightgbm_inputs,
    make_tree_inputs,
    read_manifest,
)
from benchmarks.printing import Rows, print_table
from riskhull import Auto, Runtime, warm_up

_MAX_TEST_ROWS = 5000
# The directions that a credit modeller would impose on the probability of a bad loan.
_CONSTRAINTS = {
    ("arena", "heloc", "Bad"): {
        -1: "ExternalRiskEstimate MSinceOldestTradeOpen MSinceMostRecentTradeOpen AverageMInFile "
        "NumSatisfactoryTrades PercentTradesNeverDelq MSinceMostRecentInqexcl7days",
        1: "NumTrades60Ever2DerogPubRec NumTrades90Ever2DerogPubRec NumTradesOpeninLast12M "
        "NumInqLast6M NumInqLast6Mexcl7days NetFractionRevolvingBurden NetFractionInstallBurden "
        "NumBank2NatlTradesWHighUtilization",
    },
    ("field", "lending-club", "bad"): {
        -1: "annual_inc",
        1: "int_rate delinq_2yrs inq_last_6mths revol_util all_util inq_fi inq_last_12m",
    },
}


def _fit_auto(table: FieldTable, **options: Any) -> tuple[Auto, float]:
    """The estimator, and the CPU seconds of its fit."""
    options |= {"task": table.task, "validation": "random"}
    start, estimator = time.process_time(), Auto(**options)
    estimator.fit(table.train.drop(columns=TARGET), table.train[TARGET], runtime=Runtime(threads=1))
    return estimator, time.process_time() - start


def _predict_outputs(estimator: Auto, rows: pd.DataFrame) -> np.ndarray:
    prediction = estimator.model_.predict(rows.drop(columns=TARGET))
    return np.array(prediction.probabilities or prediction.predictions)


def _compute_loss(table: FieldTable, outputs: np.ndarray) -> float:
    """The RMSE, or the log loss of probabilities in the order of the sorted labels."""
    scored = table if table.kind == "regression" else replace(table, kind="multiclass")
    return scored.compute_loss(outputs, np.unique(table.train[TARGET]))


def _predict_with_catboost(table: FieldTable, iterations: int) -> np.ndarray:
    """Out-of-fold predictions for the training rows, then the fold mean for the test rows."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    (frame, categories), y = make_tree_inputs(table), table.train[TARGET]
    is_regression, n_folds = table.kind == "regression", 3
    outputs = np.zeros((len(frame), 1 if is_regression else y.nunique()))
    for train, validation in KFold(n_folds, shuffle=True, random_state=0).split(y):
        model = (CatBoostRegressor if is_regression else CatBoostClassifier)(
            iterations=iterations,
            cat_features=categories,
            thread_count=1,
            verbose=False,
            allow_writing_files=False,
        ).fit(frame.iloc[train], y.iloc[train])
        predicted = model.predict(frame)[:, None] if is_regression else model.predict_proba(frame)
        outputs[validation] = predicted[validation]
        outputs[len(y) :] += predicted[len(y) :] / n_folds
    return outputs


def _measure_external(data: Path, max_rows: int, iterations: int, cache: Path | None) -> Rows:
    for name, entry in read_manifest(data).items():
        if entry["kind"] != "plain":
            continue
        table = FieldTable.load(data, name, 0)
        table = replace(table, train=table.train[:max_rows], test=table.test[:_MAX_TEST_ROWS])
        path = cache and cache / f"catboost-{name}-{max_rows}-{iterations}.npy"
        is_cached = path and path.exists()
        outputs = np.load(path) if path and is_cached else _predict_with_catboost(table, iterations)
        if path and not is_cached:
            np.save(path, outputs)
        n_train, labels = len(table.train), np.unique(table.train[TARGET])
        names = ["own"] if table.kind == "regression" else [f"own_{label}" for label in labels]
        extended = replace(
            table,
            train=table.train.assign(**dict(zip(names, outputs[:n_train].T, strict=True))),
            test=table.test.assign(**dict(zip(names, outputs[n_train:].T, strict=True))),
        )
        default, default_seconds = _fit_auto(table)
        blend, blend_seconds = _fit_auto(extended, candidate_columns=["own"])
        candidates = [each.hyperparameters for each in default.result_.weights]
        repeated, repeated_seconds = _fit_auto(table, candidates=candidates)
        expected = _predict_outputs(default, table.test)
        peer_loss = _compute_loss(table, outputs[n_train:].squeeze())
        yield [
            name,
            _compute_loss(table, _predict_outputs(blend, extended.test)) / peer_loss,
            _compute_loss(table, expected) / peer_loss,
            sum(each.share for each in blend.result_.families or () if each.name == "external"),
            any(notice.code == "candidate_in_sample" for notice in blend.result_.notices),
            blend_seconds / default_seconds,
            np.abs(_predict_outputs(repeated, table.test) - expected).max() / expected.std(),
            repeated_seconds / default_seconds,
        ]


def _predict_with_lightgbm(table: FieldTable, signs: list[int], early_stopping: bool) -> np.ndarray:
    """`signs` refer to the second class. Early stopping chooses the tree count by five folds."""
    import lightgbm

    frame, y = make_lightgbm_inputs(table), np.unique(table.train[TARGET], return_inverse=True)[1]
    params = {"objective": "binary", "monotone_constraints": signs, "verbose": -1, "num_threads": 1}
    dataset, n_trees = lightgbm.Dataset(frame[: len(y)], y, free_raw_data=False), 100
    if early_stopping:
        params |= {"learning_rate": 0.03, "num_leaves": 8}
        callbacks: Any = [lightgbm.early_stopping(30, verbose=False)]
        n_trees = len(
            lightgbm.cv(params, dataset, 1000, callbacks=callbacks)["valid binary_logloss-mean"]
        )
    return np.asarray(lightgbm.train(params, dataset, n_trees).predict(frame[len(y) :]))


def _count_violations(estimator: Auto, table: FieldTable, signs: dict[str, int]) -> int:
    """Steps against a constraint, along 30 non-negative quantiles of each column, from 50 rows."""
    count = 0
    for column, sign in signs.items():
        values = table.train[column]  # Negative values of these tables are codes for missing ones.
        grid = np.append(values[values >= 0].quantile(np.linspace(0, 1, 29)), 10 * values.max())
        rows = table.test.iloc[np.repeat(np.arange(50), len(grid))].assign(
            **{column: np.tile(grid, 50)}
        )
        probabilities = _predict_outputs(estimator, rows)[:, 0].reshape(50, -1)
        count += int(np.sum(sign * np.diff(probabilities) < -1e-12))
    return count


def _measure_monotone(data: Path, n_seeds: int) -> Rows:
    for (directory, name, positive), columns in _CONSTRAINTS.items():
        signs = {column: sign for sign, names in columns.items() for column in names.split()}
        results = []
        for seed in range(n_seeds):
            table = FieldTable.load(data / directory, name, seed)
            default, default_seconds = _fit_auto(table)
            constrained, seconds = _fit_auto(table, monotone=signs, positive_class=positive)
            loss = _compute_loss(table, _predict_outputs(constrained, table.test))
            peer_signs = [-signs.get(column, 0) for column in table.train.columns.drop(TARGET)]
            peers = [_predict_with_lightgbm(table, peer_signs, tuned) for tuned in (False, True)]
            references = [
                *(np.column_stack([1 - p, p]) for p in peers),
                _predict_outputs(default, table.test),
            ]
            ratios = [loss / _compute_loss(table, outputs) for outputs in references]
            violations = [_count_violations(each, table, signs) for each in (constrained, default)]
            results.append([loss, *ratios, *violations, seconds / default_seconds])
        yield [name, *np.mean(results, axis=0)]


def main(
    data: Path = Path("data"),
    parts: str = "external,monotone",
    max_rows: int = 4000,
    iterations: int = 300,
    seeds: int = 3,
    cache: Path | None = None,
) -> None:
    """Loss is the log loss or the RMSE on a third of the rows, and times are CPU time.

    CatBoost fits `iterations` trees on three folds of at most `max_rows` rows. `cache` is a
    directory that keeps its predictions.
    """
    warm_up()
    if "external" in parts:
        header = ["Table", "Blend / CatBoost", "Default / CatBoost", "External weight"]
        header += ["In-sample notice", "Time / default", "Repost: max change / SD", "Repost time"]
        print_table(header, _measure_external(data / "arena", max_rows, iterations, cache))
    if "monotone" in parts:
        header = ["Table", "Log loss", "/ LightGBM", "/ tuned LightGBM", "/ unconstrained"]
        header += ["Violations", "Unconstrained violations", "Time / default"]
        print_table(header, _measure_monotone(data, seeds))
