"""`TimeBudget`."""

import pytest

from riskhull.core.time_budget import TimeBudget


def test_unlimited_budget_stays_unlimited():
    assert not TimeBudget().allocate_for_task(0, 3).is_limited
    assert TimeBudget().run_at_max_size(int, min_size=1, max_size=9, exponent=1) == 9


def test_expired_budget_runs_only_minimum_size():
    def run(size):
        return sum(range(1000)) and size

    budget = TimeBudget(0)
    assert budget.is_expired and budget.remaining_seconds == 0
    assert budget.run_at_max_size(run, min_size=2, max_size=9, exponent=1) == 2


def test_budget_is_divided_among_tasks():
    budget = TimeBudget(TimeBudget(0).allocate_fraction(1).deadline + 6000)
    parts = [budget.allocate_for_task(index, 6, 2) for index in (0, 5)]
    seconds = [part.remaining_seconds for part in (*parts, budget.allocate_fraction(0.25))]
    assert seconds == pytest.approx([2000, 6000, 1500], rel=0.01)
