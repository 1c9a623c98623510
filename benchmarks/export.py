"""Exported ONNX models: agreement with `Model.predict`, latency of one row, and file size."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
import typer

from benchmarks.data import TARGET
from benchmarks.printing import Row, Rows, print_table
from riskhull import InputError, Model, load, read_table
from riskhull.methods import METHODS
from riskhull.tables.table import Table

_TEST_ROWS, _CORRUPTED_FRACTION, _TIMED_ROWS = 500, 0.05, 50


def _to_table(frame: pl.DataFrame) -> Table:
    return read_table(frame.write_csv().encode())


def _corrupt_values(frame: pl.DataFrame, model: Model, rng: np.random.Generator) -> pl.DataFrame:
    """Make some values of every column missing, and some of every category column unseen."""
    columns = []
    for name in model.encoder.columns:
        draws, values = pl.Series(rng.random(len(frame))), pl.col(name)
        if name in model.encoder.category_columns:
            values = pl.when(draws > 1 - _CORRUPTED_FRACTION).then(values + "x").otherwise(values)
        columns.append(pl.when(draws >= _CORRUPTED_FRACTION).then(values).alias(name))
    return frame.with_columns(columns)


def _measure_median_ms(run: Callable[[int], object]) -> float:
    durations = []
    for index in range(_TIMED_ROWS):
        start = time.process_time()
        run(index)
        durations.append(time.process_time() - start)
    return 1000 * float(np.median(durations))


def _measure_model(model: Model, frame: pl.DataFrame) -> Row:
    from tests.support import onnx_runner  # onnxruntime is optional.

    content = model.to_onnx()
    session, X = onnx_runner.open_session(content), _to_table(frame)
    error, mismatch_count = onnx_runner.measure_disagreement(session, model, X)
    feeds = onnx_runner.build_feeds(session, model, X)
    row_feeds = [{name: each[[i]] for name, each in feeds.items()} for i in range(_TIMED_ROWS)]
    rows = [model.parse_rows(X.take(np.array([index]))) for index in range(_TIMED_ROWS)]
    onnx_ms = _measure_median_ms(lambda index: session.run(None, row_feeds[index]))
    own_ms = _measure_median_ms(lambda index: model.predict_arrays(rows[index]))
    size_ratio = len(content) / len(model.to_bytes())
    return [float(error), mismatch_count, onnx_ms, onnx_ms / own_ms, size_ratio]


def _measure_tables(
    data: Path, method: str, max_rows: int, names: list[str], cache: Path | None
) -> Rows:
    for manifest in sorted(data.rglob("manifest.json")):
        for entry in json.loads(manifest.read_text()):
            task = "regression" if entry["task"] == "regression" else "classification"
            name, rng = entry["name"], np.random.default_rng(0)
            if (names and name not in names) or task not in METHODS[method].tasks:
                continue
            frame = pl.read_csv(manifest.parent / f"{name}.csv.gz", infer_schema=False)
            frame = frame[rng.permutation(len(frame))]
            training, path = frame[:max_rows], cache and cache / f"{name}-{method}-{max_rows}"
            if path and path.exists():
                model = load(path)
            else:
                X, y = _to_table(training).split_target(TARGET)
                model = METHODS[method](task=task).fit(X, y).model_
                if path:
                    model.save(path)
            test = frame.tail(_TEST_ROWS)
            try:
                rows = pl.concat([test, _corrupt_values(test, model, rng)])
                yield [name, len(training), *_measure_model(model, rows)]
            except InputError as error:
                yield [name, len(training), error, *[""] * 4]


def main(
    data: Annotated[Path, typer.Option()],
    method: str = "auto",
    max_rows: int = 1000,
    tables: str = "",
    cache: Path | None = None,
) -> None:
    """Targets: a difference under 1e-4 of the range, under 1 ms, and 3 times the file size.

    `tables` is a comma-separated subset. `cache` is a directory that keeps the fitted models.
    """
    header = ["Table", "Rows", "Difference", "Other labels", "One row, ms", "Time ratio"]
    names = tables.split(",") if tables else []
    print_table([*header, "Size ratio"], _measure_tables(data, method, max_rows, names, cache))
