"""The presets of `auto` over HTTP against CatBoost and LightGBM, on tables from TabArena."""

from functools import partial
from pathlib import Path
from statistics import geometric_mean

import polars as pl

from benchmarks.field import (
    RATIO_HEADER,
    SERVING_HEADER,
    measure_serving,
    run_riskhull,
    summarize_ratios,
)
from benchmarks.field_peers import (
    FieldResult,
    FieldTable,
    read_manifest,
    run_catboost,
    run_lightgbm,
)
from benchmarks.large import DISTRIBUTION_HEADER, measure_distribution
from benchmarks.printing import Rows, print_table
from tests.support.service import Service, run_service

type Results = dict[str, dict[str, FieldResult]]
"""By table, and then by preset or peer."""

_BASELINES = {"balanced": "catboost", "best": "balanced", "fast": "lightgbm"}
_PEERS = {"catboost": run_catboost, "lightgbm": run_lightgbm}
_MIN_FAST_LIMIT_S = 0.2


def _check_targets(results: Results, preset: str) -> Rows:
    """Each target of `preset`: its name, limit and measured value, and the tables that miss it."""
    pairs = {name: (runs[preset], runs[_BASELINES[preset]]) for name, runs in results.items()}
    losses = {name: ours.loss / baseline.loss for name, (ours, baseline) in pairs.items()}
    min_seconds = _MIN_FAST_LIMIT_S / 2 if preset == "fast" else 0
    times = {name: a.seconds / max(b.seconds, min_seconds) for name, (a, b) in pairs.items()}
    # The limits on the geometric mean and on each table.
    loss_limits, time_limits = {
        "balanced": ((0.93, 1.02), (0.2, 0.5)),
        "best": ((0.97, None), (None, 30)),
        "fast": ((None, 1), (None, 2)),
    }[preset]
    for quantity, ratios, (mean_limit, limit) in (
        ("loss", losses, loss_limits),
        ("time", times, time_limits),
    ):
        name = f"{preset} over {_BASELINES[preset]}: {quantity}"
        if mean_limit:
            yield [f"{name}, geometric mean", mean_limit, geometric_mean(ratios.values()), ""]
        if limit:
            misses = ", ".join(table for table, ratio in ratios.items() if ratio > limit)
            yield [f"{name}, worst", limit, max(ratios.values()), misses]


def main(
    data: Path = Path("data/arena"),
    tables: str = "",
    presets: str = "balanced,fast,best",
    seed: int = 0,
    serving: bool = False,
    shared: str = "miami-housing,vehicle-coupon",
    coded: str = "employee-access",
) -> None:
    """Loss is 1 - AUC for two classes, log loss for more, and RMSE for regression.

    `tables` and `presets` are comma-separated, and each preset's baseline is run too. `serving`
    adds the first preset's model size and prediction times. `shared` lists the tables on which
    `best` is timed on one and on two workers. `coded` lists the tables whose integers are all
    category codes, which the peers are told and Riskhull is not.
    """
    data = data / "arena" if (data / "arena").is_dir() else data
    manifest, preset_names = read_manifest(data), presets.split(",")
    plain = [name for name, entry in manifest.items() if entry.get("kind", "plain") == "plain"]
    columns = list(dict.fromkeys([*preset_names, *map(_BASELINES.__getitem__, preset_names)]))
    results: Results = {}

    def measure_tables(service: Service) -> Rows:
        for name in tables.split(",") if tables else plain:
            table, runs, model_ids = FieldTable.load(data, name, seed), {}, {}
            for column in columns:
                if column in _PEERS:
                    runs[column] = _PEERS[column](
                        table.as_categories() if name in coded.split(",") else table
                    )
                else:
                    method = {"name": "auto", "preset": column}
                    runs[column], model_ids[column] = run_riskhull(service, table, method=method)
            results[name] = runs
            values = [f"{run.loss:.4g} in {run.seconds:.2f} s" for run in runs.values()]
            if serving:
                values += measure_serving(service, table, model_ids[columns[0]])
            yield [name, *values]

    with run_service() as service:
        print_table(["Table", *columns, *SERVING_HEADER * serving], measure_tables(service))
    ratios = (summarize_ratios([*results.values()], p, _BASELINES[p]) for p in preset_names)
    print_table(RATIO_HEADER, ratios)
    targets = (row for preset in preset_names for row in _check_targets(results, preset))
    print_table(["Target", "At most", "Measured", "Missed on"], targets)
    if shared and "best" in preset_names:
        fits = {}
        for name in shared.split(","):
            table = FieldTable.load(data, name, seed)
            frame, method = pl.from_pandas(table.train), {"name": "auto", "preset": "best"}
            fits[name] = partial(Service.fit, frame=frame, method=method, task=table.task)
        print_table(["`best` on", *DISTRIBUTION_HEADER], measure_distribution(fits))
