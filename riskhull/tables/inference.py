"""Inference of one column's value type and format from its values."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from riskhull.parsing.dates import (
    DateOrder,
    are_days_without_year,
    center_century,
    detect_date_orders,
    infer_century_start,
    is_date,
    parse_local_time,
)
from riskhull.parsing.normalization import split_words
from riskhull.parsing.numbers import (
    BOOLEANS,
    DECIMAL_SEPARATORS,
    NUMERIC_MISSING_TOKENS,
    DecimalSeparator,
    count_decimal_separators,
    find_ambiguous_mark,
    find_common_unit,
    has_currency,
    is_digit_code,
    parse_abbreviated,
    parse_number,
    split_credit_mark,
)
from riskhull.parsing.numeric_dates import UNIX_UNITS, DateEncoding, detect_date_encoding
from riskhull.parsing.sentinels import find_date_sentinels
from riskhull.parsing.time_zones import compute_utc_offsets, find_zone, infer_daylight_zone
from riskhull.parsing.times import parse_duration, parse_time
from riskhull.tables.column import MAX_MAGNITUDE, Column
from riskhull.tables.column_format import (
    NUMERIC_TYPES,
    TIME_TYPES,
    ColumnFormat,
    ParsedValues,
    ValueType,
)

_CREDIT_LETTERS, _RUPEES = re.compile("[CDcd][RBrb]"), re.compile("₹|Rs|INR")
_DIGIT = re.compile(r"\d")
_TYPE_SAMPLE_SIZE, _DATE_SAMPLE_SIZE, _SEPARATOR_SAMPLE_SIZE = 500, 5000, 10_000
_SCREENING_SIZE = 25
_MAX_INVALID_FRACTION = 0.1
# With this many distinct numbers for each other text, such as `<5`, a column is a measurement.
_MIN_NUMBERS_PER_INVALID = 20
# A few distinct texts such as `4K` and `8K` are names, not quantities.
_MIN_DISTINCT_QUANTITIES = 10
_DATE_WORDS = r"\w*date|\w*datum|fecha|data|dt|day|dob|born|yyyymmdd|ymd|\w*日付?|日期"
_TIME_WORDS = r"\w*time|\w*timestamp|ts|epoch|unix\w*|utc|created|updated|modified|zeit\w*"
_DATE_NAME = re.compile(rf"\b({_DATE_WORDS}|datetime|datekey)\b| (at|on)$")
_TIME_NAME = re.compile(rf"\b({_TIME_WORDS})\b")
_MONTH_NAME = re.compile(r"\b(\w*month|period|yyyymm|ym|yrmo|monat|mes|mois|年月)\b")
_WEEK_NAME = re.compile(r"\b(\w*week|wk|yyyyww|woche|kw)\b")
# The name of an amount may mention a date, as `sales to date` does.
_AMOUNT_NAME = re.compile(
    r"\b(to|per|last|next|this|since) (date|day|week|month)"
    r"|\b(sales|revenue|amount|price|cost|count|"
    r"total|value|volume|balance|rate|usage|size|bytes|duration|elapsed)\b"
)


def infer_type(column: Column) -> ValueType:
    """Infer the value type from a sample of the values."""
    if column.storage == "nested":
        return "nested"
    if column.categorical or column.free_text:
        return "category"
    if column.storage != "text":
        is_empty = np.isnan(column.values[:1]).all() and np.isnan(column.values).all()
        return "empty" if is_empty else column.storage
    texts, counts = _sample_texts(column)
    if not texts:
        return "empty"
    if all(text.lower() in BOOLEANS for text in texts):
        return "boolean"
    is_number = _match_texts(texts, counts, _is_number)
    if _is_mostly_valid(is_number, counts):
        if all(text.isdigit() for text in texts) and any(map(is_digit_code, column.categories)):
            return "category"
        characters = "".join(text for text, valid in zip(texts, is_number, strict=True) if valid)
        fraction_marks = f"eE%{detect_decimal_separator(column) or '.'}"
        return "number" if any(mark in characters for mark in fraction_marks) else "integer"
    if not any(map(_DIGIT.search, texts)):
        return "category"
    if _find_unit(column, texts):
        return "number"
    if len(texts) >= _MIN_DISTINCT_QUANTITIES or any(map(has_currency, texts)):
        is_abbreviated = _match_texts(texts, counts, _is_abbreviated)
        # Beside `12A`, the `B` of `12B` is a seat letter and not a magnitude.
        are_seats = any(text[-1] in "ACD" and text[:-1].isdigit() for text in texts)
        if _is_mostly_valid(is_number | is_abbreviated, counts) and not are_seats:
            return "number"
    if _is_mostly_valid(_match_texts(texts, counts, is_date), counts):
        return "category" if are_days_without_year(texts) else "date"
    is_time = _match_texts(texts, counts, lambda text: parse_time(text) is not None)
    is_duration = _match_texts(texts, counts, lambda text: parse_duration(text) is not None)
    if _is_mostly_valid(is_time, counts) and is_time.sum() >= is_duration.sum():
        return "time"
    return "duration" if _is_mostly_valid(is_duration, counts) else "category"


def infer_format(column: Column, *, is_time: bool = False) -> ColumnFormat:
    """Infer the value type and its notation. `is_time` marks the user's `time_column`.

    An ambiguous date order is None, and an ambiguous decimal separator raises `InputError`.
    """
    value_type = infer_type(column)
    if value_type == "date":
        return _infer_date_format(column)
    if value_type not in NUMERIC_TYPES:
        return ColumnFormat(value_type=value_type, is_typed=column.storage != "text")
    unit = _find_unit(column, _sample_texts(column)[0]) if column.categories else ""
    number_format, values = _fit_number_format(column, value_type, unit)
    candidates = [] if unit else _list_date_encodings(column, is_time)
    sample = values[:: len(values) // _DATE_SAMPLE_SIZE + 1]
    if candidates and (encoding := detect_date_encoding(sample, candidates)):
        zone = "UTC" if encoding in UNIX_UNITS else None
        return ColumnFormat(value_type="date", date_encoding=encoding, time_zone=zone)
    return number_format


def infer_numeric_format(column: Column) -> ColumnFormat:
    """Infer the format of a column that must hold plain numbers or durations, as a target must."""
    value_type = infer_type(column)
    if value_type in TIME_TYPES:
        return ColumnFormat(value_type=value_type)
    return _fit_number_format(column, "number", unit="")[0]


def parse_numbers(column: Column) -> ParsedValues:
    """Parse a column that has no schema as numbers, or as seconds if it holds durations."""
    return infer_numeric_format(column).parse(column)


def convert_numeric_text(column: Column) -> Column:
    """Convert a text column to numbers or booleans, unless a stored format may read it otherwise.

    That is so for percentages, for codes such as `007`, and for a `2,500` that may be 2500 or 2.5.
    """
    if column.storage != "text" or (value_type := infer_type(column)) not in NUMERIC_TYPES:
        return column
    number_format = _infer_number_notation(column, value_type, unit="")
    separator = number_format.decimal_separator
    marks = (each[0] for each in map(find_ambiguous_mark, column.categories) if each)
    has_open_marks = not column.decimal and any(mark != separator for mark in marks)
    if number_format.is_percent or number_format.credit_sign or has_open_marks:
        return column
    if any(map(is_digit_code, column.categories)):
        return column
    parsed = number_format.parse(replace(column, decimal=separator))
    if len(parsed.invalid_rows) or parsed.conversion:
        return column
    storage = "number" if (parsed.values % 1 > 0).any() else value_type
    numbers = replace(column, storage=storage, values=parsed.values, categories=())  # type: ignore[arg-type]
    numbers.inferred_decimal = None if column.decimal else separator
    return numbers


def detect_decimal_separator(column: Column) -> DecimalSeparator | None:
    """Return the separator that was given, or that the column's values or else its file show."""
    if column.decimal:
        return column.decimal
    counts = count_decimal_separators(column.categories[:_SEPARATOR_SAMPLE_SIZE])
    if counts.total():
        return counts.most_common(1)[0][0]
    return None if column.inferred_decimal == "unknown" else column.inferred_decimal


