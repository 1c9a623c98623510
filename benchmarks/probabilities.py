"""Log loss against a calibrated SVC, and the fraction of fit time spent on diagnostics."""

import time
from pathlib import Path

import numpy as np
from scipy.stats import gmean
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import KFold

from benchmarks.data import TARGET, Dataset, TrainTestSplit, load_real_datasets
from benchmarks.peers import encode_features, fit_tuned_svc
from benchmarks.printing import Rows, print_table
from riskhull import Auto, Runtime, warm_up
from riskhull.methods import METHODS

# Bounds the loss of a class that is absent from training or has probability 0.
_MIN_PROBABILITY = 1e-6


def _compute_log_losses(split: TrainTestSplit) -> list[float]:
    (X, X_test), y = encode_features(split), split.y_train.to_numpy()
    auto = Auto(task="classification").fit(split.X_train, y)
    is_frequent = np.isin(y, [label for label in np.unique(y) if np.sum(y == label) >= 5])
    X, y = X[is_frequent], y[is_frequent]  # The peer's folds need every class.
    best_svc = fit_tuned_svc(X, y, "classification").best_estimator_
    calibrated_svc = CalibratedClassifierCV(best_svc, cv=KFold(5), ensemble=False).fit(X, y)
    losses = []
    for estimator, rows in ((auto, split.test), (calibrated_svc, X_test)):
        is_true_class = split.test[TARGET].to_numpy()[:, None] == estimator.classes_
        probabilities = np.sum(estimator.predict_proba(rows) * is_true_class, axis=1)
        losses.append(float(-np.log(np.maximum(probabilities, _MIN_PROBABILITY)).mean()))
    return losses


def _measure_log_loss(datasets: list[Dataset], seeds: int) -> Rows:
    ratios = []
    for dataset in datasets:
        splits = map(dataset.split_small, range(seeds))
        loss, peer_loss = np.mean([_compute_log_losses(split) for split in splits], axis=0)
        ratios.append(loss / peer_loss)
        yield [dataset.name, loss, peer_loss, f"{ratios[-1]:.2f}"]
    yield ["geometric mean", "", "", f"{gmean(ratios):.2f}"]


def _time_diagnostics(method: str, split: TrainTestSplit) -> float:
    """Return the fraction of the fit's time that its diagnostics take."""
    stage_starts: dict[str, float] = {}

    def record_stage(fraction: float, stage: str) -> None:
        stage_starts.setdefault(stage, time.monotonic())

    runtime = Runtime(progress=record_stage)
    X, y = split.X_train, split.y_train
    METHODS[method](task=split.task).fit(X, y, runtime=runtime)  # type: ignore[arg-type]
    # `rhm` chooses by a formula, so it validates only for the diagnostics.
    start, now = stage_starts["validating" if method == "rhm" else "diagnostics"], time.monotonic()
    return (now - start) / (now - runtime.started)


def _measure_diagnostics(datasets: list[Dataset]) -> Rows:
    splits = [dataset.split_small(0) for dataset in datasets if dataset.kind != "multiclass"]
    for name, method in METHODS.items():
        percent = [100 * _time_diagnostics(name, s) for s in splits if s.task in method.tasks]
        yield [name, f"{np.median(percent):.0f}", f"{max(percent):.0f}"]


def main(data: Path = Path("data"), seeds: int = 3) -> None:
    """Train on up to 1,000 rows of each real data set."""
    datasets = load_real_datasets(data)
    labeled = [dataset for dataset in datasets if dataset.kind != "regression"]
    print_table(["Set", "`auto`", "Calibrated SVC", "Ratio"], _measure_log_loss(labeled, seeds))
    warm_up()
    header = ["Method", "Diagnostics, median % of the fit", "Largest %"]
    print_table(header, _measure_diagnostics(datasets))
