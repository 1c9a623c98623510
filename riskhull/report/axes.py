"""Plot axes: scaling, and round ticks whose labels do not overlap."""

import math
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from numpy.typing import ArrayLike

_MARGIN = 0.04
_MAX_INTERVALS = 7
# The number of characters that fit under a plot on a phone screen.
_MAX_LINE_LENGTH = 36
_SUFFIXES = {9: "B", 6: "M", 3: "k"}


@dataclass(frozen=True)
class Axis:
    """`low` and `high` are logarithms if `is_log`."""

    low: float
    high: float
    is_log: bool
    ticks: dict[float, str]

    @classmethod
    def from_values(
        cls,
        values: np.ndarray,
        *,
        is_log: bool,
        is_integer: bool = False,
        is_horizontal: bool = False,
    ) -> Axis:
        """`is_integer` restricts ticks to integers. Horizontal labels must fit on one line."""
        positive = values[values > 0]
        is_log = is_log and len(positive) > 0 and positive.max() >= 30 * positive.min()
        scaled = np.log10(positive) if is_log else values
        low, high = float(scaled.min()), float(scaled.max())
        margin = _MARGIN * (high - low)
        if margin <= 1e-9 * abs(high):
            margin = 0.1 * abs(high) or 1.0
        low, high = low - margin, high + margin
        tick_values, step = _choose_ticks(low, high, is_integer=is_integer or is_log)
        if is_log:
            ticks = {10.0 ** int(power): _format_power_of_ten(int(power)) for power in tick_values}
        else:
            ticks = dict(
                zip(map(float, tick_values), _format_ticks(tick_values, step), strict=True)
            )
        while is_horizontal and len(ticks) > 1 and _measure_labels(ticks) > _MAX_LINE_LENGTH:
            ticks = dict(list(ticks.items())[::2])
        return cls(low, high, is_log, ticks)

    def to_percent(self, values: ArrayLike) -> np.ndarray:
        """Map values to 0..100. On a log scale, nonpositive values give non-finite results."""
        with np.errstate(divide="ignore", invalid="ignore"):
            scaled = np.log10(values) if self.is_log else np.asarray(values)
        return 100 * (scaled - self.low) / (self.high - self.low)


def _measure_labels(ticks: dict[float, str]) -> int:
    return len(ticks) * (2 + max(map(len, ticks.values())))


def _choose_ticks(low: float, high: float, *, is_integer: bool) -> tuple[list[Decimal], Decimal]:
    min_step = max((high - low) / _MAX_INTERVALS, 1.0 if is_integer else 0.0)
    power = math.floor(math.log10(min_step))
    sizes = (Decimal(digit).scaleb(power).normalize() for digit in (1, 2, 5, 10))
    step = next(size for size in sizes if size >= min_step)
    first, last = math.ceil(low / float(step)), math.floor(high / float(step))
    return [step * count for count in range(first, last + 1)], step


def _format_ticks(tick_values: list[Decimal], step: Decimal) -> list[str]:
    exponent = max(map(abs, [*tick_values, step])).adjusted()
    if not -5 < exponent < 12:
        return [
            f"{value.normalize():e}".replace("e+", "e") if value else "0" for value in tick_values
        ]
    # Years keep all their digits.
    power = next((p for p in _SUFFIXES if exponent >= max(p, 4) and step.adjusted() >= p - 2), 0)
    suffix = _SUFFIXES.get(power, "")
    return [f"{value.scaleb(-power):f}{suffix}" if value else "0" for value in tick_values]


def _format_power_of_ten(power: int) -> str:
    value = Decimal(1).scaleb(power)
    return _format_ticks([value], value)[0]