def estimate_numeric_fraction(column: Column) -> float:
    """Estimate the fraction of a text column's values that are numbers."""
    texts, counts = _sample_texts(column)
    return float(counts @ _match_texts(texts, counts, _is_number) / counts.sum()) if texts else 0.0


def is_missing(column: Column) -> np.ndarray:
    """Return a mask of the values that are missing in a column of numbers or dates."""
    if column.storage != "text":
        return np.isnan(column.values)
    is_token = [text.lower() in NUMERIC_MISSING_TOKENS for text in column.categories]
    return column.map_categories(is_token, missing=True)


def _list_date_encodings(column: Column, is_time: bool) -> list[DateEncoding]:
    """Return the encodings that the name allows, in the order in which to try them."""
    words = split_words(column.name)
    ends_with_date = words.endswith(" date") and " to " not in words
    if _AMOUNT_NAME.search(words) and not (is_time or ends_with_date):
        return []
    is_date_name = is_time or _DATE_NAME.search(words)
    encodings: list[DateEncoding] = []
    if _WEEK_NAME.search(words):
        encodings += ["yyyyww", "yyyymmdd"]
    if is_date_name or _MONTH_NAME.search(words):
        encodings += ["yyyymm", "yyyymmdd"]
    if is_date_name or _TIME_NAME.search(words):
        encodings += ["yyyymmdd", "yyyymmddhh", "yyyymmddhhmm", "yyyymmddhhmmss", *UNIX_UNITS]
    if is_date_name or words in ("timestamp", "month", "week", "period"):
        encodings.append("serial")
    return encodings


