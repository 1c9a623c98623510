"""The `field` suite's tables, loss and peers. Peers are timed in process.

AutoGluon's interpreter, which may be older, runs this file as a script. So it must not import the
project or need the latest Python.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

TARGET = "target"
CORE_COUNT = os.cpu_count() or 1
_AUTOGLUON_METRICS = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}


@dataclass(frozen=True)
class FieldResult:
    """One tool's loss on one table's test rows, and the seconds that its fit took."""

    loss: float
    seconds: float


@dataclass(frozen=True)
class FieldTable:
    """A train/test split of a table. `text` lists its free text columns."""

    name: str
    kind: str  # binary, multiclass or regression
    train: pd.DataFrame
    test: pd.DataFrame
    text: list[str]

    @classmethod
    def load(cls, directory: Path, name: str, seed: int) -> Self:
        """A table with `time` in the manifest keeps its order; any other is shuffled."""
        entry = read_manifest(directory)[name]
        frame = pd.read_csv(directory / f"{name}.csv.gz")
        if "time" in entry:
            n_train = len(frame) * 4 // 5
        else:
            frame, n_train = frame.sample(frac=1, random_state=seed), len(frame) * 2 // 3
        return cls(name, entry["task"], frame[:n_train], frame[n_train:], entry.get("text", []))

    @property
    def task(self) -> str:
        """The value of a job's `task` option."""
        return "regression" if self.kind == "regression" else "classification"

    def as_categories(self) -> Self:
        """Return the table with every feature as strings."""
        types = dict.fromkeys(self.train.columns.drop(TARGET), str)
        return replace(self, train=self.train.astype(types), test=self.test.astype(types))

    def compute_loss(self, predictions: Any, classes: Any = None) -> float:
        """Return the RMSE of values, or 1 - AUC or log loss of the probabilities of `classes`."""
        y_test, predictions = self.test[TARGET].to_numpy(), np.asarray(predictions, dtype=float)
        if self.kind == "regression":
            return float(np.sqrt(np.mean((predictions - y_test) ** 2)))
        is_true = y_test.astype(str)[:, None] == np.asarray(classes).astype(str)
        if self.kind == "binary":
            return 1 - float(roc_auc_score(is_true[:, 1], predictions[:, 1]))
        return float(-np.log(np.maximum((predictions * is_true).sum(axis=1), 1e-15)).mean())


def read_manifest(directory: Path) -> dict[str, dict[str, Any]]:
    """Return the manifest's entries by table name."""
    return {entry["name"]: entry for entry in json.loads((directory / "manifest.json").read_text())}


def make_tree_inputs(table: FieldTable) -> tuple[pd.DataFrame, list[str]]:
    """Return all rows and the string columns' names. Each date becomes three numbers."""
    frame, string_columns = pd.concat([table.train, table.test]).drop(columns=TARGET), []
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        if frame[name].dropna().astype(str).str.match(r"\d{4}-\d\d-\d\d|\d+/\d+/\d{4}").all():
            dates = pd.to_datetime(frame[name])
            frame[name] = (dates - dates.min()).dt.total_seconds()
            frame[f"{name} weekday"], frame[f"{name} day"] = dates.dt.weekday, dates.dt.dayofyear
        else:
            frame[name] = frame[name].fillna("").astype(str)
            string_columns.append(name)
    return frame, string_columns


def make_lightgbm_inputs(table: FieldTable) -> pd.DataFrame:
    """Return `make_tree_inputs`'s frame, with strings (free text too) as categories."""
    frame, string_columns = make_tree_inputs(table)
    frame = frame.astype(dict.fromkeys(string_columns, "category"))
    frame.columns = [f"x{index}" for index in range(frame.shape[1])]
    return frame


def _evaluate_model(table: FieldTable, model: Any, frame: pd.DataFrame) -> FieldResult:
    train, test = frame[: len(table.train)], frame[len(table.train) :]
    start = time.perf_counter()
    model.fit(train, table.train[TARGET])
    seconds = time.perf_counter() - start
    if table.kind == "regression":
        return FieldResult(table.compute_loss(model.predict(test)), seconds)
    return FieldResult(table.compute_loss(model.predict_proba(test), model.classes_), seconds)


def run_catboost(table: FieldTable, cores: int = CORE_COUNT) -> FieldResult:
    """Use the defaults, with the categorical and text columns declared."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    frame, string_columns = make_tree_inputs(table)
    model = (CatBoostRegressor if table.kind == "regression" else CatBoostClassifier)(
        cat_features=[name for name in string_columns if name not in table.text],
        text_features=table.text or None,
        thread_count=cores,
        verbose=False,
        allow_writing_files=False,
    )
    return _evaluate_model(table, model, frame)


def run_lightgbm(table: FieldTable, cores: int = CORE_COUNT, **options: Any) -> FieldResult:
    from lightgbm import LGBMClassifier, LGBMRegressor

    frame = make_lightgbm_inputs(table)
    model_type = LGBMRegressor if table.kind == "regression" else LGBMClassifier
    return _evaluate_model(table, model_type(n_jobs=cores, verbose=-1, **options), frame)


def run_autogluon(python: Path, directory: Path, name: str, seed: int) -> FieldResult:
    """Run the default preset with a limit of 60 s, in the interpreter `python`."""
    command = [str(python), "-P", __file__, str(directory), name, str(seed)]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return FieldResult(**json.loads(output.splitlines()[-1]))


def _fit_autogluon(table: FieldTable) -> FieldResult:
    from autogluon.tabular import TabularPredictor

    with tempfile.TemporaryDirectory() as directory:
        metric = _AUTOGLUON_METRICS[table.kind]
        model = TabularPredictor(TARGET, table.kind, metric, path=directory, verbosity=0)
        start = time.perf_counter()
        model.fit(table.train, time_limit=60, num_cpus=CORE_COUNT)
        seconds, test = time.perf_counter() - start, table.test.drop(columns=TARGET)
        if table.kind == "regression":
            return FieldResult(table.compute_loss(model.predict(test)), seconds)
        probabilities = model.predict_proba(test)
        return FieldResult(table.compute_loss(probabilities, probabilities.columns), seconds)


if __name__ == "__main__":
    _table = FieldTable.load(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
    print(json.dumps(asdict(_fit_autogluon(_table))))
