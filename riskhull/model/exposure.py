"""Rows with an exposure: the factor that converts a predicted rate to a total."""

from dataclasses import dataclass, replace

import numpy as np

from riskhull.core.errors import InputError
from riskhull.preprocessing.encoder import ParsedRows
from riskhull.tables.column import Column, quote
from riskhull.tables.column_format import ColumnFormat
from riskhull.tables.table import Table


@dataclass(frozen=True, kw_only=True)
class ExposedRows(ParsedRows):
    all_exposures: np.ndarray
    """Laid out like `values`."""

    @classmethod
    def from_rows(cls, rows: ParsedRows, table: Table, name: str) -> ExposedRows:
        """Add the column `name` of `table`, from which `rows` were parsed."""
        if (column := table.find(name)) is None:
            message = f"The model needs the column {quote(name)}, which is its `exposure_column`."
            raise InputError(message, field="X")
        exposures = parse_exposures(column, rows.encoder.input_schema[name].format, field="X")
        return cls(**vars(rows), all_exposures=exposures)

    @property
    def exposures(self) -> np.ndarray:
        return self.all_exposures[self.rows.start : self.rows.stop]

    def take(self, rows: np.ndarray) -> ParsedRows:
        subset = super().take(rows)
        assert isinstance(subset, ExposedRows)
        return replace(subset, all_exposures=self.exposures[rows])


def parse_exposures(
    column: Column, column_format: ColumnFormat, field: str = "exposure_column"
) -> np.ndarray:
    column.require_single_values(field)
    exposures = column_format.parse(column).values.astype(np.float64)
    if len(invalid_rows := np.flatnonzero(~(exposures >= 0))):
        raise InputError(
            "`exposure_column` requires a number that is zero or more in every row, but has "
            f"{column.describe_cells(invalid_rows)}.",
            field=field,
        )
    return exposures
