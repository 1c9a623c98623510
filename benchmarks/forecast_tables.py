"""The forecasting protocol: held-out windows of each table, their loss, and the peers."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

TARGET = "target"
SEASON_LENGTHS = {"hourly": 24, "daily": 7, "weekly": 52, "monthly": 12, "quarterly": 4}
_PANDAS_FREQUENCIES = {"hourly": "h", "daily": "D", "monthly": "MS", "quarterly": "QS"}
_MIN_HORIZONS_OF_HISTORY = 2


@dataclass(frozen=True)
class Window:
    """A table cut at one origin. Both parts also have `item_id`, `timestamp` and `period`."""

    entry: dict[str, Any]
    train: pd.DataFrame
    test: pd.DataFrame

    @property
    def feature_columns(self) -> list[str]:
        group = [self.entry["group"]] if "group" in self.entry else []
        return [*group, self.entry["time"], *self.entry["known_ahead"]]

    def compute_loss(self, predictions: Any) -> float:
        """The mean over series of the RMSE divided by the in-sample seasonal naive RMSE."""
        history = self.train.set_index(["item_id", "period"])[TARGET]
        earlier = self._shift(history, SEASON_LENGTHS[self.entry["frequency"]])
        scales = ((history - earlier) ** 2).groupby("item_id").mean()
        errors = ((self.test[TARGET] - predictions) ** 2).groupby(self.test["item_id"]).mean()
        return float(np.sqrt(errors / scales[scales > 0]).mean())

    def forecast_seasonal_naive(self) -> np.ndarray:
        """The latest value at the same phase, or else the latest value."""
        season_length = SEASON_LENGTHS[self.entry["frequency"]]
        train, test = (
            part.assign(phase=part["period"] % season_length) for part in (self.train, self.test)
        )
        by_phase = train.groupby(["item_id", "phase"], as_index=False)[TARGET].last()
        matched = test[["item_id", "phase"]].merge(by_phase, how="left")[TARGET]
        return matched.fillna(test["item_id"].map(train.groupby("item_id")[TARGET].last())).values

    def forecast_with_autogluon(self, python: Path) -> tuple[np.ndarray, float]:
        """The predictions and the seconds of AutoGluon in the environment of `python`."""
        weekly = f"W-{self.train['timestamp'].iloc[0]:%a}".upper()
        last_periods = self.train.groupby("item_id")["period"].max()
        job = {
            "frequency": _PANDAS_FREQUENCIES.get(self.entry["frequency"], weekly),
            "prediction_length": self.entry["horizon"],
            "known_ahead": self.entry["known_ahead"],
        }
        columns = ["item_id", "timestamp", *job["known_ahead"]]
        # An empty row at the origin makes a series that ends early be forecast from there.
        origins = self.train[self.train["period"] == last_periods.max()].iloc[:1]
        ended = last_periods.index[last_periods < last_periods.max()]
        padding = pd.DataFrame({"item_id": ended, "timestamp": origins["timestamp"].iloc[0]})
        train = self.train[[*columns, TARGET]]
        if not _has_own_origins(last_periods):
            train = pd.concat([train, padding[ended.isin(self.test["item_id"])]])
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            (directory / "job.json").write_text(json.dumps(job))
            train.to_parquet(directory / "train.parquet")
            self.test[columns].to_parquet(directory / "test.parquet")
            script = Path(__file__).with_name("forecast_peer.py")
            subprocess.run([python, "-P", script, directory], check=True)
            result = json.loads((directory / "result.json").read_text())
        return np.array(result["predictions"]), result["seconds"]

    @staticmethod
    def _shift(history: pd.Series, n_periods: int) -> pd.Series:
        return history.rename(lambda period: period + n_periods, level="period")


def load_windows(directory: Path, entry: dict[str, Any], n_windows: int) -> Iterator[Window]:
    """The last `horizon` periods held out, then the horizon before, and so on."""
    table = pd.read_csv(directory / f"{entry['name']}.csv.gz")
    times = pd.to_datetime(table[entry["time"]], format=entry.get("time_format"))
    unit = {"hourly": "h", "daily": "D", "weekly": "W", "monthly": "M", "quarterly": "Q"}
    table = table.assign(
        item_id=table[entry["group"]] if "group" in entry else 0,
        timestamp=times,
        period=times.dt.to_period(unit[entry["frequency"]]).astype("int64"),
    ).sort_values("period", kind="stable")
    by_series, horizon = table.groupby("item_id")["period"], entry["horizon"]
    end = by_series.transform("max") if _has_own_origins(by_series.max()) else table["period"].max()
    for index in range(1, n_windows + 1):
        steps = table["period"] - end + index * horizon
        train = table[steps <= 0]
        if train["period"].nunique() < _MIN_HORIZONS_OF_HISTORY * horizon:
            return
        is_test = (steps > 0) & (steps <= horizon) & table["item_id"].isin(train["item_id"])
        yield Window(entry, train, table[is_test].reset_index(drop=True))


def _has_own_origins(last_periods: pd.Series) -> bool:
    """Whether the series end at dates of their own, as in the M competitions."""
    return bool((last_periods == last_periods.max()).mean() < 0.25)
