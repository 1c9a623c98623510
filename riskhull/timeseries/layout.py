"""How a table's rows map to series and periods."""

from functools import cached_property
from typing import Self

import numpy as np

from riskhull.core.result import Scalar
from riskhull.core.serialization import Array, Serializable
from riskhull.numerics.codes import encode_dense
from riskhull.parsing.dates import format_date
from riskhull.parsing.normalization import CategoryIndex, find_canonical_spellings
from riskhull.tables.column import Column
from riskhull.tables.column_format import ColumnFormat
from riskhull.tables.table import Table
from riskhull.timeseries.frequency import Frequency


class KeyColumn(Serializable):
    """A column that identifies series. A missing value is the key ""."""

    name: str
    keys: CategoryIndex
    is_integer: bool

    @classmethod
    def fit(cls, column: Column) -> Self:
        text = _as_text(column)
        canonical = find_canonical_spellings(dict(zip(text.categories, text.counts, strict=True)))
        keys = [*dict.fromkeys(canonical.get(key, key) for key in text.categories)]
        keys += [""] * bool((text.values < 0).any())
        is_integer = column.storage == "integer" and not column.spellings
        return cls(name=column.name, keys=CategoryIndex(texts=keys), is_integer=is_integer)

    def encode(self, column: Column) -> np.ndarray:
        """The index of each row's key, or -1 for an unseen one."""
        text = _as_text(column)
        return text.map_categories(
            [*map(self.keys.find, text.categories)], missing=self.keys.find("")
        )

    def decode(self, code: int) -> Scalar:
        text = self.keys.texts[code]
        return (int(float(text)) if self.is_integer else text) if text else None


class SeriesLayout(Serializable):
    time_column: str
    time_format: ColumnFormat
    frequency: Frequency
    key_columns: list[KeyColumn]
    key_codes: Array
    """(n_series, len(key_columns)) each series' index into the keys of each column."""

    @property
    def n_series(self) -> int:
        return len(self.key_codes)

    @property
    def key_names(self) -> list[str]:
        return [key.name for key in self.key_columns]

    def locate_rows(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """Each row's series (-1 if unseen) and period (NaN if missing or off the calendar)."""
        times = self.time_format.parse(table.column(self.time_column)).values
        codes = [key.encode(table.column(key.name)) for key in self.key_columns]
        combined = combine_codes(codes, table.n_rows)
        _, first_rows = np.unique(combined, return_index=True)
        series = [
            self._series_by_codes.get(tuple(int(each[row]) for each in codes), -1)
            for row in first_rows
        ]
        return np.array(series, np.int64)[combined], self.frequency.to_periods(times)

    def get_keys(self, series: int) -> dict[str, Scalar]:
        pairs = zip(self.key_columns, self.key_codes[series].tolist(), strict=True)
        return {key.name: key.decode(code) for key, code in pairs}

    def format_periods(self, periods: np.ndarray) -> list[str | int]:
        """Each period's time, in ISO 8601 or as the table's own integer."""
        distinct, inverse = np.unique(periods, return_inverse=True)
        times = self.frequency.to_times(distinct).tolist()
        if self.frequency.unit in ("seconds", "months"):
            has_time = any(time % 86_400 for time in times)
            times = [format_date(time) for time in times]
            times = [f"{t}T00:00:00" if has_time and "T" not in t else t for t in times]
        return [times[index] for index in inverse.tolist()]

    def describe_row(self, series: int, period: int) -> str:
        """For a message, such as `2024-01-01 (store='A')`."""
        keys = ", ".join(f"{name}={key!r}" for name, key in self.get_keys(series).items())
        return f"{self.format_periods(np.array([period]))[0]}" + (f" ({keys})" if keys else "")

    @cached_property
    def _series_by_codes(self) -> dict[tuple[int, ...], int]:
        return {tuple(codes): series for series, codes in enumerate(self.key_codes.tolist())}


def combine_codes(codes: list[np.ndarray], n_rows: int) -> np.ndarray:
    """Dense codes of the distinct combinations of `codes`, which are each at least -1."""
    combined = np.zeros(n_rows, np.int64)
    for each in codes:
        combined = encode_dense(combined * (int(each.max(initial=0)) + 2) + each + 1)
    return combined


def _as_text(column: Column) -> Column:
    # `to_text` would turn a key such as the region `NA` into a missing value.
    return column if column.storage == "text" else column.to_text()
