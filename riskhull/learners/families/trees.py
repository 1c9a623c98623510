"""The families of boosted trees and of extra trees."""

from collections.abc import Sequence

import numpy as np

from riskhull.learners import portfolio
from riskhull.learners.additive import AdditiveTask
from riskhull.learners.boosted_trees import BoostingTask
from riskhull.learners.extra_trees import ExtraTreesTask
from riskhull.learners.families.base import Family, RoundBudget, TrialSummary, get_shape
from riskhull.learners.families.linear import TREND_FAMILY
from riskhull.learners.interactions import count_discrete_operands, find_interactions
from riskhull.learners.portfolio import Config
from riskhull.learners.target_encoding import has_high_cardinality
from riskhull.learners.targets import compute_skewness, get_default_transform
from riskhull.numerics.boosting import TreeParams
from riskhull.training.data import TrainingData
from riskhull.training.resources import DataShape, ResourceCost


class BoostingFamily(Family):
    """Sizes tasks by path length: the learning rate times the number of trees.

    The heaviest trial so far gives the path length at which validation loss stops improving. Later
    trials cover it with the smallest learning rate that their budget allows.
    """

    INITIAL_PATH_LENGTH, NOISY_PATH_LENGTH = 40.0, 12.0
    # The next path length relative to that trial's, if it stopped early and if not.
    CONVERGED_GROWTH, UNCONVERGED_GROWTH = 1.3, 1.6
    MIN_INITIAL_RATE, MIN_RATE, MAX_SHARED_ROUND_RATE = 0.08, 0.05, 0.09
    MAX_RATE, MAX_SHORT_RUN_RATE, MAX_ACCEPTED_RATE = 0.25, 0.5, 0.4
    MIN_TREES, SHORT_RUN_TREES = 40, 100
    MAX_MODEL_BYTES, MODEL_GROWTH_ROWS = 1.1e6, 50_000
    SMALL_TABLE_ROWS, LONG_TEXT_NGRAMS = 800, 100
    MIN_INTERACTION_ROWS, MIN_INTERACTION_WEIGHTS = 500, (0.55, 0.35)
    MAX_COMPARISON_ROWS = 200_000
    # Where interactions win, the budget doubles, by at most this many seconds.
    MAX_INTERACTION_SECONDS = 1.0

    def estimate_cost(self, shape: DataShape) -> ResourceCost:
        n, d, k = shape  # The bins, and gradients for each row and output.
        return ResourceCost(2 * n * d, n * (d + 120 + 24 * k) + 3e7, 0.003 + n * (3e-7 + 1e-7 * k))

    def propose_tasks(self, data: TrainingData, budget: RoundBudget) -> list[BoostingTask]:
        configs = self.resolve_configs(data, budget)
        if not budget.history:
            return self._propose_initial_tasks(data, budget, configs)
        # The trials with interactions are followed up in proportion to their weight.
        weights = _normalize_weights(budget.history)
        fraction = weights @ [summary.task.interactions for summary in budget.history]
        uses_interactions = [bool(fraction > limit) for limit in self.MIN_INTERACTION_WEIGHTS]
        is_comparable = [summary.task.init_model is None for summary in budget.history]
        best, n_trees, _ = budget.history[np.where(is_comparable, weights, -1).argmax()]
        converged = n_trees < 0.9 * best.n_estimators
        growth = self.CONVERGED_GROWTH if converged else self.UNCONVERGED_GROWTH
        path_length, schedule = best.params.learning_rate * n_trees * growth, "default"
        if data.splitter.extrapolates and self._supports_init_model(data):
            schedule = "forecast"
        elif path_length < self.NOISY_PATH_LENGTH and len(data.y) < self.SMALL_TABLE_ROWS:
            path_length, schedule = self.NOISY_PATH_LENGTH, "small_noisy"
        elif path_length < self.NOISY_PATH_LENGTH:
            schedule = "noisy"
        names, min_rate = portfolio.TREE_SCHEDULES[schedule], self.MIN_RATE / budget.round_index
        tasks, remaining = list[BoostingTask](), budget.seconds
        if all(uses_interactions) and not data.runtime.budget.is_limited:
            remaining += min(remaining, self.MAX_INTERACTION_SECONDS)
        n_slots, n_tried = 2 * min(budget.round_index, 2), len(budget.history)
        n_tried -= sum(not summary.task.round_index for summary in budget.history)
        for slot in range(n_slots):
            config = configs[names[(n_tried + slot) % len(names)]]
            unsized = self._create_task(data, budget, config)
            unsized = unsized.with_params(
                interactions=uses_interactions[slot % 2], random_state=n_tried
            )
            # A task leaves equal parts of the budget to the later ones, if its rate stays low.
            task = self._size_task(
                budget, unsized, remaining / (n_slots - slot), path_length, min_rate
            )
            if task.params.learning_rate > self.MAX_SHARED_ROUND_RATE / budget.round_index:
                task = self._size_task(budget, unsized, remaining, path_length, min_rate)
            seconds = budget.estimate_seconds(task)
            if seconds <= 1.01 * remaining and task.params.learning_rate < self.MAX_ACCEPTED_RATE:
                tasks.append(task)
                remaining -= seconds
        return tasks

    def _propose_initial_tasks(
        self, data: TrainingData, budget: RoundBudget, configs: dict[str, Config]
    ) -> list[BoostingTask]:
        tasks = [self._create_task(data, budget, configs["symmetric"])]
        if data.splitter.extrapolates:
            task = self._create_task(data, budget, configs["symmetric_forecast"])
            if task.init_model and budget.estimate_seconds(task.init_model) < budget.seconds / 2:
                tasks.append(task)
        seconds = budget.seconds / len(tasks) ** 0.5
        if data.encoded.ngrams.nnz > self.LONG_TEXT_NGRAMS * len(data.y):
            seconds /= 2  # The sparse linear family makes better use of the time.
        path = self.INITIAL_PATH_LENGTH, self.MIN_INITIAL_RATE
        tasks = [self._size_task(budget, task, seconds, *path) for task in tasks]
        if self._finds_interactions(data, budget):
            # Only a later round could use a comparison, and a long table hardly overfits.
            variant = tasks[0].with_params(interactions=True)
            is_compared = not budget.is_last_round and len(data.y) < self.MAX_COMPARISON_ROWS
            if not is_compared:
                return [variant]
            return [*tasks, variant.with_params(is_pilot=budget.has_pilot_rows)]
        return tasks

    def _finds_interactions(self, data: TrainingData, budget: RoundBudget) -> bool:
        """Whether one fold finds any. Target means from random blocks would mislead a forecast."""
        if data.splitter.extrapolates or len(data.y) < self.MIN_INTERACTION_ROWS:
            return False
        # Crosses make the search slow. In a single round they pay only for many-valued categories.
        is_slow = count_discrete_operands(data) > 1 and not has_high_cardinality(data)
        if budget.is_last_round and (data.runtime.budget.is_limited or is_slow):
            return False
        return find_interactions(data, budget.folds[-1], True)[0] is not None

    def _supports_init_model(self, data: TrainingData) -> bool:
        """Whether an additive model exists whose margins are on the trees' scale."""
        return TREND_FAMILY.supports(get_shape(data)) and data.metric.target_quantile is None

    def _create_task(self, data: TrainingData, budget: RoundBudget, config: Config) -> BoostingTask:
        config, transform = dict(config), get_default_transform(data)
        init, init_is_forecast = config.pop("init_model", {}), config.pop("init_is_forecast", False)
        min_skewness = config.pop("log_link_min_skewness", np.inf)
        if compute_skewness(data) > min_skewness and budget.round_index % 3 == 1:
            transform = "log link"
        has_init = init and self._supports_init_model(data)
        return BoostingTask(
            params=TreeParams(learning_rate=self.MAX_RATE, **config),
            n_estimators=0,
            transform=transform,
            init_model=AdditiveTask(transform=transform, **init) if has_init else None,
            init_is_forecast=init_is_forecast,
        )

    def _size_task(
        self, budget: RoundBudget, task: BoostingTask, seconds: float, path: float, min_rate: float
    ) -> BoostingTask:
        """Set the most trees that time and model size allow, and a rate that covers `path`."""
        params, (n, k) = task.params, budget.data.targets.shape
        overhead = budget.estimate_seconds(task)
        per_tree = budget.estimate_seconds(task.with_params(n_estimators=1)) - overhead
        n_splits = params.max_depth if params.symmetric else 2**params.max_depth
        size_factor = max(budget.round_index, 1, (n / self.MODEL_GROWTH_ROWS) ** 0.7)
        tree_bytes = 3 * n_splits + k * 2**params.max_depth + 4
        max_trees = self.MAX_MODEL_BYTES * size_factor / len(budget.folds) / tree_bytes
        count = max(
            int(min((seconds - overhead) / per_tree, max_trees, path / min_rate)), self.MIN_TREES
        )
        max_rate = self.MAX_SHORT_RUN_RATE if count < self.SHORT_RUN_TREES else self.MAX_RATE
        rate = float(np.clip(path / count, min_rate, max_rate))
        return task.with_params(n_estimators=count, params=params._replace(learning_rate=rate))