def _fit_number_format(
    column: Column, value_type: ValueType, unit: str
) -> tuple[ColumnFormat, np.ndarray]:
    """Return the format, and the column's numbers."""
    number_format = _infer_number_notation(column, value_type, unit)
    values = column.values
    if column.storage == "text":
        values = number_format.parse(
            replace(
                column, inferred_decimal=number_format.decimal_separator or column.inferred_decimal
            )
        ).values
    extremes = np.array(
        [np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)], float
    )
    largest = min(max(np.abs(extremes).max(), 1 / MAX_MAGNITUDE), MAX_MAGNITUDE)
    update = {"max_magnitude": 2.0 ** math.ceil(math.log2(largest))}
    return number_format.model_copy(update=update), values


def _infer_credit_sign(texts: Sequence[str]) -> Literal[-1, 0, 1]:
    """A credit is positive beside debits, and negative beside unmarked amounts."""
    if not _CREDIT_LETTERS.search(joined := "\n".join(texts)):
        return 0
    marks = {split_credit_mark(text)[1] for text in texts}
    if "debit" in marks:
        return 1
    # `Cr` alone, or beside rupees, is a crore.
    return -1 if marks == {"credit", None} and "CR" in joined and not _RUPEES.search(joined) else 0


def _infer_number_notation(column: Column, value_type: ValueType, unit: str) -> ColumnFormat:
    credit_sign = 0 if unit else _infer_credit_sign(column.categories)
    if unit or credit_sign:
        texts = [split_credit_mark(text.removesuffix(unit))[0] for text in column.categories]
        column = replace(column, categories=texts)
    separator = detect_decimal_separator(column)
    if column.storage == "text":
        numbers = (parse_number(text, separator or ".") for text in column.categories)
        is_binary = all(number in (None, 0, 1) for number in numbers)
    else:
        # The first rows rule out most columns without a full scan.
        parts = column.values[:100], column.values
        is_binary = all(((part == 0) | (part == 1) | np.isnan(part)).all() for part in parts)
    return ColumnFormat(
        value_type=value_type,
        decimal_separator=separator,
        unit=unit,
        is_binary=is_binary,
        is_percent=any("%" in text or "\uff05" in text for text in column.categories),
        credit_sign=credit_sign,
        is_typed=column.storage != "text",
    )


