"""Accuracy under each metric, and the validity of its confidence interval and paired test."""

from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import (
    average_precision_score,
    f1_score,
    mean_absolute_error,
    mean_pinball_loss,
    precision_recall_curve,
)
from sklearn.model_selection import cross_val_predict

from benchmarks.field_peers import TARGET, FieldTable, make_lightgbm_inputs, read_manifest
from benchmarks.printing import Rows, print_table
from riskhull import Auto, Runtime
from tests.support.coverage import REGRESSION_TARGETS, average_by_quintile, fit_and_predict
from tests.support.measurement import time_call_cpu
from tests.support.metrics import (
    QUANTILE,
    TABLE_METRIC_NAMES,
    compute_cost_ratio,
    get_metric_options,
    make_metric_data,
    simulate_fixed_models,
)

_SCORERS = {
    "mae": mean_absolute_error,
    "pinball": partial(mean_pinball_loss, alpha=QUANTILE),
    "average_precision": average_precision_score,
    "f1": f1_score,
}


def _measure_fixed_models(n_rows: int) -> Rows:
    for metric in TABLE_METRIC_NAMES:
        rates = [simulate_fixed_models(metric, n_rows, 400, n_groups) for n_groups in (0, 5)]
        yield [metric, n_rows, *(100 * np.ravel(rates))]


def _simulate_fit(metric: str, n_rows: int, seed: int) -> tuple[float, float, bool, float]:
    """Return the estimated and true metric, whether the interval covers it, and CPU seconds."""
    options, rng = get_metric_options(metric), np.random.default_rng([seed, n_rows])
    X, y, _ = make_metric_data(options["task"], n_rows + 10_000, rng)
    estimator = Auto(seed=seed, **options)
    _, seconds = time_call_cpu(estimator.fit, X[:n_rows], y[:n_rows], runtime=Runtime(threads=1))
    estimate = estimator.result_.diagnostics.risk_estimate
    true_value = estimator.model_.evaluate(X[n_rows:], y[n_rows:]).risk_estimate.value
    is_covered = estimate.low <= true_value <= (np.inf if estimate.high is None else estimate.high)
    return estimate.value, true_value, is_covered, seconds


def _measure_fits(n_rows: int, draws: int) -> Rows:
    default_seconds: dict[str, float] = {}  # A task's first metric is its default.
    _simulate_fit("rmse", 100, 0)  # Loads the compiled code.
    for metric in TABLE_METRIC_NAMES:
        runs = np.array([_simulate_fit(metric, n_rows, seed) for seed in range(draws)])
        (estimate, true_value, coverage, _), seconds = runs.mean(axis=0), np.median(runs[:, 3])
        baseline = default_seconds.setdefault(get_metric_options(metric)["task"], seconds)
        yield [metric, n_rows, estimate, true_value, 100 * coverage, seconds / baseline]


def _measure_costs(n_rows: int, draws: int) -> Rows:
    for cost in (5, 20, 50):
        ratios = [compute_cost_ratio(n_rows, seed, cost) for seed in range(draws)]
        yield [cost, np.mean(ratios), max(ratios)]


def _measure_quantiles(n_rows: int, draws: int) -> Rows:
    """Measure the percentage of test targets at or below the predicted quantile, by quintile."""
    for target in REGRESSION_TARGETS:
        runs = []
        for seed in range(draws):
            _, _, y, prediction = fit_and_predict("auto", target, n_rows, seed, quantile=QUANTILE)
            quantiles = np.array(prediction.predictions)
            runs.append(100 * average_by_quintile(y <= quantiles, quantiles))
        means = np.mean(runs, axis=0)
        yield [target, means.min(), means.max(), np.min(runs), np.max(runs)]


def _predict_with_lightgbm(table: FieldTable, metric: str, y: np.ndarray) -> np.ndarray:
    """Train on the metric's loss. For F1, tune the threshold by five-fold cross-validation."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    frame, options = make_lightgbm_inputs(table), {"n_jobs": 1, "verbose": -1}
    X, X_test = frame[: len(y)], frame[len(y) :]
    if table.kind == "regression":
        loss = {"objective": "l1"} if metric == "mae" else {"objective": "quantile"}
        return LGBMRegressor(**loss, alpha=QUANTILE, **options).fit(X, y).predict(X_test)
    probabilities = LGBMClassifier(**options).fit(X, y).predict_proba(X_test)[:, 1]
    if metric != "f1":
        return probabilities
    out_of_fold = cross_val_predict(LGBMClassifier(**options), X, y, method="predict_proba")[:, 1]
    precision, recall, thresholds = precision_recall_curve(y, out_of_fold)
    half_f1 = precision * recall / (precision + recall + 1e-12)
    return probabilities >= thresholds[np.argmax(half_f1[:-1])]


def _compare_with_lightgbm(table: FieldTable, metric: str) -> tuple[float, float]:
    """Return the test scores of `auto` and LightGBM, as computed by scikit-learn."""
    y, y_test = table.train[TARGET].to_numpy(), table.test[TARGET].to_numpy()
    if table.kind == "binary":
        minority_class = table.train[TARGET].value_counts().idxmin()
        y, y_test = (y == minority_class).astype(int), (y_test == minority_class).astype(int)
    estimator = Auto(**get_metric_options(metric))
    estimator.fit(table.train.drop(columns=TARGET), y, runtime=Runtime(threads=1))
    if metric == "average_precision":
        predictions = estimator.predict_proba(table.test)[:, 1]
    else:
        predictions = estimator.predict(table.test)
    score = _SCORERS[metric]
    return score(y_test, predictions), score(y_test, _predict_with_lightgbm(table, metric, y))


def _measure_field_tables(data: Path, metrics: list[str]) -> Rows:
    for metric in metrics:
        kind, ratios = "regression" if metric in ("mae", "pinball") else "binary", []
        for name in (name for name, entry in read_manifest(data).items() if entry["task"] == kind):
            score, peer_score = _compare_with_lightgbm(FieldTable.load(data, name, 0), metric)
            ratios.append(score / peer_score)
            yield [metric, name, score, peer_score, ratios[-1]]
        yield [metric, "median", "", "", float(np.median(ratios))]


def main(part: str = "fixed", rows: int = 500, draws: int = 20, data: Path | None = None) -> None:
    """`part` is `fixed`, `fitted` or `decisions`; with --data, also `field` or a metric's name."""
    if part == "fixed":
        rates = ["Coverage %", "False positives %", "Coverage, 5 groups", "False positives"]
        print_table(["Metric", "Rows", *rates], _measure_fixed_models(rows))
    elif part == "fitted":
        header = ["Metric", "Rows", "Estimate", "True", "Coverage %", "Time over the default's"]
        print_table(header, _measure_fits(rows, draws))
    elif part == "decisions":
        header = ["False negative cost", "Mean cost over the Bayes cost", "Worst draw"]
        print_table(header, _measure_costs(rows, draws))
        header = ["Target", "Min % below, by quintile", "Max", "Min of any draw", "Max of any draw"]
        print_table(header, _measure_quantiles(rows, draws))
    elif data is not None:
        metrics = list(_SCORERS) if part == "field" else [part]
        header = ["Metric", "Table", "auto", "LightGBM", "Ratio"]
        print_table(header, _measure_field_tables(data, metrics))
