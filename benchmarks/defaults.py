"""Default options on real tables: the cost of detection, and the accuracy of the stated error."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import log_loss, mean_poisson_deviance, root_mean_squared_error

from benchmarks.data import TARGET, Dataset, TrainTestSplit
from benchmarks.printing import Rows, print_table
from riskhull import Auto, Runtime
from tests.support.unequal_groups import check_unequal_groups

type ManifestEntry = dict[str, Any]

_SHOTS, _TEST_ROWS = 10, 5000


class _Outcome(NamedTuple):
    stated: float
    true: float
    interval_covers: bool
    coverage: float


def _load_dataset(directory: Path, entry: ManifestEntry) -> Dataset:
    frame = pl.read_csv(directory / f"{entry['name']}.csv.gz", infer_schema_length=None)
    return Dataset(entry["name"], entry["task"], frame)


def _make_split(dataset: Dataset, train: pl.DataFrame, test: pl.DataFrame) -> TrainTestSplit:
    task = "regression" if dataset.kind == "regression" else "classification"
    return TrainTestSplit(dataset.name, task, train, test)


def _fit_auto(split: TrainTestSplit, **options: Any) -> Auto:
    estimator = Auto(**{"task": split.task, **options})
    return estimator.fit(split.X_train, split.y_train, runtime=Runtime(threads=1))


def _compute_loss(fitted: Auto, split: TrainTestSplit) -> float:
    if split.task == "regression":
        return root_mean_squared_error(split.test[TARGET], fitted.predict(split.X_test))
    test = split.test.filter(pl.col(TARGET).is_in(fitted.classes_.tolist()))
    return log_loss(test[TARGET], fitted.predict_proba(test), labels=fitted.classes_)


def _compare_with_random(datasets: list[Dataset], max_rows: int) -> Rows:
    for dataset in datasets:
        n_train = min(2 * len(dataset.frame) // 3, max_rows)
        split = dataset.split(n_train, seed=0, max_test=_TEST_ROWS)
        fitted = _fit_auto(split)
        losses = [_compute_loss(f, split) for f in (fitted, _fit_auto(split, validation="random"))]
        scenarios = ", ".join(each.name for each in fitted.result_.diagnostics.scenarios)
        yield dataset.name, scenarios, *losses, losses[0] / losses[1]


def _measure_outcome(split: TrainTestSplit, seed: int) -> _Outcome:
    fitted = _fit_auto(split, seed=seed)
    prediction = fitted.model_.predict(split.X_test, coverage=0.9)
    y, risk = split.test[TARGET].to_numpy(), fitted.result_.diagnostics.risk_estimate
    if prediction.intervals is not None:
        low, high = np.array(prediction.intervals).T
        coverage = np.mean((low <= y) & (y <= high))
    else:
        coverage = np.mean([a in b for a, b in zip(y, prediction.sets or [], strict=True)])
    true = split.compute_error(prediction.predictions)
    return _Outcome(risk.value, true, risk.low <= true <= (risk.high or np.inf), float(coverage))


def _split_by_group(dataset: Dataset, column: str, seed: int) -> TrainTestSplit:
    """Hold out a third of the groups."""
    groups = dataset.frame[column].unique().sort()
    held_out = np.random.default_rng(seed).permutation(groups.to_numpy())[: len(groups) // 3]
    is_test = dataset.frame[column].is_in(held_out.tolist())
    return _make_split(dataset, dataset.frame.filter(~is_test), dataset.frame.filter(is_test))


def _split_by_time(dataset: Dataset, column: str, cutoff: float, max_rows: int) -> TrainTestSplit:
    """Train on the rows before the quantile `cutoff`, and test on a quarter as many after it."""
    frame = dataset.frame.sort(column, maintain_order=True).with_row_index("_position")
    frame = frame.sample(min(len(frame), round(max_rows / cutoff)), seed=0).sort("_position")
    n_train, frame = int(cutoff * len(frame)), frame.drop("_position")
    return _make_split(dataset, frame[:n_train], frame[n_train : n_train + n_train // 4])


def _split_few_shot(dataset: Dataset, seed: int) -> TrainTestSplit:
    """The test rows are balanced too, so that they are distributed like the training rows."""
    frame = dataset.frame.sample(fraction=1, shuffle=True, seed=seed)
    rank = frame.select(pl.int_range(pl.len()).over(TARGET)).to_series()
    n_test = min(frame[TARGET].value_counts()["count"]) - _SHOTS
    test = frame.filter((rank >= _SHOTS) & (rank < _SHOTS + n_test))
    return _make_split(dataset, frame.filter(rank < _SHOTS), test)


def _iter_splits(
    dataset: Dataset, entry: ManifestEntry, repeats: int, max_rows: int
) -> Iterator[TrainTestSplit]:
    for seed, cutoff in enumerate(np.linspace(0.8, 0.4, repeats).tolist()):
        if entry["kind"] == "grouped":
            yield _split_by_group(dataset, entry["group"], seed)
        elif entry["kind"] == "drifting":
            yield _split_by_time(dataset, entry["time"], cutoff, max_rows)
        else:
            yield _split_few_shot(dataset, seed)


def _check_stated_error(
    directory: Path, entries: list[ManifestEntry], repeats: int, max_rows: int
) -> Rows:
    for entry in entries:
        dataset = _load_dataset(directory, entry)
        splits = _iter_splits(dataset, entry, repeats, max_rows)
        outcomes = [_measure_outcome(split, seed) for seed, split in enumerate(splits)]
        stated, true, covers, coverage = np.mean(outcomes, axis=0).tolist()
        yield dataset.name, stated, true, stated / true, covers, coverage


def _check_exposure(dataset: Dataset, column: str, repeats: int) -> Rows:
    from lightgbm import LGBMRegressor
    from sklearn.linear_model import PoissonRegressor
    from sklearn.preprocessing import StandardScaler

    for seed in range(repeats):
        split = dataset.split(2 * len(dataset.frame) // 3, seed=seed, max_test=len(dataset.frame))
        both = pl.concat([split.X_train, split.X_test]).drop(column)
        dummies = both.to_dummies(both.select(pl.col(pl.String)).columns).to_numpy()
        X, X_test = np.split(StandardScaler().fit_transform(dummies), [len(split.train)])
        exposures = split.train[column].to_numpy()
        started = time.process_time()
        predictions = [_fit_auto(split, exposure_column=column, seed=seed).predict(split.X_test)]
        seconds = time.process_time() - started
        for peer in (
            LGBMRegressor(objective="poisson", n_jobs=1, verbose=-1),
            PoissonRegressor(alpha=1e-6),
        ):
            # A rate weighted by exposure has the same likelihood as a count with an offset.
            peer.fit(X, split.y_train.to_numpy() / exposures, sample_weight=exposures)
            predictions.append(peer.predict(X_test) * split.test[column].to_numpy())
        deviances = (mean_poisson_deviance(split.test[TARGET], each) for each in predictions)
        yield dataset.name, seed, *(f"{deviance:.5f}" for deviance in deviances), seconds


def _check_bounds(repeats: int) -> Rows:
    for name, options in {"none": {}, "time budget": {"time_budget_s": 0.01}}.items():
        checks = [check_unequal_groups(seed, **options) for seed in range(repeats)]
        values, truths = np.array([(check.value, check.truth) for check in checks]).T
        yield name, values.mean(), truths.mean(), f"{np.sum(values < truths)} of {repeats}"


def main(
    data: Path = Path("data"),
    parts: str = "random,shift,few_shot,exposure,bounds",
    tables: str = "",
    repeats: int = 10,
    max_rows: int = 10_000,
) -> None:
    """Check default options on the tables of a manifest, or on those that `tables` names."""
    entries = [
        {"kind": "plain", **entry}
        for entry in json.loads((data / "manifest.json").read_text())
        if not tables or entry["name"] in tables.split(",")
    ]

    def select_entries(*kinds: str) -> list[ManifestEntry]:
        return [entry for entry in entries if entry["kind"] in kinds]

    error_header = ["Table", "Stated", "True", "Ratio", "95% interval covers", "90% sets cover"]
    if "random" in parts:
        selected = select_entries("plain", "grouped", "drifting", "text")
        header = ["Table", "Scenarios", "Default loss", "`validation=random`", "Ratio"]
        datasets = [_load_dataset(data, entry) for entry in selected]
        print_table(header, _compare_with_random(datasets, max_rows))
    if "shift" in parts:
        selected = select_entries("grouped", "drifting")
        print_table(error_header, _check_stated_error(data, selected, repeats, max_rows))
    if "few_shot" in parts:
        selected = [entry for entry in select_entries("text") if entry["task"] == "multiclass"]
        print_table(error_header, _check_stated_error(data, selected, repeats, max_rows))
    if "exposure" in parts:
        for entry in select_entries("exposure"):
            rows = _check_exposure(_load_dataset(data, entry), entry["exposure"], repeats)
            print_table(["Table", "Split", "Riskhull", "LightGBM", "GLM", "CPU seconds"], rows)
    if "bounds" in parts:
        print_table(["Limit", "Mean bound", "Mean truth", "Failures"], _check_bounds(repeats))
