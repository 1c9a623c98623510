"""AutoGluon's forecast of the job in a directory, run by a Python with autogluon.timeseries."""

import json
import sys
import time
from pathlib import Path

import pandas as pd

MODELS: dict[str, dict[str, str]] = {
    name: {} for name in ("SeasonalNaive", "ETS", "Theta", "RecursiveTabular", "DirectTabular")
}
MODELS["Chronos"] = {"model_path": "amazon/chronos-bolt-tiny"}


def run_job(directory: Path) -> None:
    """Read job.json, train.parquet and test.parquet, and write result.json."""
    from autogluon.timeseries import TimeSeriesDataFrame, TimeSeriesPredictor

    job = json.loads((directory / "job.json").read_text())
    train, test = (pd.read_parquet(directory / f"{part}.parquet") for part in ("train", "test"))
    started = time.perf_counter()
    history = TimeSeriesDataFrame.from_data_frame(train).convert_frequency(job["frequency"])
    predictor = TimeSeriesPredictor(
        prediction_length=job["prediction_length"],
        known_covariates_names=job["known_ahead"],
        eval_metric="RMSSE",
        path=directory / "predictor",
        verbosity=0,
    ).fit(history, time_limit=60, hyperparameters=MODELS)
    keys = ["item_id", "timestamp"]
    future = predictor.make_future_data_frame(history).merge(test, how="left", on=keys)
    for name in job["known_ahead"]:
        future[name] = future[name].fillna(
            future["item_id"].map(train.groupby("item_id")[name].last())
        )
    known = TimeSeriesDataFrame.from_data_frame(future) if job["known_ahead"] else None
    forecasts = predictor.predict(history, known_covariates=known)["mean"].reset_index()
    seconds = time.perf_counter() - started
    predictions = test[keys].merge(forecasts, how="left", on=keys)["mean"]
    result = {"seconds": seconds, "predictions": predictions.tolist()}
    (directory / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    run_job(Path(sys.argv[1]))
