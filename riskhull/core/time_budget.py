"""A fit's deadline, and its division among tasks."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

# Other processes may slow a run, so it is sized for this fraction of the remaining time.
_PLANNED_TIME_FRACTION = 0.6
_MIN_GROWTH, _MAX_GROWTH = 1.25, 8.0


@dataclass(frozen=True)
class TimeBudget:
    """A deadline on the monotonic clock. The default is no deadline."""

    deadline: float = math.inf

    @property
    def is_limited(self) -> bool:
        return self.deadline < math.inf

    @property
    def remaining_seconds(self) -> float:
        """Never negative, and infinite without a deadline."""
        return max(self.deadline - time.monotonic(), 0.0)

    @property
    def is_expired(self) -> bool:
        return time.monotonic() > self.deadline

    def allocate_fraction(self, fraction: float) -> TimeBudget:
        """Return a budget that starts now, with `fraction` of the remaining time."""
        return (
            TimeBudget(time.monotonic() + fraction * self.remaining_seconds)
            if self.is_limited
            else self
        )

    def allocate_for_task(self, index: int, count: int, threads: int = 1) -> TimeBudget:
        """Return an equal part of the remaining time for task `index` of `count`, starting now."""
        return self.allocate_fraction(1 / math.ceil((count - index) / threads))

    def run_at_max_size[Result](
        self, run: Callable[[int], Result], *, min_size: int, max_size: int, exponent: float
    ) -> Result:
        """Return the result of `run` at the largest size, up to `max_size`, that fits the budget.

        This is for work that cannot be interrupted. The duration of each run sets the next size,
        assuming that time grows no faster than size ** `exponent`.
        """
        size = min(min_size, max_size) if self.is_limited else max_size
        while size < max_size:
            started = time.monotonic()
            result = run(size)
            time_ratio = (
                _PLANNED_TIME_FRACTION * self.remaining_seconds / (time.monotonic() - started)
            )
            growth = min(time_ratio ** (1 / exponent), _MAX_GROWTH)
            if growth < _MIN_GROWTH and size * growth < max_size:
                return result
            size = math.ceil(size * growth)
        return run(max_size)
