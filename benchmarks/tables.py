"""`auto` over HTTP against four peers, on every real table."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import gmean, rankdata

from benchmarks import peers
from benchmarks.data import Dataset, load_real_datasets
from benchmarks.printing import Rows, print_table
from tests.support.service import Service, run_service

HELD_OUT = {"adult", "auto-injury-claims", "chile-vote", "forest-fires", "mammography", "vowel"}
"""The data sets that were not used to tune `auto`'s default configurations."""
NAMES = ["Riskhull", "liquidSVM", "Boosted trees", "Tuned SVC", "FLAML"]
_LIQUID_INDEX, _SVC_INDEX = 1, 3
_MIN_TEST_ROWS = 800


def _measure_dataset(service: Service, dataset: Dataset, n_rows: int, seeds: int) -> np.ndarray:
    """Return errors and seconds, as an array of shape (2, n_tools, n_seeds)."""
    results = []
    for seed in range(seeds):
        split = dataset.split(n_rows, seed=seed)
        runs = [
            peers.run_riskhull(service, split),
            *(
                peers.run_peer(peer, split)
                for peer in (peers.fit_liquid_svm, peers.fit_boosted_trees)
            ),
            *(peers.run_peer_cached(name, split, seed) for name in ("tuned_svc", "flaml")),
        ]
        # The cached run may have competed for cores, so use the lower bound on its wall time.
        min_seconds = (runs[_SVC_INDEX].cpu_seconds or 0) / peers.CORE_COUNT
        runs[_SVC_INDEX] = replace(runs[_SVC_INDEX], seconds=min_seconds)
        results.append([(run.error, run.seconds) for run in runs])
    return np.array(results).T


def _normalize_runs(runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    errors, seconds = runs[0].mean(axis=1), np.median(runs[1], axis=1)
    return errors / errors[_SVC_INDEX], seconds / seconds[_LIQUID_INDEX]


def _format_datasets(results: dict[str, np.ndarray]) -> Rows:
    for name, runs in results.items():
        errors, seconds = runs[0].mean(axis=1), np.median(runs[1], axis=1)
        best_peer = 1 + errors[1:].argmin()
        std_error = np.std(runs[0, 0] - runs[0, best_peer], ddof=1) / runs.shape[2] ** 0.5
        ratio = f"{errors[0] / errors[best_peer]:.2f} ± {std_error / errors[best_peer]:.2f}"
        label = name + "*" * (name in HELD_OUT)
        yield [label, *errors, ratio, *(f"{value:.2f}" for value in seconds[:2])]


def _summarize_results(results: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    errors, seconds = np.stack([_normalize_runs(runs) for runs in results.values()], axis=1)
    is_held_out = np.array([name in HELD_OUT for name in results])
    return {
        "Error against the tuned SVC": gmean(errors),
        "The same, on the sets tuned on": gmean(errors[~is_held_out]),
        "The same, on the held-out sets (*)": gmean(errors[is_held_out]),
        "Mean rank": rankdata(errors, axis=1).mean(axis=0),
        "Time against liquidSVM": gmean(seconds),
    }


def _plot_summaries(summaries: dict[int, dict[str, np.ndarray]], path: Path) -> None:
    figure = Figure(figsize=(4 * len(summaries) + 1.5, 3.4), layout="constrained")
    panels = figure.subplots(1, len(summaries), squeeze=False)[0]
    for axes, (size, summary) in zip(panels, summaries.items(), strict=True):
        errors, *_, seconds = summary.values()
        for name, marker, x, y in zip(NAMES, "*os^D", seconds, errors, strict=True):
            axes.scatter(x, y, s=140 if marker == "*" else 45, marker=marker, label=name)
        axes.set(xscale="log", title=f"Up to {size:,} rows")
        axes.set(xlabel="time against liquidSVM", ylabel="error against the tuned SVC")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.margins(0.2)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=110)


def main(data: Path = Path("data"), sizes: str = "1000:5,4000:5", plot: Path | None = None) -> None:
    """`sizes` lists ROWS:SEEDS pairs. The two slow peers' runs are cached on disk."""
    summaries = {}
    with run_service() as service:
        for size, seeds in (map(int, pair.split(":")) for pair in sizes.split(",")):
            results = {}
            for dataset in load_real_datasets(data):
                n = len(dataset.frame)
                n_rows = min(size, int(0.6 * n)) if size <= 1000 else size
                if size <= 1000 or n >= size + _MIN_TEST_ROWS:
                    results[dataset.name] = _measure_dataset(service, dataset, n_rows, seeds)
            columns = [*NAMES, "Against the best peer", "Our s", "liquidSVM s"]
            print_table([f"Up to {size:,} rows", *columns], _format_datasets(results))
            summaries[size] = summary = _summarize_results(results)
            print_table(["", *NAMES], ([k, *(f"{x:.3f}" for x in v)] for k, v in summary.items()))
    if plot:
        _plot_summaries(summaries, plot)
