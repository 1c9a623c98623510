"""The family of neural networks."""

from riskhull.learners.families.base import Family, RoundBudget
from riskhull.learners.mlp import MAX_MONITORED_ROWS, N_CHECKPOINTS, MLPTask
from riskhull.learners.targets import get_default_transform
from riskhull.numerics.mlp import MLPParams
from riskhull.training.data import TrainingData
from riskhull.training.resources import DataShape, ResourceCost


class MLPFamily(Family):
    """Tries a narrow network first, then smoother ones if it overfit, and otherwise longer runs."""

    MIN_ROWS, MIN_STEPS = 50, 48
    INITIAL_STEPS, ROWS_PER_EXTRA_STEP = 600, 16
    # Step limits relative to the first trial: its best step if it overfit, otherwise its length.
    OVERFIT_GROWTH, UNDERFIT_GROWTH, ROUND_GROWTH, MIN_GROWTH = 2.5, 5, 1.5, 0.55
    PILOT_FRACTION = 0.6

    def supports(self, shape: DataShape) -> bool:
        return shape.n_rows >= self.MIN_ROWS

    def estimate_cost(self, shape: DataShape) -> ResourceCost:
        n, p = shape.n_rows, shape.n_features + 200  # The monitored rows' inputs, and the weights.
        return ResourceCost(0, 8 * min(n, MAX_MONITORED_ROWS) * p + 60 * n + 15_000 * p, 0.0)

    def propose_tasks(self, data: TrainingData, budget: RoundBudget) -> list[MLPTask]:
        if budget.is_only_round:
            return []  # The network would be too short to earn weight.
        configs, n, names = self.resolve_configs(data, budget), len(data.y), ["narrow"]
        max_steps = self.INITIAL_STEPS + n // self.ROWS_PER_EXTRA_STEP
        min_steps = min(max_steps / 4, n / configs["narrow"]["batch_size"] / 2)
        if budget.history:
            first, checkpoint, _ = budget.history[0]
            overfit = checkpoint <= N_CHECKPOINTS / 2
            overfit_growth = self.OVERFIT_GROWTH * checkpoint / N_CHECKPOINTS
            growth = overfit_growth if overfit else self.UNDERFIT_GROWTH
            max_steps = round(
                first.n_steps * growth * self.ROUND_GROWTH ** (budget.round_index - 1)
            )
            min_steps = min(max_steps, first.n_steps) * self.MIN_GROWTH
            names, smooth_first = ["narrow_long", "narrow_smooth"], overfit and not first.is_pilot
            if budget.round_index > 1:
                names, smooth_first = ["wide", "wide_smooth"], budget.round_index % 2 == 1
            if smooth_first:
                names.reverse()
        tasks, remaining = [], budget.seconds * (self.PILOT_FRACTION if budget.allows_pilot else 1)
        for name in names:
            task = MLPTask(
                n_segments=configs[name].pop("n_segments"),
                params=MLPParams(**configs[name]),
                n_steps=0,
                transform=get_default_transform(data),
                is_pilot=budget.allows_pilot,
                random_state=budget.round_index,
            )
            overhead = budget.estimate_seconds(task)
            per_1000_steps = budget.estimate_seconds(task.with_params(n_steps=1000)) - overhead
            n_steps = min(int(1000 * (remaining - overhead) / per_1000_steps), max_steps)
            if n_steps >= max(min_steps, self.MIN_STEPS):
                tasks.append(task.with_params(n_steps=n_steps))
                remaining -= budget.estimate_seconds(tasks[-1])
        return tasks
