"""`rhm`: the thesis's appendix (Tables A.2 and A.3), and its speed against liquidSVM."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.data import TARGET, TrainTestSplit, load_datasets
from benchmarks.peers import fit_liquid_svm, run_peer
from benchmarks.printing import Rows, print_table
from riskhull import RiskHullMachine, SVMAggregation
from riskhull.core.runtime import Runtime, limit_blas_threads
from riskhull.metrics import Metric
from riskhull.model_selection.splitters import KFold
from riskhull.numerics.eigen import compute_eigenpairs
from riskhull.numerics.kernels import to_points
from riskhull.numerics.nystrom import compute_kernel_matrix
from riskhull.preprocessing.features import Features
from riskhull.training.data import TrainingData
from tests.support.generators import compute_true_error, make_appendix_data
from tests.support.service import run_service

ROWS, SIGMA = 500, 5.0
# By margin h: the mean best N, the mean N by URE and its deviation, and URE's efficiency.
TABLE_A2 = {
    0.5: (8.71, 12.84, 8.57, 0.92),
    0.3: (4.65, 6.24, 4.66, 0.91),
    0.1: (2.65, 3.09, 2.92, 0.8),
}
# By margin and boundary: wins in 100 draws, then test errors in %, of the aggregate and of URE.
TABLE_A3 = {
    (0.5, 0): (67, 25, 26.72, 26.25),
    (0.3, 0): (45, 49, 37.23, 37.08),
    (0.5, 10): (2, 97, 38.87, 34.42),
    (0.3, 10): (59, 37, 44.79, 45.36),
}
SPEED_SETS, SPEED_ROWS = ("covtype-sample", "phoneme", "california-housing"), 5000


def main(data: Path = Path("data"), repeats: int = 1000, races: int = 3) -> None:
    """Table A.2 uses `repeats` draws and A.3 a tenth as many. Each timing has `races` runs."""
    header = ["h", "best N (thesis)", "criterion", "mean N (thesis)", "deviation of N (thesis)"]
    print_table([*header, "efficiency (thesis)"], _reproduce_table_a2(repeats))
    header = ["h, boundary", "aggregate wins % (thesis)", "URE wins % (thesis)"]
    errors = ["aggregate error % (thesis)", "URE error % (thesis)", "rhm error %"]
    print_table([*header, *errors], _reproduce_table_a3(max(repeats // 10, 1)))
    if races:
        header = ["set", "rhm s", "liquidSVM s", "time ratio", "rhm error", "liquidSVM error"]
        print_table(header, _measure_speed(data, races))


def _make_rhm(criterion: str, margin: float) -> RiskHullMachine:
    options = {"criterion": criterion, "sigmas": [SIGMA], "margin": margin, "standardize": False}
    return RiskHullMachine(**options)  # type: ignore[arg-type]


def _select_size(X: np.ndarray, y: np.ndarray, criterion: str, margin: float) -> int:
    """Return the selected N. It does not depend on validation, so one fold is enough."""
    data = TrainingData(
        encoded=Features.from_dense(X),
        metric=Metric(metric="error_rate"),
        features=[],
        y=(y > 0).astype(int),
        n_classes=2,
        y_offset=0,
        y_scale=1,
        weights=np.ones(len(y)),
        splitter=(splitter := KFold(len(y), seed=0)),
        splits=splitter.make_folds()[:1],
        confidence=0.95,
        runtime=Runtime(threads=1),
    )
    selection = _make_rhm(criterion, margin).select_candidates(data)
    return int(str(selection.candidates[selection.weights.argmax()]["N"]))


def _simulate_selection(margin: float, seed: int) -> list[float]:
    """Return the oracle N, the N chosen by URE and by the risk hull, and their efficiencies."""
    X, y, eta = make_appendix_data(ROWS, margin=margin, boundary=0, rng=np.random.default_rng(seed))
    points = to_points(X)
    _, eigenvectors = compute_eigenpairs(compute_kernel_matrix("laplace", SIGMA, points, points))
    squares = ((2 * eta - 1) @ eigenvectors) ** 2 / ROWS
    risks = margin**2 - np.cumsum(squares - (1 - margin**2) / ROWS)
    sizes = [_select_size(X, y, criterion, margin) for criterion in ("ure", "rhm")]
    return [risks.argmin() + 1, *sizes, *(risks.min() / risks[size - 1] for size in sizes)]


def _reproduce_table_a2(repeats: int) -> Rows:
    for margin, published in TABLE_A2.items():
        with limit_blas_threads():
            runs = Runtime().map(partial(_simulate_selection, margin), range(repeats))
        best, ure, hull, ure_efficiency, hull_efficiency = np.transpose(runs)
        statistics = [best.mean(), ure.mean(), ure.std(), ure_efficiency.mean()]
        oracle, *figures = _format_with_published(statistics, published)
        yield [margin, oracle, "ure", *figures]
        yield [margin, oracle, "rhm", hull.mean(), hull.std(), hull_efficiency.mean()]


def _reproduce_table_a3(repeats: int) -> Rows:
    for (margin, boundary), published in TABLE_A3.items():
        runs = []
        for seed in range(repeats):
            rng = np.random.default_rng([1, seed])
            X, y, eta = make_appendix_data(5 * ROWS, margin=margin, boundary=boundary, rng=rng)
            machines = _make_rhm("ure", margin), _make_rhm("rhm", margin)
            methods = SVMAggregation(preset="thesis"), *machines
            predictions = np.array([m.fit(X[:ROWS], y[:ROWS]).predict(X[ROWS:]) for m in methods])
            # As in the thesis, a win is judged on 500 test labels.
            aggregate, ure = np.sum(predictions[:2, :ROWS] != y[ROWS : 2 * ROWS], axis=1)
            errors = [compute_true_error(labels, eta[ROWS:]) for labels in predictions]
            runs.append([aggregate < ure, ure < aggregate, *errors])
        *means, hull = 100 * np.mean(runs, axis=0)
        yield [f"{margin}, {boundary}", *_format_with_published(means, published), hull]


def _format_with_published(values: list[float], published: tuple[float, ...]) -> list[str]:
    return [f"{value:.2f} ({expected})" for value, expected in zip(values, published, strict=True)]


def _measure_speed(data: Path, races: int) -> Rows:
    datasets = load_datasets(data)
    X, y, _ = make_appendix_data(8000, margin=0.5, boundary=10, rng=np.random.default_rng(0))
    frame = pl.DataFrame({"x1": X[:, 0], "x2": X[:, 1], TARGET: y})
    splits = [
        TrainTestSplit("appendix model", "classification", frame[:SPEED_ROWS], frame[SPEED_ROWS:]),
        *(datasets[name].split(SPEED_ROWS, seed=0) for name in SPEED_SETS),
    ]
    with run_service() as service:
        for split in splits:
            times = []
            for _ in range(races):
                job, seconds = service.fit(split.train, method={"name": "rhm"}, task=split.task)
                peer = run_peer(fit_liquid_svm, split)
                times.append((seconds, peer.seconds))
            response = service.predict(job["result"]["model_id"], split.X_test)
            rhm_s, peer_s = np.median(times, axis=0)
            error = split.compute_error(response["predictions"])
            yield [split.name, rhm_s, peer_s, rhm_s / peer_s, error, peer.error]
