"""The bias of `auto`'s risk estimate on small tables, where its choices see few rows."""

from collections.abc import Callable

import numpy as np

from benchmarks.printing import Rows, print_table
from riskhull import Auto, Runtime

_N_FEATURES, _N_TEST_ROWS = 8, 2000
_SIGNALS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "noise": lambda X: 0 * X[:, 0],
    "weak linear": lambda X: 0.3 * (X[:, 0] + X[:, 1]),
    "nonlinear": lambda X: X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + (X[:, 3] > 0) - 0.5,
}


def _measure_optimism(signal_name: str, task: str, n_rows: int, seed: int) -> float:
    """The true minus the stated risk, in points of error rate or in percent of the RMSE.

    The same difference for the Bayes rule has mean 0, so subtracting it only reduces the variance.
    """
    rng = np.random.default_rng([n_rows, seed])
    X = rng.normal(size=(n_rows + _N_TEST_ROWS, _N_FEATURES))
    signal = _SIGNALS[signal_name](X)
    y, train, test = signal + rng.normal(size=len(X)), slice(n_rows), slice(n_rows, None)
    if task == "classification":
        y, signal = y > 0, signal > 0

    def compute_risk(predictions: np.ndarray, rows: slice) -> float:
        if task == "classification":
            return float(np.mean(predictions != y[rows]))
        return float(np.sqrt(np.mean((predictions - y[rows]) ** 2)))

    estimator = Auto(seed=seed, metric="error_rate" if task == "classification" else "rmse")
    estimator.fit(X[train], y[train], runtime=Runtime(threads=1))
    true_risk = compute_risk(estimator.predict(X[test]), test)
    control = compute_risk(signal[test], test) - compute_risk(signal[train], train)
    if task == "classification" and signal_name == "noise":
        control = 0.0  # Every rule is a Bayes rule, and none is correlated with the estimate.
    optimism = true_risk - estimator.result_.diagnostics.risk_estimate.value - control
    return 100 * optimism / (1 if task == "classification" else true_risk)


def main(
    runs: int = 100, rows: str = "100,250,500", tasks: str = "classification,regression"
) -> None:
    """The mean optimism and its standard error. There are `runs` fits at 100 rows, fewer above."""
    sizes = [int(size) for size in rows.split(",")]

    def measure_settings() -> Rows:
        for task in tasks.split(","):
            for name in _SIGNALS:
                cells = []
                for n_rows in sizes:
                    seeds = range(max(runs * 100 // n_rows, 2))
                    values = [_measure_optimism(name, task, n_rows, seed) for seed in seeds]
                    error = np.std(values, ddof=1) / np.sqrt(len(values))
                    cells.append(f"{np.mean(values):+.2f} ± {error:.2f}")
                yield [task, name, *cells]

    print_table(["Task", "Signal", *(f"{size} rows" for size in sizes)], measure_settings())
