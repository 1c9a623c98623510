"""Other libraries to compare with, each timed in process on encoded arrays."""

import json
import os
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR

from benchmarks.data import TARGET, TrainTestSplit
from tests.support.measurement import time_call, time_call_cpu
from tests.support.service import Service

CORE_COUNT = os.cpu_count() or 1
_CACHE_DIRECTORY = Path(__file__).parents[1] / ".benchmark-cache"

type Peer = Callable[[np.ndarray, np.ndarray, str], Any]
"""Takes (X, y, task) and returns a fitted model with `predict`."""


@dataclass(frozen=True)
class RunResult:
    error: float
    seconds: float
    cpu_seconds: float | None = None


def encode_features(split: TrainTestSplit) -> tuple[np.ndarray, np.ndarray]:
    """Return X_train and X_test: median-imputed standardized numbers, and one-hot strings."""
    train = split.X_train
    scaler = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = [(pl.exclude(pl.String), scaler), (pl.col(pl.String).fill_null(""), one_hot)]
    fitted_steps = [
        (columns, step.fit(train.select(columns).to_numpy()))
        for columns, step in steps
        if train.select(columns).width
    ]

    def transform(frame: pl.DataFrame) -> np.ndarray:
        parts = [step.transform(frame.select(columns).to_numpy()) for columns, step in fitted_steps]
        return np.ascontiguousarray(np.hstack(parts), dtype=np.float64)

    return transform(train), transform(split.X_test)


@contextmanager
def _preserve_cpu_affinity() -> Iterator[None]:
    """liquidSVM leaves its caller pinned to one core, which would slow every later peer."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    try:
        yield
    finally:
        if cores:
            os.sched_setaffinity(0, cores)


@_preserve_cpu_affinity()
def run_peer(peer: Peer, split: TrainTestSplit) -> RunResult:
    (X, X_test), target = encode_features(split), split.y_train.to_numpy()
    if is_regression := split.task == "regression":
        y = (target - target.mean()) / target.std()
    else:
        classes, y = np.unique(target, return_inverse=True)
    (model, cpu_s), wall_s = time_call(time_call_cpu, peer, X, y, split.task)
    raw = np.asarray(model.predict(X_test)).reshape(len(X_test), -1)[:, 0]
    predictions = raw * target.std() + target.mean() if is_regression else classes[raw.astype(int)]
    return RunResult(split.compute_error(predictions), wall_s, cpu_s)


def fit_grid_search(estimator: Any, grid: dict[str, Any], X: np.ndarray, y: np.ndarray) -> Any:
    # libsvm releases the GIL, so threads use every core with no startup cost.
    with joblib.parallel_config("threading"):
        return GridSearchCV(estimator, grid, cv=5, n_jobs=CORE_COUNT).fit(X, y)


def fit_tuned_svc(X: np.ndarray, y: np.ndarray, task: str) -> Any:
    gammas = np.array([0.03, 0.1, 0.3, 1, 3, 10]) / X.var(axis=0).sum()
    estimator = SVR() if task == "regression" else SVC()
    return fit_grid_search(estimator, {"C": [0.1, 1, 10, 100], "gamma": gammas}, X, y)


def fit_liquid_svm(X: np.ndarray, y: np.ndarray, task: str) -> Any:
    # liquidSVM reads the config variable `SO`, which Python 3.11 removed.
    config = sysconfig.get_config_vars()
    config["SO"] = config["EXT_SUFFIX"]
    import liquidSVM

    svm_type = liquidSVM.lsSVM if task == "regression" else liquidSVM.mcSVM
    options = {"useCells": True} if len(X) > 5000 else {}
    return svm_type(X, y.astype(float), threads=CORE_COUNT, **options)


def fit_boosted_trees(X: np.ndarray, y: np.ndarray, task: str) -> Any:
    if task == "regression":
        return HistGradientBoostingRegressor(random_state=0).fit(X, y)
    return HistGradientBoostingClassifier(random_state=0).fit(X, y)


def fit_flaml(X: np.ndarray, y: np.ndarray, task: str) -> Any:
    from flaml import AutoML

    automl, metric = AutoML(), "rmse" if task == "regression" else "accuracy"
    automl.fit(X, y, task=task, metric=metric, time_budget=10, n_jobs=CORE_COUNT, seed=0, verbose=0)
    return automl


def run_peer_cached(name: str, split: TrainTestSplit, seed: int) -> RunResult:
    """Run a slow peer and cache its result on disk. No speed target uses cached times."""
    path = _CACHE_DIRECTORY / name / f"{split.name}-{len(split.train)}-{seed}.json"
    if not path.exists():
        result = run_peer({"tuned_svc": fit_tuned_svc, "flaml": fit_flaml}[name], split)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(result)))
    return RunResult(**json.loads(path.read_text()))


def run_riskhull(service: Service, split: TrainTestSplit, **options: Any) -> RunResult:
    """Fit over HTTP. The time includes the upload."""
    job, seconds = service.fit(split.train, TARGET, task=split.task, **options)
    predictions = service.predict(job["model_id"], split.X_test)["predictions"]
    service.http.delete(f"/v1/models/{job['model_id']}")
    return RunResult(split.compute_error(predictions), seconds)
