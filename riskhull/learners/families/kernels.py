"""The family of kernel machines."""

from dataclasses import replace

import numpy as np

from riskhull.learners.families.base import Family, RoundBudget
from riskhull.learners.features import get_binary_mask
from riskhull.learners.kernel_ridge import KernelTask, estimate_local_fits
from riskhull.training.data import TrainingData
from riskhull.training.resources import DataShape, ResourceCost


class KernelFamily(Family):
    """Tries configurations in order, each with the largest partition size that it can afford."""

    # The model stores its rows. These limit its size, and the operations of one prediction.
    MAX_ROWS, MAX_STORED_VALUES, MAX_PREDICTION_TERMS = 100_000, 900_000, 150_000
    PARTITION_SIZES, INITIAL_SIZE, PILOT_SIZE = (2400, 1500, 1000, 600, 400, 300), 600, 400
    EXTRA_METRIC_ROWS, MAX_METRIC_ROWS = 100, 2000
    MAX_INITIAL_TASKS, MIN_RETRY_WEIGHT = 3, 0.1
    # After a successful pilot trial, the budget is at most about this multiple of the first one.
    MAX_BUDGET_GROWTH = 4

    def supports(self, shape: DataShape) -> bool:
        return shape.n_rows <= self.MAX_ROWS

    def estimate_cost(self, shape: DataShape) -> ResourceCost:
        n, d, k = shape  # Two square matrices for a local fit, and the embedded rows.
        return ResourceCost(4 * n * d, 8 * min(n, 3000) ** 2 + n * (32 * d + 100 * k), 0.0)

    def propose_tasks(self, data: TrainingData, budget: RoundBudget) -> list[KernelTask]:
        (n, d), round_index = data.X.shape, budget.round_index
        if n * np.sum(~get_binary_mask(data)) > self.MAX_STORED_VALUES * max(round_index, 1):
            return []
        configs = self.resolve_configs(data, budget).values()
        untried = budget.select_untried(KernelTask(**config) for config in configs)
        if min(n, 1000) * d > self.MAX_PREDICTION_TERMS:  # A learned metric drops dimensions.
            untried = [task for task in untried if task.metric != "fixed"]
        if budget.allows_pilot and data.splitter.allows_leave_one_out:
            task = untried[0].with_params(partition_size=self.PILOT_SIZE)
            is_feasible = budget.estimate_seconds(task) < self.MAX_BUDGET_GROWTH * budget.seconds
            return [task.with_params(is_pilot=True)] if is_feasible else []
        # A configuration with weight is tried again if its local fits can be twice as large.
        latest = {str(t.task.get_configuration()): t for t in budget.history if not t.task.is_pilot}
        retries = [t.task for t in latest.values() if t.weights.sum() > self.MIN_RETRY_WEIGHT]
        max_size = self.INITIAL_SIZE * max(2 * round_index - 1, 1)
        sizes, tasks = [s for s in self.PARTITION_SIZES if s <= max_size], list[KernelTask]()
        for task in [*retries, *untried]:
            min_rows = 2 * estimate_local_fits(n, task.partition_size)[1] if task in retries else 0
            variants = [
                task.with_params(
                    partition_size=size,
                    metric_rows=min(size + self.EXTRA_METRIC_ROWS, self.MAX_METRIC_ROWS),
                )
                for size in (sizes if task in retries or not tasks else sizes[:2])
                if estimate_local_fits(n, size)[1] >= min_rows
            ]
            if affordable := budget.select_affordable(variants):
                tasks.append(affordable[0])
                budget = replace(
                    budget, seconds=budget.seconds - budget.estimate_seconds(tasks[-1])
                )
            if len(tasks) == self.MAX_INITIAL_TASKS + round_index:
                break
        return tasks
