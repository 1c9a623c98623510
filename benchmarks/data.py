"""The benchmark data directory: a manifest, and gzipped CSV files with a `target` column."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

TARGET = "target"


@dataclass(frozen=True)
class TrainTestSplit:
    name: str
    task: str
    train: pl.DataFrame
    test: pl.DataFrame

    @property
    def X_train(self) -> pl.DataFrame:
        return self.train.drop(TARGET)

    @property
    def y_train(self) -> pl.Series:
        return self.train[TARGET]

    @property
    def X_test(self) -> pl.DataFrame:
        return self.test.drop(TARGET)

    def compute_error(self, predictions: object) -> float:
        """Return the error rate or RMSE on the test rows."""
        y_test = self.test[TARGET].to_numpy()
        if self.task == "regression":
            return float(np.sqrt(np.mean((np.asarray(predictions) - y_test) ** 2)))
        return float(np.mean(np.asarray(predictions) != y_test))


@dataclass(frozen=True)
class Dataset:
    name: str
    kind: str  # binary, multiclass or regression
    frame: pl.DataFrame

    def split(self, n_train: int, *, seed: int, max_test: int = 3000) -> TrainTestSplit:
        rows = self.frame[np.random.default_rng(seed).permutation(len(self.frame))]
        task = "regression" if self.kind == "regression" else "classification"
        return TrainTestSplit(self.name, task, rows[:n_train], rows[n_train : n_train + max_test])

    def split_small(self, seed: int) -> TrainTestSplit:
        """Train on 60% of the rows, up to 1,000."""
        return self.split(min(1000, int(0.6 * len(self.frame))), seed=seed)


def load_datasets(directory: Path) -> dict[str, Dataset]:
    datasets = {}
    for entry in json.loads((directory / "manifest.json").read_text()):
        frame = pl.read_csv(directory / f"{entry['name']}.csv.gz", infer_schema_length=None)
        datasets[entry["name"]] = Dataset(entry["name"], entry["task"], frame)
    return datasets


def load_real_datasets(directory: Path) -> list[Dataset]:
    """Load all data sets except Rätsch's, which belong to the `thesis` suite."""
    datasets = load_datasets(directory).values()
    return [dataset for dataset in datasets if not dataset.name.startswith("ratsch-")]
