"""Fit time of `aggregation` against liquidSVM and GridSearchCV, and prediction latency."""

from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np
import polars as pl
from scipy.spatial.distance import pdist
from scipy.stats import gmean
from sklearn.svm import SVC

from benchmarks import peers
from benchmarks.data import Dataset, load_datasets, load_real_datasets
from benchmarks.peers import RunResult, run_peer, run_riskhull
from benchmarks.printing import Row, Rows, print_table
from tests.support.measurement import time_call
from tests.support.service import Service, run_service

BATCH_ROWS = 10_000
_DATASETS = ("covtype-sample", "phoneme", "adult")


def summarize_runs(results: list[RunResult], peer_results: list[RunResult]) -> Row:
    """Return both median times, the speedup and both mean errors."""
    seconds = [median(run.seconds for run in runs) for runs in (results, peer_results)]
    errors = [mean(run.error for run in runs) for runs in (results, peer_results)]
    return [*(f"{value:.2f}" for value in seconds), f"{seconds[1] / seconds[0]:.1f}", *errors]


def time_predictions(
    service: Service, model_id: str, X: pl.DataFrame, repeats: tuple[int, int]
) -> list[str]:
    """Return the median milliseconds for one row and seconds for `BATCH_ROWS`, over HTTP."""
    rows = X.sample(BATCH_ROWS, with_replacement=True, seed=0)
    bodies, medians = (f'{{"records": {rows[:1].write_json()}}}', rows.write_csv()), []
    for body, count in zip(bodies, repeats, strict=True):
        send = partial(service.http.post, f"/v1/models/{model_id}/predict", content=body)
        send().raise_for_status()
        medians.append(median(time_call(send)[1] for _ in range(count)))
    return [f"{1000 * medians[0]:.1f}", f"{medians[1]:.2f}"]


def _compare_with_liquid_svm(service: Service, dataset: Dataset, n_rows: int, runs: int) -> Row:
    results, peer_results = [], []
    with service.sample_job_memory() as memory_mb:
        for seed in range(runs):
            split = dataset.split(n_rows, seed=seed)
            results.append(run_riskhull(service, split, method={"name": "aggregation"}))
            peer_results.append(run_peer(peers.fit_liquid_svm, split))
    return [dataset.name, n_rows, *summarize_runs(results, peer_results), round(max(memory_mb))]


def _compare_with_grid_search(service: Service, dataset: Dataset, runs: int) -> Row:
    split = dataset.split(2_000, seed=0)
    X = peers.encode_features(split)[0]
    gammas = np.geomspace(0.1, 30, 8) / np.median(pdist(X[:500], "sqeuclidean"))
    costs = np.geomspace(0.1, 1000, 9)
    grid = {"sigmas": np.sqrt(gammas).tolist(), "alphas": (1 / (2 * 0.8 * len(X) * costs)).tolist()}
    method = {"name": "aggregation", "kernel": "gaussian", **grid}

    def fit_peer(X: np.ndarray, y: np.ndarray, task: str) -> Any:
        return peers.fit_grid_search(SVC(), {"C": costs, "gamma": gammas}, X, y)

    results, peer_results = [], []
    for _ in range(runs):
        results.append(run_riskhull(service, split, method=method))
        peer_results.append(run_peer(fit_peer, split))
    return [f"{split.name}, Gaussian 8 x 9 x 5", len(X), *summarize_runs(results, peer_results)]


def _measure_latency(service: Service, datasets: dict[str, Dataset]) -> Rows:
    for name in (*_DATASETS, "pendigits", "california-housing"):
        split = datasets[name].split(2_000, seed=0)
        model_id = service.fit(split.train, task=split.task)[0]["model_id"]
        yield [name, *time_predictions(service, model_id, split.X_test, (300, 5))]


def _compare_on_small_tables(service: Service, data: Path, runs: int) -> Rows:
    """`auto` on at most 1,000 rows of every real table. The last row has geometric means."""
    measurements = []
    for dataset in load_real_datasets(data):
        n_rows, results, peer_results = min(1000, int(0.6 * len(dataset.frame))), [], []
        for seed in range(runs):
            split = dataset.split(n_rows, seed=seed)
            results.append(run_riskhull(service, split))
            peer_results.append(run_peer(peers.fit_liquid_svm, split))
        ours, theirs = (
            [median(run.seconds for run in each), mean(run.error for run in each)]
            for each in (results, peer_results)
        )
        measurements.append([*ours, *theirs])
        yield [dataset.name, n_rows, *summarize_runs(results, peer_results)]
    seconds, error, peer_seconds, peer_error = gmean(measurements)
    yield ["Mean", "", seconds, peer_seconds, peer_seconds / seconds, error, peer_error]


def main(data: Path = Path("data"), runs: int = 3, parts: str = "latency,aggregation,auto") -> None:
    """Riskhull and the peer alternate `runs` times. `parts` is comma-separated."""
    datasets, selected = load_datasets(data), parts.split(",")
    header = ["Set", "Rows", "Our s", "Peer's s", "Times faster", "Our error", "Peer's error"]
    with run_service() as service:
        if "latency" in selected:
            columns = ["`auto`, 2,000 rows", "One row, ms", f"{BATCH_ROWS:,} rows, s"]
            print_table(columns, _measure_latency(service, datasets))
        if "aggregation" in selected:
            cases = product((datasets[name] for name in _DATASETS), (2_000, 4_800))
            rows = (_compare_with_liquid_svm(service, *case, runs) for case in cases)
            print_table([*header, "Our MB"], rows)
            print_table(
                header, [_compare_with_grid_search(service, datasets["covtype-sample"], runs)]
            )
        if "auto" in selected:
            print_table(header, _compare_on_small_tables(service, data, runs))
