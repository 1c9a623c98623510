"""Every method on tables of unusual shape, over HTTP and in Python."""

import subprocess
import sys

import numpy as np
import polars as pl

from benchmarks.data import TARGET
from benchmarks.printing import Rows, print_table
from riskhull import warm_up
from riskhull.methods import METHODS
from tests.support.measurement import time_call
from tests.support.service import Service, run_service

# Rows, numeric columns, text columns and classes.
SHAPES = {
    "tiny": (30, 3, 0, 2),
    "tall": (30_000, 4, 0, 2),
    "wide": (300, 2_000, 0, 2),
    "26 classes": (2_000, 16, 0, 26),
    "categorical": (2_000, 2, 25, 2),
}


def _make_table(n_rows: int, n_numeric: int, n_categorical: int, n_classes: int) -> pl.DataFrame:
    """With `n_classes=0`, the target is continuous."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(n_rows, n_numeric))
    codes = rng.zipf(1.6, size=(n_rows, n_categorical)) % 12
    y = X[:, 0] + np.abs(X[:, 1]) + (codes[:, :3] == 1).sum(axis=1) + 0.2 * rng.normal(size=n_rows)
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
    categorical = {f"text{i}": [f"kind {code}" for code in row] for i, row in enumerate(codes.T)}
    numeric = {f"x{i}": X[:, i] for i in range(n_numeric)}
    return pl.DataFrame({**numeric, **categorical, TARGET: y})


def _time_method(service: Service, name: str, shape: tuple[int, int, int, int]) -> str:
    task = METHODS[name].tasks[0]
    table = _make_table(*shape[:3], shape[3] if task == "classification" else 0)
    job, http_s = service.fit(table, method={"name": name}, task=task)
    _, python_s = time_call(METHODS[name](task=task).fit, table.drop(TARGET), table[TARGET])
    _, predict_s = time_call(service.predict, job["model_id"], table)
    return f"{http_s:.2f} / {python_s:.2f} / {predict_s:.2f}"


def _measure_startup(service: Service) -> Rows:
    for code in ("import riskhull", "from riskhull import load", "from riskhull import Auto"):
        seconds = time_call(subprocess.check_call, [sys.executable, "-c", code])[1]
        yield [f"`{code}`", f"{seconds:.2f}"]
    service.stop()
    yield ["`riskhull serve` until ready", f"{time_call(service.start)[1]:.1f}"]


def main(methods: str = ",".join(METHODS)) -> None:
    """Each entry is the seconds to fit over HTTP, to fit in Python, and to predict the table."""
    warm_up()
    names = methods.split(",")
    with run_service() as service:
        rows = ([key, *(_time_method(service, m, SHAPES[key]) for m in names)] for key in SHAPES)
        print_table(["Table", *names], rows)
        print_table(["Start", "s"], _measure_startup(service))
