"""Text: `auto` with and without pretrained embeddings, against TF-IDF with a linear model."""

import json
import os
import time
from pathlib import Path
from typing import Annotated
from unittest.mock import patch

import numpy as np
import polars as pl
import typer
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.data import Dataset, TrainTestSplit
from benchmarks.printing import Rows, print_table
from riskhull import Auto, Runtime
from riskhull.preprocessing.embeddings import SETTING, load_embeddings


def _score_peer(split: TrainTestSplit, columns: list[str]) -> float:
    """The better test error of words alone and of words with their pairs, on the text columns."""
    errors = []
    for max_length in (1, 2):
        vectorizer = TfidfVectorizer(ngram_range=(1, max_length), sublinear_tf=True)
        peer = make_pipeline(
            make_column_transformer(*((vectorizer, name) for name in columns)),
            Ridge() if split.task == "regression" else LinearSVC(),
        )
        train, test = (X.select(columns).fill_null("") for X in (split.X_train, split.X_test))
        errors.append(split.compute_error(peer.fit(train, split.y_train).predict(test)))
    return min(errors)


def _score_auto(split: TrainTestSplit) -> tuple[float, float, float, float]:
    """The test error, the stated error, the fit's CPU seconds and the model's megabytes."""
    start = time.process_time()
    estimator = Auto(task="regression" if split.task == "regression" else "classification")
    fitted = estimator.fit(split.X_train, split.y_train, runtime=Runtime(threads=1))
    seconds, stated = time.process_time() - start, fitted.result_.diagnostics.risk_estimate.value
    error = split.compute_error(fitted.predict(split.X_test))
    return error, stated, seconds, len(fitted.model_.to_bytes()) / 1e6


def _compare_tables(data: Path, n_rows: int, n_seeds: int, names: list[str]) -> Rows:
    for entry in json.loads((data / "manifest.json").read_text()):
        if not entry.get("text") or (names and entry["name"] not in names):
            continue
        frame = pl.read_csv(data / f"{entry['name']}.csv.gz", infer_schema_length=None)
        dataset, results = Dataset(entry["name"], entry["task"], frame), []
        n_train = min(n_rows, 2 * len(frame) // 3)
        for split in (dataset.split(n_train, seed=seed) for seed in range(n_seeds)):
            with patch.dict(os.environ, {SETTING: "none"}):
                ngram_error = _score_auto(split)[0]
            results.append([_score_peer(split, entry["text"]), ngram_error, *_score_auto(split)])
        peer_error, ngram_error, error, *others = np.mean(results, axis=0).tolist()
        yield entry["name"], n_train, peer_error, ngram_error, error, error / peer_error, *others


def main(
    data: Annotated[Path, typer.Option(help="The directory of the tables and their manifest.")],
    rows: int = 1500,
    seeds: int = 3,
    only: Annotated[list[str] | None, typer.Option(help="The tables to run.")] = None,
) -> None:
    """The error rate or RMSE on the tables whose manifest entry lists `text` columns."""
    if load_embeddings() is None:
        raise typer.BadParameter(f"{SETTING} names no embeddings that can be loaded.")
    header = ["Table", "Rows", "TF-IDF", "N-grams only", "auto", "Over TF-IDF", "Stated"]
    print_table([*header, "CPU s", "Model MB"], _compare_tables(data, rows, seeds, only or []))
