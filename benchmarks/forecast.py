"""Forecasts over HTTP against the seasonal naive forecast and AutoGluon."""

import json
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.forecast_tables import TARGET, Window, load_windows
from benchmarks.printing import print_table
from tests.support.service import Service, run_service

_COVERAGE = 0.9
_COVERAGE_GROUPS = ("All", "First step", "Last step", "Small series", "Large series")


@dataclass(frozen=True)
class _Run:
    loss: float
    """Relative to the seasonal naive forecast's."""
    seconds: float
    stated_over_true: float
    coverages: list[float]


def _run_riskhull(service: Service, window: Window) -> _Run:
    train, test = (
        pl.from_pandas(part[[*window.feature_columns, TARGET]])
        for part in (window.train, window.test)
    )
    job, seconds = service.fit(train, TARGET, task="regression", horizon=window.entry["horizon"])
    response = service.http.post(
        f"/v1/models/{job['model_id']}/predict",
        params={"coverage": _COVERAGE},
        content=test.drop(TARGET).write_csv(),
    )
    reply, y = response.raise_for_status().json(), test[TARGET].to_numpy()
    predictions, (low, high) = np.array(reply["predictions"]), np.array(reply["intervals"]).T
    periods = window.test.groupby("item_id")["period"]
    sizes = window.train.groupby("item_id")[TARGET].mean()
    row_sizes = window.test["item_id"].map(sizes)
    masks = [
        np.ones(len(y), bool),
        window.test["period"] == periods.transform("min"),
        window.test["period"] == periods.transform("max"),
        row_sizes <= row_sizes.median(),
        row_sizes >= row_sizes.median(),
    ]
    stated = job["result"]["diagnostics"]["risk_estimate"]["value"]
    return _Run(
        loss=_compute_relative_loss(window, predictions),
        seconds=seconds,
        stated_over_true=stated / np.sqrt(np.mean((predictions - y) ** 2)),
        coverages=[((low <= y) & (y <= high))[mask].mean() for mask in masks],
    )


def _compute_relative_loss(window: Window, predictions: np.ndarray) -> float:
    return window.compute_loss(predictions) / window.compute_loss(window.forecast_seasonal_naive())


def _run_large_panel(service: Service, n_series: int) -> None:
    rng, days = np.random.default_rng(0), np.arange(365)
    rates = rng.lognormal(2, 1, (n_series, 1)) * (1 + 0.3 * np.sin(2 * np.pi * days / 7))
    rates *= np.exp(rng.normal(0, 0.02, rates.shape).cumsum(axis=1))
    table = pl.DataFrame(
        {
            "item": np.arange(n_series).repeat(len(days)),
            "day": np.tile(days, n_series).astype("timedelta64[D]") + np.datetime64("2024-01-01"),
            TARGET: rng.poisson(rates).ravel(),
        }
    ).with_columns(item="item " + pl.col("item").cast(pl.String))
    with service.sample_job_memory() as megabytes:
        job, seconds = service.fit(table, TARGET, task="regression")
    diagnostics = job["result"]["diagnostics"]
    loss = diagnostics["risk_estimate"]["value"] / diagnostics["baseline"]
    print_table(
        ["Daily series of a year", "Seconds", "Peak MB", "Backtest RMSE over seasonal naive"],
        [
            [
                diagnostics["forecast"]["n_series"],
                f"{seconds:.0f}",
                round(max(megabytes)),
                f"{loss:.2f}",
            ]
        ],
    )


def main(
    data: Path = Path("data/arena"),
    tables: str = "",
    windows: int = 3,
    autogluon: Path | None = None,
    large: int = 0,
) -> None:
    """Each figure is a geometric mean over the windows, and each coverage a mean.

    `tables` is a list with commas, `autogluon` is a Python that has autogluon.timeseries, and
    `large` adds a generated panel with so many series.
    """
    directory = data / "arena" if (data / "arena").is_dir() else data
    entries = [
        entry
        for entry in json.loads((directory / "manifest.json").read_text())
        if entry["kind"] in ("panel", "series")
        and (not tables or entry["name"] in tables.split(","))
    ]
    figures: list[list[float]] = []
    coverages: list[np.ndarray] = []

    def iter_rows(service: Service) -> Iterator[list[str]]:
        for entry in entries:
            runs, peer_runs = [], []
            for window in load_windows(directory, entry, windows):
                runs.append(_run_riskhull(service, window))
                if autogluon:
                    predictions, seconds = window.forecast_with_autogluon(autogluon)
                    peer_runs.append((_compute_relative_loss(window, predictions), seconds))
            columns = [
                *zip(*((run.loss, run.seconds, run.stated_over_true) for run in runs), strict=True)
            ]
            columns += zip(*peer_runs, strict=True)
            figures.append([*map(statistics.geometric_mean, columns)])
            coverages.append(np.mean([run.coverages for run in runs], axis=0))
            yield format_row(entry["name"], figures[-1], coverages[-1])
        means = [*map(statistics.geometric_mean, zip(*figures, strict=True))]
        yield format_row("Mean", means, np.mean(coverages, axis=0))

    def format_row(name: str, values: list[float], fractions: np.ndarray) -> list[str]:
        return [name, *(f"{value:.3g}" for value in values), *(f"{each:.0%}" for each in fractions)]

    header = ["Table", "Loss", "Seconds", "Stated over true RMSE"]
    header += ["AutoGluon's loss", "Its seconds"] * bool(autogluon)
    with run_service() as service:
        if entries:
            print_table([*header, *_COVERAGE_GROUPS], iter_rows(service))
        if large:
            _run_large_panel(service, large)
