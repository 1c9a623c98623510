"""Transformers for columns with one quantity in each row: numbers, dates, times and durations."""

from datetime import date
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from riskhull.core.errors import InputError
from riskhull.parsing.dates import DEFAULT_CENTURY_START, format_date, to_timestamp
from riskhull.parsing.sentinels import find_date_sentinels, find_sentinels, is_unseen_sentinel
from riskhull.preprocessing.base import ColumnTransformer, Feature, OutputBuffer, TransformerOptions
from riskhull.preprocessing.calendar import (
    SECONDS_PER_DAY,
    make_calendar_features,
    select_cycles,
    write_calendar_features,
)
from riskhull.preprocessing.notices import NoticeDetails
from riskhull.schema.schema import ColumnType
from riskhull.tables.column import MAX_MAGNITUDE, Column, quote
from riskhull.tables.column_format import ColumnFormat

_TYPICAL_DATE_WIDTH = 26
DAILY_CYCLES = ["day", "half day"]
# The timestamps between which other software places two-digit years.
_DEFAULT_CENTURY = [to_timestamp(date(DEFAULT_CENTURY_START + years, 1, 1)) for years in (0, 100)]


class ImputingTransformer(ColumnTransformer):
    """Replaces missing, invalid and sentinel values with `fill_value`."""

    fill_value: float
    has_missing_indicator: bool
    """Whether training had missing values, which the last feature then marks."""
    sentinels: list[float] = Field(default_factory=list)
    """Values such as -999 that encoded a missing value in training."""

    @classmethod
    def fit(
        cls,
        column: Column,
        column_format: ColumnFormat,
        options: TransformerOptions,
        details: NoticeDetails,
    ) -> Self | None:
        values = column_format.parse(column).values
        observed = values[~np.isnan(values)]
        if sentinels := cls._find_sentinels(observed):
            observed = observed[~np.isin(observed, sentinels)]
        has_missing = len(observed) < len(values)
        if not len(observed) or (observed.min() == observed.max() and not has_missing):
            return None
        name, middle = column.name, len(observed) // 2
        features, fields = cls._fit_observed(name, observed, column_format, options.standardize)
        if has_missing:
            features.append(
                Feature(
                    name=f"{name} is missing", column=name, role="missing_indicator", binary=True
                )
            )
        if features[0].binary and observed.min() == 1:
            sentinels = [*sentinels, 0.0]  # In a column of 1 or nothing, 0 means nothing.
        # The upper median is an observed value, so a 0/1 column stays 0/1. Without an indicator
        # to mark it, an unknown boolean is better placed between the two.
        use_mean = features[0].binary and not has_missing
        return cls(
            column=name,
            features=features,
            fill_value=observed.mean() if use_mean else np.partition(observed, middle)[middle],
            has_missing_indicator=has_missing,
            sentinels=sentinels,
            **fields,
        )

    @staticmethod
    def _find_sentinels(observed: np.ndarray, /) -> list[float]:
        return []

    @staticmethod
    def _fit_observed(
        name: str, observed: np.ndarray, column_format: ColumnFormat, standardize: bool
    ) -> tuple[list[Feature], dict[str, Any]]:
        """Return the features and the subclass's fields, from the non-missing values."""
        raise NotImplementedError

    def parse(
        self, column: Column, column_format: ColumnFormat, details: NoticeDetails
    ) -> np.ndarray:
        parsed = column_format.parse_or_reject(column)
        is_missing, n_invalid = np.isnan(parsed.values), len(parsed.invalid_rows)
        if conversion := parsed.conversion or self._describe_conversion(column, parsed.values):
            details["cells_reread"].append(conversion)
        if n_invalid:
            details["unreadable_cells"].append(column.describe_cells(parsed.invalid_rows))
        if n_missing := np.count_nonzero(is_missing) - n_invalid:
            details["missing_imputed"].append(f"{n_missing:,} in {quote(self.column)}")
        is_sentinel = self._is_sentinel(parsed.values)
        if not is_sentinel.any():
            return parsed.values
        details["placeholder_values"].append(column.describe_cells(np.flatnonzero(is_sentinel)))
        return np.where(is_sentinel, np.nan, parsed.values)

    def _describe_conversion(self, column: Column, values: np.ndarray) -> str | None:
        return None

    def _is_sentinel(self, values: np.ndarray) -> np.ndarray:
        return (values[:, None] == np.array(self.sentinels)).any(axis=1)

    def _impute(self, values: np.ndarray, output: OutputBuffer) -> np.ndarray:
        is_missing = np.isnan(values)
        if self.has_missing_indicator:
            output.dense[:, -1] = is_missing
        return np.where(is_missing, self.fill_value, values)


