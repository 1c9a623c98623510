"""Rounding of statistics that are shown to users, so that they reveal no training value."""

import math


def round_coarsely(value: float, spread: float) -> float:
    """Round to two significant digits of `value` or of `spread`, whichever is finer."""
    magnitude = min(abs(value), spread or math.inf)
    return round(float(value), 1 - math.floor(math.log10(magnitude))) if magnitude else 0.0
