"""Large tables: real data sets against two peers, a million rows, and one job on two workers."""

import statistics
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.data import TrainTestSplit, load_datasets
from benchmarks.peers import fit_boosted_trees, fit_liquid_svm, run_peer, run_riskhull
from benchmarks.printing import Rows, print_table
from benchmarks.speed import summarize_runs
from riskhull.core.runtime import Runtime
from riskhull.methods import METHODS
from tests.support.cluster import run_cluster
from tests.support.service import Service, run_service
from tests.support.workloads import get_deterministic_result

DISTRIBUTION_HEADER = ["One worker, s", "Two, s", "Times faster", "Same result"]
_DATASETS = ("adult", "shuttle", "california-housing", "cps1988-wages")
_TEST_ROWS = 20_000


def make_large_split(n_rows: int, task: str, n_columns: int = 20) -> TrainTestSplit:
    """Six columns are informative: a product of two, a sine, a step and two linear terms."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows + _TEST_ROWS, n_columns)).astype(np.float32)
    signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + (X[:, 3] > 0.5) + (X[:, 4] - X[:, 5]) / 2
    y = signal + 0.5 * rng.normal(size=len(X))
    frame = pl.DataFrame(X).with_columns(target=y if task == "regression" else y > 0.3)
    return TrainTestSplit("generated", task, frame[:n_rows], frame[n_rows:])


def _compare_with_peers(service: Service, data: Path, runs: int) -> Rows:
    datasets = load_datasets(data)
    for name in _DATASETS:
        n, results, svm_results, tree_results = len(datasets[name].frame), [], [], []
        for seed in range(runs):
            split = datasets[name].split(int(0.8 * n), seed=seed, max_test=n)
            results.append(run_riskhull(service, split))
            svm_results.append(run_peer(fit_liquid_svm, split))
            tree_results.append(run_peer(fit_boosted_trees, split))
        error = statistics.mean(run.error for run in tree_results)
        yield [name, int(0.8 * n), *summarize_runs(results, svm_results), error]


def _measure_scaling(service: Service, methods: list[str], sizes: list[int]) -> Rows:
    for name in methods:
        for n_rows in sizes:
            split = make_large_split(n_rows, METHODS[name].tasks[0])
            X, y = split.X_train, split.y_train
            planned_mb = METHODS[name]().plan(X, y, runtime=Runtime()).memory_mb
            with service.sample_job_memory() as memory:
                job, seconds = service.fit(split.train, method={"name": name})
            response = service.predict(job["model_id"], split.test)
            error = split.compute_error(response["predictions"])
            model = service.http.get(f"/v1/models/{job['model_id']}").json()
            estimate = job["result"]["diagnostics"]["risk_estimate"]["value"]
            sizes_mb = [round(max(memory)), planned_mb, f"{model['n_bytes'] / 2**20:.1f}"]
            yield [name, f"{n_rows:,}", f"{seconds:.1f}", *sizes_mb, error, estimate]


def measure_distribution(fits: Mapping[str, Callable[[Service], tuple[Any, float]]]) -> Rows:
    """Time each of `fits` on one one-core worker and then on two."""
    with run_cluster() as cluster:
        runs = []
        for _ in range(2):
            cluster.add_machine()
            cluster.wait_for_workers()
            runs.append([fit(cluster.api) for fit in fits.values()])
    for name, (local_job, local_s), (distributed_job, distributed_s) in zip(
        fits, *runs, strict=True
    ):
        is_equal = get_deterministic_result(local_job) == get_deterministic_result(distributed_job)
        times = f"{local_s:.1f}", f"{distributed_s:.1f}", f"{local_s / distributed_s:.2f}"
        yield [name, *times, is_equal]


def main(
    data: Path = Path("data"),
    runs: int = 3,
    methods: str = ",".join(METHODS),
    sizes: str = "100000,1000000",
    shared_rows: int = 200_000,
) -> None:
    """Set `runs`, `sizes` or `shared_rows` to 0 to skip that part."""
    names = methods.split(",")
    with run_service() as service:
        if runs:
            times = ["Our s", "liquidSVM s", "Times faster"]
            errors = ["Our error", "liquidSVM's", "Boosted trees'"]
            print_table(["Set", "Rows", *times, *errors], _compare_with_peers(service, data, runs))
        if sizes != "0":
            memory = ["Peak MB", "Planned MB", "Model MB"]
            header = ["Method", "Rows", "s", *memory, "Test error", "Our estimate"]
            print_table(header, _measure_scaling(service, names, [*map(int, sizes.split(","))]))
    if shared_rows:
        table = make_large_split(shared_rows, "classification").train
        fits = {name: partial(Service.fit, frame=table, method={"name": name}) for name in names}
        print_table(
            [f"Method, {shared_rows:,} rows", *DISTRIBUTION_HEADER], measure_distribution(fits)
        )
