"""Validity of risk estimates, bounds and prediction sets, by simulation with known risk."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import product
from multiprocessing import get_context
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from benchmarks.certificates import check_certificate
from benchmarks.peers import fit_tuned_svc
from benchmarks.printing import Rows, print_table
from riskhull.methods import METHODS
from tests.support import known_risk
from tests.support.known_risk import REGRESSION, BoundCheck, compute_failure_rate
from tests.support.scenario_tables import TABLE_CASES, simulate_scenario

_GRID_SEARCH_TOTAL_ROWS = 12_000


def _format_percent(fraction: Any) -> str:
    return f"{100 * fraction:.1f}"


def _summarize_bound(checks: list[BoundCheck], shrink: float) -> list[str]:
    slack = np.median([check.value - check.truth for check in checks])
    rate, shrunk_rate = compute_failure_rate(checks), compute_failure_rate(checks, shrink)
    return [_format_percent(rate), f"{slack:.3f}", _format_percent(shrunk_rate)]


def _format_bias(distribution: str, errors: list[float]) -> str:
    scale = 1 if distribution == REGRESSION else 100
    return f"{scale * np.mean(errors):+.2f} ± {scale * np.std(errors) / len(errors) ** 0.5:.2f}"


def _compute_grid_search_bias(distribution: str, n: int, seed: int) -> float:
    data = known_risk.SimulatedData.generate(distribution, n, seed)
    X, X_test = map(StandardScaler().fit(data.X).transform, (data.X, data.X_test))
    if distribution != REGRESSION:
        search = fit_tuned_svc(X, data.y, "classification")
        return 1 - search.best_score_ - data.compute_risk(search.predict(X_test))
    mean, std = data.y.mean(), data.y.std()
    search = fit_tuned_svc(X, (data.y - mean) / std, "regression")
    estimated_rmse = std * np.sqrt(1 - search.best_score_)  # The score is R2.
    return estimated_rmse - data.compute_risk(search.predict(X_test) * std + mean)


@dataclass(frozen=True)
class _Simulation:
    pool: ProcessPoolExecutor
    repeats: int
    sizes: list[int]

    def _repeat_check(self, check: Callable[..., Any], *args: Any, count: int = 0) -> list[Any]:
        return list(self.pool.map(partial(check, *args), range(count or self.repeats)))

    def _list_cases(self, method: str) -> list[tuple[str, int]]:
        return [
            (name, n)
            for n, name in product(self.sizes, known_risk.DISTRIBUTIONS)
            if ("regression" if name == REGRESSION else "classification") in METHODS[method].tasks
        ]

    def check_estimates(self, method: str) -> Rows:
        """Check the risk estimate, its interval and the prediction sets on independent rows."""
        for name, n in self._list_cases(method):
            checks = self._repeat_check(known_risk.check_method, method, name, n)
            by_class = np.mean([check.coverage_by_class for check in checks], axis=0)
            extremes = (by_class.min(), by_class.max()) if len(by_class) else ()
            yield [
                name,
                n,
                f"{np.mean([check.risk for check in checks]):.3f}",
                _format_bias(name, [check.estimate - check.risk for check in checks]),
                _format_percent(np.mean([check.interval_covers for check in checks])),
                _format_percent(np.mean([check.coverage for check in checks])),
                " to ".join(map(_format_percent, extremes)),
                f"{np.median([check.oracle_gap for check in checks]):.3f}".replace("nan", ""),
                *_summarize_bound([check.holdout for check in checks], shrink=0.8),
            ]

    def check_scenarios(self, method: str) -> Rows:
        """Check the same on tables with duplicates, groups and dates."""
        for n, name in product(self.sizes, TABLE_CASES):
            runs = self._repeat_check(simulate_scenario, method, name, n)
            if runs[0] is None:
                continue
            estimated, true = np.array([(run.estimated_risk, run.true_risk) for run in runs]).T
            if runs[0].regression:
                bias = f"x {np.sqrt(np.mean(estimated**2) / np.mean(true**2)):.2f}"
            else:
                errors = 100 * (estimated - true)
                bias = f"{errors.mean():+.1f} ± {errors.std() / len(errors) ** 0.5:.1f}"
            outcomes = [(r.interval_covers, r.coverage, r.is_expected_scenario) for r in runs]
            rates = (f"{100 * rate:.0f}" for rate in np.mean(outcomes, axis=0))
            yield [name, n, f"{true.mean():.3f}", bias, *rates]

    def check_certificates(self, method: str) -> Rows:
        """Check the served model's bounds, with a 20% holdout below 5,000 rows."""
        for (name, n), grouped in product(self._list_cases(method), (False, True)):
            check = partial(check_certificate, grouped=grouped, holdout=None if n >= 5000 else 0.2)
            runs = self._repeat_check(check, method, name, n)
            for bound, shrink in zip(runs[0], (0.7, 0.05), strict=True):
                summary = _summarize_bound([run[bound] for run in runs], shrink)
                yield [name, n, "groups" if grouped else "rows", bound, *summary]

    def check_oracle_gap(self, method: str) -> Rows:
        """Check the `oracle_gap` bound of the `thesis` preset. `method` is ignored."""
        for name, n in self._list_cases("aggregation"):
            checks = self._repeat_check(known_risk.check_oracle_gap, name, n)
            median = np.median([check.value for check in checks])
            yield [name, n, f"{median:.3f}", *_summarize_bound(checks, 0.05)]

    def check_grid_search(self, method: str) -> Rows:
        """Measure the optimistic bias of a grid search's score, on few draws because it is slow."""
        for name, n in self._list_cases(method):
            count = max(_GRID_SEARCH_TOTAL_ROWS // n, 2)
            biases = self._repeat_check(_compute_grid_search_bias, name, n, count=count)
            yield [name, n, count, _format_bias(name, biases)]


_ESTIMATE_COLUMNS = ["True risk", "Bias", "Interval covers %", "90% sets cover %"]
_BOUND_COLUMNS = ["Fails %", "Median slack", "Fails % if shrunk"]
_PARTS = {
    "estimates": (
        _Simulation.check_estimates,
        [*_ESTIMATE_COLUMNS, "By class", "Median oracle_gap", *_BOUND_COLUMNS],
    ),
    "scenarios": (_Simulation.check_scenarios, [*_ESTIMATE_COLUMNS, "Right scenario %"]),
    "certificate": (_Simulation.check_certificates, ["Independent", "Bound", *_BOUND_COLUMNS]),
    "gap": (_Simulation.check_oracle_gap, ["Median bound", *_BOUND_COLUMNS]),
    "peer": (_Simulation.check_grid_search, ["Draws", "Bias of GridSearchCV's best_score_"]),
}


def main(
    repeats: int = 500,
    methods: str = "auto",
    sizes: str = "500,5000",
    parts: str = ",".join(_PARTS),
) -> None:
    """Simulate each part for each method and size."""
    allowed = _format_percent(known_risk.compute_allowed_failure_rate(repeats))
    print(f"{repeats} draws, of which a valid bound may fail up to {allowed}% by chance.")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        simulation = _Simulation(pool, repeats, [int(size) for size in sizes.split(",")])
        for part, method in product(parts.split(","), methods.split(",")):
            print(f"\n{part}, `{method}`")
            check, columns = _PARTS[part]
            print_table(["Table", "Rows", *columns], check(simulation, method))
