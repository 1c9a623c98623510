"""The format of a column's values, and parsing under a known format."""

from dataclasses import dataclass
from typing import Literal, NoReturn

import numpy as np

from riskhull.core.errors import InputError
from riskhull.core.serialization import Serializable
from riskhull.parsing.dates import (
    DEFAULT_CENTURY_START,
    DateOrder,
    LocalTime,
    detect_date_orders,
    parse_local_time,
)
from riskhull.parsing.numbers import (
    BOOLEAN_WORDS,
    BOOLEANS,
    DECIMAL_SEPARATORS,
    NUMERIC_MISSING_TOKENS,
    DecimalSeparator,
    find_ambiguous_mark,
    has_currency,
    parse_abbreviated,
    parse_number,
    split_credit_mark,
    split_magnitude,
)
from riskhull.parsing.numeric_dates import DateEncoding, decode_dates
from riskhull.parsing.time_zones import compute_utc_offsets
from riskhull.parsing.times import parse_duration, parse_time
from riskhull.tables.column import MAX_MAGNITUDE, Column, quote

ValueType = Literal[
    "number", "integer", "boolean", "date", "time", "duration", "category", "empty", "nested"
]
NUMERIC_TYPES = ("number", "integer", "boolean")
TIME_TYPES = ("time", "duration")

# A number beyond this multiple of the training values is taken to be in another notation.
_MAX_PLAUSIBLE_FACTOR = 16
# `45%` is 0.45 if the training values were at most 1, and 45 if they reached this.
_MIN_PERCENT_MAGNITUDE = 8
_MIN_INVALID_FOR_ERROR = 10
_SEPARATOR_REASON = (
    "its mark may be a thousands or a decimal separator. Read the file with `decimal=point` or "
    "`decimal=comma`, or send the values as numbers."
)


@dataclass(frozen=True)
class ParsedValues:
    """A column as numbers, timestamps or seconds."""

    values: np.ndarray
    """float64; NaN where missing or invalid."""
    invalid_rows: np.ndarray
    """The indices of the values that are unparsable or infinite."""
    conversion: str | None = None
    """Describes the first value that was converted from another notation, such as `$1.2M`."""