def _infer_date_format(column: Column) -> ColumnFormat:
    orders = detect_date_orders(column.categories)[0]
    order: DateOrder | None = column.date_order or (orders.pop() if len(orders) == 1 else None)
    texts = column.categories[:: len(column.categories) // _DATE_SAMPLE_SIZE + 1]
    century_start, timestamps = infer_century_start(texts), column.values
    if column.storage == "text":
        parsed = (parse_local_time(text, order or "day_first", century_start) for text in texts)
        times = [time for time in parsed if time]
        timestamps = np.array([time.timestamp for time in times])
        zoned = [time for time in times if time.utc_offset is not None]
        offsets = np.array([time.utc_offset for time in zoned], dtype=np.float64)
        instants = np.array([time.timestamp for time in zoned]) - offsets
        zone_names = {time.zone_name for time in zoned}
    else:
        instants = timestamps[np.isfinite(timestamps)][
            : _DATE_SAMPLE_SIZE if column.time_zone else 0
        ]
        offsets = compute_utc_offsets(instants, column.time_zone or "UTC")
        is_named = column.time_zone and ":" not in column.time_zone
        zone_names = {column.time_zone if is_named else None}
    timestamps = timestamps[np.isfinite(timestamps)]
    timestamps = timestamps[~np.isin(timestamps, find_date_sentinels(timestamps))]
    if len(timestamps):
        # A later two-digit year resolves to the year that is nearest to these dates.
        century_start = center_century(_get_year(timestamps.min()), _get_year(timestamps.max()))
    return ColumnFormat(
        value_type="date",
        date_order=order,
        century_start=century_start,
        is_typed=column.storage != "text",
        **_infer_zone(instants, offsets, zone_names),
    )


def _infer_zone(
    instants: np.ndarray, offsets: np.ndarray, names: set[str | None]
) -> dict[str, Any]:
    """Return `time_zone` and `utc_offsets`, from the dates that have a zone."""
    if not len(instants):
        return {"time_zone": None}
    if len(names) == 1 and (name := names.pop()) and find_zone(name):
        return {"time_zone": name}
    counts = Counter(offsets.tolist())
    return {
        "time_zone": infer_daylight_zone(instants, offsets),
        "utc_offsets": tuple(offset for offset, _ in counts.most_common()),
    }


def _get_year(timestamp: float) -> int:
    day = np.datetime64(int(np.clip(timestamp // 86_400, -700_000, 2_900_000)), "D")
    return int(day.astype("datetime64[Y]").astype(int)) + 1970


def _sample_texts(column: Column) -> tuple[list[str], np.ndarray]:
    """Return distinct non-missing texts and their counts, from evenly spaced rows if many."""
    texts, counts = column.categories, column.counts
    if len(texts) > _TYPE_SAMPLE_SIZE:
        codes = column.values[column.values >= 0]
        sampled, counts = np.unique(codes[:: len(codes) // _TYPE_SAMPLE_SIZE], return_counts=True)
        texts = [texts[code] for code in sampled.tolist()]
    kept = [index for index, text in enumerate(texts) if text.lower() not in NUMERIC_MISSING_TOKENS]
    if not kept and len(texts) < len(column.categories):
        return _sample_texts(column.take(np.flatnonzero(~is_missing(column))))
    return [texts[index] for index in kept], counts[kept]


def _match_texts(texts: list[str], counts: np.ndarray, test: Callable[[str], bool]) -> np.ndarray:
    """Return a mask of the texts that pass `test`; all False if a screening sample fails it."""
    screened = [texts[counts.argmax()], *texts[:: len(texts) // _SCREENING_SIZE + 1]]
    if len(texts) > 2 * _SCREENING_SIZE and not any(map(test, screened)):
        return np.zeros(len(texts), dtype=bool)
    return np.array([test(text) for text in texts], dtype=bool)


def _is_mostly_valid(is_valid: np.ndarray, counts: np.ndarray) -> bool:
    n_valid, n_invalid = counts[is_valid].sum(), counts[~is_valid].sum()
    return bool(
        n_invalid <= _MAX_INVALID_FRACTION * (n_valid + n_invalid)
        or (n_invalid == 1 and n_valid >= 3)
        or (n_valid > n_invalid and is_valid.sum() >= _MIN_NUMBERS_PER_INVALID * (~is_valid).sum())
    )


def _is_number(text: str) -> bool:
    if text[-1:].isalpha() or text[-1:] == "." or " " in text:  # `CR17` is a code.
        text = split_credit_mark(text)[0]
    return parse_number(text, ".") is not None or parse_number(text, ",") is not None


def _is_abbreviated(text: str) -> bool:
    return any(parse_abbreviated(text, separator) is not None for separator in DECIMAL_SEPARATORS)


def _find_unit(column: Column, texts: list[str]) -> str:
    has_enough = texts and len(column.categories) >= _MIN_DISTINCT_QUANTITIES
    unit = find_common_unit(texts) if has_enough else ""
    return unit if unit and all(_is_number(text.removesuffix(unit)) for text in texts) else ""
