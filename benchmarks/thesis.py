"""The nine data sets of the thesis's chapter 2, with its training sizes and published errors."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.data import Dataset, load_datasets
from benchmarks.printing import print_table
from riskhull import Runtime
from riskhull.methods import METHODS
from tests.support.published import PUBLISHED

CONFIGURATIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "laplace": ("aggregation", {"preset": "thesis", "kernel": "laplace"}),
    "gaussian": ("aggregation", {"preset": "thesis", "kernel": "gaussian"}),
    "adaptive": ("aggregation", {}),
    "rhm": ("rhm", {}),
    "auto": ("auto", {}),
}


def _run_split(configuration: str, dataset: Dataset, n_train: int, seed: int) -> tuple[float, int]:
    """Return the test error in percent and the number of candidates."""
    split = dataset.split(n_train, seed=seed, max_test=len(dataset.frame))
    method, options = CONFIGURATIONS[configuration]
    estimator = METHODS[method](seed=seed, **options)
    estimator.fit(split.X_train, split.y_train, runtime=Runtime(threads=1))
    return 100 * split.compute_error(estimator.predict(split.test)), estimator.result_.n_candidates


def _measure_configuration(
    pool: ProcessPoolExecutor, configuration: str, datasets: dict[str, Dataset], repeats: int
) -> list[str]:
    """Return a column of the table: one entry for each data set, then the mean."""
    is_published = configuration in ("laplace", "gaussian")
    column, mean_errors, published_errors = [], [], []
    for name, published in PUBLISHED.items():
        seeds = range(min(repeats, 20) if name == "image" else repeats)
        run = partial(_run_split, configuration, datasets[f"ratsch-{name}"], published.n_train)
        errors, sizes = zip(*pool.map(run, seeds, chunksize=10), strict=True)
        mean_errors.append(np.mean(errors))
        column.append(f"{mean_errors[-1]:.2f}")
        if is_published:
            published_errors.append(getattr(published, f"{configuration}_error"))
            size = "/".join(map(str, sorted(set(sizes))))
            published_size = getattr(published, f"{configuration}_size")
            column[-1] += f" ({published_errors[-1]:.2f}), {size} ({published_size}) candidates"
    suffix = f" ({np.mean(published_errors):.2f})" if is_published else ""
    return [*column, f"{np.mean(mean_errors):.2f}{suffix}"]


def main(
    data: Path = Path("data"), repeats: int = 100, setups: str = ",".join(CONFIGURATIONS)
) -> None:
    """Test error in percent over random splits, with the published value in parentheses."""
    datasets, names = load_datasets(data), setups.split(",")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        columns = [_measure_configuration(pool, name, datasets, repeats) for name in names]
    svm_errors = [published.tuned_svm_error for published in PUBLISHED.values()]
    svm_column = [f"({error:.2f})" for error in [*svm_errors, np.mean(svm_errors)]]
    rows = zip([*PUBLISHED, "mean"], *columns, svm_column, strict=True)
    print_table(["Set", *names, "Rätsch's tuned SVM"], rows)