class ColumnFormat(Serializable):
    """How a column's values are written. It parses each value independently of the other rows.

    A `decimal` or `date_order` that the user gave for a file overrides the one stored here. What
    the file's other values suggest can only cause an error, and never changes a value.
    """

    value_type: ValueType = "number"
    decimal_separator: DecimalSeparator | None = None
    unit: str = ""
    """The suffix of every number, such as ` kg`."""
    is_binary: bool = False
    """Whether all numbers are 0 or 1, so that `yes` and `no` are valid too."""
    is_typed: bool = True
    """Whether the values were typed and not text, so that a text may also be a duration."""
    max_magnitude: float | None = None
    """A power of two that no training number exceeds. It decides what `2,500` and `45%` mean. If
    it is None, the file decides the first, and the second is 0.45."""
    is_percent: bool = False
    """Whether the numbers had percent signs."""
    credit_sign: Literal[-1, 0, 1] = 0
    """The sign of `12 CR`, and the opposite of that of `12 DR`; 0 if these marks are not signs."""
    date_encoding: DateEncoding = "yyyymmdd"
    """How a number stands for a date."""
    time_zone: str | None = "UTC"
    """The IANA zone of the local clock; None if the dates had none, or had several."""
    utc_offsets: tuple[float, ...] = ()
    """The offsets in seconds that the dates had instead of a zone name, the most frequent first.
    `time_zone` is then a zone that agrees with them."""
    date_order: DateOrder | None = None
    century_start: int = DEFAULT_CENTURY_START
    """A two-digit year is in the 100 years that start with this one."""

    def parse(self, column: Column) -> ParsedValues:
        """Parse dates to local timestamps, times and durations to seconds, and other numbers."""
        if self.value_type == "date":
            return self._parse_dates(column)
        if column.storage != "text":
            values = np.asarray(column.values, dtype=np.float64)
            is_infinite = np.abs(values) > MAX_MAGNITUDE
            if is_infinite.any():
                values = np.where(is_infinite, np.nan, values)
            self._check_numbers(column, values)
            return ParsedValues(values, np.flatnonzero(is_infinite))
        if self.value_type in TIME_TYPES:
            return _expand_to_rows(
                column, [self._parse_seconds(text) for text in column.categories]
            )
        return self._parse_numbers(column)

    def parse_or_reject(self, column: Column) -> ParsedValues:
        """Like `parse`, but raise `InputError` if `column` is evidently in another format."""
        parsed = self.parse(column)
        if len(parsed.invalid_rows) >= _MIN_INVALID_FOR_ERROR and np.isnan(parsed.values).all():
            raise InputError(
                f"No value of column {quote(column.name)} has its training format: it holds "
                f"{column.describe_cell(parsed.invalid_rows[0])}. Write the values as in the "
                "training table.",
                field="X",
            )
        return parsed

    def to_local(self, instants: np.ndarray, offsets: np.ndarray | float = 0.0) -> np.ndarray:
        """Convert UTC timestamps, which were written with these `offsets`, to the local clock."""
        known, zone = self.utc_offsets, self.time_zone
        if not known:
            return instants + (compute_utc_offsets(instants, zone) if zone else offsets)
        is_local = np.isin(offsets, known)
        local_offsets: np.ndarray | float = known[0]
        if zone:
            zone_offsets = compute_utc_offsets(instants, zone)
            is_local = is_local | (offsets == zone_offsets)
            # An offset of 0 alone is more often UTC than a British winter.
            local_offsets = 0.0 if known == (0,) else zone_offsets
        elif len(known) > 1:
            is_local = is_local | (offsets != 0)
        return instants + np.where(is_local, offsets, local_offsets)

    def conflicts_with(self, column: Column) -> bool:
        """Whether a reader parsed the numeric `column` with another decimal separator."""
        is_inferred = column.inferred_decimal in DECIMAL_SEPARATORS and column.storage == "number"
        return is_inferred and column.inferred_decimal != (self.decimal_separator or ".")

    def check_date_order(self, column: Column) -> None:
        """Raise `InputError` for a date that needs an order that is not known."""
        if self.value_type != "date" or column.date_order or self.date_order:
            return
        if text := detect_date_orders(column.categories)[1]:
            _raise_parse_error(
                column,
                text,
                f"{quote(text)} may have the day or the month first. Write dates as "
                "2024-12-31, or set `date_order=day_first` or `date_order=month_first`.",
            )

    def _parse_dates(self, column: Column) -> ParsedValues:
        if column.storage == "text":
            return self._parse_date_texts(column)
        values = column.values
        if column.storage != "date":
            values = self._decode_dates(values)
        elif column.time_zone:
            values = self.to_local(values, compute_utc_offsets(values, column.time_zone))
        return ParsedValues(values, np.flatnonzero(np.isnan(values) & ~np.isnan(column.values)))

    def _decode_dates(self, numbers: np.ndarray) -> np.ndarray:
        timestamps = decode_dates(numbers, self.date_encoding)
        return np.where(np.isnan(timestamps), decode_dates(numbers, "yyyymmdd"), timestamps)

    def _parse_date_texts(self, column: Column) -> ParsedValues:
        self.check_date_order(column)
        expected_order = column.date_order or self.date_order
        order = expected_order or "day_first"
        other_order: DateOrder = "month_first" if order == "day_first" else "day_first"
        times = []
        for text in column.categories:
            time = parse_local_time(text, order, self.century_start)
            if time is None and not column.date_order:
                time = parse_local_time(text, other_order, self.century_start)
                if time is not None and expected_order:
                    # Imputing it would hide that the ambiguous dates beside it may be misread.
                    _raise_parse_error(
                        column,
                        text,
                        f"the training dates had `date_order={order}`. Write dates in that order "
                        f"or as 2024-12-31, or set `date_order={other_order}`.",
                    )
            times.append(time or LocalTime(np.nan))
        timestamps = np.array([time.timestamp for time in times])
        if len(failed := np.flatnonzero(np.isnan(timestamps))):
            texts = (column.categories[index].replace(",", ".") for index in failed.tolist())
            numbers = np.array([parse_number(text, ".") for text in texts], dtype=np.float64)
            timestamps[failed] = self._decode_dates(numbers)
        if zoned := [index for index, time in enumerate(times) if time.utc_offset is not None]:
            offsets = np.array([times[index].utc_offset for index in zoned], dtype=np.float64)
            timestamps[zoned] = self.to_local(timestamps[zoned] - offsets, offsets)
        return _expand_to_rows(column, timestamps.tolist())

    def _parse_seconds(self, text: str) -> float | None:
        # `4:05` is valid for both parsers, so the column's type sets their order.
        parsers = (parse_time, parse_duration)[:: -1 if self.value_type == "duration" else 1]
        seconds = parsers[0](text)
        return parsers[1](text) if seconds is None else seconds

    def _parse_numbers(self, column: Column) -> ParsedValues:
        numbers, conversion = [], None
        for code, original in enumerate(column.categories):
            text, sign = original.removesuffix(self.unit), 1
            if self.credit_sign:
                text, mark = split_credit_mark(text)
                sign = {"credit": self.credit_sign, "debit": -self.credit_sign, None: 1}[mark]
            separator = column.decimal or self._choose_separator(column, original)
            number = parse_number(text, separator)
            if number is None:
                number = (BOOLEAN_WORDS if self.is_binary else BOOLEANS).get(text.lower())
            if is_converted := number is None:
                number = self._convert_number(text, separator, is_fixed=bool(column.decimal))
            if (
                number
                and ("%" in text or "\uff05" in text)
                and self._is_in_points(column, original)
            ):
                number, is_converted = float(f"{100 * number:.15g}"), True
            if is_converted and number is not None and not conversion:
                conversion = (
                    f"{column.describe_cell(int(np.argmax(column.values == code)))} of "
                    f"{quote(column.name)} as {number:,.15g}"
                )
            numbers.append(number and sign * number)
        parsed = _expand_to_rows(column, numbers, conversion)
        if self.is_percent:
            is_bare = ["%" not in text for text in column.categories]
            bare_values = np.where(column.map_categories(is_bare, missing=False), parsed.values, 0)
            self._check_numbers(column, bare_values)
        return parsed

    def _choose_separator(self, column: Column, text: str) -> DecimalSeparator:
        """Raise `InputError` if `text`, such as `2,500`, depends on an uncertain separator."""
        stored = self.decimal_separator or "."
        is_word = text[0].isalpha() and not has_currency(text)
        if is_word or (ambiguity := find_ambiguous_mark(text)) is None:
            return stored
        (mark, grouped_value), inferred = ambiguity, column.inferred_decimal
        suggested = None if inferred == "unknown" else inferred
        if self.max_magnitude is None:
            separator = suggested or stored
            is_certain = bool(self.decimal_separator) or (mark == "." and not inferred)
        elif grouped_value > (max_value := _MAX_PLAUSIBLE_FACTOR * self.max_magnitude):
            separator, is_certain = mark, mark == stored or (mark == "." and max_value < 2000)
        elif mark == stored:
            separator, is_certain = mark, mark == "," or inferred != "unknown"
        else:
            separator = stored
            is_certain = bool(self.decimal_separator) or self.value_type == "integer"
        if suggested != separator and (suggested or not is_certain):
            _raise_parse_error(column, text, _SEPARATOR_REASON)
        return separator

    def _is_in_points(self, column: Column, text: str) -> bool:
        """Whether the training numbers were percentages without their sign."""
        if self.is_percent or self.max_magnitude is None or self.max_magnitude <= 1:
            return False
        if self.max_magnitude < _MIN_PERCENT_MAGNITUDE:
            reason = "the training values had no percent sign. Write it in their unit, without `%`."
            _raise_parse_error(column, text, reason)
        return True

    def _check_numbers(self, column: Column, values: np.ndarray) -> None:
        """Reject numbers whose notation may differ from that of training."""
        if self.max_magnitude is None:
            return
        max_value = _MAX_PLAUSIBLE_FACTOR * self.max_magnitude
        if self.is_percent and len(
            rows := np.flatnonzero((values > max(max_value, 1)) & (values < 999))
        ):
            raise InputError(
                f"Cannot parse {column.describe_cells(rows)}: the training values had percent "
                "signs. Write 45% as `45%` or as 0.45.",
                field="X",
            )
        if self.conflicts_with(column):
            magnitudes = np.abs(values)
            is_ambiguous = (magnitudes >= 1) & (magnitudes < min(max_value / 1000, 1000))
            is_ambiguous &= (values.round(3) == values) & (values.round(2) != values)
            spelled = [float(text) for text in column.spellings if find_ambiguous_mark(text)]
            is_ambiguous |= np.isin(values, spelled) & (magnitudes < max_value / 1000)
            if len(rows := np.flatnonzero(is_ambiguous)):
                message = f"Cannot parse {column.describe_cells(rows)}: {_SEPARATOR_REASON}"
                raise InputError(message, field="X")

    def _convert_number(
        self, text: str, separator: DecimalSeparator, *, is_fixed: bool
    ) -> float | None:
        """Parse a number that has a magnitude, the other separator, or the form of a duration."""
        if self.is_typed and ":" in text:
            return self._parse_seconds(text)
        separators: list[DecimalSeparator] = [",", "."] if separator == "," else [".", ","]
        # If the unit is itself a magnitude, as in `850K`, then `1.2M` is 1,200 units.
        unit_power = split_magnitude(f"1{self.unit}")[1]
        for candidate in separators[:1] if is_fixed and not self.is_typed else separators:
            number = parse_number(text, candidate)
            if number is None and (unit_power or not self.unit):
                number = parse_abbreviated(text, candidate, unit_power)
            if number is not None:
                return number
        return None


def _expand_to_rows(
    column: Column, category_values: list[float | None], conversion: str | None = None
) -> ParsedValues:
    # The extra last entry serves the code -1 of a missing value.
    values = np.array([*category_values, None], dtype=np.float64)
    failed = np.flatnonzero(~(np.abs(values[:-1]) <= MAX_MAGNITUDE)).tolist()
    values[failed] = np.nan
    is_invalid = np.zeros(len(values), dtype=bool)
    is_invalid[failed] = [
        column.categories[i].lower() not in NUMERIC_MISSING_TOKENS for i in failed
    ]
    invalid_rows = np.flatnonzero(is_invalid[column.values])
    return ParsedValues(values[column.values], invalid_rows, conversion)


def _raise_parse_error(column: Column, text: str, reason: str) -> NoReturn:
    rows = np.flatnonzero(column.values == column.categories.index(text))
    raise InputError(f"Cannot parse {column.describe_cells(rows)}: {reason}", field="X")
