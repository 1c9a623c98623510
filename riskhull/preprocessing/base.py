"""The interface of a column transformer."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal, Self

import numpy as np
from scipy.sparse import csr_array

from riskhull.core.serialization import Serializable
from riskhull.preprocessing.notices import NoticeDetails
from riskhull.schema.schema import ColumnSchema, ColumnType
from riskhull.tables.column import Column
from riskhull.tables.column_format import ColumnFormat

FeatureRole = Literal[
    "number", "missing_indicator", "indicator", "category_summary", "trend", "calendar", "text"
]


class Feature(Serializable):
    """One column of the dense matrix: encoded = (raw - offset) / scale."""

    name: str
    column: str
    role: FeatureRole = "number"
    """`number` is the value itself. A category has `indicator` features and, if some categories
    are rare, `category_summary` features. A date has a `trend` and `calendar` features. Free text
    has `text` components."""
    offset: float = 0.0
    scale: float = 1.0
    binary: bool = False
    """Whether it is 0 or 1 in every training row."""

    @property
    def is_indicator(self) -> bool:
        return self.role == "indicator"

    def standardize(self, values: np.ndarray) -> Feature:
        """Return a copy that gives the raw `values` mean 0 and variance 1."""
        offset = float(values.mean())
        # Dividing first prevents overflow and underflow of the squares.
        max_deviation = float(np.abs(values - offset).max()) or 1.0
        scale = max_deviation * float(np.sqrt(np.square((values - offset) / max_deviation).mean()))
        return self.model_copy(update={"offset": offset, "scale": scale or 1.0})


@dataclass(frozen=True)
class TransformerOptions:
    standardize: bool
    max_width: int
    """The maximum number of features of a transformer with `has_variable_width`."""


@dataclass
class OutputBuffer:
    """Receives the features of one block of rows."""

    dense: np.ndarray
    """(n_rows, n_features of this column) zeros, to be filled with unscaled values."""
    category_codes: list[np.ndarray]
    ngrams: list[csr_array]
    """A transformer appends to these two lists if it has categories or n-grams."""
    is_training: bool
    """Whether these are the fitted rows, each of which must be left out of its own counts."""
    embeddings: list[np.ndarray] = field(default_factory=list)


class ColumnTransformer(Serializable):
    """Maps one column to features. It is fitted without the target and stored in the model."""

    column: str
    features: list[Feature]

    column_types: ClassVar[tuple[ColumnType, ...]] = ()
    is_numeric: ClassVar[bool] = False
    """Whether clients should send the values as numbers."""
    has_variable_width: ClassVar[bool] = False
    """Whether `TransformerOptions.max_width` limits its number of features."""

    @classmethod
    def supports(cls, schema: ColumnSchema) -> bool:
        return schema.type in cls.column_types

    @classmethod
    def estimate_width(cls, column: Column, max_width: int) -> int:
        """Estimate the number of features without fitting."""
        return 1

    @classmethod
    def fit(
        cls,
        column: Column,
        column_format: ColumnFormat,
        options: TransformerOptions,
        details: NoticeDetails,
    ) -> Self | None:
        """Return the fitted transformer, or None if the column is constant."""
        raise NotImplementedError

    def parse(
        self, column: Column, column_format: ColumnFormat, details: NoticeDetails
    ) -> np.ndarray:
        """Return a number, a category code or a text for each row, and report invalid values."""
        raise NotImplementedError

    def transform(self, values: np.ndarray, output: OutputBuffer) -> None:
        """Write the features of any subset of the values from `parse`."""
        raise NotImplementedError

    @property
    def has_categories(self) -> bool:
        """Whether `transform` appends to `OutputBuffer.category_codes`."""
        return False

    @property
    def n_ngrams(self) -> int:
        """The width of the matrix that `transform` appends to `OutputBuffer.ngrams`, or 0."""
        return 0

    @property
    def n_embedding_dimensions(self) -> int:
        """The width of the matrix that `transform` appends to `OutputBuffer.embeddings`, or 0."""
        return 0
