"""Whole prediction and forecast files, in a format that the caller selects."""

import io
from collections.abc import Iterable
from typing import BinaryIO, Literal, Protocol

from riskhull.core.result import Forecast
from workers.predictions.columns import ColumnGroup, get_forecast_columns
from workers.predictions.csv_writer import CsvWriter

type FileFormat = Literal["csv", "parquet"]

MEDIA_TYPES: dict[FileFormat, str] = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}
BLOCK_VALUE_COUNT = 200_000
"""The maximum number of values that are held as Python objects at once."""


class Writer(Protocol):
    def write(self, groups: list[ColumnGroup]) -> None: ...

    def close(self) -> None:
        """Complete the output, and leave its file open."""


def open_writer(file: BinaryIO, file_format: FileFormat) -> Writer:
    if file_format == "csv":
        return CsvWriter(file)
    # Importing pyarrow starts a thread, which a worker must not have when it forks.
    from workers.predictions.parquet_writer import ParquetWriter

    return ParquetWriter(file)


def format_blocks(blocks: Iterable[list[ColumnGroup]], file_format: FileFormat) -> bytes:
    writer = open_writer(file := io.BytesIO(), file_format)
    for groups in blocks:
        writer.write(groups)
    writer.close()
    return file.getvalue()


def format_forecast(forecast: Forecast, file_format: FileFormat) -> bytes:
    return format_blocks([get_forecast_columns(forecast)], file_format)
