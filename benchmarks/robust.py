"""`robust_ridge` against least squares, RidgeCV and HuberRegressor."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import HuberRegressor, LinearRegression, RidgeCV

from benchmarks.data import load_datasets
from benchmarks.peers import encode_features
from benchmarks.printing import Rows, print_table
from riskhull import RobustRidge
from tests.support.generators import NOISES, compute_excess_risk, make_linear_data
from tests.support.measurement import time_call

ROWS, COLUMNS = 1000, 10
HEAVY_TAILED_SETS = ("cps1988-wages", "auto-injury-claims", "forest-fires")
ESTIMATORS: dict[str, Callable[[], Any]] = {
    "least squares": LinearRegression,
    "RidgeCV": lambda: RidgeCV(alphas=np.logspace(-2, 5, 15)),
    "HuberRegressor": lambda: HuberRegressor(max_iter=1000),
    "minmax": RobustRidge,
    "gibbs": lambda: RobustRidge(estimator="gibbs"),
}


def main(data: Path = Path("data"), repeats: int = 300) -> None:
    """Each noise type gets `repeats` paired draws, and each data set a tenth as many splits."""
    summaries = [f"{name} (ratio to least squares)" for name in ("mean", "median", "95%")]
    print_table(["noise: n x excess risk", "estimator", *summaries], _measure_excess_risk(repeats))
    split_count = max(repeats // 10, 1)
    print_table(["set: mean test RMSE", *ESTIMATORS], _measure_datasets(data, split_count))
    print_table(["20,000 x 50", "seconds"], _measure_speed())


def _measure_excess_risk(repeats: int) -> Rows:
    basis_points = np.vstack([np.zeros(COLUMNS), np.eye(COLUMNS)])
    for noise in NOISES:
        risks = np.empty((len(ESTIMATORS), repeats))
        for seed in range(repeats):
            rng = np.random.default_rng(seed)
            X, y, coefficients = make_linear_data(ROWS, COLUMNS, noise=noise, rng=rng)
            for index, factory in enumerate(ESTIMATORS.values()):
                intercept, *outputs = factory().fit(X, y).predict(basis_points)
                estimated = np.array(outputs) - intercept
                risks[index, seed] = ROWS * compute_excess_risk(estimated, intercept, coefficients)
        table = np.column_stack([risks.mean(axis=1), *np.quantile(risks, [0.5, 0.95], axis=1)])
        for name, row in zip(ESTIMATORS, table, strict=True):
            values = (f"{v:.1f} ({v / ols:.3f})" for v, ols in zip(row, table[0], strict=True))
            yield [noise, name, *values]


def _measure_datasets(data: Path, repeats: int) -> Rows:
    datasets = load_datasets(data)
    for name in HEAVY_TAILED_SETS:
        errors = []
        for seed in range(repeats):
            split = datasets[name].split_small(seed)
            (X, X_test), y = encode_features(split), split.y_train.to_numpy()
            models = (factory().fit(X, y) for factory in ESTIMATORS.values())
            errors.append([split.compute_error(model.predict(X_test)) for model in models])
        yield [name, *np.mean(errors, axis=0)]


def _measure_speed() -> Rows:
    X, y, _ = make_linear_data(20_000, 50, noise="Student 2.1", rng=np.random.default_rng(0))
    for name, factory in ESTIMATORS.items():
        times = [time_call(factory().fit, X, y)[1] for _ in range(3)]
        yield [name, float(np.median(times))]
