"""The calendar of a regular time series, which maps timestamps to consecutive period indices."""

from typing import Literal

import numpy as np

from riskhull.core.serialization import Serializable

_MINUTE, _HOUR, _DAY, _WEEK = 60, 3_600, 86_400, 604_800
_MEAN_MONTH = 30.4375 * _DAY
_MIN_REGULAR_FRACTION = 0.95
# A weekday or an hour is off the calendar only if it is absent from this many weeks.
_MIN_WEEKS_FOR_SLOTS = 6

_NAMES = {
    ("seconds", _MINUTE): "minutely",
    ("seconds", _HOUR): "hourly",
    ("seconds", _DAY): "daily",
    ("seconds", _WEEK): "weekly",
    ("months", 1): "monthly",
    ("months", 3): "quarterly",
    ("months", 12): "yearly",
    ("years", 1): "yearly",
    ("periods", 1): "every period",
}
_DEFAULT_HORIZONS = {"daily": 14, "business daily": 10, "weekly": 8, "quarterly": 4, "yearly": 3}


class Frequency(Serializable):
    """Period 0 is at `anchor`, and a period lasts `step` units."""

    unit: Literal["seconds", "months", "years", "periods"]
    """Times are seconds since 1970 for the first two units, and plain integers for the others."""
    step: int
    anchor: int
    offset_seconds: int = 0
    """For months, a period's time from the start of its month, or if negative from the end."""
    weekly_slots: list[int] = []  # noqa: RUF012
    """If some periods of each week never occur, as for business days, those that do."""

    @property
    def name(self) -> str:
        if self.weekly_slots and self.step == _DAY:
            return "business daily"
        if name := _NAMES.get((self.unit, self.step)):
            return name
        if self.unit != "seconds":
            return f"every {self.step} {self.unit}"
        sizes = {"weeks": _WEEK, "days": _DAY, "hours": _HOUR, "minutes": _MINUTE, "seconds": 1}
        return next(f"every {self.step // n} {u}" for u, n in sizes.items() if not self.step % n)

    @property
    def season_lengths(self) -> list[int]:
        """The periods in each calendar cycle, shortest first; [1] if there is no cycle."""
        if self.unit != "seconds":
            return [12 // self.step if self.unit == "months" and not 12 % self.step else 1]
        if self.step > _DAY:
            return [max(round(364 * _DAY / self.step), 1)]
        if _DAY % self.step:
            return [1]
        slots = np.array(self.weekly_slots or range(_WEEK // self.step))
        if self.step == _DAY:
            return [len(slots), 52 * len(slots)]
        slots_per_day = len(np.unique(slots % (_DAY // self.step)))
        return sorted({len(slots)} | ({slots_per_day} if not len(slots) % slots_per_day else set()))

    @property
    def default_horizon(self) -> int:
        return _DEFAULT_HORIZONS.get(self.name, max(min(self.season_lengths[0], 96), 3))

    def to_periods(self, times: np.ndarray) -> np.ndarray:
        """The period of each time, or NaN for one that is missing or off the weekly slots."""
        units = _to_months(times) if self.unit == "months" else times
        # Rounding absorbs the hour by which daylight saving time moves a local midnight.
        periods = np.floor((units - self.anchor) / self.step + 0.5 * (self.unit == "seconds"))
        if not self.weekly_slots:
            return periods
        weeks, slots = np.divmod(periods, _WEEK // self.step)
        ranks = np.searchsorted(self.weekly_slots, slots)
        is_slot = np.isin(slots, self.weekly_slots)
        return np.where(is_slot, weeks * len(self.weekly_slots) + ranks, np.nan)

    def to_times(self, periods: np.ndarray) -> np.ndarray:
        """The time of each integer period."""
        if self.weekly_slots:
            weeks, ranks = np.divmod(periods, len(self.weekly_slots))
            periods = weeks * (_WEEK // self.step) + np.array(self.weekly_slots)[ranks]
        units = self.anchor + periods * self.step
        if self.unit != "months":
            return units
        month_end = _to_seconds(units + 1)
        if self.offset_seconds < 0:
            return month_end + self.offset_seconds
        return np.minimum(_to_seconds(units) + self.offset_seconds, month_end - _DAY)


def infer_frequency(times: np.ndarray) -> Frequency | None:
    """The calendar of sorted, distinct timestamps, or None if they follow none."""
    if len(times) < 3:
        return None
    intervals = np.diff(times)
    if np.median(intervals) >= 27 * _DAY and (frequency := _infer_months(times, intervals)):
        return frequency
    step = _find_mode(intervals.round())
    if step < 1:
        return None
    anchor = _find_mode(times.round() % step)
    distances = np.abs((times - anchor + step / 2) % step - step / 2)
    if np.mean(distances <= (_HOUR if step >= _DAY else step / 20)) < _MIN_REGULAR_FRACTION:
        return None
    frequency = Frequency(unit="seconds", step=step, anchor=anchor)
    if _DAY % step or np.ptp(times) < _MIN_WEEKS_FOR_SLOTS * _WEEK:
        return frequency
    slots = np.unique(frequency.to_periods(times) % (_WEEK // step)).astype(int)
    if len(slots) == _WEEK // step or len(times) < _MIN_WEEKS_FOR_SLOTS * len(slots):
        return frequency
    return Frequency(unit="seconds", step=step, anchor=anchor, weekly_slots=slots.tolist())


def infer_integer_frequency(times: np.ndarray, *, is_year: bool) -> Frequency | None:
    """The calendar of sorted, distinct period numbers, or None if they follow none."""
    if len(times) < 3 or (times != times.round()).any() or np.abs(times).max() > 1e15:
        return None
    step = _find_mode(np.diff(times))
    if (np.diff(times) % step).any():
        return None
    return Frequency(unit="years" if is_year else "periods", step=step, anchor=int(times[0]))


def _infer_months(times: np.ndarray, intervals: np.ndarray) -> Frequency | None:
    months = _to_months(times).astype(np.int64)
    step = _find_mode(np.diff(months))
    # Four-weekly periods also fall in mostly consecutive months.
    if step < 1 or abs(np.median(intervals) - step * _MEAN_MONTH) > 2 * _DAY:
        return None
    anchor = _find_mode(months % step)
    if np.mean(months % step == anchor) < _MIN_REGULAR_FRACTION:
        return None
    from_start, from_end = times - _to_seconds(months), times - _to_seconds(months + 1)
    is_month_end = np.median(from_end) > -2 * _DAY
    offset = _find_mode((from_end if is_month_end else from_start).round())
    return Frequency(unit="months", step=step, anchor=anchor, offset_seconds=offset)


def _find_mode(values: np.ndarray) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def _to_months(seconds: np.ndarray) -> np.ndarray:
    whole_seconds = np.nan_to_num(seconds).astype(np.int64).view("datetime64[s]")
    months = whole_seconds.astype("datetime64[M]").view(np.int64)
    return np.where(np.isnan(seconds), np.nan, months)


def _to_seconds(months: np.ndarray) -> np.ndarray:
    return months.astype("datetime64[M]").astype("datetime64[s]").view(np.int64)