def _normalize_weights(history: Sequence[TrialSummary]) -> np.ndarray:
    """Each trial's fraction of the family's weight. A pilot's is taken from the full trials."""
    weights = np.array([summary.weights.sum() for summary in history])
    is_pilot = np.array([summary.task.is_pilot for summary in history])
    scale = (1 - weights[is_pilot].sum()) / (weights[~is_pilot].sum() + 1e-9)
    return np.where(is_pilot, weights, scale * weights)


class ForestFamily(Family):
    """Tries one configuration in each round, with as many trees as time and model size allow."""

    MIN_ROWS, MAX_ROWS, MAX_OUTPUTS = 50, 100_000, 10
    MIN_TREES, MAX_TREES, PILOT_TREES = 12, 30, 16
    MAX_MODEL_BYTES = 4e6

    def supports(self, shape: DataShape) -> bool:
        n, _, k = shape
        return self.MIN_ROWS <= n <= self.MAX_ROWS and k <= self.MAX_OUTPUTS

    def estimate_cost(self, shape: DataShape) -> ResourceCost:
        n, d, k = shape
        return ResourceCost(2 * self.MAX_MODEL_BYTES, n * (d + 200 + 20 * k), 0.0)

    def propose_tasks(self, data: TrainingData, budget: RoundBudget) -> list[ExtraTreesTask]:
        if data.metric.target_quantile is not None and not budget.is_required:
            return []  # A leaf holds a mean.
        configs = list(self.resolve_configs(data, budget).values())
        n_trials = sum(not summary.task.is_pilot for summary in budget.history)
        config = configs[n_trials % len(configs)]
        task = ExtraTreesTask(**config, n_estimators=self.PILOT_TREES, random_state=n_trials)
        if budget.allows_pilot:
            return [task.with_params(is_pilot=True)]
        if budget.is_only_round:
            return []
        overhead = budget.estimate_seconds(task.with_params(n_estimators=0))
        per_tree = (budget.estimate_seconds(task) - overhead) / task.n_estimators
        n, k = data.targets.shape
        tree_bytes = n * len(budget.folds) * (7 + k) / (2 * task.min_samples_leaf)
        growth = max(budget.round_index, 1)
        max_trees = growth * min(self.MAX_TREES, self.MAX_MODEL_BYTES / tree_bytes)
        count = int(min(budget.seconds / per_tree, max(max_trees, self.MIN_TREES)))
        return [task.with_params(n_estimators=count)] if count >= self.MIN_TREES else []
