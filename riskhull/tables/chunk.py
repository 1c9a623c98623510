"""A part of a table that is read in chunks. Importing it loads neither polars nor pyarrow."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from riskhull.tables.table import Table

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Chunk:
    table: Table
    """Its `row_numbers` count from the start of the file."""
    kept: pa.Table
    """The `keep` columns: as spelled in a CSV file, and with their types in Parquet and Arrow."""
    fraction: float
    """How much of the file has been read."""
