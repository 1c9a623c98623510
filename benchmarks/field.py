"""`auto` over HTTP against CatBoost, LightGBM and AutoGluon, on business and laboratory tables."""

from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import polars as pl

from benchmarks import field_peers
from benchmarks.field_peers import TARGET, FieldResult, FieldTable, read_manifest
from benchmarks.printing import Rows, print_table
from benchmarks.speed import BATCH_ROWS, time_predictions
from tests.support.service import Service, run_service

RATIO_HEADER = ["Ratio", "Median loss", "Geometric mean", "Worst", "Times faster", "At least"]
SERVING_HEADER = ["MB", "One row, ms", f"{BATCH_ROWS:,} rows, s"]
_MIN_BUDGET_S = 0.2


def run_riskhull(service: Service, table: FieldTable, **options: Any) -> tuple[FieldResult, str]:
    """Return the result and the model's id."""
    job, seconds = service.fit(pl.from_pandas(table.train), TARGET, task=table.task, **options)
    response = service.predict(job["model_id"], pl.from_pandas(table.test).drop(TARGET))
    if table.kind == "regression":
        loss = table.compute_loss(response["predictions"])
    else:
        loss = table.compute_loss(response["probabilities"], job["result"]["classes"])
    return FieldResult(loss, seconds), job["model_id"]


def measure_serving(service: Service, table: FieldTable, model_id: str) -> list[str]:
    times = time_predictions(service, model_id, pl.from_pandas(table.test).drop(TARGET), (30, 3))
    n_bytes = service.http.get(f"/v1/models/{model_id}").json()["n_bytes"]
    return [f"{n_bytes / 1e6:.1f}", *times]


def summarize_ratios(results: list[dict[str, FieldResult]], name: str, baseline: str) -> list[str]:
    losses = [runs[name].loss / runs[baseline].loss for runs in results]
    speedups = [runs[baseline].seconds / runs[name].seconds for runs in results]
    return [
        f"{name} over {baseline}",
        *(f"{summarize(losses):.3f}" for summarize in (median, geometric_mean, max)),
        *(f"{summarize(speedups):.1f}" for summarize in (geometric_mean, min)),
    ]


def main(
    data: Path = Path("data/field"),
    tables: str = "",
    peers: str = "catboost,lightgbm",
    autogluon: Path | None = None,
    seed: int = 0,
    tight: bool = False,
    generous: float = 0,
    serving: bool = False,
) -> None:
    """Loss is 1 - AUC for two classes, log loss for more, and RMSE for regression.

    `tables` and `peers` are comma-separated, and `autogluon` is an interpreter with AutoGluon.
    `tight` adds a fit with LightGBM's time as its budget, and `generous` one with that budget in
    seconds. `serving` adds the model's size and prediction times.
    """
    data = data / "field" if (data / "field").is_dir() else data
    peer_names = filter(None, [*peers.split(","), *["lightgbm"] * tight])
    runners: dict[str, Callable[[FieldTable], FieldResult]] = {
        name: getattr(field_peers, f"run_{name}") for name in peer_names
    }
    if autogluon:
        runners["autogluon"] = lambda t: field_peers.run_autogluon(autogluon, data, t.name, seed)
    columns = ["riskhull", *runners, *["tight"] * tight, *["generous"] * bool(generous)]
    results: list[dict[str, FieldResult]] = []

    def measure_tables(service: Service) -> Rows:
        for name in tables.split(",") if tables else read_manifest(data):
            table = FieldTable.load(data, name, seed)
            runs = {peer: run(table) for peer, run in runners.items()}
            runs["riskhull"], model_id = run_riskhull(service, table)
            if tight:
                budget_s = max(runs["lightgbm"].seconds, _MIN_BUDGET_S)
                runs["tight"], _ = run_riskhull(service, table, time_budget_s=budget_s)
            if generous:
                runs["generous"], _ = run_riskhull(service, table, time_budget_s=generous)
            results.append(runs)
            values = [f"{runs[key].loss:.4g} in {runs[key].seconds:.2f} s" for key in columns]
            yield [name, *values, *(measure_serving(service, table, model_id) if serving else [])]

    with run_service() as service:
        serving_columns = SERVING_HEADER * serving
        print_table(["Table", *columns, *serving_columns], measure_tables(service))
    pairs = [("riskhull", peer) for peer in runners]
    pairs += [("tight", "lightgbm")] * tight + [("generous", "riskhull")] * bool(generous)
    print_table(RATIO_HEADER, (summarize_ratios(results, *pair) for pair in pairs))
