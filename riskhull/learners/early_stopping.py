"""Joint early stopping of several folds.

One stopping point for all folds biases their validation scores far less than one per fold.
"""

import math
from collections.abc import Sequence
from typing import Protocol

from riskhull.core.time_budget import TimeBudget

# The fold average keeps improving while each fold's own loss is nearly flat, so a later checkpoint
# is preferred if its loss is within this relative tolerance of the best.
_LOSS_TOLERANCE = 0.002
_MIN_RELATIVE_IMPROVEMENT = 0.0005
_MIN_ITERATIONS, _N_ITER_NO_CHANGE = 3, 2


class FoldTrainer(Protocol):
    def train_iteration(self) -> float:
        """Train for one iteration, and return the total validation loss."""

    def save_checkpoint(self) -> None: ...


def train_jointly(trainers: Sequence[FoldTrainer], max_iter: int, budget: TimeBudget) -> int:
    """Return the iteration of the last checkpoint. Without validation rows it is `max_iter`."""
    best_loss, threshold, best_iteration, last_improvement = math.inf, math.inf, 0, 0
    for iteration in range(1, max_iter + 1):
        loss = sum(trainer.train_iteration() for trainer in trainers)
        if loss <= best_loss * (1 + _LOSS_TOLERANCE) or not best_iteration:
            best_iteration, best_loss = iteration, min(loss, best_loss)
            for trainer in trainers:
                trainer.save_checkpoint()
        if loss <= threshold:
            last_improvement, threshold = iteration, loss * (1 - _MIN_RELATIVE_IMPROVEMENT)
        has_converged = iteration - last_improvement >= _N_ITER_NO_CHANGE + iteration // 8
        if has_converged or (budget.is_expired and iteration >= _MIN_ITERATIONS):
            break
    return best_iteration
