"""Converts the text cells of a CSV file or a sheet to numbers, preserving codes such as 3.10."""

import re
from dataclasses import replace

import polars as pl

from riskhull.io.layout import get_column_name
from riskhull.parsing.numbers import (
    BOOLEANS,
    DECIMAL_SEPARATORS,
    NUMERIC_MISSING_TOKENS,
    DecimalSeparator,
    parse_number,
)
from riskhull.tables.column import Column
from riskhull.tables.column_format import NUMERIC_TYPES
from riskhull.tables.inference import convert_numeric_text, detect_decimal_separator, infer_type
from riskhull.tables.sources import as_column

# Numbers whose text is lost by parsing: 3.10, 3.00, 01.5, +3 and 3e1, but not 3.0.
_NONCANONICAL = re.compile(r"^-?\d*\.\d+0$|^0\d+\.\d+$|^\+\d+$|^\d+[eE]\d+$")
_MAX_DISTINCT_CODES = 20_000
_MAX_SPELLINGS = 1000


def convert_columns(
    frame: pl.DataFrame,
    names: list[str],
    dtypes: list[type[pl.DataType]],
    decimal: DecimalSeparator | None,
    *,
    force_decimal: bool,
    point_is_ambiguous: bool = False,
) -> list[Column]:
    """Convert and consume `frame`. `dtypes` are the types inferred from its first rows.

    `decimal` is the separator of the already parsed numbers; with `force_decimal`, of all columns.
    With `point_is_ambiguous`, the point in 1.234 may be a thousands separator.
    """
    columns = []
    for index, (name, key) in enumerate(zip(names, frame.columns, strict=True)):
        # Dropping the series frees its memory as soon as it is converted.
        series = frame.drop_in_place(key).alias(get_column_name(name, index))
        if name or series.null_count() < len(series):
            columns.append(_convert_series(series, dtypes[index], decimal))
    numeric_texts = [c for c in columns if c.storage == "text" and _may_be_numeric(c)]
    numbers = [column for column in columns if column.storage == "number"]
    if force_decimal:
        for column in numbers + [column for column in columns if column.storage == "text"]:
            column.decimal = decimal
    else:
        detected = {detect_decimal_separator(column) for column in numeric_texts} | {decimal}
        unanimous = separators.pop() if len(separators := detected - {None}) == 1 else None
        for column in columns:
            column.inferred_decimal = unanimous or ("unknown" if point_is_ambiguous else None)
        for column in numbers:
            column.inferred_decimal = decimal
    parsed = {column.name: _parse_unless_codes(column) for column in numeric_texts}
    return [parsed.get(column.name, column) for column in columns]


def _may_be_numeric(column: Column) -> bool:
    """The first values rule out most date and text columns, without the cost of `infer_type`."""
    sample = [text for text in column.categories[:20] if text.lower() not in NUMERIC_MISSING_TOKENS]
    is_decisive = len(sample) >= 10 or (
        len(column.categories) <= 20
        and not any(text.lower() in BOOLEANS or any(map(str.isdigit, text)) for text in sample)
    )
    numbers = (parse_number(text, decimal) for text in sample for decimal in DECIMAL_SEPARATORS)
    if is_decisive and all(number is None for number in numbers):
        return False
    return infer_type(column) in NUMERIC_TYPES


def _convert_series(
    series: pl.Series, dtype: type[pl.DataType], decimal: DecimalSeparator | None
) -> Column:
    """Cast a numeric column that was read as text, if all its values are plain numbers."""
    if series.dtype != pl.String or dtype == pl.String:
        return as_column(series)
    texts = series.str.strip_chars()
    if texts.str.contains(r"^0\d|^\d{16,}$" + (r"|\." if decimal != "." else "")).any():
        return as_column(series)
    normalized = texts.str.replace(",", ".", literal=True) if decimal == "," else texts
    for candidate_dtype in (pl.Int64, pl.Float64) if dtype == pl.Int64 else (pl.Float64,):
        numbers = normalized.cast(candidate_dtype, strict=False)
        unparsed = texts.filter(numbers.is_null()).drop_nulls().unique().head(100)
        if all(text.lower() in NUMERIC_MISSING_TOKENS for text in unparsed):
            column = _attach_spellings(as_column(numbers), normalized)
            return as_column(series) if column is None else column
    return as_column(series)


def _attach_spellings(numbers: Column, texts: pl.Series) -> Column | None:
    """Record the noncanonical `texts` in `numbers`. Return None if two texts have the same value.

    Such a column stays text: `categorical` decides later whether 3.1 and 3.10 are distinct.
    """
    distinct = texts.unique().drop_nulls()
    is_noncanonical = distinct.str.contains(_NONCANONICAL.pattern)
    if not is_noncanonical.any() or len(distinct) > _MAX_DISTINCT_CODES:
        return numbers
    if (distinct.cast(pl.Float64, strict=False).is_duplicated() & is_noncanonical).any():
        return None
    spellings = distinct.filter(is_noncanonical).sort()[:_MAX_SPELLINGS]
    return replace(numbers, spellings=spellings.to_list())


def _parse_unless_codes(column: Column) -> Column:
    numbers = convert_numeric_text(column)
    if numbers.storage == "text" or len(column.categories) > _MAX_DISTINCT_CODES:
        return numbers
    has_comma = detect_decimal_separator(column) == ","
    texts = [text.replace(",", ".") if has_comma else text for text in column.categories]
    has_thousands = has_comma and any("." in text for text in column.categories)
    if has_thousands or not any(map(_NONCANONICAL.match, texts)):
        return numbers
    with_spellings = _attach_spellings(numbers, pl.Series(texts))
    return column if with_spellings is None else with_spellings
