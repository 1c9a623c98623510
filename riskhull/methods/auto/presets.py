"""The amounts of work that the `preset` option selects."""

from typing import Literal, NamedTuple

PresetName = Literal["fast", "balanced", "best"]


class Round(NamedTuple):
    work: float
    """As a multiple of `estimate_default_work`."""
    min_improvement: float | None = None
    """It runs only if the previous round lowered the validation loss by this fraction.

    The first round is compared with its own linear and additive models.
    """


PRESETS: dict[PresetName, tuple[Round, ...]] = {
    "fast": (Round(0.25),),
    "balanced": (Round(0.5), Round(0.5, 0.02)),
    "best": (Round(1), Round(3), Round(8), Round(16, 0.002)),
}
OPEN_ENDED = (*map(Round, (0.5, 0.5, 1.5, 3.75)), *(Round(w, 0.0005) for w in (9.4, 23, 59, 146)))
"""Replaces `balanced` under a time budget, which then limits the work."""
