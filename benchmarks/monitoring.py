"""Column importance, explanations against shap, drift detection and promotion."""

from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.printing import Rows, print_table
from riskhull import Auto, Model, RobustRidge, warm_up
from riskhull.core.runtime import limit_blas_threads
from riskhull.inspection.drift import get_drift_notices
from riskhull.inspection.promotion import challenge
from riskhull.methods import METHODS
from tests.support.inspection import (
    Rng,
    compute_contributions,
    compute_exact_shapley,
    compute_relative_errors,
    fit_single_threaded,
    get_background,
    make_interactions,
    make_mixed_table,
    make_one_informative_column,
    make_output_function,
)
from tests.support.measurement import time_call_cpu


def _measure_importance(draws: int) -> Rows:
    for name, method in METHODS.items():
        for task in method.tasks:
            importances, false_positives = [], 0
            for rng in map(np.random.default_rng, range(draws)):
                X, y = make_one_informative_column(500, task, rng)
                columns = fit_single_threaded(method(task=task), X, y).result_.columns
                importances.append(sum(column.share for column in columns if column.name == "sex"))
                null_fit = fit_single_threaded(method(task=task), X, rng.permutation(y))
                false_positives += bool(null_fit.result_.columns)
            summary = float(np.mean(importances)), min(importances)
            yield [name, task, *summary, f"{false_positives} of {draws}"]


def _compare_with_exact_shapley(rng: Rng) -> Rows:
    X, y = make_interactions(600, 8, rng)
    rows = rng.normal(size=(6, 8))
    for name, method in METHODS.items():
        task = method.tasks[0]
        target = y > 0 if task == "classification" else y
        model = fit_single_threaded(method(task=task), X, target).model_
        actual, seconds = time_call_cpu(compute_contributions, model, rows)
        expected = np.array([compute_exact_shapley(model, get_background(model), r) for r in rows])
        errors = compute_relative_errors(actual, expected)
        yield [name, task, float(errors.mean()), float(errors.max()), 1000 * seconds / len(rows)]


def _explain_with_shap(model: Model, rows: np.ndarray) -> np.ndarray:
    from shap import PermutationExplainer

    contributions, background = [], get_background(model)
    for seed, row in enumerate(rows):
        explainer = PermutationExplainer(make_output_function(model, row), background, seed=seed)
        contributions.append(explainer(row[None], max_evals=500, silent=True).values[0])
    return np.array(contributions)


def _explain_row_by_row(model: Model, rows: np.ndarray) -> np.ndarray:
    return np.vstack([compute_contributions(model, row[None]) for row in rows])


