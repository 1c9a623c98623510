"""A table column backed by a NumPy array."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from riskhull.core.errors import InputError
from riskhull.parsing.dates import DateOrder, format_date
from riskhull.parsing.numbers import MISSING_TOKENS, DecimalSeparator, format_number

Storage = Literal["number", "integer", "boolean", "date", "text", "nested"]
"""A `nested` column stands for lists or objects. It stores no values, and can only be ignored."""

MAX_MAGNITUDE = 1e100
"""Larger numbers are treated as infinite, because their squares would overflow in a solver."""


class CellTypeError(InputError, TypeError):
    """A cell contains a non-scalar value, such as a list or an object."""


@dataclass(eq=False)
class Column:
    """A named array of numbers, or of dictionary-encoded strings."""

    name: str
    storage: Storage
    values: np.ndarray
    """Numbers, NaN where missing (dates as seconds since 1970); for text, indices or -1."""
    categories: Sequence[str] = ()
    """The distinct strings that `values` indexes. Each occurs at least once."""
    categorical: bool = False
    """Whether the column is declared categorical, which overrides type inference."""
    decimal: DecimalSeparator | None = None
    date_order: DateOrder | None = None
    """Like `decimal`, an option that the user gave. They override a model's stored format."""
    free_text: bool = False
    """Whether the column is declared free text."""
    spellings: Sequence[str] = ()
    """The source text of noncanonical numbers such as `3.10`, in case they are codes."""
    source_rows: np.ndarray | None = None
    """After `take`, each value's row index in the original table."""
    inferred_decimal: DecimalSeparator | Literal["unknown"] | None = None
    """The separator that the other values of the source file suggest. It is `unknown` if they
    suggest none and a point is no safe default, as in a file with semicolons."""
    time_zone: str | None = None
    """The zone of a `date` column whose values are instants in UTC, and not local times."""
    verbatim: bool = False
    """Whether a text such as `N/A` is a value like any other, and not a missing one."""

    @classmethod
    def from_codes(cls, name: str, codes: np.ndarray, categories: Sequence[str]) -> Column:
        """Create a text column. Strings are stripped and deduplicated; blank ones are missing."""
        stripped = list(map(str.strip, categories))
        if stripped != categories or "" in stripped:
            index: dict[str, int] = {}
            merged = [index.setdefault(text, len(index)) if text else -1 for text in stripped]
            codes, stripped = np.array([*merged, -1], dtype=np.int32)[codes], list(index)
        return cls(name, "text", codes, stripped)

    @classmethod
    def create_nested(cls, name: str, n_rows: int) -> Column:
        return cls(name, "nested", np.full(n_rows, np.nan))

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows with each distinct string."""
        shifted = np.add(self.values, 1, dtype=np.intp)
        return np.bincount(shifted, minlength=len(self.categories) + 1)[1:]

    def map_categories(self, entries: Sequence[object], *, missing: object) -> np.ndarray:
        """Expand one entry per distinct string to one entry per row."""
        return np.array([*entries, missing])[self.values]

    def take(self, rows: np.ndarray) -> Column:
        """Select `rows` by index, and drop the strings that no longer occur."""
        origin = rows if self.source_rows is None else self.source_rows[rows]
        subset = replace(self, values=self.values[rows], source_rows=origin)
        if self.storage != "text" or subset.counts.all():
            return subset
        used = np.flatnonzero(subset.counts)
        renumbered = np.full(len(self.categories) + 1, -1, dtype=np.int32)
        renumbered[used] = np.arange(len(used))
        texts = [self.categories[index] for index in used.tolist()]
        return replace(subset, values=renumbered[subset.values], categories=texts)

    def to_text(self) -> Column:
        """Convert to a text column in which every missing-value token is missing."""
        if self.storage == "text":
            if self.verbatim or MISSING_TOKENS.isdisjoint(map(str.lower, self.categories)):
                return self
            codes = self.values
            texts = ["" if text.lower() in MISSING_TOKENS else text for text in self.categories]
        else:
            distinct, codes = np.unique(self.values, return_inverse=True)
            spellings = {float(text): text for text in self.spellings}
            texts = [spellings.get(v) or self._format_value(v) for v in distinct.tolist()]
        text = Column.from_codes(self.name, codes, texts)
        text.source_rows, text.free_text = self.source_rows, self.free_text
        return text

    def require_single_values(self, field: str = "X") -> None:
        """Reject a nested column. `field` is the argument that the error names."""
        if self.storage == "nested":
            raise CellTypeError(
                f"Column {quote(self.name)} holds lists or objects, but each cell of the argument "
                "must be a string, a number, a boolean, a date or null. Flatten the column, or "
                "name it in `ignore` for training.",
                field=field,
            )

    def get_row(self, index: int) -> int:
        """Return the number, from 1, of a value's row in the original table."""
        return int(index if self.source_rows is None else self.source_rows[index]) + 1

    def describe_cell(self, index: int) -> str:
        """Return, for example, `'abc' in row 7`. The first data row is row 1."""
        value = self.values[index].item()
        if self.storage == "text":
            text = self.categories[value] if value >= 0 else ""
        else:
            text = self._format_value(value)
        return f"{quote(text) if text else 'an empty cell'} in row {self.get_row(index)}"

    def describe_cells(self, indices: np.ndarray) -> str:
        """Return, for example, `'abc' in row 7 of column 'age' and 2 more`."""
        suffix = f" and {len(indices) - 1:,} more" if len(indices) > 1 else ""
        return f"{self.describe_cell(indices[0])} of column {quote(self.name)}{suffix}"

    def _format_value(self, value: float) -> str:
        if value != value:
            return ""
        if self.storage == "boolean":
            return "true" if value else "false"
        return format_date(value) if self.storage == "date" else format_number(value)


def quote(text: object) -> str:
    """Quote user input for a message, truncated to 60 characters."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def format_list(texts: Sequence[object], max_items: int = 8) -> str:
    """Quote the first `max_items` of `texts` for a message, and count the rest."""
    text = ", ".join(map(quote, texts[:max_items]))
    return text if len(texts) <= max_items else f"{text} and {len(texts) - max_items:,} more"
