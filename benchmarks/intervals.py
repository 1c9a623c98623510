"""Conditional coverage of 90% intervals and sets, and the RMSE's interval under heavy tails."""

import numpy as np

from benchmarks.printing import Rows, print_table
from riskhull.methods import METHODS
from tests.support.coverage import (
    CLASSIFICATION_TARGETS,
    ERROR_DISTRIBUTIONS,
    REGRESSION_TARGETS,
    measure_interval_coverage,
    measure_rmse_coverage,
    measure_set_coverage,
)


def _measure_intervals(method: str, n_rows: int, draws: int) -> Rows:
    for target in REGRESSION_TARGETS:
        runs = [measure_interval_coverage(method, target, n_rows, seed) for seed in range(draws)]
        by_quintile, widths, lows = map(np.array, zip(*runs, strict=True))
        percent = 100 * by_quintile
        minima = *percent.mean(axis=0).min(axis=1), percent[:, 0].min()
        yield [target, n_rows, percent.mean(), *minima, widths.mean(), lows.min()]


def _measure_sets(method: str, n_rows: int, draws: int) -> Rows:
    for target in CLASSIFICATION_TARGETS:
        runs = [measure_set_coverage(method, target, n_rows, seed) for seed in range(draws)]
        by_quintile, by_class, sizes = map(np.ma.masked_invalid, zip(*runs, strict=True))
        minima = by_quintile.mean(axis=0).min(), by_class.mean(axis=0).min(), by_class.min()
        yield [target, n_rows, 100 * by_quintile.mean(), *(100 * np.array(minima)), sizes.mean()]


def _measure_rmse(n_rows: int) -> Rows:
    for name in ERROR_DISTRIBUTIONS:
        yield [name, n_rows, *(100 * np.array(measure_rmse_coverage(name, n_rows, 400)))]


def main(method: str = "auto", rows: int = 500, draws: int = 20) -> None:
    """Coverage of 90% intervals and sets, and of the RMSE's 95% interval, in percent."""
    common = ["Target", "Rows", "Coverage"]
    if "regression" in METHODS[method].tasks:
        minima = ["Worst quintile by prediction", "By a column", "Worst quintile of any draw"]
        header = [*common, *minima, "Width", "Minimum limit"]
        print_table(header, _measure_intervals(method, rows, draws))
    if "classification" in METHODS[method].tasks:
        header = [*common, "Worst quintile", "Worst class", "Worst class of any draw", "Size"]
        print_table(header, _measure_sets(method, rows, draws))
    print_table(["Errors", "Rows", "RMSE interval coverage", "Unbounded"], _measure_rmse(rows))