def _estimate_shapley(model: Model, row: np.ndarray, rng: Rng) -> np.ndarray:
    """Compute reference values from 40 antithetic pairs of permutations per background row."""
    background, d = np.tile(get_background(model), (80, 1)), len(row)
    ranks = np.argsort(rng.random((len(background) // 2, d)), axis=1)
    ranks, compute_output = np.vstack([ranks, d - 1 - ranks]), make_output_function(model, row)
    outputs = [compute_output(np.where(ranks < step, row, background)) for step in range(d + 1)]
    return np.take_along_axis(np.diff(outputs, axis=0).T, ranks, axis=1).mean(axis=0)


def _compare_with_shap(rng: Rng) -> Rows:
    """Both use the same background, and both errors decay as 1 / sqrt(time)."""
    X, y = make_interactions(600, 20, rng)
    rows, logits = rng.normal(size=(6, 20)), X @ rng.normal(size=20) + rng.logistic(size=len(X))
    for name, target in {"interactions": y, "their sign": y > 0, "logistic": logits > 0}.items():
        model = fit_single_threaded(Auto(), X, target).model_
        expected = np.array([_estimate_shapley(model, row, rng) for row in rows])
        _explain_with_shap(model, rows[:1])  # shap compiles on its first call.
        runs = [time_call_cpu(f, model, rows) for f in (_explain_row_by_row, _explain_with_shap)]
        errors = [float(compute_relative_errors(actual, expected).mean()) for actual, _ in runs]
        times = [1000 * seconds / len(rows) for _, seconds in runs]
        yield [name, *errors, *times, times[1] / times[0] * (errors[1] / errors[0]) ** 2]


def _measure_drift(draws: int) -> Rows:
    def make_generator(d: int) -> Callable[..., pd.DataFrame]:
        return lambda n, rng, later=0: pd.DataFrame(rng.normal(size=(n, d))).add_prefix("x")

    generators = {f"{d} numeric": make_generator(d) for d in (1, 20, 200)}
    generators["mixed"] = make_mixed_table
    for (name, generate), n_rows in product(generators.items(), (50, 500)):
        outcomes = []
        for rng in map(np.random.default_rng, range(draws)):
            X, y = generate(n_rows, rng), rng.normal(size=n_rows)
            model = fit_single_threaded(RobustRidge(validation="random"), X, y).model_
            X_new = generate(500, rng, later=500)
            batches = model.parse_rows(X_new[:1]), model.parse_rows(X_new)
            has_notice = any(get_drift_notices(model.profile, batch) for batch in batches)
            shifted = X_new.columns[0]
            top = model.drift(X_new.assign(**{shifted: X_new[shifted] + 0.5})).columns[0]
            is_detected = top.drifted and top.name == shifted
            outcomes.append([model.drift(X_new).drifted, is_detected, has_notice])
        yield [name, n_rows, *np.mean(outcomes, axis=0)]


def _measure_notice_overhead(rng: Rng) -> Rows:
    X, y = make_interactions(1000, 20, rng)
    for estimator, n_rows in product((RobustRidge(), Auto()), (1, 100, 1000)):
        model = fit_single_threaded(estimator, X, y).model_
        rows = model.parse_rows(X[:n_rows])
        predict_s = sum(time_call_cpu(model.predict, X[:n_rows])[1] for _ in range(50))
        notice_s = sum(time_call_cpu(get_drift_notices, model.profile, rows)[1] for _ in range(50))
        yield [estimator.name, n_rows, notice_s / predict_s]


def _measure_promotion(draws: int) -> Rows:
    """The new model trains on the old model's 300 rows and 300 more."""
    coefficients = np.array([0.7, 0.2, 1, 0.5, 0])
    ignored_columns: dict[str, tuple[list[str], list[str]]] = {
        "lacks a weak column": ([], ["x1"]),
        "lacks a strong column": ([], ["x0"]),
        "adds a weak column": (["x1"], []),
        "adds a strong column": (["x0"], []),
    }
    for name, (old_ignored, new_ignored) in ignored_columns.items():
        outcomes = []
        for rng in map(np.random.default_rng, range(draws)):
            X, X_test = rng.normal(size=(600, 5)), rng.normal(size=(2000, 5))
            y, means = X @ coefficients + rng.normal(size=600), X_test @ coefficients
            old = fit_single_threaded(Auto(ignore=old_ignored), X[:300], y[:300])
            new = fit_single_threaded(Auto(ignore=new_ignored), X, y)
            is_promoted = challenge(new, X, y, old.model_).promoted
            old_mse, new_mse = (np.mean((m.predict(X_test) - means) ** 2) for m in (old, new))
            outcomes.append([new_mse > old_mse, is_promoted, is_promoted and new_mse > old_mse])
        yield [name, *np.mean(outcomes, axis=0)]


def main(part: str = "all", draws: int = 40) -> None:
    """`part` is columns, explanations, drift, promotion or all."""
    warm_up()
    rng = np.random.default_rng(0)
    with limit_blas_threads():
        if part in ("all", "columns"):
            header = ["method", "task", "mean share", "min share", "false positives"]
            print_table(header, _measure_importance(draws // 2))
        if part in ("all", "explanations"):
            header = ["8 columns", "task", "mean error", "max error", "ms per row"]
            print_table(header, _compare_with_exact_shapley(rng))
            header = ["20 columns", "error", "shap's error", "ms per row", "shap's ms"]
            print_table([*header, "times faster at equal error"], _compare_with_shap(rng))
        if part in ("all", "drift"):
            header = ["table", "training rows", "false alarms", "shift detected", "false notices"]
            print_table(header, _measure_drift(draws))
            header = ["method", "rows", "drift check's fraction of prediction time"]
            print_table(header, _measure_notice_overhead(rng))
        if part in ("all", "promotion"):
            header = ["the new model", "is truly worse", "is promoted", "both"]
            print_table(header, _measure_promotion(draws))
