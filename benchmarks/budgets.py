"""Whether jobs meet their time budget, and the risk that they reach."""

from datetime import datetime

from benchmarks.large import make_large_split
from benchmarks.printing import Rows, print_table
from riskhull.methods import METHODS
from tests.support.service import Service, run_service

# Rows, columns and seconds.
_CASES = ((1_000, 20, 0.1), (4_800, 50, 1), (300, 3_000, 0.5), (50_000, 50, 3), (500_000, 20, 5))


def _measure_budgets(service: Service, methods: list[str]) -> Rows:
    for n_rows, n_columns, budget_s in _CASES:
        values = []
        for name in methods:
            table = make_large_split(n_rows, METHODS[name].tasks[0], n_columns).train
            job, _ = service.fit(table, method={"name": name}, time_budget_s=budget_s)
            start, end = map(datetime.fromisoformat, (job["started_at"], job["finished_at"]))
            risk = job["result"]["diagnostics"]["risk_estimate"]["value"]
            values.append(f"{(end - start).total_seconds():.2f} s, {risk:.3f}")
        yield [f"{n_rows:,} x {n_columns:,}", budget_s, *values]


def main(methods: str = ",".join(METHODS)) -> None:
    """Each entry is the job's running time and its risk estimate."""
    names = methods.split(",")
    with run_service() as service:
        print_table(["Table", "Budget, s", *names], _measure_budgets(service, names))