class NumberTransformer(ImputingTransformer):
    """Encodes a number or a boolean as one feature."""

    kind: Literal["number"] = "number"
    training_range: tuple[float, float] = (-MAX_MAGNITUDE, MAX_MAGNITUDE)
    allows_missing: bool = True
    detects_sentinels: bool = True
    """Whether an outlier such as 99999 is missing, even if training had none."""

    column_types: ClassVar[tuple[ColumnType, ...]] = ("number",)
    is_numeric: ClassVar[bool] = True

    _find_sentinels = staticmethod(find_sentinels)

    @staticmethod
    def _fit_observed(
        name: str, observed: np.ndarray, column_format: ColumnFormat, standardize: bool
    ) -> tuple[list[Feature], dict[str, Any]]:
        is_binary = bool(observed[0] in (0, 1) and ((observed == 0) | (observed == 1)).all())
        feature = Feature(name=name, column=name, binary=is_binary)
        if standardize and not is_binary:
            feature = feature.standardize(observed)
        return [feature], {"training_range": (observed.min(), observed.max())}

    def parse(
        self, column: Column, column_format: ColumnFormat, details: NoticeDetails
    ) -> np.ndarray:
        values = super().parse(column, column_format, details)
        if not self.allows_missing and len(rows := np.flatnonzero(np.isnan(values))):
            message = f"Expected a number in every row, but got {column.describe_cells(rows)}."
            raise InputError(message, field="X")
        return values

    def _is_sentinel(self, values: np.ndarray) -> np.ndarray:
        is_unseen = self.detects_sentinels and is_unseen_sentinel(values, *self.training_range)
        return super()._is_sentinel(values) | is_unseen

    def transform(self, values: np.ndarray, output: OutputBuffer) -> None:
        output.dense[:, 0] = self._impute(values, output)


class DateTransformer(ImputingTransformer):
    """Encodes days since 1970, and the calendar features that the training dates support."""

    kind: Literal["date"] = "date"
    cycles: list[str]

    column_types: ClassVar[tuple[ColumnType, ...]] = ("date",)

    _find_sentinels = staticmethod(find_date_sentinels)

    @classmethod
    def estimate_width(cls, column: Column, max_width: int) -> int:
        return _TYPICAL_DATE_WIDTH

    @staticmethod
    def _fit_observed(
        name: str, observed: np.ndarray, column_format: ColumnFormat, standardize: bool
    ) -> tuple[list[Feature], dict[str, Any]]:
        cycles = select_cycles(observed)
        trend = Feature(name=f"{name} (days)", column=name, role="trend")
        if standardize:
            trend = trend.standardize(observed / SECONDS_PER_DAY)
        return [trend, *make_calendar_features(name, cycles)], {"cycles": cycles}

    def _describe_conversion(self, column: Column, values: np.ndarray) -> str | None:
        """Describe a two-digit year that was placed outside the default century."""
        is_outside = (values < _DEFAULT_CENTURY[0]) | (values >= _DEFAULT_CENTURY[1])
        if column.storage != "text" or not is_outside.any():
            return None
        row = int(is_outside.argmax())
        iso_date = format_date(values[row])
        if iso_date[:4] in column.categories[column.values[row]]:
            return None
        return f"{column.describe_cell(row)} of {quote(self.column)} as {iso_date}"

    def transform(self, values: np.ndarray, output: OutputBuffer) -> None:
        timestamps = self._impute(values, output)
        output.dense[:, 0] = timestamps / SECONDS_PER_DAY
        write_calendar_features(timestamps, self.cycles, output.dense[:, 1:])


class TimeTransformer(ImputingTransformer):
    """Encodes a duration as seconds, and a time of day as seconds and its daily cycle."""

    kind: Literal["time"] = "time"
    is_time_of_day: bool

    column_types: ClassVar[tuple[ColumnType, ...]] = ("time", "duration")

    @classmethod
    def estimate_width(cls, column: Column, max_width: int) -> int:
        return 1 + 2 * len(DAILY_CYCLES)

    @staticmethod
    def _fit_observed(
        name: str, observed: np.ndarray, column_format: ColumnFormat, standardize: bool
    ) -> tuple[list[Feature], dict[str, Any]]:
        is_time_of_day = column_format.value_type == "time"
        seconds = Feature(name=f"{name} (seconds)", column=name)
        features = [seconds.standardize(observed) if standardize else seconds]
        if is_time_of_day:
            features += make_calendar_features(name, DAILY_CYCLES)
        return features, {"is_time_of_day": is_time_of_day}

    def transform(self, values: np.ndarray, output: OutputBuffer) -> None:
        output.dense[:, 0] = seconds = self._impute(values, output)
        if self.is_time_of_day:
            write_calendar_features(seconds, DAILY_CYCLES, output.dense[:, 1:])
